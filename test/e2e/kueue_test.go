package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

func (w *world) editQueue(edit func(*kueue.ClusterQueueSpec)) {
	w.Helper()
	w.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var cq kueue.ClusterQueue
		w.must(w.cluster.Client.Get(w.ctx, client.ObjectKey{Name: w.ns}, &cq))
		edit(&cq.Spec)
		return w.cluster.Client.Update(w.ctx, &cq)
	}))
}

// setQuota replaces the queue's flavors, and waits until Kueue has taken that in.
func (w *world) setQuota(quotas ...kueue.FlavorQuotas) {
	w.Helper()
	w.editQueue(func(spec *kueue.ClusterQueueSpec) { spec.ResourceGroups[0].Flavors = quotas })
	w.eventually(w.queueIs(metav1.ConditionTrue))
}

func (w *world) queueIs(active metav1.ConditionStatus) check {
	return equal("whether the ClusterQueue is up to date", func() bool {
		var cq kueue.ClusterQueue
		w.must(w.cluster.Client.Get(w.ctx, client.ObjectKey{Name: w.ns}, &cq))
		condition := meta.FindStatusCondition(cq.Status.Conditions, kueue.ClusterQueueActive)
		return condition != nil && condition.Status == active && condition.ObservedGeneration == cq.Generation
	}, true)
}

// pool creates a flavor of tainted nodes, one for each rack, and returns its name.
func (w *world) pool(suffix, cpus string, topology bool, racks ...string) string {
	name := w.ns + "-" + suffix
	flavor := &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: kueue.ResourceFlavorSpec{
		NodeLabels:  map[string]string{"pool": name},
		Tolerations: []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpEqual, Value: name, Effect: corev1.TaintEffectNoSchedule}},
	}}
	if topology {
		flavor.Spec.TopologyName = new(kueue.TopologyReference(name))
		w.create(&kueue.Topology{ObjectMeta: flavor.ObjectMeta, Spec: kueue.TopologySpec{Levels: []kueue.TopologyLevel{{NodeLabel: "rack"}, {NodeLabel: corev1.LabelHostname}}}})
	}
	w.create(flavor)
	for i, rack := range racks {
		node := cluster.Node(fmt.Sprint(name, "-", i), cpus, map[string]string{"pool": name, "rack": rack})
		node.Spec.Taints = []corev1.Taint{{Key: "pool", Value: name, Effect: corev1.TaintEffectNoSchedule}}
		w.create(node)
	}
	return name
}

func (w *world) runningOn(name, pool string, want int) check {
	return w.podCount("running "+pool, name, want, isRunning, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == pool+"-0" })
}

func TestPodsFollowTheFlavorOfEachAdmission(t *testing.T) {
	bothKinds(t, 0, func(w *world) {
		a, b := w.pool("a", "100", false, "r"), w.pool("b", "100", false, "r")
		w.setQuota(jobs.Quota(a, 2), jobs.Quota(b, 2))
		restarts := jobs.Edit("{}")
		if w.Kind == jobs.Application {
			// An operator that does not see the deleted driver fail would otherwise wait a minute for it.
			restarts = "{metadata: {annotations: {" + standin.MissingDriverGrace + ": 10s}}, " +
				"spec: {applicationTolerations: {restartConfig: {restartPolicy: OnFailure, restartBackoffMillis: 100}}}}"
		}
		w.submit("job", restarts)
		w.eventually(w.runningOn("job", a, 2))

		w.must(w.replace(w.manifest("job", restarts)))
		driver := w.pods("job", hasRole(w.Driver))[0]
		w.delete(driver)
		w.eventually(w.podCount("old", "job", 0, func(pod *corev1.Pod) bool { return pod.UID == driver.UID }), w.runningOn("job", a, 2))

		onA := "spec: {nodeSelector: {pool: " + a + "}}"
		w.submit("urgent", high, w.Template(w.Driver, onA), w.Template(w.Executor, onA))
		w.eventually(w.runningOn("urgent", a, 2), w.runningOn("job", b, 2), w.metric("unpaid_pods", 0))
	})
}

func (w *world) requireCheck(controller string) {
	admissionCheck := &kueue.AdmissionCheck{ObjectMeta: metav1.ObjectMeta{Name: w.ns}, Spec: kueue.AdmissionCheckSpec{ControllerName: controller}}
	w.create(admissionCheck)
	w.eventually(func() error {
		w.must(w.cluster.Client.Get(w.ctx, client.ObjectKeyFromObject(admissionCheck), admissionCheck))
		meta.SetStatusCondition(&admissionCheck.Status.Conditions, metav1.Condition{Type: kueue.AdmissionCheckActive, Status: metav1.ConditionTrue, Reason: "Test"})
		return w.cluster.Client.Status().Update(w.ctx, admissionCheck)
	})
	w.editQueue(func(spec *kueue.ClusterQueueSpec) {
		spec.AdmissionChecksStrategy = &kueue.AdmissionChecksStrategy{AdmissionChecks: []kueue.AdmissionCheckStrategyRule{{Name: kueue.AdmissionCheckReference(w.ns)}}}
	})
}

func (w *world) answerCheck(name string, state kueue.CheckState, updates ...kueue.PodSetUpdate) {
	w.Helper()
	w.eventually(w.condition(name, kueue.WorkloadQuotaReserved, "QuotaReserved"), equal("checks", func() int { return len(w.workload(name).Status.AdmissionChecks) }, 1))
	w.editStatus(name, func(wl *kueue.Workload) {
		wl.Status.AdmissionChecks[0].State, wl.Status.AdmissionChecks[0].PodSetUpdates = state, updates
	})
}

func TestAdmissionChecks(t *testing.T) {
	bothKinds(t, 4, func(w *world) {
		w.requireCheck("example.com/check")
		w.eventually(w.queueIs(metav1.ConditionTrue))
		w.submit("passes")
		w.submit("rejected")
		w.steadily(w.charged(4), w.waits("passes"))
		w.answerCheck("passes", kueue.CheckStateReady, kueue.PodSetUpdate{
			Name: kueue.PodSetReference(w.Executor), Labels: map[string]string{"checked": "yes"}, NodeSelector: map[string]string{corev1.LabelHostname: "node-2"},
		})
		w.answerCheck("rejected", kueue.CheckStateRejected)
		w.steadily(w.running("passes", 2), w.podCount("updated", "passes", 1, func(pod *corev1.Pod) bool { return pod.Labels["checked"] == "yes" && pod.Spec.NodeName == "node-2" }),
			w.phase("rejected", "Failed"), w.counted(1, 0, 1, 0), w.metric("jobs_failed_total", 1, "reason=AdmissionCheckRejected"))
	})
}

func TestMultiKueueIsRefused(t *testing.T) {
	alone(t)
	// Kueue's own MultiKueue controller would deactivate a check that has no worker clusters.
	restartKueue(t, "featureGates: {VisibilityOnDemand: false, MultiKueue: false}")
	w := newWorld(t, jobs.Application, 2)
	w.requireCheck(kueue.MultiKueueControllerName)
	w.eventually(w.queueIs(metav1.ConditionTrue))
	w.submit("job")
	w.answerCheck("job", kueue.CheckStateReady)
	w.steadily(w.event("job", "MultiKueueUnsupported"), w.condition("job", kueue.WorkloadAdmitted, "Admitted"), w.waits("job"))
}

func TestPriorities(t *testing.T) {
	w := appWorld(t, 2)
	w.start("job", 2)
	w.submit("by-pods", w.Template(w.Driver, "spec: {priorityClassName: "+w.ns+"}"))
	w.eventually(w.event("by-pods", "WorkloadRefused"), w.message("by-pods", w.ns+`" not found`))
	w.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: w.ns}, Value: 500})
	w.eventually(w.running("by-pods", 2), w.waits("job"))
	w.start("by-class", 2, high)
	for name, want := range map[string]int32{"job": 0, "by-pods": 500, "by-class": 1000} {
		w.must(equal("the priority of "+name, func() int32 { return *w.workload(name).Spec.Priority }, want)())
	}
}

// neighbour returns a world whose queue shares a cohort with w's, and takes back what w borrows.
func (w *world) neighbour(cpus int) *world {
	w.editQueue(func(spec *kueue.ClusterQueueSpec) { spec.CohortName = kueue.CohortReference(w.ns) })
	return newWorld(w.T, w.Kind, cpus, func(cq *kueue.ClusterQueue) {
		cq.Spec.CohortName, cq.Spec.Preemption.ReclaimWithinCohort = kueue.CohortReference(w.ns), kueue.PreemptionPolicyAny
	})
}

func TestPreemptionAcrossACohort(t *testing.T) {
	w := appWorld(t, 1)
	lender := w.neighbour(2)
	w.start("borrower", 3)
	lender.start("owner", 2)
	w.must(w.podless("borrower")())
	lender.end("owner")
	w.eventually(w.running("borrower", 3))
}

func TestStoppedQueues(t *testing.T) {
	w := appWorld(t, 2)
	w.start("job", 2)
	for _, queue := range []client.Object{jobs.ClusterQueue(w.ns), jobs.NewLocalQueue(w.ns, jobs.LocalQueue, "")} {
		w.patch(queue, "spec: {stopPolicy: HoldAndDrain}")
		w.steadily(w.waits("job"), w.podless("job"), w.charged(0))
		w.patch(queue, "spec: {stopPolicy: None}")
		w.eventually(w.running("job", 2))
	}
	w.eventually(w.counted(3, 0, 0, 0))
}

func TestMaximumExecutionTime(t *testing.T) {
	w := appWorld(t, 2)
	w.submit("job", limitedTo(10))
	w.steadily(w.phase("job", "Failed"), w.podless("job"), w.charged(0), w.message("job", "maximum execution time"),
		w.counted(1, 0, 1, 0), w.metric("jobs_failed_total", 1, "reason=MaximumExecutionTimeExceeded"))

	// Kueue's verdict sticks to the Workload, so it is a new Workload that queues the job again.
	w.setQuota(jobs.Quota("default", 0))
	w.patch(w.workload("job"), "spec: {active: true}")
	w.throughout(aWhile, w.counted(1, 0, 1, 0))
	w.delete(w.workload("job"))
	w.steadily(w.waits("job"), w.counted(1, 0, 1, 0))
}

// With a default LocalQueue, Kueue's pod and StatefulSet integrations take every pod that nothing else claims.
func TestTheDefaultLocalQueueChargesOnce(t *testing.T) {
	bothKinds(t, 2, func(w *world) {
		w.create(jobs.NewLocalQueue(w.ns, "default", w.ns))
		w.start("job", 2, jobs.Unlabel(jobs.QueueLabel))
		w.must(w.replace(w.manifest("job", jobs.Unlabel(jobs.QueueLabel))))
		w.steadily(w.workloadCount(1), w.charged(2), w.running("job", 2), equal("the queue", func() string { return w.job("job").GetLabels()[jobs.QueueLabel] }, "default"))
	})
}

func TestManageJobsWithoutQueueName(t *testing.T) {
	alone(t)
	restartKueue(t, `{manageJobsWithoutQueueName: true, managedJobsNamespaceSelector: {matchExpressions: [
		{key: exempt, operator: DoesNotExist}, {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kueue-system]}]}}`)
	w := newWorld(t, jobs.Application, 2)
	kubeflow := w.as(jobs.Kubeflow)
	w.submit("job", jobs.Unlabel(jobs.QueueLabel))
	kubeflow.submit("other", jobs.Unlabel(jobs.QueueLabel))
	w.steadily(w.waits("job"), w.podless("job"), kubeflow.waits("other"), kubeflow.podless("other"))
	w.patch(w.job("job"), jobs.Label(jobs.QueueLabel, jobs.LocalQueue))
	w.eventually(w.running("job", 2))

	// Jobs in a namespace that is not selected are left alone, but one that is queued already stays so.
	w.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.ns}}, jobs.Label("exempt", "true"))
	w.eventually(equal("the phase of a new job", func() string {
		job := w.manifest("free")
		w.must(w.cluster.Client.Create(w.ctx, job, client.DryRunAll))
		return job.GetLabels()[jobs.PhaseLabel]
	}, ""))
	w.refused(w.tryPatch(w.cluster.Client, w.job("job"), jobs.Label(jobs.QueueLabel, "other")), "cannot change")
	w.patch(w.workload("job"), "spec: {active: false}")
	w.eventually(w.phase("job", "Paused"), w.podless("job"))
}

func TestOtherSettingsOfKueueAreFollowed(t *testing.T) {
	alone(t)
	// These gates are on by default in Kueue 0.20.
	restartKueue(t, `{resources: {quotaCheckStrategy: IgnoreUndeclared}, featureGates: {VisibilityOnDemand: false, QuotaCheckStrategy: true,
		WorkloadPriorityClassDefaulting: true, UnadmittedWorkloadsObservability: true, MultiKueueOrchestratedPreemption: true}}`)
	w := newWorld(t, jobs.Application, 4)
	class := &kueue.WorkloadPriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Value: 7}
	w.create(class)
	defer w.delete(class)

	w.fill("elastic", 4)
	w.must(equal("the priority", func() int32 { return *w.workload("elastic").Spec.Priority }, class.Value)())
	w.eventually(w.message("elastic", "wait for quota: needs 1 cpu"))
	undeclared := w.Template(w.Executor, "spec: {containers: [{name: spark-kubernetes-executor, resources: {requests: {ephemeral-storage: 1Gi}}}]}")
	w.submit("large", w.Executors(2), undeclared)
	w.steadily(w.message("large", "needs 3 cpu"), w.waits("large"), w.running("elastic", 4))
	w.end("elastic")
	w.eventually(w.running("large", 3))
}

func TestWithoutAdmissionGatesNothingIsHeld(t *testing.T) {
	alone(t)
	restartKueue(t, "featureGates: {VisibilityOnDemand: false, AdmissionGatedBy: false}")
	w := newWorld(t, jobs.Application, 1, func(cq *kueue.ClusterQueue) {
		cq.Annotations = map[string]string{"kueue-spark.io/floors-borrow": "false"}
	})
	defer w.patch(jobs.ClusterQueue(w.ns), "metadata: {annotations: null}")
	w.neighbour(3)
	w.fill("elastic", 4)
	w.start("newcomer", 2)
	w.must(equal("the Workload's gates", func() string { return w.workload("newcomer").Annotations["kueue.x-k8s.io/admission-gated-by"] }, "")())
	out, _ := w.cli("doctor", "-n", w.ns)
	w.prints(out, "no job is paced", "has no effect on ClusterQueue "+w.ns, "Set featureGates.AdmissionGatedBy to true")
}

func TestSettingsThatAreOffByDefault(t *testing.T) {
	alone(t)
	reconfigure(t, `{webhook: {failClosedForUnlabelled: true}, config: {waitMessages: {enable: false}, elastic: {unschedulableTimeout: 2s},
		integrations: {labelKeysToCopy: [team]}, objectRetentionPolicies: {workloads: {afterDeactivatedByKueue: 0s}}}}`)
	down := newWorld(t, jobs.Application, 0)
	down.whileDown(func() {
		down.refused(down.cluster.Client.Create(down.ctx, down.manifest("job", jobs.Unlabel(jobs.QueueLabel))), "unlabelled.kueue-spark.io")
	})
	t.Run("copied labels and no messages", func(t *testing.T) {
		w := appWorld(t, 0)
		w.submit("job", jobs.Label("team", "a"))
		w.eventually(equal("the Workload's team", func() string { return w.workload("job").Labels["team"] }, "a"))
		w.throughout(3*aWhile, equal("the message", func() string { return w.job("job").GetAnnotations()[jobs.Message] }, ""))
	})
	t.Run("removal on deactivation", func(t *testing.T) {
		bothKinds(t, 0, func(w *world) {
			w.requireCheck("example.com/check")
			w.setQuota(jobs.Quota("default", 2))
			w.submit("job")
			w.answerCheck("job", kueue.CheckStateRejected)
			w.steadily(w.gone("job"), w.workloadCount(0), w.counted(0, 0, 1, 0))
		})
	})
	t.Run("a granted pod that finds no node", func(t *testing.T) {
		w := appWorld(t, 0)
		w.setQuota(jobs.Quota(w.pool("a", "2", false, "r"), 3))
		w.submit("job", jobs.Dynamic(1, 1))
		w.eventually(w.running("job", 2))
		w.want("job", 2)
		w.eventually(w.event("job", "Unschedulable: Deleting pod"), w.running("job", 2))
	})
}

func TestAChildOfAQueuedParentIsLeftToIt(t *testing.T) {
	alone(t)
	reconfigure(t, "parents: [{group: apps, version: v1, kind: ControllerRevision, resource: controllerrevisions}]")
	w := newWorld(t, jobs.Application, 2)
	for name, labels := range map[string]string{"queued": "{" + jobs.QueueLabel + ": main}", "plain": "{}"} {
		uid := w.kubectl("---\n{apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {}, metadata: {name: "+name+", labels: "+labels+"}}", "create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
		w.submit("of-"+name, jobs.Edit(fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ControllerRevision, name: %s, uid: %q, controller: true}]}", name, uid)))
	}
	w.steadily(w.running("of-queued", 2), w.phase("of-queued", ""), w.phase("of-plain", "Running"), w.workloadCount(1))
}

func TestTopologyAwareScheduling(t *testing.T) {
	bothKinds(t, 0, func(w *world) {
		// Only rack "big" has room for four executors.
		w.setQuota(jobs.Quota(w.pool("tas", "2", true, "small", "big", "big", "big"), 8))
		required := w.Template(w.Executor, "metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: rack}}")
		w.start("job", 5, required)
		for _, pod := range w.pods("job", hasRole(w.Executor)) {
			if pod.Spec.NodeSelector[corev1.LabelHostname] != pod.Spec.NodeName || pod.Spec.NodeName == w.ns+"-tas-0" {
				w.Errorf("%s is on %s with selector %v", pod.Name, pod.Spec.NodeName, pod.Spec.NodeSelector)
			}
		}
		w.refused(w.cluster.Client.Create(w.ctx, w.manifest("elastic", w.Executors(3), required, jobs.Annotation("kueue-spark.io/min-executors", "1"))), "cannot be held to one domain")
	})
}

// restartKueue runs Kueue with other settings until the test ends. The test must be alone.
func restartKueue(t *testing.T, overrides string) {
	t.Helper()
	apply := func(overrides string) {
		if err := clusterOf(t).RestartKueue(context.WithoutCancel(t.Context()), overrides); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { apply("") })
	apply(overrides)
}

func TestWaitForPodsReady(t *testing.T) {
	alone(t)
	restartKueue(t, "waitForPodsReady: {timeout: 4s, requeuingStrategy: {backoffBaseSeconds: 2, backoffLimitCount: 2}}")

	t.Run("unschedulable executors", func(t *testing.T) {
		bothKinds(t, 2, func(w *world) {
			// A backoff is too short to be sure of seeing it by polling.
			ctx, cancel := context.WithTimeout(w.ctx, patience)
			defer cancel()
			changes, err := w.cluster.Client.Watch(ctx, &kueue.WorkloadList{}, client.InNamespace(w.ns))
			w.must(err)
			defer changes.Stop()
			w.submit("job", w.Template(w.Executor, "spec: {nodeSelector: {pool: none}}"))
			var backoffs []time.Duration
			for len(backoffs) < 2 {
				wl, ok := (<-changes.ResultChan()).Object.(*kueue.Workload)
				if !ok {
					w.Fatalf("the watch ended after the backoffs %v", backoffs)
				}
				if meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadPodsReady) {
					w.Fatal("PodsReady is true without executors")
				}
				if state := wl.Status.RequeueState; state != nil && int(ptr.Deref(state.Count, 0)) == len(backoffs)+1 && state.RequeueAt != nil {
					backoffs = append(backoffs, state.RequeueAt.Sub(meta.FindStatusCondition(wl.Status.Conditions, kueue.WorkloadEvicted).LastTransitionTime.Time))
				}
			}
			if backoffs[1] <= backoffs[0] {
				w.Errorf("the backoff does not grow: %v", backoffs)
			}
			w.eventually(w.phase("job", "Failed"), w.metric("jobs_failed_total", 1, "reason=RequeuingLimitExceeded"), w.podless("job"))
		})
	})
}

// The timeout for a start is long here, or a busy machine would have these jobs evicted before they were ever ready.
func TestWaitForPodsReadyAgain(t *testing.T) {
	alone(t)
	const recovery = 3 * time.Second
	restartKueue(t, "waitForPodsReady: {timeout: 10m, recoveryTimeout: 3s, requeuingStrategy: {backoffBaseSeconds: 2, backoffLimitCount: 2}}")
	ready := func(w *world) check { return w.condition("job", kueue.WorkloadPodsReady, "Started") }

	t.Run("an executor that does not recover", func(t *testing.T) {
		bothKinds(t, 0, func(w *world) {
			pool := w.pool("a", "100", false, "r")
			w.setQuota(jobs.Quota(pool, 3))
			w.start("job", 3)
			w.eventually(ready(w))
			w.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pool + "-0"}}, "spec: {unschedulable: true}")
			w.delete(w.pods("job", hasRole(w.Executor))[0])
			w.eventually(equal("whether it was evicted for recovery", func() bool {
				stats := w.workload("job").Status.SchedulingStats
				return stats != nil && slices.ContainsFunc(stats.Evictions, func(e kueue.WorkloadSchedulingStatsEviction) bool {
					return e.UnderlyingCause == kueue.WorkloadWaitForRecovery
				})
			}, true))
		})
	})
	for name, floor := range map[string]int{"shrinking to the floor": 2, "shrinking to nothing": 0} {
		t.Run(name, func(t *testing.T) {
			w := appWorld(t, 11)
			w.submit("job", jobs.Dynamic(floor, 10))
			w.eventually(ready(w), w.running("job", 11))
			w.want("job", floor)
			w.eventually(w.podCount("all", "job", floor+1))
			w.throughout(3*recovery, ready(w), w.running("job", floor+1))
		})
	}
	t.Run("a driver that is slow to make its session", func(t *testing.T) {
		t.Parallel()
		applications(t, 2, func(w *world) {
			w.submit("job", jobs.Annotation(standin.Executors, "0"))
			w.eventually(ready(w), w.message("job", "before and after its SparkSession"))
			w.throughout(recovery, ready(w), w.running("job", 1), w.counted(1, 0, 0, 0))
		})
	})
	t.Run("ending normally", func(t *testing.T) {
		w := appWorld(t, 3)
		w.start("job", 3, w.SlowExecutors())
		w.eventually(ready(w))
		w.want("job", 0) // Spark has stopped, and the driver carries on.
		w.throughout(2*recovery, ready(w))
		w.end("job")
		w.throughout(2*recovery, ready(w))
		w.letGo()
		w.eventually(w.condition("job", kueue.WorkloadFinished, "Succeeded"), ready(w))
	})
}

func TestAMistypedPriorityClassBlocksNoEviction(t *testing.T) {
	w := appWorld(t, 2)
	w.start("job", 2, high)
	w.patch(w.job("job"), jobs.Priority("hihg"))
	w.eventually(w.message("job", "hihg does not exist"))
	w.patch(w.workload("job"), "spec: {active: false}")
	w.eventually(w.phase("job", "Paused"), w.podless("job"), contains("the label", func() string { return w.text(w.job("job").GetLabels()) }, "hihg"))
}
