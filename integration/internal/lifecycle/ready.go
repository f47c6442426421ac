package lifecycle

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/integration/internal/job"
	"github.com/kueue-spark/kueue-spark/queue/ledger"
	"github.com/kueue-spark/kueue-spark/workload/sparkv1"
)

// unreadyPatience rides out the moment in which Spark deletes its executors one by one.
const unreadyPatience = 2 * time.Second

// Readiness answers Kueue's waitForPodsReady.
type Readiness struct {
	job.Followup
	Ready bool
}

// PodsReady says whether the job's lead and floor are ready.
func PodsReady(s *job.Snapshot, now job.Moment) Readiness {
	var r Readiness
	if !ledger.Paying(s.Base) {
		return r
	}
	switch was := meta.IsStatusConditionTrue(s.Base.Status.Conditions, kueue.WorkloadPodsReady); {
	case s.Job.Suspended:
		r.Ready = was && s.Active() // Not to flap while it stops, nor to stay true into the next admission.
	case s.Job.Succeeding || s.Job.Stage == job.Terminal:
		r.Ready = was
	case floorReady(s, was):
		r.Ready = true
	case was:
		r.Ready = !r.KeepFor(now, job.Unready.Timer(), unreadyPatience)
	}
	return r
}

// floorReady expects of the floor only as many followers as Spark keeps or has asked for.
func floorReady(s *job.Snapshot, wasReady bool) bool {
	var leadReady, leadSucceeded bool
	var asked, ready int
	for _, pod := range s.Pods {
		switch {
		case !pod.Current:
		case pod.Role == s.Kind.Lead:
			leadReady = leadReady || pod.Ready()
			leadSucceeded = leadSucceeded || pod.Status.Phase == corev1.PodSucceeded
		case pod.Ready():
			asked, ready = asked+1, ready+1
		case pod.Standing():
			asked++
		}
	}
	floor := ledger.Slots(s.Base, s.Kind.Follower)
	switch {
	case !leadReady:
		return wasReady && leadSucceeded
	case ready >= floor:
		return true
	case wasReady && asked == 0 && s.Kind.Follower == sparkv1.Executor:
		// Spark replaces a lost executor at once, so it has stopped, and the driver is finishing up.
		return true
	}
	// The job is priced last, since each pod of a job that is starting brings a pass here.
	return ready >= asked && ready >= keptFollowers(s.Job)
}

// keptFollowers returns how many executors or workers Spark holds on to when idle.
func keptFollowers(j *job.Job) int {
	if plan, errs := j.Source.Price(j.Object); len(errs) == 0 && len(plan.PodSets) > 1 {
		return int(plan.PodSets[1].Kept)
	}
	return 0
}
