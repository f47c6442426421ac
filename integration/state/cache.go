package state

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	utilpod "sigs.k8s.io/kueue/pkg/util/pod"

	"github.com/kueue-spark/kueue-spark/integration/job"
	"github.com/kueue-spark/kueue-spark/integration/observe/progress"
	"github.com/kueue-spark/kueue-spark/integration/observe/volumes"
	"github.com/kueue-spark/kueue-spark/queue"
	"github.com/kueue-spark/kueue-spark/workload"
)

// CacheOptions keeps only our own pods, and of each object only what we read.
// Trimmed objects must be written with patches.
func CacheOptions(sources job.Sources) cache.Options {
	transform := func(obj any) (any, error) {
		if obj, ok := obj.(client.Object); ok {
			trim(sources, obj)
		}
		return obj, nil
	}
	return cache.Options{
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {Label: labels.SelectorFromSet(labels.Set{queue.ManagedLabel: "true"})},
		},
		DefaultTransform: transform,
		NewInformer: func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(paged(source, transform), example, resync, indexers)
		},
	}
}

func trim(sources job.Sources, obj client.Object) {
	obj.SetManagedFields(nil)
	switch obj := obj.(type) {
	case *corev1.Pod:
		trimPod(sources, obj)
	case *kueue.Workload:
		trimWorkload(obj)
	default:
		if sources.KeyOf(obj).Kind != "" {
			trimResource(obj)
		}
	}
}

func trimResource(obj client.Object) {
	// The key stays, or a patch that removes our last annotation would null the whole map.
	if annotations := obj.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
		annotations[corev1.LastAppliedConfigAnnotation] = ""
	}
	obj.SetLabels(labelSets.share(obj.GetLabels()))
	obj.SetAnnotations(notes.share(obj.GetAnnotations()))
	obj.SetFinalizers(finalizers.share(obj.GetFinalizers()))
}

func trimWorkload(wl *kueue.Workload) {
	if !isOurs(wl) {
		wl.Spec.PodSets = editTemplates(wl.Spec.PodSets, keepSizeAndNodes)
	}
	wl.Spec.PodSets = podSets.shareAs(wl.Spec.PodSets, func(sets []kueue.PodSet) []kueue.PodSet { return editTemplates(sets, shareQuantities) })
	wl.Finalizers, wl.Status.ResourceRequests = finalizers.share(wl.Finalizers), totals.share(wl.Status.ResourceRequests)
	if admission := wl.Status.Admission; admission != nil {
		admission.PodSetAssignments = assignments.share(admission.PodSetAssignments)
	}
	if verdict := meta.FindStatusCondition(wl.Status.Conditions, kueue.WorkloadQuotaReserved); verdict != nil {
		verdict.Message = messages.share(verdict.Message)
	}
}

// editTemplates edits a copy, because an informer may trim an object twice, and its parts are shared by then.
func editTemplates(sets []kueue.PodSet, edit func(*corev1.PodTemplateSpec)) []kueue.PodSet {
	sets = slices.Clone(sets)
	for i := range sets {
		edit(&sets[i].Template)
	}
	return sets
}

// keepSizeAndNodes keeps all that we need of another integration's template.
func keepSizeAndNodes(template *corev1.PodTemplateSpec) {
	spec := &template.Spec
	size := sizeOf(spec, true) // Kueue takes a limit for a missing request.
	size.RuntimeClassName, size.ResourceClaims = spec.RuntimeClassName, spec.ResourceClaims
	size.NodeSelector, size.Affinity, size.Tolerations = labelSets.share(spec.NodeSelector), affinities.share(spec.Affinity), tolerations.share(spec.Tolerations)
	*template = corev1.PodTemplateSpec{Spec: size}
}

func shareQuantities(template *corev1.PodTemplateSpec) {
	template.Spec.Containers = withSharedQuantities(template.Spec.Containers)
}

// withSharedQuantities returns a copy of list. Jobs that differ in one size still agree in most.
func withSharedQuantities(list []corev1.Container) []corev1.Container {
	list = slices.Clone(list)
	for i := range list {
		r := &list[i].Resources
		r.Requests, r.Limits = quantities.share(r.Requests), quantities.share(r.Limits)
	}
	return list
}

func sizeOf(spec *corev1.PodSpec, withLimits bool) corev1.PodSpec {
	sized := func(list []corev1.Container) []corev1.Container {
		var out []corev1.Container
		for _, c := range list {
			size := corev1.ResourceRequirements{Requests: c.Resources.Requests}
			if withLimits {
				size.Limits = c.Resources.Limits
			}
			out = append(out, corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: size})
		}
		return out
	}
	return corev1.PodSpec{Containers: sized(spec.Containers), InitContainers: sized(spec.InitContainers), Resources: spec.Resources, Overhead: spec.Overhead}
}

func trimPod(sources job.Sources, pod *corev1.Pod) {
	isRead := func(label string) bool {
		namesJob := slices.ContainsFunc(sources, func(source job.Source) bool { return source.Kind().NameLabel == label })
		return namesJob || label == workload.RoleLabel || label == workload.AppIDLabel || label == queue.PayerLabel || label == queue.PhaseLabel
	}
	gated := utilpod.HasGate(pod, queue.Gate)
	out := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp, OwnerReferences: pod.OwnerReferences,
			Labels: only(pod.Labels, isRead),
		},
		Spec:   sizeOf(&pod.Spec, gated), // A grant copies the limits.
		Status: corev1.PodStatus{Phase: pod.Status.Phase},
	}
	for i, c := range pod.Spec.Containers {
		for _, port := range c.Ports {
			if progress.IsUIPort(port) {
				out.Spec.Containers[i].Ports, out.Status.PodIP = append(out.Spec.Containers[i].Ports, port), pod.Status.PodIP
			}
		}
	}
	for i := range pod.Spec.Volumes {
		if _, ok := volumes.Scratch(pod, &pod.Spec.Volumes[i]); ok {
			out.Spec.Volumes = append(out.Spec.Volumes, pod.Spec.Volumes[i])
		}
	}
	out.Spec.Containers, out.Spec.InitContainers = containers.shareAs(out.Spec.Containers, withSharedQuantities), containers.share(out.Spec.InitContainers)
	out.Spec.SchedulingGates = pod.Spec.SchedulingGates
	if gated {
		// Binding patches these, and a merge patch replaces a list whole.
		out.Annotations = only(pod.Annotations, func(key string) bool { return strings.HasPrefix(key, "kueue.x-k8s.io/") })
		out.Spec.NodeSelector, out.Spec.Tolerations = pod.Spec.NodeSelector, pod.Spec.Tolerations
	}
	if pod.Labels[workload.RoleLabel] == string(workload.Driver) { // One that is followed is told of its job, and failed, through these.
		out.Spec.NodeName, out.Spec.ActiveDeadlineSeconds = pod.Spec.NodeName, pod.Spec.ActiveDeadlineSeconds
		out.Spec.TerminationGracePeriodSeconds = pod.Spec.TerminationGracePeriodSeconds
		if message, has := pod.Annotations[queue.MessageAnnotation]; has {
			metav1.SetMetaDataAnnotation(&out.ObjectMeta, queue.MessageAnnotation, message)
		}
	}
	for _, c := range pod.Status.Conditions {
		ready := c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		unschedulable := c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		if ready || unschedulable {
			out.Status.Conditions = append(out.Status.Conditions, corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason})
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		if exit := c.State.Terminated; exit != nil && c.Name == workload.Driver.Container() {
			out.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: c.Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exit.ExitCode}}}}
		}
	}
	if pod.Spec.NodeName == "" && pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		out.Spec.SchedulerName = pod.Spec.SchedulerName
	}
	out.Status.ContainerStatuses = append(out.Status.ContainerStatuses, stuckContainer(pod)...)
	out.Labels, out.OwnerReferences = labelSets.share(out.Labels), owners.share(out.OwnerReferences)
	*pod = out
}

// stuckContainer returns the name and reason of the first container that keeps a pod from starting, if there is one.
func stuckContainer(pod *corev1.Pod) []corev1.ContainerStatus {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := c.State.Waiting
		if waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing" {
			continue
		}
		// The kubelet gives these two in turn, and the job's message would be rewritten each time.
		reason := strings.Replace(waiting.Reason, "ImagePullBackOff", "ErrImagePull", 1)
		return []corev1.ContainerStatus{{Name: c.Name, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
	return nil
}

func only(m map[string]string, keep func(key string) bool) map[string]string {
	out := map[string]string{}
	for key, value := range m {
		if keep(key) {
			out[key] = value
		}
	}
	return out
}

// paged has an informer list in pages, each of which is trimmed before the next is read. In one list, it would hold
// every object whole before it trimmed the first. A streamed list takes as little memory, but a third longer to decode.
// trim must edit in place, and is called for each object a second time.
func paged(source toolscache.ListerWatcher, trim toolscache.TransformFunc) toolscache.ListerWatcher {
	whole := toolscache.ToListerWatcherWithContext(source)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := whole.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(obj runtime.Object) error {
			_, err := trim(obj)
			return err
		})
	})
	pages.FullListIfExpired = false // The informer starts again instead.
	return toolscache.ToListWatcherWithWatchListSemantics(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The API server ignores a limit at the informer's version of "0". The newest state is as fresh as any that it asks for.
			options.ResourceVersion, options.ResourceVersionMatch = "", ""
			list, _, err := pages.ListWithAlloc(ctx, options)
			return list, err
		},
		WatchFuncWithContext: whole.WatchWithContext,
	}, noStreaming{})
}

// noStreaming tells an informer to begin with a list.
type noStreaming struct{}

func (noStreaming) IsWatchListSemanticsUnSupported() bool { return true }
