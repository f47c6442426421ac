package state

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/integration/jobtest"
	"github.com/kueue-spark/kueue-spark/integration/jobtest/fakes"
	"github.com/kueue-spark/kueue-spark/workload"
)

var (
	unstamped = strings.Replace(fakes.Application, "kueue-spark.io/managed: 'true'", "", 1)
	// strippedInFlight has lost its stamp while it runs.
	strippedInFlight = strings.Replace(unstamped, "suspend: true", "suspend: false", 1)
)

func foreign(name string, owner types.UID) *kueue.Workload {
	wl := fakes.Base(name, owner)
	wl.Labels, wl.Finalizers = nil, nil
	return wl
}

func TestWorkloadsAreSortedByWhoseTheyAre(t *testing.T) {
	for name, tc := range map[string]struct {
		resources []string
		want      map[string]string
	}{
		"a queued job":             {[]string{fakes.Application}, map[string]string{"own": "base", "rival": "foreign"}},
		"a deleted job":            {nil, map[string]string{"own": "former"}},
		"a job out of its queue":   {[]string{unstamped}, map[string]string{"own": "former", "rival": "foreign"}},
		"a job stripped in flight": {[]string{strippedInFlight}, map[string]string{"own": "base", "rival": "foreign"}},
	} {
		t.Run(name, func(t *testing.T) {
			api, store := newStore(t, tc.resources...)
			api.Add(fakes.Admit(fakes.Base("own", "pi"), now), fakes.Base("earlier", "earlier"), fakes.Grant("grant"), foreign("rival", "pi"), foreign("earlier-rival", "earlier"))
			tc.want["earlier"], tc.want["grant"] = "former", "grant"
			for _, uncached := range []bool{false, true} {
				s, err := store.Read(t.Context(), fakes.Key.NamespacedName, &WriteLog{}, uncached, now)
				jobtest.Must(t, err)
				got := map[string]string{}
				for class, workloads := range map[string][]*kueue.Workload{"base": {s.Base}, "former": s.Former, "grant": s.Grants, "foreign": s.Foreign} {
					for _, wl := range workloads {
						if wl != nil {
							got[wl.Name] += class
						}
					}
				}
				if diff := cmp.Diff(tc.want, got); diff != "" || (s.Job != nil) != (s.Base != nil) {
					t.Errorf("uncached: %t, queued: %t (-want +got):\n%s", uncached, s.Job != nil, diff)
				}
			}
		})
	}
}

func controlledBy[T client.Object](obj T, kind, name string) T {
	obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name)}})
	return obj
}

// makerOf returns the metadata and the template of a controller, owned by the driver, that makes pods like pod.
func makerOf(name string, pod *corev1.Pod) (metav1.ObjectMeta, corev1.PodTemplateSpec) {
	owners := []metav1.OwnerReference{{Name: "driver", UID: "driver"}}
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, UID: types.UID(name), OwnerReferences: owners},
		corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}}
}

func statefulSet(edit func(*appsv1.StatefulSet)) []client.Object {
	set := &appsv1.StatefulSet{}
	set.ObjectMeta, set.Spec.Template = makerOf("set", executor("", ""))
	edit(set)
	return []client.Object{set, controlledBy(executor("pod", ""), "StatefulSet", "set")}
}

func deployment() []client.Object {
	var (
		top appsv1.Deployment
		set appsv1.ReplicaSet
	)
	top.ObjectMeta, top.Spec.Template = makerOf("top", executor("", ""))
	set.ObjectMeta, set.Spec.Template = makerOf("set", executor("", ""))
	return []client.Object{&top, controlledBy(&set, "Deployment", "top"), controlledBy(executor("pod", ""), "ReplicaSet", "set")}
}

func TestDescent(t *testing.T) {
	ofAttempt := func(id string) *corev1.Pod {
		pod := executor("pod", "")
		pod.Labels[workload.AppIDLabel] = id
		return pod
	}
	// Each case adds the pod named pod beside a current driver. want is empty if that pod is not the job's at all.
	for name, tc := range map[string]struct {
		objects []client.Object
		want    string
	}{
		"the driver's executor":           {[]client.Object{executor("pod", "driver")}, "current"},
		"ownerless, of this attempt":      {[]client.Object{ofAttempt("")}, "current"},
		"ownerless, of another attempt":   {[]client.Object{ofAttempt("other")}, ""},
		"an executor of the resource":     {[]client.Object{executor("pod", "pi")}, "earlier"},
		"only the labels":                 {[]client.Object{executor("pod", "stranger")}, ""},
		"the labels and our gate":         {[]client.Object{fakes.Pod("pod", workload.Executor, "stranger")}, "earlier"},
		"the labels and a payer":          {[]client.Object{fakes.Ungated(executor("pod", "gone"), "base")}, "earlier"},
		"an earlier resource's executor":  {[]client.Object{fakes.Base("former", "old"), driver("old-driver", "old"), executor("pod", "old-driver")}, "earlier"},
		"through a StatefulSet":           {statefulSet(func(*appsv1.StatefulSet) {}), "current set"},
		"through a Deployment":            {deployment(), "current top"},
		"a StatefulSet made anew":         {statefulSet(func(set *appsv1.StatefulSet) { set.UID = "new" }), ""},
		"a StatefulSet of other pods":     {statefulSet(func(set *appsv1.StatefulSet) { set.Spec.Template.Labels = nil }), ""},
		"a StatefulSet of another role":   {statefulSet(func(set *appsv1.StatefulSet) { set.Spec.Template.Labels = driver("", "").Labels }), ""},
		"a StatefulSet of another parent": {statefulSet(func(set *appsv1.StatefulSet) { set.OwnerReferences = nil }), ""},
		"a StatefulSet that has gone":     {statefulSet(func(*appsv1.StatefulSet) {})[1:], ""},
	} {
		t.Run(name, func(t *testing.T) {
			api, store := newStore(t, fakes.Application)
			api.Add(driver("driver", "pi"))
			api.Add(tc.objects...)
			s, got := read(t, store), ""
			for _, pod := range s.Pods {
				if pod.Name == "pod" {
					got = map[bool]string{true: "current", false: "earlier"}[pod.Current]
				}
			}
			if controller := s.Controllers["pod"]; controller != nil {
				got += " " + controller.Name
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestPodsOfAnUnqueuedResourceAreOursOnlyWhileWePay(t *testing.T) {
	api, store := newStore(t, unstamped)
	api.Add(fakes.Base("base", "pi"), driver("driver", "pi"), fakes.Ungated(executor("paid", "driver"), "base"))
	if pods := read(t, store).Pods; len(pods) != 1 || pods[0].Name != "paid" {
		t.Errorf("got the pods %v", pods)
	}
}

func TestControllerIsReadOnceAndAFailedReadFailsTheSnapshot(t *testing.T) {
	api, store := newStore(t, fakes.Application)
	api.Add(append(statefulSet(func(*appsv1.StatefulSet) {}), driver("driver", "pi"), controlledBy(executor("twin", ""), "StatefulSet", "set"))...)
	var (
		writeLog WriteLog
		reads    int
	)
	store.APIServer = interceptor.NewClient(api, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
			reads++
			if reads == 1 {
				return errTimeout
			}
			return c.Get(ctx, key, obj, opts...)
		},
	})
	for _, want := range []error{errTimeout, nil, nil} {
		if _, err := store.Read(t.Context(), fakes.Key.NamespacedName, &writeLog, false, now); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	if reads != 2 {
		t.Errorf("the StatefulSet was read %d times", reads)
	}
}

func TestUncachedSnapshotHoldsTheCacheToWhatItSaw(t *testing.T) {
	for name, obj := range map[string]client.Object{"a pod": driver("driver", "pi"), "a Workload": fakes.Base("base", "pi")} {
		t.Run(name, func(t *testing.T) {
			_, store := newStore(t)
			api, _ := newStore(t)
			api.Add(obj)
			store.APIServer = api
			var writeLog WriteLog
			_, err := store.Read(t.Context(), fakes.Key.NamespacedName, &writeLog, true, now)
			if err != nil || !writeLog.Synced() || !store.Behind(&writeLog) {
				t.Errorf("got %v; synced: %t, behind: %t", err, writeLog.Synced(), store.Behind(&writeLog))
			}
		})
	}
}

func TestFailedListIsNotTakenForAnEmptyOne(t *testing.T) {
	for name, fails := range map[string]func(client.ObjectList) bool{
		"pods":      func(list client.ObjectList) bool { _, ok := list.(*corev1.PodList); return ok },
		"Workloads": func(list client.ObjectList) bool { _, ok := list.(*kueue.WorkloadList); return ok },
	} {
		t.Run(name, func(t *testing.T) {
			api, store := newStore(t, fakes.Application)
			store.APIServer = interceptor.NewClient(api, interceptor.Funcs{
				List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
					if fails(list) {
						return errTimeout
					}
					return c.List(ctx, list, opts...)
				},
			})
			var writeLog WriteLog
			if _, err := store.Read(t.Context(), fakes.Key.NamespacedName, &writeLog, true, now); !errors.Is(err, errTimeout) || writeLog.Synced() {
				t.Errorf("got %v; synced: %t", err, writeLog.Synced())
			}
		})
	}
}

func TestTrimmedPodKeepsWhatIsReadOrPatched(t *testing.T) {
	const (
		ours    = "spark-role: driver, spark.operator/spark-app-name: pi"
		port    = "{name: spark-ui, containerPort: 4040}"
		scratch = "{name: spark-local-dir-1, persistentVolumeClaim: {claimName: c}}"
		gate    = "schedulingGates: [{name: kueue-spark.io/quota}],"
		placed  = "nodeSelector: {a: b}, tolerations: [{key: k}],"
		whole   = `metadata: {name: p, labels: {team: a, ` + ours + `}, annotations: {note: a, kueue.x-k8s.io/a: b}},
			spec: {` + gate + placed + `volumes: [{name: conf}, ` + scratch + `],
				containers: [{name: spark, env: [{name: SECRET}], ports: [{name: rpc}, ` + port + `], resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]},
			status: {phase: Running, podIP: 127.0.0.1, conditions: [{type: Initialized, status: 'True'}, {type: Ready, status: 'True', message: m}]}`
		status = `status: {phase: Running, podIP: 127.0.0.1, conditions: [{type: Ready, status: 'True'}]}`
	)
	for name, tc := range map[string]struct{ pod, want string }{
		"gated": {whole, `metadata: {name: p, labels: {` + ours + `}, annotations: {kueue.x-k8s.io/a: b}},
			spec: {` + gate + placed + `volumes: [` + scratch + `], containers: [{name: spark, ports: [` + port + `], resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]},` + status},
		"bound": {strings.Replace(whole, gate, "", 1), `metadata: {name: p, labels: {` + ours + `}},
			spec: {volumes: [` + scratch + `], containers: [{name: spark, ports: [` + port + `], resources: {requests: {cpu: 1}}}]},` + status},
	} {
		_, store := newStore(t)
		pod := jobtest.Decode(t, tc.pod, &corev1.Pod{})
		trim(store.Sources, pod)
		if diff := cmp.Diff(jobtest.Decode(t, tc.want, &corev1.Pod{}), pod, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyAJobThatMayHaveSeveralPayersCostsAListOfWorkloads(t *testing.T) {
	for name, tc := range map[string]struct {
		synced, hasGrant, behind bool
		wantLists                int
	}{
		"a job with only its base":         {synced: true},
		"a job with a grant":               {synced: true, hasGrant: true, wantLists: 1},
		"after a restart":                  {wantLists: 1},
		"while the cache lacks our writes": {synced: true, behind: true, wantLists: 1},
	} {
		t.Run(name, func(t *testing.T) {
			api, store := newStore(t, fakes.Application)
			base, writeLog, lists := fakes.Base("own", "pi"), &WriteLog{}, 0
			api.Add(base)
			if tc.hasGrant {
				api.Add(fakes.Grant("grant"))
			}
			if tc.synced {
				writeLog.MarkSynced()
			}
			if tc.behind {
				writeLog.reach(base)
			}
			store.APIServer = interceptor.NewClient(api, interceptor.Funcs{
				List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
					if _, isOfWorkloads := list.(*kueue.WorkloadList); isOfWorkloads {
						lists++
					}
					return c.List(ctx, list, opts...)
				},
			})
			s, err := store.Read(t.Context(), fakes.Key.NamespacedName, writeLog, true, now)
			jobtest.Must(t, err)
			jobtest.Equal(t, "the base", base.UID, s.Base.UID)
			jobtest.Equal(t, "lists", tc.wantLists, lists)
		})
	}
}
