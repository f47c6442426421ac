package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

// demo runs steps until one fails, and skips the rest.
type demo struct {
	ctx context.Context
	c   *cluster.Cluster
	err error
	// victim is the job that Kueue chose to preempt. Of two that were admitted in one second, it may take either.
	victim string
}

// phases holds each job's phase label by its name.
type phases map[string]string

func all(names []string, phase string) phases {
	want := phases{}
	for _, name := range names {
		want[name] = phase
	}
	return want
}

func (d *demo) do(step func() error) {
	if d.err == nil {
		d.err = step()
	}
}

func (d *demo) say(format string, args ...any) {
	if d.err == nil {
		fmt.Printf("\n== "+format+"\n", args...)
	}
}

func (d *demo) kubectl(stdin string, args ...string) (out string) {
	d.do(func() (err error) {
		out, err = d.c.Kubectl(d.ctx, stdin, args...)
		return err
	})
	return out
}

// show runs kueue-spark and prints its output.
func (d *demo) show(args ...string) {
	d.do(func() error {
		out, err := d.c.Run(d.ctx, "", d.c.Binary, args...)
		fmt.Printf("$ kueue-spark %s\n%s", strings.Join(args, " "), out)
		return err
	})
}

// awaitOutput is like show, once the output has want in it.
func (d *demo) awaitOutput(want string, args ...string) {
	d.await(func() string {
		if out, _ := d.c.Run(d.ctx, "", d.c.Binary, args...); !strings.Contains(out, want) {
			return fmt.Sprintf("kueue-spark %s prints no %q:\n%s", args[0], want, out)
		}
		return ""
	})
	d.show(args...)
}

// writePage saves the report as HTML, and names the file.
func (d *demo) writePage() {
	d.do(func() error {
		const command = `"$0" report --split -o html >"$1"`
		file := filepath.Join(d.c.Root, "bin", "report.html")
		if _, err := d.c.Run(d.ctx, "", "sh", "-c", command, d.c.Binary, file); err != nil {
			return err
		}
		page, err := os.ReadFile(file)
		if err == nil && !bytes.Contains(page, []byte(`"name":"etl-12"`)) {
			err = errors.New("the page lacks etl-12")
		}
		fmt.Printf("$ kueue-spark report --split -o html >bin/report.html\nOpen %s in a browser.\n", file)
		return err
	})
}

// submit creates sample jobs that work until finish is called, so that the story does not depend on the machine's speed.
func (d *demo) submit(names ...string) {
	for _, name := range names {
		d.submitAs(name, name, nil)
	}
}

// submitAs creates a sample job under a name of its own, with further annotations.
func (d *demo) submitAs(name, sample string, annotations labels.Set) {
	d.do(func() error {
		data, err := os.ReadFile(filepath.Join(d.c.Root, "config", "samples", sample+".yaml"))
		if err != nil {
			return err
		}
		job := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(data, job); err != nil {
			return err
		}
		job.SetNamespace("default")
		job.SetName(name)
		job.SetAnnotations(labels.Merge(job.GetAnnotations(), labels.Merge(annotations, labels.Set{standin.RunFor: "1h"})))
		return d.c.Client.Create(d.ctx, job)
	})
}

func (d *demo) annotate(name, key, value string) {
	d.kubectl("", "annotate", "--overwrite", "sparkapplication", name, key+"="+value)
}

// driver returns the UID of an application's driver pod.
func (d *demo) driver(name string) string {
	return d.kubectl("", "get", "pods", "-l", standin.RoleLabel+"=driver,"+standin.AppLabel+"="+name, "-o", "jsonpath={.items[*].metadata.uid}")
}

func (d *demo) phases() phases {
	found := phases{}
	for _, kind := range []string{"SparkApplication", "SparkCluster", standin.KubeflowKind} {
		list := &unstructured.UnstructuredList{Object: standin.Object(kind + "List").Object}
		d.do(func() error { return d.c.Client.List(d.ctx, list) })
		for _, job := range list.Items {
			found[job.GetName()] = job.GetLabels()["kueue-spark.io/phase"]
		}
	}
	return found
}

// usage returns the CPUs that the ClusterQueue has in use, and those that running pods request.
func (d *demo) usage() (charged, running int64) {
	var (
		cq   kueue.ClusterQueue
		pods corev1.PodList
	)
	d.do(func() error { return d.c.Client.Get(d.ctx, client.ObjectKey{Name: "batch"}, &cq) })
	d.do(func() error { return d.c.Client.List(d.ctx, &pods, client.MatchingFields{"status.phase": "Running"}) })
	for _, flavor := range cq.Status.FlavorsUsage {
		for _, r := range flavor.Resources {
			if r.Name == corev1.ResourceCPU {
				charged += r.Total.Value()
			}
		}
	}
	for _, pod := range pods.Items {
		running += pod.Spec.Containers[0].Resources.Requests.Cpu().Value()
	}
	return charged, running
}

// await polls check until it reports no difference.
func (d *demo) await(check func() (difference string)) {
	d.do(func() error {
		var difference string
		err := wait.PollUntilContextTimeout(d.ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			difference = check()
			return difference == "", d.err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", difference, err)
		}
		return nil
	})
}

// expect waits until the jobs are in the given phases, and cpus are both charged and in running pods.
func (d *demo) expect(cpus int64, want phases) {
	d.await(func() string {
		got := d.phases()
		for name, phase := range want {
			if got[name] != phase {
				return fmt.Sprintf("%s is %q, not %q", name, got[name], phase)
			}
		}
		if charged, running := d.usage(); charged != cpus || running != cpus {
			return fmt.Sprintf("%d CPUs are charged and %d run, not %d", charged, running, cpus)
		}
		return ""
	})
}

// awaitPods waits until there are that many, gated ones included.
func (d *demo) awaitPods(want int) {
	d.await(func() string {
		var pods corev1.PodList
		d.do(func() error { return d.c.Client.List(d.ctx, &pods) })
		if len(pods.Items) != want {
			return fmt.Sprintf("there are %d pods, not %d", len(pods.Items), want)
		}
		return ""
	})
}

func (d *demo) awaitMessage(job, want string) {
	d.await(func() string {
		if got := d.kubectl("", "get", job, "-o", `jsonpath={.metadata.annotations.kueue-spark\.io/message}`); got != want {
			return fmt.Sprintf("%s says %q, not %q", job, got, want)
		}
		return ""
	})
}

func (d *demo) status() {
	d.show("status", "--progress=false")
	quota := d.kubectl("", "get", "clusterqueue", "batch", "-o", "jsonpath={.spec.resourceGroups[0].flavors[0].resources[0].nominalQuota}")
	if charged, running := d.usage(); d.err == nil {
		fmt.Printf("ClusterQueue batch: %d of %s CPUs in use; running pods request %d.\n", charged, quota, running)
	}
}

// metrics waits for counters and gauges to add up to want, and prints their series that are not zero.
func (d *demo) metrics(want map[string]float64) {
	var metrics cluster.Metrics
	d.await(func() string {
		metrics, d.err = d.c.Controller.Scrape(d.ctx)
		for name, n := range want {
			if got := metrics.Sum(name); got != n {
				return fmt.Sprintf("%s is %g, not %g", name, got, n)
			}
		}
		return ""
	})
	for _, name := range slices.Sorted(maps.Keys(want)) {
		for _, series := range metrics.Series(name) {
			var pairs []string
			for _, pair := range series.GetLabel() {
				pairs = append(pairs, fmt.Sprintf("%s=%q", pair.GetName(), pair.GetValue()))
			}
			if value := series.GetCounter().GetValue() + series.GetGauge().GetValue(); value > 0 {
				fmt.Printf("%s{%s} %g\n", name, strings.Join(pairs, ","), value)
			}
		}
	}
}
