package find

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/randfill"

	"github.com/kueue-spark/kueue-spark/integration/jobtest"
	"github.com/kueue-spark/kueue-spark/integration/source"
)

// listers returns client-go's way to list from a server, and ours.
func listers(t *testing.T, serve http.HandlerFunc) (plain, quick client.WithWatch) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	config, scheme := &rest.Config{Host: server.URL}, source.NewScheme()
	plain, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: testrestmapper.TestOnlyStaticRESTMapper(scheme)})
	jobtest.Must(t, err)
	return plain, quickLister{plain, config, server.Client()}
}

// The two decoders have their own rules for struct tags, so every field is filled.
func TestAQuickListIsTheSameAsClientGos(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(fields *metav1.FieldsV1, _ randfill.Continue) { fields.SetRawString(`{"f:spec":{}}`) },
	)
	for _, empty := range []client.ObjectList{
		&kueue.WorkloadList{}, &kueue.LocalQueueList{}, &kueue.ClusterQueueList{}, &kueue.CohortList{}, &kueue.ResourceFlavorList{}, &kueue.WorkloadPriorityClassList{},
	} {
		stored, want, got := empty.DeepCopyObject(), empty.DeepCopyObject().(client.ObjectList), empty
		filler.Fill(stored)
		requests := make(chan string, 2)
		plain, quick := listers(t, func(w http.ResponseWriter, r *http.Request) {
			requests <- r.URL.String()
			w.Header().Set("Content-Type", "application/json")
			if err := json.NewEncoder(w).Encode(stored); err != nil {
				t.Error(err)
			}
		})
		options := []client.ListOption{client.InNamespace("ns"), client.MatchingLabels{"a": "b"}, client.MatchingFields{"metadata.name": "pi"}, client.Limit(3)}
		jobtest.Must(t, plain.List(t.Context(), want, options...))
		jobtest.Must(t, quick.List(t.Context(), got, options...))
		jobtest.Equal(t, "the request", <-requests, <-requests)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%T (-want +got):\n%s", got, diff)
		}
	}
}

func TestAQuickListThatIsForbiddenSaysSo(t *testing.T) {
	_, quick := listers(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	if err := quick.List(t.Context(), &kueue.WorkloadList{}); !apierrors.IsForbidden(err) {
		t.Errorf("got %v", err)
	}
}
