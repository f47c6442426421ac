package state

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/watchlist"

	"github.com/kueue-spark/kueue-spark/integration/jobtest"
)

// podServer lists as the API server does: at version "0" it ignores the limit.
type podServer struct {
	pods int
	// expires is true if no list can be continued.
	expires bool
	// whole counts the pods that have been sent and not trimmed, and mostWhole is its peak.
	whole, mostWhole int
}

func (s *podServer) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if s.expires && options.Continue != "" {
		return nil, apierrors.NewResourceExpired("the list's version has been compacted")
	}
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	from, _ := strconv.Atoi(options.Continue)
	until := s.pods
	if options.ResourceVersion != "0" && options.Limit > 0 && from+int(options.Limit) < until {
		until = from + int(options.Limit)
		list.Continue = strconv.Itoa(until)
	}
	for i := from; i < until; i++ {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Spec: corev1.PodSpec{NodeName: "untrimmed"}})
	}
	s.whole += len(list.Items)
	s.mostWhole = max(s.mostWhole, s.whole)
	return list, nil
}

func (s *podServer) listPaged(t *testing.T, options metav1.ListOptions) (runtime.Object, error) {
	source := paged(&toolscache.ListWatch{ListWithContextFunc: s.list}, func(obj any) (any, error) {
		obj.(*corev1.Pod).Spec.NodeName = ""
		s.whole--
		return obj, nil
	})
	return toolscache.ToListerWatcherWithContext(source).ListWithContext(t.Context(), options)
}

func TestOnlyOnePageOfAListIsEverWhole(t *testing.T) {
	for name, options := range map[string]metav1.ListOptions{
		"an informer's first list":  {ResourceVersion: "0", Limit: 500},
		"a list after a lost watch": {ResourceVersion: "5"},
	} {
		t.Run(name, func(t *testing.T) {
			server := &podServer{pods: 1200}
			list, err := server.listPaged(t, options)
			jobtest.Must(t, err)
			trimmed := map[string]bool{}
			jobtest.Must(t, meta.EachListItem(list, func(obj runtime.Object) error {
				if pod := obj.(*corev1.Pod); pod.Spec.NodeName == "" {
					trimmed[pod.Name] = true
				}
				return nil
			}))
			jobtest.Equal(t, "trimmed pods", 1200, len(trimmed))
			jobtest.Equal(t, "the most that were whole at once", 500, server.mostWhole)
			jobtest.Equal(t, "the version to watch from", "7", list.(metav1.ListInterface).GetResourceVersion())
		})
	}
}

// A cache that lacked some of a job's pods would give their slots out again.
func TestAListThatExpiresIsNotTakenForComplete(t *testing.T) {
	if _, err := (&podServer{pods: 1200, expires: true}).listPaged(t, metav1.ListOptions{}); !apierrors.IsResourceExpired(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnInformerBeginsWithAList(t *testing.T) {
	if !watchlist.DoesClientNotSupportWatchListSemantics(paged(&toolscache.ListWatch{}, nil)) {
		t.Error("it would ask for a stream")
	}
}
