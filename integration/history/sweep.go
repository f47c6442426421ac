package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kueue-spark/kueue-spark/config"
	"github.com/kueue-spark/kueue-spark/queue"
)

// header is a page without its records.
type header = metav1.PartialObjectMetadata

func (s *Store) headers(ctx context.Context, kind schema.GroupVersionKind) ([]header, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(listOf(kind))
	if err := s.Client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing pages of records: %w", err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, nil
}

// Sweep drops the pages that are beyond the limits, moves those that have been deleted, and gives the others their finalizer back after a release.
func (s *Store) Sweep(ctx context.Context, limits config.History, now time.Time) error {
	inNamespaces, namespacedErr := s.headers(ctx, namespacedKind)
	moved, clusterErr := s.headers(ctx, clusterKind)
	if err := cmp.Or(namespacedErr, clusterErr); err != nil {
		return err
	}
	errs := []error{s.setFinalizers(ctx, inNamespaces, controllerutil.AddFinalizer)}
	for _, h := range excess(slices.Concat(inNamespaces, moved), limits, now) {
		errs = append(errs, s.drop(ctx, &h))
	}
	return errors.Join(errs...)
}

// excess returns the pages that are too old, and then those beyond the budget. The namespace that
// takes the most gives up its oldest first, so that one tenant's flood does not cost another its records.
func excess(pages []header, limits config.History, now time.Time) (dropped []header) {
	slices.SortFunc(pages, func(a, b header) int { return endOf(&a).Compare(endOf(&b)) })
	sizeOf := func(h header) int64 {
		size, _ := strconv.ParseInt(h.Annotations[queue.PageBytesAnnotation], 10, 64) // We have written it.
		return size
	}
	var total int64
	kept, sizes := map[string][]header{}, map[string]int64{}
	for _, h := range pages {
		switch namespace := h.Labels[queue.PageNamespaceLabel]; {
		case h.Name == markerName || h.DeletionTimestamp != nil:
		case now.Sub(endOf(&h)) > limits.KeepFor():
			dropped = append(dropped, h)
		default:
			kept[namespace] = append(kept[namespace], h)
			sizes[namespace] += sizeOf(h)
			total += sizeOf(h)
		}
	}
	namespaces := slices.Sorted(maps.Keys(kept))
	for total > limits.MaxSize.Value() {
		largest := slices.MaxFunc(namespaces, func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
		oldest := kept[largest][0]
		dropped, kept[largest] = append(dropped, oldest), kept[largest][1:]
		sizes[largest] -= sizeOf(oldest)
		total -= sizeOf(oldest)
	}
	return dropped
}

// drop deletes a page, once the marker beside it says that its records have gone.
func (s *Store) drop(ctx context.Context, h *header) error {
	marker, err := s.get(ctx, h.Namespace, markerName)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if end := endOf(h).Add(time.Second); end.After(marker.Since.Time) {
		marker.Since = metav1.NewTime(end)
		marker.extendTo(end)
		metav1.SetMetaDataLabel(&marker.ObjectMeta, queue.PageNamespaceLabel, h.Namespace)
		if err := s.save(ctx, marker); err != nil {
			return err
		}
	}
	if err := s.setFinalizer(ctx, h, controllerutil.RemoveFinalizer); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.Client.Delete(ctx, h))
}

// get returns a page, which is empty but for its name if there is an error.
func (s *Store) get(ctx context.Context, namespace, name string) (*page, error) {
	p := &page{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	obj := p.object()
	if err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return p, err
	}
	return pageOf(obj)
}

// MoveOut moves the pages of a namespace that is being deleted to the cluster-scoped kind.
func (s *Store) MoveOut(ctx context.Context, namespace string) error {
	return s.each(ctx, namespacedKind, namespace, "", func(p *page) error { return s.move(ctx, p.Namespace, p.Name) })
}

// move can be repeated after a crash at any point: the copy has a fixed name, and the finalizer goes last.
func (s *Store) move(ctx context.Context, namespace, name string) error {
	p, err := s.get(ctx, namespace, name)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	// Nothing is added to a page that has been deleted, so it does not outgrow its copy.
	if p.DeletionTimestamp == nil && slices.Contains(p.Finalizers, queue.PageFinalizer) {
		if err := s.Client.Delete(ctx, p.object()); err != nil {
			return err
		}
	}
	copied := *p
	copied.ObjectMeta = metav1.ObjectMeta{Name: string(p.UID), Labels: p.Labels, Annotations: p.Annotations}
	if err := s.save(ctx, &copied); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if p, err = s.get(ctx, namespace, name); err != nil {
		return client.IgnoreNotFound(err)
	}
	return s.setFinalizer(ctx, p.object(), controllerutil.RemoveFinalizer)
}

// Unfinalize takes our finalizer off every page. Without a controller, it would keep namespaces from being deleted.
func (s *Store) Unfinalize(ctx context.Context) error {
	pages, err := s.headers(ctx, namespacedKind)
	return errors.Join(err, s.setFinalizers(ctx, pages, controllerutil.RemoveFinalizer))
}

// setFinalizers moves the pages that have been deleted, and edits the finalizer of the others.
func (s *Store) setFinalizers(ctx context.Context, pages []header, edit func(client.Object, string) bool) error {
	var errs []error
	for i := range pages {
		if h := &pages[i]; h.DeletionTimestamp != nil {
			errs = append(errs, s.move(ctx, h.Namespace, h.Name))
		} else {
			errs = append(errs, s.setFinalizer(ctx, h, edit))
		}
	}
	return errors.Join(errs...)
}

func (s *Store) setFinalizer(ctx context.Context, obj client.Object, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	if !edit(obj, queue.PageFinalizer) {
		return nil
	}
	return client.IgnoreNotFound(s.Client.Patch(ctx, obj, patch))
}
