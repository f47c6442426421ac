// Command bench measures kueue-spark beside bare Workloads and Kueue's own
// integrations. docs/performance.md gives the method. It asserts nothing.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// part is a group of measurements.
type part struct {
	name string
	// stages run in turn, each on a fresh cluster.
	stages []stage
	// simulate is set instead for a part that needs no bare cluster.
	simulate func(context.Context, results) error
	// repeated is true for a part that runs in every round, since it compares times.
	repeated bool
	// optional is true for a part that runs only when it is named.
	optional bool
}

type stage struct {
	run func(*bench)
	// config is YAML for the chart's config, without the braces.
	config string
	// ourKubeflow has kueue-spark queue the Kubeflow kind, which is otherwise the peer's.
	ourKubeflow bool
	// ourSubmissions adds plain spark-submit to those.
	ourSubmissions bool
	audit          bool
	// operators adds the nodes, the real Kubeflow operator and the stand-ins for the Apache operator and Spark.
	operators bool
}

// noOperator keeps kueue-spark from telling each started job, after 30 s, that no operator has taken it up. None runs here.
const noOperator = "waitMessages: {stallAfter: 1h}, guard: {stallTimeout: 1h}"

var parts = []part{
	{name: "queued", stages: []stage{{run: queued, config: noOperator}}},
	{name: "handover", stages: []stage{{run: handoverByPeer, operators: true}, {run: handoverByUs, operators: true, ourKubeflow: true}}},
	{name: "compare", repeated: true, stages: []stage{{run: atTheLimit, audit: true}, {run: compare, config: noOperator, audit: true}}},
	{name: "kubeflow", stages: []stage{{run: kubeflowByPeer}, {run: kubeflowByUs, config: noOperator, ourKubeflow: true}}},
	{name: "inputs", stages: []stage{{run: inputs, ourKubeflow: true, ourSubmissions: true}}},
	{name: "scale", stages: []stage{{run: scale, config: noOperator}}},
	{name: "wide", stages: []stage{{run: wide}}},
	{name: "pods", stages: []stage{{run: manyPods}}},
	{name: "churn", stages: []stage{{run: churn, config: "progress: {enable: true, interval: 1s}"}}},
	{name: "backlog", stages: []stage{{run: backlog}}},
	{name: "records", stages: []stage{{run: records}}},
	{name: "submit", simulate: plainSubmissions},
	{name: "workloads", simulate: workloads},
	{name: "crowd", optional: true, stages: []stage{{run: crowd}}},
}

var targets = map[string]string{
	"start_p50_vs_limit": "<= 1.15", "api_cpu_per_job_vs_limit": "<= 1.3", "end_cpu_backlog_vs_empty": "<= 1.3",
	"restart_to_start_s_5000_queued": "<= 2", "restart_to_start_s_50000_queued": "<= 10",
	"command_s_status_5000": "<= 0.6", "command_s_status_name_5000": "<= 0.6", "command_s_queues_5000": "<= 0.6",
	"gap_vs_peer": "<= 1", "gap_ms_at_gate": "<= 200", "shed_to_start_ms": "<= 1000",
	"burst_events_dropped": "0", "ungate_p50_vs_pod_integration": "<= 0.5",
	"writes_per_job": "<= 8", "events_per_job": "<= 2", "writes_per_pod": "<= 1.05",
	"cpu_per_job_10x_vs_1x": "<= 1.3", "cpu_per_pod_10x_vs_1x": "<= 1.3",
	"rss_mib_5000_queued": "<= 120", "rss_mib_50000_queued": "<= 600", "restart_peak_vs_rss_50000_queued": "<= 1.3", "restart_peak_kib_per_pod": "<= 8",
	"backlog_flat_vs_fixed": "<= 1.15", "backlog_bursty_vs_fixed": "<= 0.7", "backlog_day_vs_fixed": "<= 0.7", "backlog_small_vs_fixed": "<= 1.1",
	"workload_day-75_vs_fixed": "<= 0.5",
}

// results holds each key's value in each round.
type results map[string][]float64

func main() {
	rounds := flag.Int("rounds", 3, "How often to run the part compare")
	only := flag.String("parts", "", "The parts to run, with commas between them, as docs/performance.md names them; all but crowd by default")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(*rounds, strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })); err != nil {
		log.Fatal(err)
	}
}

func run(rounds int, only []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for _, name := range only {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			return fmt.Errorf("there is no part %q", name)
		}
	}
	measured, begin := results{}, time.Now()
	var failures []error
	for _, p := range parts {
		if chosen := slices.Contains(only, p.name) || (len(only) == 0 && !p.optional); !chosen {
			continue
		}
		// One part's failure must not cost the hour that the others take.
		if err := p.run(ctx, rounds, measured); err != nil {
			log.Printf("%s failed: %v", p.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", p.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	log.Printf("Done in %s", time.Since(begin).Round(time.Second))
	return errors.Join(append(failures, measured.report())...)
}

func (p part) run(ctx context.Context, rounds int, measured results) error {
	if p.simulate != nil {
		log.Print(p.name)
		return p.simulate(ctx, measured)
	}
	if !p.repeated {
		rounds = 1
	}
	for round := range rounds {
		log.Printf("%s, round %d", p.name, round+1)
		for _, s := range p.stages {
			if err := runStage(ctx, s, round, measured); err != nil {
				return err
			}
		}
	}
	return nil
}

// quantile returns the value at rank q of values.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

func (r results) report() error {
	medians := map[string]float64{}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tMEDIAN\tTARGET\tROUNDS")
	for _, key := range slices.Sorted(maps.Keys(r)) {
		medians[key] = quantile(r[key], 0.5)
		fmt.Fprintf(table, "%s\t%.2f\t%s\t%.2f\n", key, medians[key], targets[key], r[key])
	}
	data, err := json.MarshalIndent(medians, "", "  ")
	return errors.Join(err, table.Flush(), os.MkdirAll(".bench", 0o755), os.WriteFile(filepath.Join(".bench", "result.json"), append(data, '\n'), 0o644))
}
