package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

// stream is one of the watches that feed a snapshot.
type stream int

const (
	jobStream stream = iota
	workloadStream
	podStream
	streams
)

func streamOf(obj client.Object) stream {
	switch obj.(type) {
	case *corev1.Pod:
		return podStream
	case *kueue.Workload:
		return workloadStream
	}
	return jobStream
}

// watermark is the newest resourceVersion of a stream. A watch delivers changes
// in that order, so a cache that has reached a write's version shows the write.
type watermark struct{ atomic.Pointer[string] }

func (w *watermark) advance(obj client.Object) {
	version := obj.GetResourceVersion()
	for old := w.Load(); older(old, &version) && !w.CompareAndSwap(old, &version); {
		old = w.Load()
	}
}

// older takes nil for the oldest version of all.
func older(a, b *string) bool {
	if a == nil || b == nil {
		return b != nil && *b != ""
	}
	order, err := resourceversion.CompareResourceVersion(*a, *b)
	return err == nil && order < 0
}

// WriteLog records the resourceVersions that the caches must reach before a job's next snapshot.
// The zero value is a job that this process has not seen.
type WriteLog struct {
	// written is what the caches must reach before a snapshot shows our own writes.
	written [streams]watermark
	synced  atomic.Bool
	// ancestries remembers whom the controllers of the job's pods descend from.
	ancestries map[types.UID]ancestry
}

// Synced reports whether this process has seen every binding of the job. It is false after
// a start, and after a write whose outcome is unknown, until the next uncached snapshot.
func (l *WriteLog) Synced() bool { return l.synced.Load() }

// MarkSynced is for a job whose base Workload has just been created, so that no pod can be bound to it.
func (l *WriteLog) MarkSynced() { l.synced.Store(true) }

func (l *WriteLog) reach(obj client.Object) { l.written[streamOf(obj)].advance(obj) }

// Behind reports whether a cache has yet to show one of our writes for the job.
// Waiting for it is what keeps a slot from being given out twice.
func (st *Store) Behind(l *WriteLog) bool {
	return st.behind(l, jobStream) || st.behind(l, workloadStream) || st.behind(l, podStream)
}

func (st *Store) behind(l *WriteLog, s stream) bool {
	return older(st.seen[s].Load(), l.written[s].Load())
}

// errGone marks a write whose object has been deleted since the snapshot.
var errGone = errors.New("the object has gone")

// LostRace reports whether err only says that the snapshot is out of date.
func LostRace(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { // Each part is judged on its own.
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !LostRace(err) })
	}
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || errors.Is(err, errGone)
}

// Writer returns a client that notes each write in l. It is safe for concurrent use.
func (l *WriteLog) Writer(c client.Client) client.Client { return writer{c, l} }

type writer struct {
	client.Client
	writeLog *WriteLog
}

func (w writer) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	if err := w.Client.Create(ctx, obj, opts...); err != nil {
		return w.failed(err)
	}
	return w.landed(obj, nil)
}

func (w writer) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return w.landed(obj, w.Client.Update(ctx, obj, opts...))
}

func (w writer) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return w.landed(obj, w.Client.Patch(ctx, obj, patch, opts...))
}

func (w writer) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return DeleteExactly(ctx, w.Client, obj, opts...)
}

func (w writer) Status() client.SubResourceWriter { return statusWriter{w.Client.Status(), w} }

type statusWriter struct {
	client.SubResourceWriter
	w writer
}

func (s statusWriter) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return s.w.landed(obj, s.SubResourceWriter.Patch(ctx, obj, patch, opts...))
}

func (w writer) landed(obj client.Object, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s: %w", obj.GetName(), errGone)
	case err != nil:
		return w.failed(err)
	}
	w.writeLog.reach(obj)
	return nil
}

// failed distrusts the cache after a write that may have landed all the same.
func (w writer) failed(err error) error {
	refused := LostRace(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
	if !refused {
		w.writeLog.synced.Store(false)
	}
	return err
}

// DeleteExactly never hits a newer object of the same name, and is content if obj has gone.
func DeleteExactly(ctx context.Context, c client.Writer, obj client.Object, opts ...client.DeleteOption) error {
	err := c.Delete(ctx, obj, append(slices.Clone(opts), client.Preconditions{UID: new(obj.GetUID())})...)
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Patch sends what edit changes in a copy of obj, locked on obj's version, and returns the object as stored.
func Patch[T client.Object](ctx context.Context, c client.Writer, obj T, edit func(T)) (T, error) {
	edited := obj.DeepCopyObject().(T)
	edit(edited)
	return edited, PatchTo(ctx, c, obj, edited)
}

// PatchTo sends how edited differs from obj, locked on obj's version, and leaves the object as stored in edited.
func PatchTo(ctx context.Context, c client.Writer, obj, edited client.Object) error {
	return c.Patch(ctx, edited, client.MergeFromWithOptions(obj, client.MergeFromWithOptimisticLock{}))
}
