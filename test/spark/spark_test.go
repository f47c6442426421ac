//go:build spark

package spark

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

const (
	nodeName = "local"
	// One shed executor too many would end the application, if Spark took shedding for failure.
	sparkConf = `spec: {sparkConf: {
		spark.executor.instances: null, spark.dynamicAllocation.enabled: "true", spark.dynamicAllocation.maxExecutors: "3",
		spark.executor.maxNumFailures: "1", spark.driver.memory: 512m, spark.executor.memory: 600m,
		spark.executor.memoryOverheadFactor: "0.7", spark.memory.offHeap.enabled: "true", spark.memory.offHeap.size: 64m}}`
)

var runs atomic.Int32

type run struct {
	*testing.T
	ctx     context.Context
	c       *cluster.Cluster
	kubelet *kubelet
	// ns names the test's namespace and ClusterQueue, and dir is a folder for its files.
	ns, dir string
	job     *unstructured.Unstructured
	// class is the program in testdata that the job runs.
	class  string
	uiPort int
}

func TestADynamicJobGrowsShrinksAndGrowsAgain(t *testing.T) {
	r := start(t, jobs.Application, "Sum", 4)
	r.must(r.c.Client.Create(r.ctx, r.job))
	r.await("admission", func() bool { return r.phase("sum") == "Admitted" })
	driver := r.createDriver()
	r.await("growth to three executors", func() bool { return r.registered() == 3 })
	r.await("progress from the live driver", func() bool {
		out, err := r.c.Run(r.ctx, "", r.c.Binary, "status", "sum", "-n", r.ns)
		r.must(err)
		return strings.Contains(strings.Join(strings.Fields(out), " "), "Progress: [..........] 0/8 Executors registered: 3 Tasks: 3 active, 0 completed, 0 failed Stages: 1 active")
	})
	r.await("progress in the metrics", func() bool {
		metrics, err := r.c.Controller.Scrape(r.ctx)
		r.must(err)
		return metrics.Sum("kueue_spark_active_tasks", "namespace="+r.ns) == 3
	})

	newcomer := jobs.Application.New(r.ns, "newcomer")
	r.must(r.c.Client.Create(r.ctx, newcomer))
	r.await("the newcomer's admission", func() bool { return r.phase("newcomer") == "Admitted" })
	if n := len(r.executors(corev1.PodRunning)); n != 1 {
		t.Errorf("%d executors run beside the newcomer, want the floor of 1", n)
	}
	r.await("two gated replacements", func() bool { return len(r.executors(corev1.PodPending)) == 2 })

	r.must(r.c.Client.Delete(r.ctx, newcomer))
	r.await("growth again", func() bool { return r.registered() == 5 })
	r.finish(driver, "The sum is 91")
}

// admit returns another job once that holds its quota. It makes no pod.
func (r *run) admit(name string, edits ...jobs.Edit) *unstructured.Unstructured {
	other := jobs.Application.New(r.ns, name, edits...)
	r.must(r.c.Client.Create(r.ctx, other))
	r.await("the admission of "+name, func() bool { return r.phase(name) == "Admitted" })
	return other
}

func (r *run) letTasksEnd() { r.must(os.WriteFile(filepath.Join(r.dir, "go"), nil, 0o600)) }

// finish lets the job's tasks end, and checks its answer and the return of its quota. It returns the driver's log.
func (r *run) finish(driver *corev1.Pod, answer string, others ...client.Object) string {
	r.letTasksEnd()
	r.await("the driver's end", func() bool {
		r.must(r.c.Client.Get(r.ctx, client.ObjectKeyFromObject(driver), driver))
		return driver.Status.Phase != corev1.PodRunning
	})
	log := r.kubelet.process(driver.UID).Log()
	if !strings.Contains(log, answer+"\n") || driver.Status.Phase != corev1.PodSucceeded {
		r.Fatalf("the one driver ended as %s, without the right answer", driver.Status.Phase)
	}

	r.must(r.c.Client.Get(r.ctx, client.ObjectKeyFromObject(r.job), r.job))
	if r.job.GroupVersionKind().Group == "spark.apache.org" {
		r.must(standin.Enter(r.ctx, r.c.Client, r.job, "Succeeded", "ResourceReleased"))
	}
	r.awaitCompletion(others...)
	return log
}

// awaitCompletion deletes the other jobs, and waits until the queue is empty.
func (r *run) awaitCompletion(others ...client.Object) {
	for _, other := range others {
		r.must(r.c.Client.Delete(r.ctx, other))
	}
	r.await("the return of all quota", func() bool {
		var cq kueue.ClusterQueue
		r.must(r.c.Client.Get(r.ctx, client.ObjectKey{Name: r.ns}, &cq))
		return r.phase(r.job.GetName()) == "Completed" && cq.Status.ReservingWorkloads == 0
	})
}

// start begins a test, which runs beside the others.
func start(t *testing.T, kind jobs.Kind, class string, cpus int, edits ...jobs.Edit) *run {
	t.Parallel()
	r := &run{T: t, ctx: t.Context(), c: shared, ns: fmt.Sprint("run-", runs.Add(1)), dir: t.TempDir(), class: class, uiPort: cluster.FreePort()}
	r.job = kind.New(r.ns, "sum", append([]jobs.Edit{sparkConf}, edits...)...)
	r.kubelet = &kubelet{t: t, c: r.c, namespace: r.ns, driver: r.driverCommand, started: r.checkCharge, processes: map[types.UID]*cluster.Process{}}
	if kind != jobs.Application {
		r.kubelet.driver = r.submittedDriver
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.ns}}
	for _, obj := range []client.Object{namespace, jobs.ClusterQueue(r.ns, jobs.Quota("default", cpus)), jobs.NewLocalQueue(r.ns, jobs.LocalQueue, r.ns)} {
		r.must(r.c.Client.Create(r.ctx, obj))
	}
	var background sync.WaitGroup
	background.Go(func() { r.kubelet.run(r.ctx) })
	t.Cleanup(func() {
		background.Wait()
		if log := r.driverLog(); t.Failed() {
			t.Logf("the driver's log ends:\n%s", log[max(0, len(log)-6000):])
		}
	})
	return r
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *run) await(what string, done func() bool) {
	r.Helper()
	if err := wait.PollUntilContextTimeout(r.ctx, 250*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		r.Fatalf("waiting for %s: %v", what, err)
	}
}

func (r *run) phase(name string) string {
	job := standin.Object(jobs.Application.KindName)
	if name == r.job.GetName() {
		job.SetGroupVersionKind(r.job.GroupVersionKind())
	}
	r.must(r.c.Client.Get(r.ctx, client.ObjectKey{Namespace: r.ns, Name: name}, job))
	return job.GetLabels()[jobs.PhaseLabel]
}

func (r *run) executors(phase corev1.PodPhase) []corev1.Pod {
	var pods corev1.PodList
	r.must(r.c.Client.List(r.ctx, &pods, client.InNamespace(r.ns), client.MatchingLabels{standin.RoleLabel: "executor"}, client.MatchingFields{"status.phase": string(phase)}))
	return pods.Items
}

// registered returns how many executor processes have ever joined the driver.
func (r *run) registered() int { return strings.Count(r.driverLog(), "Registered executor") }

func (r *run) driverLog() string {
	log, _ := os.ReadFile(filepath.Join(r.c.Dir, r.ns+"-sum-driver.log")) // There is none before the driver starts.
	return string(log)
}

// spawn runs a program until the test ends.
func (r *run) spawn(name string, cmd *exec.Cmd) *cluster.Process {
	process, err := r.c.Spawn(r.ns+"-"+name, cmd)
	r.must(err)
	r.Cleanup(process.Kill)
	return process
}

// checkCharge holds a real executor pod, about to start, against the admitted Workload that it names as its payer.
func (r *run) checkCharge(pod *corev1.Pod) {
	var workloads kueue.WorkloadList
	err := r.c.Client.List(r.ctx, &workloads, client.InNamespace(r.ns))
	i := slices.IndexFunc(workloads.Items, func(wl kueue.Workload) bool { return string(wl.UID) == pod.Labels[jobs.PayerLabel] })
	if err != nil || i < 0 || workloads.Items[i].Status.Admission == nil {
		r.Errorf("%s starts without an admitted payer (%v)", pod.Name, err)
		return
	}
	for _, assignment := range workloads.Items[i].Status.Admission.PodSetAssignments {
		if string(assignment.Name) != pod.Labels[standin.RoleLabel] {
			continue
		}
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		for name, q := range requests {
			q.Mul(int64(*assignment.Count))
			requests[name] = q
		}
		if diff := cmp.Diff(requests, assignment.ResourceUsage); diff != "" {
			r.Errorf("%s (-requested +charged):\n%s", pod.Name, diff)
		}
	}
}

func (r *run) template(role string) map[string]any {
	template, _, _ := unstructured.NestedMap(r.job.Object, "spec", role+"Spec", "podTemplateSpec")
	return template
}

func (r *run) createDriver() *corev1.Pod {
	var pod corev1.Pod
	r.must(runtime.DefaultUnstructuredConverter.FromUnstructured(r.template("driver"), &pod))
	pod.Namespace, pod.Name = r.ns, "sum-driver"
	pod.Labels[standin.AppLabel], pod.Labels[standin.RoleLabel] = "sum", "driver"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: r.job.GetAPIVersion(), Kind: r.job.GetKind(), Name: "sum", UID: r.job.GetUID()}}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Containers = []corev1.Container{{
		Name: "spark-kubernetes-driver", Image: "spark", Ports: []corev1.ContainerPort{{Name: "spark-ui", ContainerPort: int32(r.uiPort)}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("896Mi")}},
	}}
	r.must(r.c.Client.Create(r.ctx, &pod))
	return &pod
}

// driverCommand starts Spark with the resource's conf and its stamped executor template, as the operator's driver pod would.
func (r *run) driverCommand(pod *corev1.Pod) *exec.Cmd {
	template := r.template("executor")
	template["apiVersion"], template["kind"] = "v1", "Pod"
	templateJSON, _ := json.Marshal(template)
	conf, _, _ := unstructured.NestedStringMap(r.job.Object, "spec", "sparkConf")
	settings := []string{
		"spark.kubernetes.namespace=" + r.ns, "spark.kubernetes.container.image=spark", "spark.kubernetes.driver.pod.name=" + pod.Name,
		"spark.kubernetes.executor.label." + standin.AppLabel + "=sum", fmt.Sprint("spark.ui.port=", r.uiPort),
	}
	for key, value := range conf {
		settings = append(settings, key+"="+value)
	}
	return r.sparkSubmit(nil, settings, templateJSON)
}

func (r *run) file(name string, data []byte) string {
	path := filepath.Join(r.dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		r.Error(err)
	}
	return path
}

// sparkSubmit runs the job's driver on this machine.
func (r *run) sparkSubmit(args, settings []string, executorTemplate []byte) *exec.Cmd {
	args = append(args, "--master", "k8s://"+r.c.Config.Host, "--deploy-mode", "client", "--class", r.class)
	if len(executorTemplate) > 0 {
		settings = append(settings, "spark.kubernetes.executor.podTemplateFile="+r.file("executor.yaml", executorTemplate))
	}
	for _, setting := range append(settings,
		"spark.kubernetes.driver.master="+r.c.Config.Host,
		"spark.driver.host=127.0.0.1", "spark.driver.bindAddress=127.0.0.1",
		fmt.Sprint("spark.driver.port=", cluster.FreePort()), "spark.blockManager.port=0", "spark.driver.blockManager.port=0", "spark.local.dir="+r.dir,
	) {
		args = append(args, "--conf", setting)
	}
	// The first prefix is for a driver that Spark has not submitted, and the second for one that it has.
	for _, prefix := range []string{"spark.kubernetes.authenticate.", "spark.kubernetes.authenticate.driver.mounted."} {
		args = append(args, "--conf", prefix+"caCertFile="+r.file("ca.crt", r.c.Config.CAData), "--conf", prefix+"oauthTokenFile="+r.file("token", []byte(r.c.Config.BearerToken)))
	}
	cmd := exec.Command(filepath.Join(sparkHome, "bin", "spark-submit"), append(args, jar, filepath.Join(r.dir, "go"))...)
	// A submitted driver copies the jar to its working folder, which must not be where the jar is.
	cmd.Dir, cmd.Env = r.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "KUBECONFIG="+r.c.Kubeconfig)
	return cmd
}
