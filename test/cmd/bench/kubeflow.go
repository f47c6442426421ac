package main

// The peer and kueue-spark cannot both queue the Kubeflow kind in one cluster. Each gets its own,
// and is measured against bare Workloads there, so that a slower minute of the machine cancels out.

func kubeflowByPeer(b *bench) {
	b.c.Controller.Kill() // It would watch the peer's Workloads, on the same cores.
	b.besideBareWorkloads(peer)
}

func kubeflowByUs(b *bench) {
	sameJobs := peer
	sameJobs.name = ours.name
	b.besideBareWorkloads(sameJobs)
	b.record("kubeflow_start_p50_vs_peer", b.latest("kubeflow_ours_start_p50_vs_floor")/b.latest("kubeflow_peer_start_p50_vs_floor"))
	b.record("kubeflow_burst_vs_peer", b.latest("kubeflow_ours_burst_vs_floor")/b.latest("kubeflow_peer_burst_vs_floor"))
}

func (b *bench) besideBareWorkloads(c contender) {
	prefix := "kubeflow_" + c.name + "_"
	start := b.latencies(prefix+"start", b.lane(floor, b.queue("start-floor", plenty)), b.lane(c, b.queue("start", plenty)))
	b.record(prefix+"start_p50_vs_floor", start[c.name]/start[floor.name])
	rate := b.bursts(prefix, floor, c)
	b.record(prefix+"burst_vs_floor", rate[c.name]/rate[floor.name])
}
