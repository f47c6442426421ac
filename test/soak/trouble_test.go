package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

const (
	// floodNamespace has jobs that use no queue, and that the checker leaves out.
	floodNamespace = "flood"
	// operatorWorkers is how many jobs the Kubeflow operator attends to at once.
	operatorWorkers = 10
	// lostNode is a finalizer that keeps a deleted pod, as a dead kubelet does.
	lostNode = "test.kueue-spark.io/lost-node"
)

// troubles counts what the users have met, for the report.
type troubles struct {
	mu  sync.Mutex
	met map[string]int
}

func (t *troubles) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.met == nil {
		t.met = map[string]int{}
	}
	t.met[name]++
}

func (t *troubles) counts() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.met)
}

// troubleOperator has the operators lag, or go down, for a part of the time.
func (s *soak) troubleOperator() {
	rng, operator := rand.New(rand.NewPCG(*seed, 1)), s.c.Operator
	for s.pause(rng, 20*time.Second) {
		thaw := func() {}
		if rng.IntN(2) == 0 {
			operator.Down.Store(true)
			thaw = s.c.Kubeflow.Freeze()
		} else {
			operator.Lag.Store(int64(300 * time.Millisecond))
		}
		s.pause(rng, 4*time.Second)
		thaw()
		operator.Down.Store(false)
		operator.Lag.Store(0)
	}
}

// releaseSlowPods ends most slow pods within seconds, and leaves some stuck beyond the guard's timeout.
func (s *soak) releaseSlowPods() {
	rng := rand.New(rand.NewPCG(*seed, 2))
	due := map[string]time.Time{}
	for s.pause(rng, 2*time.Second) {
		var pods corev1.PodList
		_ = s.c.Client.List(s.ctx, &pods) // The next round tries again.
		for _, pod := range pods.Items {
			switch id := string(pod.UID); {
			case pod.DeletionTimestamp == nil:
			case len(pod.Finalizers) == 0:
				// A kubelet finishes a deletion that the API server dropped halfway because its client was killed.
				_ = s.c.Client.Delete(s.ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
			case !slices.Contains(pod.Finalizers, jobs.Slow): // Garbage collection ends a deletion in the foreground.
			case due[id].IsZero() && rng.IntN(20) == 0:
				due[id] = time.Now().Add(terminatingTimeout + 3*time.Second)
			case due[id].IsZero():
				due[id] = time.Now().Add(time.Duration(rng.Int64N(int64(2 * time.Second))))
			case time.Now().After(due[id]):
				_ = s.patch(&pod, jobs.Edit("metadata: {finalizers: null, uid: '"+id+"'}"))
			}
		}
	}
}

// floodOperator now and then fills all of the Kubeflow operator's workers, for longer than the guard waits for it.
func (s *soak) floodOperator() {
	rng, kind := rand.New(rand.NewPCG(*seed, 3)), jobs.Kubeflow
	edits := []jobs.Edit{jobs.Unlabel(jobs.QueueLabel), jobs.Conf(standin.SubmitTime, (stallTimeout + 3*time.Second).String()), kind.Executors(0)}
	for _, role := range []string{kind.Driver, kind.Executor} {
		edits = append(edits, kind.Template(role, "spec: {containers: [{name: spark}]}"))
	}
	_ = s.c.Client.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: floodNamespace}}) // Without it, the report shows no floods.
	for flood := 0; s.pause(rng, time.Minute) && s.done.Load() < int64(*jobCount); flood++ {
		_ = s.c.Client.DeleteAllOf(s.ctx, standin.Object(kind.KindName), client.InNamespace(floodNamespace))
		made := 0
		for i := range operatorWorkers {
			if s.c.Client.Create(s.ctx, kind.New(floodNamespace, fmt.Sprintf("flood-%d-%d", flood, i), edits...)) == nil {
				made++
			}
		}
		s.floods.Add(int64(made / operatorWorkers))
		s.pause(rng, time.Minute)
	}
}

// loseNode takes the node from under the driver, for good. The job must not keep its quota for that pod.
func (u *user) loseNode() {
	var driver *corev1.Pod
	drivers := func() []corev1.Pod {
		var pods corev1.PodList
		_ = u.c.Client.List(u.ctx, &pods, client.InNamespace(u.manifest.GetNamespace()), client.MatchingLabels{u.kind.Label: u.manifest.GetName(), standin.RoleLabel: "driver"})
		return pods.Items
	}
	u.await("before its driver runs", func() bool {
		for _, pod := range drivers() {
			if pod.Status.Phase == corev1.PodRunning && u.patch(&pod, jobs.Edit("metadata: {finalizers: ["+lostNode+"], resourceVersion: '"+pod.ResourceVersion+"'}")) == nil {
				driver = &pod
			}
		}
		return driver != nil
	})
	if driver == nil {
		return
	}
	u.insist("losing its driver", func() error { return u.c.Client.Delete(u.ctx, driver) })
	u.awaitFor(time.Minute, "with quota for a lost driver", func() bool {
		wl := u.workload()
		runsAgain := slices.ContainsFunc(drivers(), func(pod corev1.Pod) bool { return pod.UID != driver.UID })
		return runsAgain || (wl != nil && !summarize(wl, false).workload.charged)
	})
	u.insist("losing its node's pods", func() error { return client.IgnoreNotFound(u.patch(driver, "metadata: {finalizers: null}")) })
}

// overrun waits for the queue to fail the job, and for its operator to say so too.
func (u *user) overrun() {
	u.await("before its execution time is up", func() bool { return u.phase() == "Failed" })
	if u.kind == jobs.Kubeflow {
		u.awaitFor(time.Minute, "without the operator's FAILED", func() bool { return jobs.KubeflowState(u.get()) == "FAILED" })
	}
}

func (u *user) crashLoop() {
	u.awaitFor(3*time.Minute, "in a silent crash loop", func() bool { return strings.Contains(u.get().GetAnnotations()[jobs.Message], "Keeps failing") })
}

// schedule makes the manifest a schedule that waits for each run, and whose runs all overrun. It must go on after the first.
func (u *user) schedule() {
	u.manifest.SetKind("ScheduledSparkApplication")
	u.manifest.Object["spec"] = map[string]any{"schedule": "@every 2s", "concurrencyPolicy": "Forbid", "template": u.manifest.Object["spec"]}
	u.create()
	runs := sets.New[string]()
	u.awaitFor(3*time.Minute, "after its first run", func() bool {
		list := sparkList(jobs.Kubeflow)
		_ = u.c.Client.List(u.ctx, list, client.InNamespace(u.manifest.GetNamespace()), client.MatchingLabels{"sparkoperator.k8s.io/scheduled-app-name": u.manifest.GetName()})
		for _, run := range list.Items {
			runs.Insert(run.GetName())
		}
		return runs.Len() > 1
	})
}

// redeploy sends a stream two new versions, at any moment of its life. It must come back at the size of the last.
func (u *user) redeploy() {
	executors := 0
	for version := range 2 {
		if u.rng.IntN(3) > 0 {
			u.await("before running", func() bool { return u.phase() == "Running" })
		}
		u.pause(u.rng, time.Second)
		executors = 1 + u.rng.IntN(4)
		marked := u.kind.Template(u.kind.Executor, fmt.Sprintf("metadata: {labels: {version: v%d}}", version))
		fixed := jobs.Edit("{spec: {sparkConf: {spark.dynamicAllocation.enabled: 'false'}}, metadata: {annotations: {" + standin.Executors + ": null}}}")
		manifest := jobs.Merge(fixed, u.kind.Executors(executors), marked)
		if u.kind == jobs.Kubeflow { // Its webhook has given a job that was elastic one instance here, which wins over sparkConf.
			manifest = jobs.Merge(manifest, jobs.Edit(fmt.Sprintf("spec: {executor: {instances: %d}}", executors)))
		}
		u.insist("being redeployed", func() error { return u.patch(u.get(), manifest) })
	}
	u.await("before its last version runs", func() bool {
		var pods corev1.PodList
		_ = u.c.Client.List(u.ctx, &pods, client.InNamespace(u.manifest.GetNamespace()), client.MatchingLabels{u.kind.Label: u.manifest.GetName(), "version": "v1"})
		return len(slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !summarize(&pod, false).pod.running })) == executors
	})
}

// mend edits a Kubeflow job once it has failed. It must run again, and succeed.
func (u *user) mend() {
	u.await("before it fails", func() bool { return u.get().GetAnnotations()["kueue-spark.io/record"] != "" })
	u.insist("being mended", func() error {
		return u.patch(u.get(), jobs.Merge(jobs.Annotation(standin.ExitCode, "0"), "spec: {mainApplicationFile: 'local:///mended.jar'}"))
	})
	u.await("before it succeeds", func() bool { return u.phase() == "Completed" })
}
