package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

const (
	plenty          = 1_000_000
	warmUps, trials = 5, 100
	burstSize       = 1000
	isRunning       = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
)

func compare(b *bench) {
	start := b.latencies("start", b.lane(floor, b.queue("start-floor", plenty)), b.lane(peer, b.queue("start-peer", plenty)), b.lane(ours, b.queue("start-ours", plenty)))
	b.record("start_p50_vs_peer", start["ours"]/start["peer"])
	b.record("start_p50_vs_floor", start["ours"]/start["floor"])
	b.record("start_p50_vs_limit", b.latest("start_p50_vs_floor")/b.latest("limit_start_p50_vs_floor"))

	job := application(b.queue("ungate-ours", plenty), "job", jobs.Application.Executors(warmUps+trials))
	b.lane(ours, job.GetNamespace()).time(job)
	driver := driverOf(job)
	executors := b.lane(contender{"ours", &corev1.PodList{}, func(_, name string) client.Object { return executorOf(job, driver, name) }, ungated}, job.GetNamespace())
	executors.time(driver)
	ungate := b.latencies("ungate", executors, b.lane(plainPod, b.queue("ungate-peer", plenty)))
	b.record("ungate_p50_vs_pod_integration", ungate["ours"]/ungate["pod_integration"])

	b.writes()

	rate := b.bursts("", floor, peer, ours)
	b.record("burst_vs_peer", rate["ours"]/rate["peer"])
	b.record("burst_vs_floor", rate["ours"]/rate["floor"])
	b.record("burst_vs_limit", rate["ours"]/b.latest("burst_per_s_limit"))
	b.record("api_cpu_per_job_vs_limit", b.latest("api_cpu_ms_per_job_ours")/b.latest("api_cpu_ms_per_job_limit"))
}

// bursts gives each contender its burst, and returns their rates.
func (b *bench) bursts(prefix string, contenders ...contender) map[string]float64 {
	rate := map[string]float64{}
	for _, c := range rotated(contenders, b.round) {
		l := b.lane(c, b.queue("burst-"+c.name, plenty))
		kueueBefore, apiBefore := cpuMillis(b.kueue()), b.apiServerCPU()
		var lastStart time.Time
		// One contender's trailing writes are its own cost, and must not fall into the next one's time.
		own := b.cpuOf(func() { rate[c.name], lastStart = l.burst(0, burstSize), time.Now() })
		b.record(prefix+"burst_per_s_"+c.name, rate[c.name])
		b.record(prefix+"burst_trail_s_"+c.name, (time.Since(lastStart) - quiet).Seconds())
		b.record(prefix+"cpu_ms_per_job_"+c.name, (cpuMillis(b.kueue())-kueueBefore+own)/burstSize)
		b.record(prefix+"api_cpu_ms_per_job_"+c.name, (b.apiServerCPU()-apiBefore)/burstSize)
		if c.name == ours.name {
			b.record(prefix+"burst_events_dropped", burstSize-b.events(l.namespace, "Started"))
		}
	}
	return rate
}

// events counts the controller's Events of one reason.
func (b *bench) events(namespace, reason string) float64 {
	var list corev1.EventList
	b.must(b.c.Client.List(b.ctx, &list, client.InNamespace(namespace), client.MatchingFields{"source": "kueue-spark", "reason": reason}))
	return float64(len(list.Items))
}

// latencies starts one object at a time, in turn from each lane, and returns each lane's median.
func (b *bench) latencies(what string, lanes ...*lane) map[string]float64 {
	times := map[string][]float64{}
	for i := range warmUps + trials {
		for _, l := range rotated(lanes, i) {
			if ms := l.time(l.build(l.namespace, fmt.Sprint("job-", i))); i >= warmUps {
				times[l.name] = append(times[l.name], ms)
			}
			b.idle(30 * time.Millisecond) // One contender's trailing writes must not fall into the next one's time.
		}
	}
	medians := map[string]float64{}
	for _, l := range lanes {
		medians[l.name] = quantile(times[l.name], 0.5)
		b.record(what+"_p50_ms_"+l.name, medians[l.name])
		b.record(what+"_p99_ms_"+l.name, quantile(times[l.name], 0.99))
	}
	return medians
}

func (b *bench) setStatus(pod *corev1.Pod, status string) {
	b.must(b.c.Client.Status().Patch(b.ctx, pod, client.RawPatch(types.StrategicMergePatchType, []byte(status))))
}

func (b *bench) refresh(job *unstructured.Unstructured) *unstructured.Unstructured {
	b.must(b.c.Client.Get(b.ctx, client.ObjectKeyFromObject(job), job))
	return job
}

func (b *bench) enter(job *unstructured.Unstructured, states ...string) {
	b.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error { return standin.Enter(b.ctx, b.c.Client, b.refresh(job), states...) }))
}

func (b *bench) workloadOf(job *unstructured.Unstructured) *kueue.Workload {
	var list kueue.WorkloadList
	b.must(b.c.Client.List(b.ctx, &list, client.InNamespace(job.GetNamespace()), client.MatchingLabels{"kueue.x-k8s.io/job-uid": string(job.GetUID())}))
	return &append(list.Items, kueue.Workload{})[0]
}

// writes takes jobs through their whole life, playing the operator, Spark and the kubelet.
func (b *bench) writes() {
	const count, podsEach = 30, 4
	namespace := b.queue("writes", plenty)
	apps, pods := b.lane(ours, namespace), b.lane(plainPod, namespace)
	for i := range count {
		job := application(namespace, fmt.Sprint("job-", i))
		apps.time(job)
		driver := driverOf(job)
		pods.time(driver)
		b.enter(job, "DriverRequested")
		b.setStatus(driver, isRunning)
		b.await(func() bool { return b.refresh(job).GetLabels()[jobs.PhaseLabel] == "Running" })
		b.enter(job, "RunningHealthy")
		var executors []*corev1.Pod
		for k := range podsEach - 1 {
			executors = append(executors, executorOf(job, driver, fmt.Sprint(job.GetName(), "-exec-", k)))
			pods.time(executors[k])
			b.setStatus(executors[k], isRunning)
		}
		b.await(func() bool {
			return meta.IsStatusConditionTrue(b.workloadOf(job).Status.Conditions, kueue.WorkloadPodsReady)
		})
		for _, executor := range executors {
			b.must(b.c.Client.Delete(b.ctx, executor))
		}
		b.setStatus(driver, `{"status":{"phase":"Succeeded"}}`)
		b.enter(job, "Succeeded")
		b.must(b.c.Client.Delete(b.ctx, driver))
		b.enter(job, "ResourceReleased")
		b.await(func() bool { return len(b.workloadOf(job).Finalizers) == 0 })
	}
	tally := func() (byResource map[string]float64, all float64) {
		b.idle(3 * time.Second)
		writes, err := b.c.Writes(namespace)
		b.must(err)
		byResource = map[string]float64{}
		for _, w := range writes {
			byResource[w.ObjectRef.Resource]++
		}
		return byResource, float64(len(writes))
	}
	by, all := tally()
	b.record("writes_per_job", (all-by["events"]-by["pods"])/count)
	b.record("events_per_job", by["events"]/count)
	b.record("writes_per_pod", by["pods"]/count/podsEach)
	_, later := tally()
	b.record("writes_while_idle", later-all)
}
