package main

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// scale is one burst of 10,000, paused after the first 1,000.
func scale(b *bench) {
	l := b.lane(ours, b.queue("scale", plenty))
	l.burst(-20, 0)
	b.settle()
	first := b.cpuOf(func() { l.burst(0, burstSize) })
	rest := b.cpuOf(func() { b.record("burst_per_s_10x", l.burst(burstSize, 10*burstSize)) })
	small, large := first/burstSize, (first+rest)/(10*burstSize)
	b.record("own_cpu_ms_per_job_1x", small)
	b.record("own_cpu_ms_per_job_10x", large)
	b.record("cpu_per_job_10x_vs_1x", large/small)
	b.memory("10000_admitted")
}

// wide runs 1,000 executors as ten jobs and then as one. A job's pods come in Spark's batches of ten, and run before the next batch.
func wide(b *bench) {
	const executors, batch = 1000, 10
	apps := b.lane(ours, b.queue("wide", plenty))
	pods := b.lane(plainPod, apps.namespace)
	run := func(name string, size int) {
		job := application(apps.namespace, name, jobs.Application.Executors(size))
		apps.time(job)
		driver := driverOf(job)
		pods.time(driver)
		b.setStatus(driver, isRunning)
		b.enter(job, "RunningHealthy")
		for first := 0; first < size; first += batch {
			var created []*corev1.Pod
			for k := range batch {
				created = append(created, executorOf(job, driver, fmt.Sprint(name, "-exec-", first+k)))
				b.create(created[k])
			}
			for _, pod := range created {
				pods.awaitStart(pod.Name)
				b.setStatus(pod, isRunning)
			}
		}
	}
	perPod := func(prefix string, size int) float64 {
		return b.cpuOf(func() {
			for i := range executors / size {
				run(fmt.Sprint(prefix, i), size)
			}
		}) / executors
	}
	b.cpuOf(func() { run("warm", 100) })
	small, large := perPod("small-", executors/10), perPod("large-", executors)
	b.record("own_cpu_ms_per_pod_1x", small)
	b.record("own_cpu_ms_per_pod_10x", large)
	b.record("cpu_per_pod_10x_vs_1x", large/small)
}

func manyPods(b *bench) {
	const jobCount, podsEach, strangers = 200, 100, 2000
	namespace := b.queue("pods", plenty)
	apps := b.lane(ours, namespace)
	empty, heap := b.processMiB("RssAnon"), b.heapMiB()
	b.each(strangers, func(i int) {
		pod := plainPod.build(namespace, fmt.Sprint("stranger-", i)).(*corev1.Pod)
		pod.Labels, pod.Spec.NodeName = nil, "elsewhere"
		b.create(pod)
	})
	b.record("heap_mib_for_2000_other_pods", b.heapMiB()-heap)

	// The pods are created as they are once bound and placed, by someone whom the policy lets do so.
	insider, err := b.c.Insider()
	b.must(err)
	b.must(b.c.Client.Delete(b.ctx, kueueWebhooks("Mutating")))
	b.must(b.c.Client.Delete(b.ctx, kueueWebhooks("Validating")))
	b.each(jobCount, func(i int) {
		job := application(namespace, fmt.Sprint("job-", i), jobs.Application.Executors(podsEach-1))
		apps.time(job)
		payer := string(b.workloadOf(job).UID)
		run := func(pod *corev1.Pod) *corev1.Pod {
			pod.Labels[jobs.PayerLabel], pod.Spec.SchedulingGates, pod.Spec.NodeName = payer, nil, "elsewhere"
			b.must(insider.Create(b.ctx, pod))
			b.setStatus(pod, isRunning)
			return pod
		}
		driver := run(driverOf(job))
		for k := range podsEach - 1 {
			run(executorOf(job, driver, fmt.Sprint(job.GetName(), "-exec-", k)))
		}
	})
	b.idle(5 * time.Second)
	b.memory("20000_pods")
	b.profile("heap-20000-pods", "heap?gc=1")

	b.restart(apps, jobCount)
	b.memory("20000_pods_after_restart")
	// The kernel keeps no peak of the anonymous memory alone.
	perPod := func(mib float64) float64 { return (mib - empty) * 1024 / (jobCount * podsEach) }
	b.record("steady_kib_per_pod", perPod(b.latest("anon_mib_20000_pods")))
	b.record("restart_peak_kib_per_pod", perPod(b.processMiB("VmHWM")-b.processMiB("RssFile")))
}

// kueueWebhooks names one of Kueue's webhook configurations, which would gate a pod that has a node already.
func kueueWebhooks(kind string) client.Object {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("admissionregistration.k8s.io/v1")
	obj.SetKind(kind + "WebhookConfiguration")
	obj.SetName("kueue-" + strings.ToLower(kind) + "-webhook-configuration")
	return obj
}

func churn(b *bench) {
	apps := b.lane(ours, b.queue("churn", plenty))
	pods := b.lane(plainPod, apps.namespace)
	comeAndGo := func(prefix string, count int) (series float64) {
		b.each(count, func(i int) {
			job := application(apps.namespace, fmt.Sprint(prefix, i))
			apps.time(job)
			driver := driverOf(job)
			pods.time(driver)
			b.must(b.c.Client.Delete(b.ctx, driver))
			b.enter(job, "Succeeded", "ResourceReleased")
			b.must(b.c.Client.Delete(b.ctx, job))
		})
		b.await(func() bool {
			var left kueue.WorkloadList
			b.must(b.c.Client.List(b.ctx, &left, client.Limit(1)))
			return len(left.Items) == 0 && b.ours().Sum("kueue_spark_resource_reserved") == 0
		})
		b.settle()
		for name, family := range b.ours() {
			if strings.HasPrefix(name, "kueue_") {
				series += float64(len(family.GetMetric()))
			}
		}
		return series
	}
	comeAndGo("first-", 1)
	b.record("churn_heap_mib_cold", b.heapMiB())
	// These fill the caches of fixed size: recent Events, shared values and connections.
	b.record("churn_series_before", comeAndGo("warm-", 500))
	b.record("churn_heap_mib_before", b.heapMiB())
	b.record("churn_series_after", comeAndGo("job-", 2000))
	b.record("churn_heap_mib_after", b.heapMiB())
	b.profile("heap-after-churn", "heap?gc=1")
}
