package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// A marker shows that the controller, its arbiter and Kueue have caught up. Each takes changes in the order in
// which they were made, so once all have acted on a marker, they have seen what a test did before it.

// markerQueue names the markers' namespace and ClusterQueue, which no world shares.
const markerQueue = "markers"

var markers atomic.Int32

// sendMarker returns a check that holds once a marker has passed, and gone again. The marker is first an elastic job, which the
// arbiter must let through, and which is too large to start. Kueue may set such a job aside without a word, so it gets a bare Workload to admit.
func (w *world) sendMarker() check {
	w.Helper()
	m := w.as(w.Kind)
	m.ns = markerQueue
	name := fmt.Sprint("marker-", markers.Add(1))
	if !w.cluster.ControllerRuns() {
		return m.sendBareMarker(name)
	}
	elastic := jobs.Dynamic(1, 2)
	if m.Kind == jobs.Cluster {
		elastic = jobs.Workers(1, 1, 2)
	}
	if m.Kind == jobs.Submission {
		name, _ = m.sparkSubmit(name, elastic)
	} else {
		m.create(m.manifest(name, manual, elastic))
	}
	var rest check
	answered := func() error {
		job, wl := m.job(name), m.workload(name)
		switch {
		case wl.UID != "" && wl.Annotations["kueue.x-k8s.io/admission-gated-by"] == "":
			rest = inTurn(m.sendBareMarker(name), m.removed(job), m.removed(wl))
		case strings.Contains(job.GetAnnotations()[jobs.Message], "being removed"): // Such a controller makes no Workload.
			rest = inTurn(m.sendBareMarker(name), m.removed(job))
		default:
			return fmt.Errorf("the arbiter has not let %s through", name)
		}
		return nil
	}
	return inTurn(answered, func() error { return rest() })
}

func (w *world) sendBareMarker(name string) check {
	w.Helper()
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{sized("marker", "1m", "1Mi")}}}
	wl := &kueue.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.ns, Name: name},
		Spec:       kueue.WorkloadSpec{QueueName: jobs.LocalQueue, PodSets: []kueue.PodSet{{Name: "main", Count: 1, Template: template}}},
	}
	w.create(wl)
	answered := func() error {
		w.must(w.cluster.Client.Get(w.ctx, client.ObjectKeyFromObject(wl), wl))
		if !meta.IsStatusConditionTrue(wl.Status.Conditions, kueue.WorkloadAdmitted) {
			return fmt.Errorf("the Workload %s is not admitted", name)
		}
		return nil
	}
	return inTurn(answered, w.removed(wl))
}

// removed deletes obj, and holds once it has gone.
func (w *world) removed(obj client.Object) check {
	return func() error {
		w.must(client.IgnoreNotFound(w.cluster.Client.Delete(w.ctx, obj)))
		if err := w.cluster.Client.Get(w.ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s has not gone", obj.GetName()), err)
		}
		return nil
	}
}

// inTurn holds once each of the checks has held, one after the other.
func inTurn(checks ...check) check {
	return func() error {
		for ; len(checks) > 0; checks = checks[1:] {
			if err := checks[0](); err != nil {
				return err
			}
		}
		return nil
	}
}
