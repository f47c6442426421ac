package main

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// fill leaves count jobs waiting.
func (b *bench) fill(count int, edits func(i int) []jobs.Edit) {
	full := b.queue("full", 4)
	b.each(count, func(i int) { b.create(application(full, fmt.Sprint("job-", i), edits(i)...)) })
	b.await(func() bool {
		var cq kueue.ClusterQueue
		b.must(b.c.Client.Get(b.ctx, client.ObjectKey{Name: full}, &cq))
		return int(cq.Status.PendingWorkloads) == count
	})
	b.idle(5 * time.Second)
}

func ownArguments(i int) jobs.Edit { return jobs.Edit(fmt.Sprintf(`spec: {driverArgs: ["%d"]}`, i)) }

func ownSize(i int) jobs.Edit { return jobs.Conf("spark.executor.memory", fmt.Sprint(4096+i, "m")) }

func queued(b *bench) {
	const count = 5000
	free := b.lane(ours, b.queue("free", plenty))
	b.memory("empty")
	b.fill(count, func(i int) []jobs.Edit { return []jobs.Edit{ownArguments(i)} })
	b.memory("5000_queued")
	b.profile("heap-5000-queued", "heap?gc=1")
	b.record("restart_to_start_s_5000_queued", b.restart(free, count))
	b.memory("5000_queued_after_restart")
	b.commands("full", free.namespace)
}

// varied gives each waiting job a size of its own, so that the cache can share little between them.
func varied(b *bench) {
	b.fill(5000, func(i int) []jobs.Edit { return []jobs.Edit{ownSize(i)} })
	b.memory("5000_queued_all_different")
}

func crowd(b *bench) {
	const count, shapes = 50_000, 100
	free := b.lane(ours, b.queue("free", plenty))
	b.fill(count, func(i int) []jobs.Edit { return []jobs.Edit{ownArguments(i), ownSize(i % shapes)} })
	b.memory("50000_queued")
	b.profile("heap-50000-queued", "heap?gc=1")
	b.record("restart_to_start_s_50000_queued", b.restart(free, count))
	b.memory("50000_queued_after_restart")
	b.record("restart_peak_vs_rss_50000_queued", b.latest("peak_mib_50000_queued_after_restart")/b.latest("rss_mib_50000_queued"))
}
