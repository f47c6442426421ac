// Command demo runs the sample jobs through a local cluster, tells what happens, and checks that it did.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

const kubeflowResource = "sparkapplications.sparkoperator.k8s.io"

func main() {
	log.SetFlags(0)
	kueue := flag.String("kueue", "", "Another release of Kueue to run, such as 0.17.8")
	flag.Parse()
	if err := run(strings.TrimPrefix(*kueue, "v")); errors.Is(err, context.Canceled) {
		log.Fatal("Interrupted.")
	} else if err != nil {
		log.Fatal("The demo failed: ", err)
	}
}

func run(kueue string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	start := time.Now()
	fmt.Println("Starting etcd, the API server, the controller manager, the scheduler, Kueue, the Kubeflow operator and kueue-spark: all real.")
	fmt.Println("Stood in for: the Apache operator, Spark itself, and the nodes (kwok). No container runs.")
	c, err := cluster.Start(ctx, cluster.Options{Kubeflow: true, KueueVersion: kueue})
	if err != nil {
		return err
	}
	defer c.Stop()

	d := &demo{ctx: ctx, c: c}
	queueing(d)
	twoOperators(d)
	elasticity(d)
	admissionGates(d)
	backlog(d)
	accounts(d)
	if d.err == nil {
		fmt.Printf("\nAll of that happened, in %s.\n", time.Since(start).Round(time.Second))
	}
	return errors.Join(ctx.Err(), d.err)
}

func queueing(d *demo) {
	d.say("What will the Python job reserve? explain needs no cluster.")
	d.show("explain", "-f", "config/samples/python.yaml")

	d.say("Three jobs fill the 8 CPUs of ClusterQueue batch, so the standalone cluster waits.")
	d.kubectl("", "apply", "-f", "config/samples/queues.yaml")
	d.submit("pi", "python", "broken")
	d.expect(8, phases{"pi": "Running", "python": "Running", "broken": "Running"})
	d.submit("standalone")
	d.expect(8, phases{"standalone": "Queued"})
	d.status()
	d.awaitMessage("sparkcluster/standalone", "needs 3 cpu, 0 free in ClusterQueue batch")
	d.show("status", "standalone", "--progress=false")

	d.say("The broken job fails. Its 2 CPUs come back, but the cluster needs 3.")
	d.finish("broken")
	d.expect(6, phases{"broken": "Failed", "standalone": "Queued"})
	d.status()

	d.say("An urgent job needs 5 CPUs. Kueue preempts a job for it, and it starts only once that job's pods are gone.")
	d.submit("urgent")
	d.expect(8, phases{"urgent": "Running"})
	victim, survivor := "python", "pi"
	if d.phases()["pi"] != "Running" {
		victim, survivor = survivor, victim
	}
	d.victim = victim
	d.expect(8, phases{victim: "Queued", survivor: "Running"})
	d.status()

	d.say("The urgent job and %s end. %s runs again from the start, and the cluster gets its turn.", survivor, victim)
	d.finish("urgent", survivor)
	d.expect(6, phases{"urgent": "Completed", survivor: "Completed", victim: "Running", "standalone": "Running"})
	d.status()

	d.say("%s ends, and the cluster is deleted.", victim)
	d.finish(victim)
	d.kubectl("", "delete", "sparkcluster", "standalone")
	d.expect(0, phases{victim: "Completed", "standalone": ""})
	d.status()

	d.say("The counters, as scraped. The preempted job was admitted twice.")
	d.metrics(map[string]float64{"kueue_spark_jobs_admitted_total": 6, "kueue_spark_jobs_completed_total": 4, "kueue_spark_jobs_failed_total": 1})
}

func twoOperators(d *demo) {
	d.say("Both operators' jobs share the queue. An Apache job holds 5 CPUs, so of two Kubeflow jobs only one starts.")
	d.submitAs("apache", "urgent", nil)
	d.expect(5, phases{"apache": "Running"})
	d.submitAs("kubeflow-1", "kubeflow", nil)
	d.expect(8, phases{"kubeflow-1": "Running"})
	d.submitAs("kubeflow-2", "kubeflow", nil)
	d.expect(8, phases{"kubeflow-2": "Queued"})
	d.show("status", "--progress=false", "-o", "wide", "-l", "kueue-spark.io/phase!=Completed,kueue-spark.io/phase!=Failed")

	d.say("The Apache job ends, and the second Kubeflow job starts. Then both end.")
	d.finish("apache")
	d.expect(6, phases{"apache": "Completed", "kubeflow-2": "Running"})
	d.kubectl("", "annotate", "--overwrite", "--all", kubeflowResource, standin.RunFor+"=0s")
	d.expect(0, phases{"kubeflow-1": "Completed", "kubeflow-2": "Completed"})
	d.kubectl("", "delete", "--all", kubeflowResource)
}

func elasticity(d *demo) {
	d.say("A job with dynamic allocation is admitted with one executor, and wants 10. It grows as far as the quota allows.")
	d.submit("elastic")
	d.expect(2, phases{"elastic": "Running"})
	driver := d.driver("elastic")
	d.annotate("elastic", standin.Executors, "10")
	d.expect(8, phases{"elastic": "Running"})
	d.status()

	d.say("pi is submitted again, at the same priority. The elastic job gives up executors for it, and keeps its driver.")
	d.kubectl("", "delete", "sparkapplication", "pi")
	d.submit("pi")
	d.expect(8, phases{"elastic": "Running", "pi": "Running"})
	d.status()

	d.say("pi ends, and the elastic job grows again. Then Spark lets all but two executors go, and their quota comes back.")
	d.finish("pi")
	d.expect(8, phases{"pi": "Completed"})
	d.annotate("elastic", standin.Executors, "2")
	d.expect(3, phases{"elastic": "Running"})
	d.status()
	if d.driver("elastic") != driver {
		d.do(func() error { return errors.New("the elastic job's driver was replaced") })
	}
}

// admissionGates does what doctor says, under a release of Kueue that has them off.
func admissionGates(d *demo) {
	const advice = "Set featureGates.AdmissionGatedBy to true"
	if out, _ := d.c.Run(d.ctx, "", d.c.Binary, "doctor"); !strings.Contains(out, advice) {
		return
	}
	d.say("This Kueue has its admission gates off, so nothing is paced. doctor says how to turn them on.")
	d.show("doctor")
	d.do(func() error {
		return d.c.RestartKueue(d.ctx, "featureGates: {VisibilityOnDemand: false, AdmissionGatedBy: true}")
	})
	d.await(func() string {
		if !strings.Contains(d.c.Controller.Log(), `"AdmissionGatedBy":true`) {
			return "kueue-spark has not followed Kueue's settings"
		}
		return ""
	})
}

func backlog(d *demo) {
	d.say("The elastic job ends, and the queue gets 22 CPUs. Twelve such jobs arrive, and each wants 10 executors.")
	d.finish("elastic")
	d.expect(0, phases{"elastic": "Completed"})
	d.kubectl("", "delete", "sparkapplications", "--all")
	d.kubectl("", "patch", "clusterqueue", "batch", "--type=json", "-p",
		`[{"op": "replace", "path": "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota", "value": 22}]`)
	var names []string
	for i := range 12 {
		names = append(names, fmt.Sprintf("etl-%02d", i+1))
	}
	first, rest := names[:8], names[8:]
	submit := func(names []string) {
		for _, name := range names {
			d.submitAs(name, "elastic", labels.Set{standin.Executors: "10"})
		}
	}
	submit(first)
	// A driver that a busy machine slows down would pass for one that wants little, and let a ninth job in.
	d.awaitPods(len(first) * 11)
	submit(rest)

	d.say("Kueue alone would admit eleven, and their drivers would take half of the CPUs. Four jobs are paced, which leaves executors 14.")
	d.expect(22, all(first, "Running"))
	d.expect(22, all(rest, "Queued"))
	for _, name := range rest {
		d.awaitMessage("sparkapplication/"+name, "is paced: the elastic jobs before it in ClusterQueue batch want more executors than there is quota for")
	}
	d.status()
	d.show("status", rest[0], "--progress=false")
	d.metrics(map[string]float64{"kueue_spark_paced_jobs": 4})

	d.say("The first eight end, and the other four get their turn.")
	d.finish(first...)
	d.expect(22, all(first, "Completed"))
	d.expect(22, all(rest, "Running"))
	d.metrics(map[string]float64{"kueue_spark_paced_jobs": 0})
	d.status()
}

func accounts(d *demo) {
	d.say("Who holds the queue now?")
	d.awaitOutput("etl-12", "queues", "batch")

	d.say("And what have the eight that ended cost?")
	d.awaitOutput("etl-08", "report")
	d.awaitOutput("default/spark", "report", "--by", "queue")

	d.say("What happened to %s, which was preempted and has been deleted?", d.victim)
	d.awaitOutput("preempted by SparkApplication default/urgent", "history", d.victim, "--last", "0") // A later job was named pi too.

	d.say("And all of it, on one page.")
	d.writePage()
}

// finish has the stand-in end the work of applications.
func (d *demo) finish(names ...string) {
	for _, name := range names {
		d.annotate(name, standin.RunFor, "0s")
	}
}
