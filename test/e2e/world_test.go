package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

const (
	// patience is shorter than the product's one-minute fallbacks, or a test could pass through one of them.
	patience = 50 * time.Second
	// aWhile is the least time for which something that must not happen is watched.
	aWhile   = 1500 * time.Millisecond
	interval = 400 * time.Millisecond
)

var worlds atomic.Int32

// world is a namespace with a ClusterQueue of the same name, for jobs of one kind.
type world struct {
	*testing.T
	jobs.Kind
	cluster *cluster.Cluster
	ctx     context.Context
	ns      string
}

func newWorld(t *testing.T, kind jobs.Kind, cpus int, edits ...func(*kueue.ClusterQueue)) *world {
	t.Helper()
	w := &world{T: t, Kind: kind, cluster: clusterOf(t), ctx: context.WithoutCancel(t.Context()), ns: fmt.Sprintf("w%d", worlds.Add(1))}
	cq := jobs.ClusterQueue(w.ns, jobs.Quota("default", cpus))
	for _, edit := range edits {
		edit(cq)
	}
	w.must(createQueues(w.ctx, w.cluster, cq))
	t.Cleanup(func() {
		if t.Failed() {
			out, _ := w.cluster.Kubectl(w.ctx, "", "get", "-n", w.ns, "sparkapplications,sparkapplications.sparkoperator.k8s.io,sparkclusters,sparksubmissions,workloads,pods,events", "--show-labels")
			conditions, _ := w.cluster.Kubectl(w.ctx, "", "get", "-n", w.ns, "workloads", "-o", `jsonpath={range .items[*]}{.metadata.name} {.metadata.generation} {.spec.active} {.status.conditions}{"\n"}{end}`)
			t.Log(out, conditions)
		}
		w.letGo()
		for _, kind := range []jobs.Kind{jobs.Application, jobs.Cluster, jobs.Kubeflow} {
			w.must(w.cluster.Client.DeleteAllOf(w.ctx, standin.Object(kind.KindName), client.InNamespace(w.ns)))
		}
		w.must(w.cluster.Client.DeleteAllOf(w.ctx, &corev1.Pod{}, client.InNamespace(w.ns), client.HasLabels{standin.SubmissionLabel}))
		// This takes the world's series out of later scrapes.
		w.must(w.cluster.Client.DeleteAllOf(w.ctx, &kueue.LocalQueue{}, client.InNamespace(w.ns)))
		// Each of Kueue's cycles copies every ClusterQueue.
		w.must(client.IgnoreNotFound(w.cluster.Client.Delete(w.ctx, cq)))
	})
	return w
}

// createQueues creates cq, and a namespace of the same name with a LocalQueue for it.
func createQueues(ctx context.Context, c *cluster.Cluster, cq *kueue.ClusterQueue) error {
	// Kueue's writes to queues are a third of all. Each is cheaper once the API server no longer tracks who owns which field.
	untrack := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"managedFields":[{}]}}`))
	lq := jobs.NewLocalQueue(cq.Name, jobs.LocalQueue, cq.Name)
	return errors.Join(
		c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: cq.Name}}),
		c.Client.Create(ctx, cq),
		c.Client.Patch(ctx, cq, untrack),
		c.Client.Create(ctx, lq),
		c.Client.Patch(ctx, lq, untrack),
	)
}

// appWorld is a world of applications for a test that runs beside others.
func appWorld(t *testing.T, cpus int, edits ...func(*kueue.ClusterQueue)) *world {
	t.Helper()
	t.Parallel()
	return newWorld(t, jobs.Application, cpus, edits...)
}

// bothKinds runs test for the Apache operator's two kinds, beside other tests. It is for what depends on a kind's fields, states or pods.
func bothKinds(t *testing.T, cpus int, test func(*world), edits ...func(*kueue.ClusterQueue)) {
	t.Helper()
	t.Parallel()
	eachKind(t, cpus, test, edits...)
}

// eachKind runs test for the two kinds side by side.
func eachKind(t *testing.T, cpus int, test func(*world), edits ...func(*kueue.ClusterQueue)) {
	t.Helper()
	forKinds(t, []jobs.Kind{jobs.Application, jobs.Cluster}, cpus, test, edits...)
}

func forKinds(t *testing.T, kinds []jobs.Kind, cpus int, test func(*world), edits ...func(*kueue.ClusterQueue)) {
	t.Helper()
	for _, kind := range kinds {
		t.Run(kind.KindName, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, kind, cpus, edits...))
		})
	}
}

// applications runs test for the two operators' applications side by side.
func applications(t *testing.T, cpus int, test func(*world)) {
	t.Helper()
	forKinds(t, []jobs.Kind{jobs.Application, jobs.Kubeflow}, cpus, test)
}

// allKinds runs test for the three kinds side by side.
func allKinds(t *testing.T, cpus int, test func(*world)) {
	t.Helper()
	forKinds(t, []jobs.Kind{jobs.Application, jobs.Cluster, jobs.Kubeflow}, cpus, test)
}

// as returns the same world for jobs of another kind.
func (w *world) as(kind jobs.Kind) *world {
	other := *w
	other.Kind = kind
	return &other
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// refused checks that err names each of the causes.
func (w *world) refused(err error, causes ...string) {
	w.Helper()
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) {
			w.Fatalf("want a refusal with %q, got %v", cause, err)
		}
	}
}

// A check returns nil once it holds.
type check func() error

func equal[T comparable](what string, get func() T, want T) check {
	return func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s is %v, want %v", what, got, want)
		}
		return nil
	}
}

func contains(what string, get func() string, want string) check {
	return func() error {
		if got := get(); !strings.Contains(got, want) {
			return fmt.Errorf("%s is %q, want %q in it", what, got, want)
		}
		return nil
	}
}

func all(checks []check) error {
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// eventually waits until all of the checks hold at once.
func (w *world) eventually(checks ...check) {
	w.Helper()
	w.within(patience, checks...)
}

func (w *world) within(limit time.Duration, checks ...check) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.ctx, limit)
	defer cancel()
	// A long wait means a busy machine, which polling would slow down further.
	delay := wait.Backoff{Duration: interval / 2, Factor: 1.4, Steps: 5}.DelayFunc()
	var last error
	_ = delay.Until(ctx, true, true, func(context.Context) (bool, error) {
		last = all(checks)
		return last == nil, nil
	})
	w.must(last)
}

// steadily waits until the checks hold, and fails if they stop holding before the cluster has caught up.
func (w *world) steadily(checks ...check) {
	w.Helper()
	w.eventually(checks...)
	w.throughout(aWhile, checks...)
}

// throughout fails unless the checks hold for d at least, and until a marker has gone through the cluster.
func (w *world) throughout(d time.Duration, checks ...check) {
	w.Helper()
	start, passed := time.Now(), w.sendMarker()
	err := wait.PollUntilContextCancel(w.ctx, interval, true, func(context.Context) (bool, error) {
		// The marker is asked first, so that the last round of checks comes after it has passed.
		behind := passed()
		if behind != nil && time.Since(start) > max(d, patience) {
			return false, fmt.Errorf("the cluster has not caught up: %w", behind)
		}
		return behind == nil && time.Since(start) >= d, all(checks)
	})
	w.must(err)
}

func (w *world) create(objects ...client.Object) {
	w.Helper()
	for _, obj := range objects {
		w.must(w.cluster.Client.Create(w.ctx, obj))
	}
}

func (w *world) delete(obj client.Object, options ...client.DeleteOption) {
	w.Helper()
	w.must(w.cluster.Client.Delete(w.ctx, obj, options...))
}

func (w *world) tryPatch(via client.Client, obj client.Object, edit jobs.Edit) error {
	return via.Patch(w.ctx, obj, client.RawPatch(types.MergePatchType, edit.JSON()))
}

func (w *world) patch(obj client.Object, edit jobs.Edit) {
	w.Helper()
	var err error
	w.eventually(func() error { // A job refuses every write while the Kubeflow operator submits it.
		if err = w.tryPatch(w.cluster.Client, obj, edit); apierrors.IsConflict(err) {
			return err
		}
		return nil
	})
	w.must(err)
}

func (w *world) kubectl(stdin string, args ...string) string {
	w.Helper()
	out, err := w.cluster.Kubectl(w.ctx, stdin, append([]string{"-n", w.ns}, args...)...)
	w.must(err)
	return out
}

func (w *world) insider() client.Client {
	insider, err := w.cluster.Insider()
	w.must(err)
	return insider
}

func (w *world) manifest(name string, edits ...jobs.Edit) *unstructured.Unstructured {
	return w.New(w.ns, name, edits...)
}

func (w *world) submit(name string, edits ...jobs.Edit) {
	w.Helper()
	w.create(w.manifest(name, edits...))
}

// letASecondPass returns once a new Workload would stand behind that of a job. Kueue tells their ages apart only by whole seconds.
func (w *world) letASecondPass(name string) {
	w.Helper()
	w.eventually(w.hasWorkload(name))
	created := w.workload(name).CreationTimestamp
	w.eventually(equal("whether its second is over", func() bool { return time.Since(created.Time) > time.Second }, true))
}

// start submits a job and waits until it runs with pods in all.
func (w *world) start(name string, pods int, edits ...jobs.Edit) {
	w.Helper()
	w.submit(name, append([]jobs.Edit{w.Executors(pods - 1)}, edits...)...)
	w.eventually(w.phase(name, "Running"), w.running(name, pods))
}

// job returns the resource, which is empty but for its name if it does not exist.
func (w *world) job(name string) *unstructured.Unstructured {
	w.Helper()
	obj := standin.Object(w.KindName)
	obj.SetNamespace(w.ns)
	obj.SetName(name)
	w.must(client.IgnoreNotFound(w.cluster.Client.Get(w.ctx, client.ObjectKeyFromObject(obj), obj)))
	return obj
}

// end brings a job to a good end.
func (w *world) end(name string) {
	w.Helper()
	if w.Kind == jobs.Cluster {
		w.delete(w.job(name))
	} else {
		w.patch(w.job(name), jobs.Annotation(standin.RunFor, "0s"))
	}
}

// gone holds while there is no job of that name.
func (w *world) gone(name string) check {
	return equal("the UID of "+name, func() types.UID { return w.job(name).GetUID() }, "")
}

// ofJob compares one field of a job. It never holds of a job that does not exist.
func ofJob[T comparable](w *world, name, what string, get func(*unstructured.Unstructured) T, want T) check {
	return func() error {
		job := w.job(name)
		if job.GetUID() == "" {
			return fmt.Errorf("there is no job %s", name)
		}
		return equal(what+" of "+name, func() T { return get(job) }, want)()
	}
}

func (w *world) phase(name, want string) check {
	return ofJob(w, name, "the phase", func(job *unstructured.Unstructured) string { return job.GetLabels()[jobs.PhaseLabel] }, want)
}

func (w *world) suspended(name string, want bool) check {
	return ofJob(w, name, "suspend", func(job *unstructured.Unstructured) bool {
		suspend, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
		return suspend
	}, want)
}

// waits holds while a job is queued and has not been let start.
func (w *world) waits(name string) check {
	return func() error {
		return all([]check{w.phase(name, "Queued"), w.suspended(name, true), w.hasWorkload(name)})
	}
}

func (w *world) message(name, want string) check {
	return contains("the message of "+name, func() string { return w.job(name).GetAnnotations()[jobs.Message] }, want)
}

// events returns the "reason: note" of each Event about an object.
func (w *world) events(name string) []string {
	var list eventsv1.EventList
	w.must(w.cluster.Client.List(w.ctx, &list, client.InNamespace(w.ns), client.MatchingFields{"regarding.name": name}))
	var out []string
	for _, e := range list.Items {
		out = append(out, e.Reason+": "+e.Note)
	}
	return out
}

func (w *world) event(name, want string) check {
	return contains("the Events of "+name, func() string { return strings.Join(w.events(name), "\n") }, want)
}

func (w *world) workloads() []kueue.Workload {
	var list kueue.WorkloadList
	w.must(w.cluster.Client.List(w.ctx, &list, client.InNamespace(w.ns)))
	return list.Items
}

// workload returns a job's base Workload, which is empty if there is none.
func (w *world) workload(name string) *kueue.Workload {
	for _, wl := range w.workloads() {
		if owner := metav1.GetControllerOf(&wl); owner != nil && owner.Name == name && wl.Labels["kueue.x-k8s.io/job-uid"] != "" && ofKubeflow(owner) == (w.Kind == jobs.Kubeflow) {
			return &wl
		}
	}
	return &kueue.Workload{}
}

func ofKubeflow(owner *metav1.OwnerReference) bool {
	return strings.HasPrefix(owner.APIVersion, "sparkoperator.")
}

func (w *world) hasWorkload(name string) check {
	return equal("whether "+name+" has a Workload", func() bool { return w.workload(name).UID != "" }, true)
}

func (w *world) workloadCount(want int) check {
	return equal("the number of Workloads", func() int { return len(w.workloads()) }, want)
}

// condition compares the reason of a Workload's condition, which is "" unless the condition is true.
func (w *world) condition(name, conditionType, reason string) check {
	return equal(conditionType+" of "+name, func() string {
		wl := w.workload(name)
		if wl.UID == "" {
			return "that of no Workload"
		}
		if c := meta.FindStatusCondition(wl.Status.Conditions, conditionType); c != nil && c.Status == metav1.ConditionTrue {
			return c.Reason
		}
		return ""
	}, reason)
}

// charged compares the CPUs that the world's ClusterQueue has reserved.
func (w *world) charged(want int64) check {
	return equal("the CPUs reserved", func() (cpus int64) {
		var cq kueue.ClusterQueue
		w.must(w.cluster.Client.Get(w.ctx, client.ObjectKey{Name: w.ns}, &cq))
		for _, flavor := range cq.Status.FlavorsReservation {
			cpus += flavor.Resources[slices.IndexFunc(flavor.Resources, func(r kueue.ResourceUsage) bool { return r.Name == "cpu" })].Total.Value()
		}
		return cpus
	}, want)
}

func isGated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: jobs.Gate})
}

func isRunning(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

func isTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func isActive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }

func hasRole(role string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Labels[standin.RoleLabel] == role }
}

// pods returns the pods of a job that pass every filter.
func (w *world) pods(name string, filters ...func(*corev1.Pod) bool) []*corev1.Pod {
	var list corev1.PodList
	w.must(w.cluster.Client.List(w.ctx, &list, client.InNamespace(w.ns), client.MatchingLabels{w.Label: name}))
	var out []*corev1.Pod
	for i := range list.Items {
		if !slices.ContainsFunc(filters, func(keep func(*corev1.Pod) bool) bool { return !keep(&list.Items[i]) }) {
			out = append(out, &list.Items[i])
		}
	}
	return out
}

func (w *world) podCount(what, name string, want int, filters ...func(*corev1.Pod) bool) check {
	return equal("the number of "+what+" pods of "+name, func() int { return len(w.pods(name, filters...)) }, want)
}

func (w *world) running(name string, want int) check {
	return w.podCount("running", name, want, isRunning)
}
func (w *world) gated(name string, want int) check { return w.podCount("gated", name, want, isGated) }
func (w *world) podless(name string) check         { return w.podCount("all", name, 0) }

// letGo ends the slow pods that are terminating, or will be.
func (w *world) letGo(only ...*corev1.Pod) {
	if len(only) == 0 {
		var list corev1.PodList
		w.must(w.cluster.Client.List(w.ctx, &list, client.InNamespace(w.ns)))
		for i := range list.Items {
			only = append(only, &list.Items[i])
		}
	}
	for _, pod := range only {
		if len(pod.Finalizers) > 0 {
			w.must(client.IgnoreNotFound(w.tryPatch(w.cluster.Client, pod, "metadata: {finalizers: null}")))
		}
	}
}

func (w *world) scrape() cluster.Metrics {
	w.Helper()
	metrics, err := w.cluster.Controller.Scrape(w.ctx)
	w.must(err)
	return metrics
}

// sums compares the sum of the series of kueue_spark_<name>. A sum of no series is not 0, but a fault.
func sums(metrics cluster.Metrics, name string, want float64, labels ...string) error {
	if len(metrics.Series("kueue_spark_"+name, labels...)) == 0 {
		return fmt.Errorf("%s%v has no series, want %v", name, labels, want)
	}
	if got := metrics.Sum("kueue_spark_"+name, labels...); got != want {
		return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
	}
	return nil
}

func (w *world) seriesLabels(more ...string) []string {
	return append([]string{"namespace=" + w.ns, "kind=" + w.KindName}, more...)
}

// metric compares the sum of this world's series of kueue_spark_<name>, which must exist.
func (w *world) metric(name string, want float64, labels ...string) check {
	return func() error { return sums(w.scrape(), name, want, w.seriesLabels(labels...)...) }
}

// absent holds while this world has no series of kueue_spark_<name>.
func (w *world) absent(name string) check {
	return equal("the number of series of "+name, func() int { return len(w.scrape().Series("kueue_spark_"+name, w.seriesLabels()...)) }, 0)
}

// counted compares the four counters, which must exist.
func (w *world) counted(admitted, completed, failed, cancelled float64) check {
	return func() error {
		metrics, labels := w.scrape(), w.seriesLabels()
		return errors.Join(
			sums(metrics, "jobs_admitted_total", admitted, labels...), sums(metrics, "jobs_completed_total", completed, labels...),
			sums(metrics, "jobs_failed_total", failed, labels...), sums(metrics, "jobs_cancelled_total", cancelled, labels...))
	}
}

// reconfigure restarts the controller with other chart values until the test ends. The test must be alone.
func reconfigure(t *testing.T, values string) {
	t.Helper()
	c := clusterOf(t)
	apply := func(values string) {
		ctx := context.WithoutCancel(t.Context())
		c.Controller.Kill()
		if err := c.Install(ctx, values); err != nil {
			t.Fatal(err)
		}
		if err := c.Controller.Start(ctx); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { apply("") })
	apply(values)
}

// whileDown runs during with the controller killed. The test must be alone.
func (w *world) whileDown(during func()) {
	w.Helper()
	w.cluster.Controller.Kill()
	defer func() { w.must(w.cluster.Controller.Start(w.ctx)) }()
	during()
}

func (w *world) writes() []cluster.Write {
	writes, err := w.cluster.Writes(w.ns)
	w.must(err)
	return writes
}
