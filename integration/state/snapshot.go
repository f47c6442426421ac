package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/integration/job"
	"github.com/kueue-spark/kueue-spark/queue"
	"github.com/kueue-spark/kueue-spark/queue/ledger"
)

// Read returns the snapshot of a job, from the caches or, if uncached, from the API server.
func (st *Store) Read(ctx context.Context, name types.NamespacedName, writeLog *WriteLog, uncached bool, now time.Time) (*job.Snapshot, error) {
	kind := st.Source.Kind()
	var (
		s         = &job.Snapshot{Key: job.Key{Kind: kind.Name, NamespacedName: name}, Kind: kind, Uncached: uncached}
		workloads kueue.WorkloadList
		pods      corev1.PodList
		resource  = st.Source.New()
		reader    = st.Cache
	)
	if uncached {
		reader = st.APIServer
	}
	if err := reader.Get(ctx, name, resource); err == nil {
		s.Resource = job.View(st.Source, resource)
	} else if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the resource: %w", err)
	}
	// This is asked before the cache is read, which may catch up in between.
	cacheIsCurrent := writeLog.Synced() && !st.behind(writeLog, workloadStream)
	if err := st.Cache.List(ctx, &workloads, ofJob(s.Key)...); err != nil {
		return nil, fmt.Errorf("listing Workloads: %w", err)
	}
	if uncached {
		if err := st.readUncached(ctx, s, writeLog, cacheIsCurrent, &workloads, &pods); err != nil {
			return nil, err
		}
	} else if err := st.Cache.List(ctx, &pods, ofJob(s.Key)...); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	st.addWatched(s) // After the pods have been read, so that a driver that has gone has left its exit.
	sortWorkloads(s, workloads.Items)
	ancestries, err := st.ancestries(ctx, s, writeLog, pods.Items)
	if err != nil {
		return nil, err
	}
	tracePods(s, st.view(pods.Items, now), ancestries)
	return s, nil
}

// Glance returns a job's resource and pods from the caches, without tracing their descent. The resource is nil if it has gone.
func (st *Store) Glance(ctx context.Context, key job.Key, now time.Time) (*job.Job, ledger.Pods) {
	var pods corev1.PodList
	resource := st.Source.New()
	if st.Cache.Get(ctx, key.NamespacedName, resource, sharedCopy) != nil || st.Cache.List(ctx, &pods, ofJob(key)...) != nil {
		return nil, nil
	}
	return job.View(st.Source, resource), st.view(pods.Items, now)
}

func (st *Store) view(pods []corev1.Pod, now time.Time) ledger.Pods {
	out := make(ledger.Pods, len(pods))
	for i := range pods {
		out[i] = ledger.View(&pods[i], now, st.TerminatingTimeout)
	}
	return out
}

// readUncached replaces our Workloads in workloads, and fills pods, from the API server.
func (st *Store) readUncached(ctx context.Context, s *job.Snapshot, writeLog *WriteLog, cacheIsCurrent bool, workloads *kueue.WorkloadList, pods *corev1.PodList) error {
	if err := st.APIServer.List(ctx, pods, client.InNamespace(s.Key.Namespace), client.MatchingLabels{queue.ManagedLabel: "true", s.Kind.NameLabel: s.Key.Name}); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return st.Sources.KeyOf(&pod) != s.Key })
	var only *kueue.Workload
	if cacheIsCurrent {
		only = solePayer(workloads.Items, pods.Items)
	}
	ours, err := st.readWorkloads(ctx, s.Key, only)
	if err != nil {
		return fmt.Errorf("listing Workloads: %w", err)
	}
	ours = slices.DeleteFunc(ours, func(wl kueue.Workload) bool { return st.Sources.KeyOf(&wl) != s.Key })

	// No later snapshot may show less than this one does.
	if s.Resource != nil {
		writeLog.reach(s.Resource.Object)
	}
	for i := range ours {
		trim(st.Sources, &ours[i])
		writeLog.reach(&ours[i])
	}
	for i := range pods.Items {
		trim(st.Sources, &pods.Items[i])
		writeLog.reach(&pods.Items[i])
	}
	workloads.Items = append(slices.DeleteFunc(workloads.Items, func(wl kueue.Workload) bool { return wl.Labels[queue.JobNameLabel] != "" }), ours...)
	writeLog.MarkSynced()
	return nil
}

// solePayer returns a job's Workload if it has only one, which is ours, and no pod names another.
// A grant that the cache has yet to show then pays for no pod, and can be left to the pass that it will cause.
func solePayer(cached []kueue.Workload, pods []corev1.Pod) *kueue.Workload {
	if len(cached) != 1 || cached[0].Labels[queue.JobNameLabel] == "" {
		return nil
	}
	for i := range pods {
		if payer := pods[i].Labels[queue.PayerLabel]; payer != "" && payer != string(cached[0].UID) {
			return nil
		}
	}
	return &cached[0]
}

// readWorkloads returns those that we have made for a job, from the API server. only is nil if there may be several.
// For a list, the API server looks at every Workload of the namespace, so a job's end would cost more beside a backlog.
func (st *Store) readWorkloads(ctx context.Context, key job.Key, only *kueue.Workload) ([]kueue.Workload, error) {
	if only != nil {
		var wl kueue.Workload
		if err := st.APIServer.Get(ctx, client.ObjectKeyFromObject(only), &wl); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return []kueue.Workload{wl}, nil
	}
	var list kueue.WorkloadList
	err := st.APIServer.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingLabels{queue.JobKindLabel: string(key.Kind), queue.JobNameLabel: key.Name})
	return list.Items, err
}

// isOurs reports whether we made wl.
func isOurs(wl *kueue.Workload) bool {
	return wl.Labels[queue.JobNameLabel] != "" || slices.Contains(wl.Finalizers, queue.Finalizer)
}

func sortWorkloads(s *job.Snapshot, workloads []kueue.Workload) {
	present := s.Resource != nil && !s.Resource.Deleting()
	if present && s.Resource.Stamped {
		s.Job = s.Resource
	}
	for i := range workloads {
		wl := &workloads[i]
		owned := present && metav1.IsControlledBy(wl, s.Resource.Object)
		// A job that lost its stamp behind the webhook's back must still answer an eviction.
		runsOnIt := owned && !s.Resource.Suspended && ledger.Paying(wl)
		switch {
		case ledger.IsGrant(wl):
			s.Grants = append(s.Grants, wl)
		case !isOurs(wl):
			if owned {
				s.Foreign = append(s.Foreign, wl)
			}
		case owned && s.Base == nil && (s.Job != nil || runsOnIt):
			s.Job, s.Base = s.Resource, wl
		default:
			s.Former = append(s.Former, wl)
		}
	}
}
