package main

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// full is a namespace and its ClusterQueue, in which no job fits.
const full = "full"

// fill adds to the jobs that wait in full, until they are count.
func (b *bench) fill(from, count int, edits func(i int) []jobs.Edit) {
	if from == 0 {
		b.queue(full, 4)
	}
	b.each(count-from, func(i int) { b.create(application(full, fmt.Sprint("job-", from+i), edits(from+i)...)) })
	b.await(func() bool {
		var cq kueue.ClusterQueue
		b.must(b.c.Client.Get(b.ctx, client.ObjectKey{Name: full}, &cq))
		return int(cq.Status.PendingWorkloads) == count
	})
	b.idle(5 * time.Second)
}

func ownArguments(i int) jobs.Edit { return jobs.Edit(fmt.Sprintf(`spec: {driverArgs: ["%d"]}`, i)) }

func ownSize(i int) jobs.Edit { return jobs.Conf("spark.executor.memory", fmt.Sprint(4096+i, "m")) }

// queued lets a backlog grow to 500 and 5,000 jobs that are alike, and then by 5,000 of which each has a size of its own.
func queued(b *bench) {
	const count = 5000
	alike := func(i int) []jobs.Edit { return []jobs.Edit{ownArguments(i)} }
	free := b.lane(ours, b.queue("free", plenty))
	b.memory("empty")
	b.fill(0, count/10, alike)
	b.commands(free, count/10)
	b.fill(count/10, count, alike)
	b.memory("5000_queued")
	b.profile("heap-5000-queued", "heap?gc=1")
	b.record("restart_to_start_s_5000_queued", b.restart(free, count))
	b.memory("5000_queued_after_restart")
	b.commands(free, count)
	b.fill(count, 2*count, func(i int) []jobs.Edit { return []jobs.Edit{ownSize(i)} })
	b.memory("10000_queued_half_all_different")
	b.ends()
}

// ends compares what it costs to end a job beside the backlog, and in an empty namespace. They take turns, since the machine's speed drifts.
func (b *bench) ends() {
	// The backlog's messages are written 20 a second, and would count as the cost of the ends for minutes.
	b.c.Controller.Kill()
	b.must(b.c.Install(b.ctx, "config: {waitMessages: {enable: false}}"))
	b.must(b.c.Controller.Start(b.ctx))
	b.awaitFirstPasses(10_000)
	clusterQueue := b.queue("empty", plenty)
	b.endCPU("warm", "empty", clusterQueue)
	for turn := range 3 {
		b.record("end_cpu_ms_empty", b.endCPU(fmt.Sprint("turn-", turn), "empty", clusterQueue))
		b.record("end_cpu_ms_backlog", b.endCPU(fmt.Sprint("turn-", turn), full, clusterQueue))
		b.record("end_cpu_backlog_vs_empty", b.latest("end_cpu_ms_backlog")/b.latest("end_cpu_ms_empty"))
	}
}

// endCPU returns the milliseconds that kueue-spark and the API server spend on the end of each of some jobs.
func (b *bench) endCPU(name, namespace, clusterQueue string) float64 {
	const count = 100
	b.create(jobs.NewLocalQueue(namespace, name, clusterQueue))
	running := make([]*unstructured.Unstructured, count)
	for i := range running {
		running[i] = application(namespace, fmt.Sprint(name, "-", i), jobs.Label(jobs.QueueLabel, name))
	}
	b.each(count, func(i int) {
		b.create(running[i])
		b.await(func() bool { return unsuspended(b.refresh(running[i])) })
	})
	b.settle()
	before := b.apiServerCPU()
	own := b.cpuOf(func() { b.each(count, func(i int) { b.enter(running[i], "Succeeded", "ResourceReleased") }) })
	return (own + b.apiServerCPU() - before) / count
}

func crowd(b *bench) {
	const count, shapes = 50_000, 100
	free := b.lane(ours, b.queue("free", plenty))
	b.fill(0, count, func(i int) []jobs.Edit { return []jobs.Edit{ownArguments(i), ownSize(i % shapes)} })
	b.memory("50000_queued")
	b.profile("heap-50000-queued", "heap?gc=1")
	b.record("restart_to_start_s_50000_queued", b.restart(free, count))
	b.memory("50000_queued_after_restart")
	b.record("restart_peak_vs_rss_50000_queued", b.latest("peak_mib_50000_queued_after_restart")/b.latest("rss_mib_50000_queued"))
}
