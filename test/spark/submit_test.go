//go:build spark

package spark

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

// plainSettings are those of sparkConf, as spark-submit takes them.
func (r *run) plainSettings(more ...string) []string {
	conf, _, _ := unstructured.NestedStringMap(jobs.Application.New(r.ns, "sum", sparkConf).Object, "spec", "sparkConf")
	for key, value := range conf {
		more = append(more, key+"="+value)
	}
	return append(more, "spark.kubernetes.namespace="+r.ns, "spark.kubernetes.container.image=spark", "spark.ui.enabled=false")
}

// submit runs the real spark-submit in cluster mode, and returns the driver that it makes. The queue's label is all that it knows of us.
func (r *run) submit(name string) (*corev1.Pod, *cluster.Process) {
	args := []string{"--master", "k8s://" + r.c.Config.Host, "--deploy-mode", "cluster", "--name", name, "--class", r.class}
	for _, setting := range r.plainSettings("spark.kubernetes.driver.pod.name="+name+"-driver", "spark.kubernetes.driver.label."+jobs.QueueLabel+"="+jobs.LocalQueue) {
		args = append(args, "--conf", setting)
	}
	cmd := exec.Command(filepath.Join(sparkHome, "bin", "spark-submit"), append(args, "local:///sum.jar")...)
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "KUBECONFIG="+r.c.Kubeconfig)
	submitter := r.spawn(name+"-submitter", cmd)
	driver := &corev1.Pod{}
	r.await("the driver", func() bool {
		return r.c.Client.Get(r.ctx, client.ObjectKey{Namespace: r.ns, Name: name + "-driver"}, driver) == nil
	})
	return driver, submitter
}

// waitsGrowsAndShrinks follows the one SparkSubmission from behind blocker, which fills a queue of 4 CPUs, until it has shrunk for a newcomer, which it returns.
func (r *run) waitsGrowsAndShrinks(blocker client.Object, reason string, newcomer jobs.Edit) client.Object {
	r.await("a reason to wait", func() bool {
		list := &unstructured.UnstructuredList{Object: standin.Object(standin.SubmissionKind + "List").Object}
		r.must(r.c.Client.List(r.ctx, list, client.InNamespace(r.ns)))
		if len(list.Items) > 0 {
			r.job = &list.Items[0]
		}
		return strings.Contains(r.job.GetAnnotations()[jobs.Message], reason)
	})
	r.must(r.c.Client.Delete(r.ctx, blocker))
	r.await("growth to three executors", func() bool { return r.registered() == 3 })
	other := r.admit("newcomer", newcomer)
	if n := len(r.executors(corev1.PodRunning)); n != 1 || r.phase(r.job.GetName()) != "Running" {
		r.Errorf("%d executors run beside the newcomer, want 1", n)
	}
	return other
}

func TestAPlainSubmissionWaitsGrowsShrinksAndAnotherIsPreempted(t *testing.T) {
	r := start(t, jobs.Submission, "Sum", 4)
	blocker := r.admit("first", jobs.Application.Executors(3))
	driver, submitter := r.submit("sum")
	newcomer := r.waitsGrowsAndShrinks(blocker, "needs 2 cpu, 0 free", jobs.Application.Executors(1))
	r.finish(driver, "The sum is 91", newcomer)
	if log := submitter.Log(); !strings.Contains(log, jobs.PhaseLabel+" -> Queued") || !strings.Contains(log, jobs.PhaseLabel+" -> Running") {
		t.Errorf("the submitter has not logged the phases:\n%s", log)
	}

	r.must(os.Remove(filepath.Join(r.dir, "go")))
	victim, submitter := r.submit("victim")
	r.await("its first executor", func() bool { return len(r.executors(corev1.PodRunning)) > 0 })
	r.admit("urgent", jobs.Application.Executors(3), jobs.Priority("high"))
	r.must(r.c.Client.Get(r.ctx, client.ObjectKeyFromObject(victim), victim))
	message := victim.Annotations[jobs.Message]
	if victim.Status.Phase != corev1.PodFailed || !strings.HasPrefix(message, "Evicted after its start") || len(r.executors(corev1.PodRunning)) > 0 {
		t.Errorf("beside the urgent job the driver is %s, with the message %q", victim.Status.Phase, message)
	}
	r.await("the submitter's report", func() bool { return strings.Contains(submitter.Log(), "exit code: 143") })
}

func TestASessionInClientModeWaitsGrowsAndShrinks(t *testing.T) {
	r := start(t, jobs.Submission, "Sum", 4)
	blocker := r.admit("first", jobs.Application.Executors(3))
	session := r.spawn("sum-driver", r.sparkSubmit(nil, r.plainSettings("spark.kubernetes.executor.label."+jobs.QueueLabel+"="+jobs.LocalQueue,
		"spark.dynamicAllocation.initialExecutors=1"), nil))
	newcomer := r.waitsGrowsAndShrinks(blocker, "for quota: needs 1 cpu, 0 free", jobs.Application.Executors(2))
	r.letTasksEnd()
	r.await("the answer", func() bool { return strings.Contains(session.Log(), "The sum is 91\n") })
	r.awaitCompletion(newcomer)
}

// submittedDriver starts Spark from the files and arguments of the driver's pod, as its container would.
func (r *run) submittedDriver(pod *corev1.Pod) *exec.Cmd {
	var (
		files map[string]string
		args  []string
	)
	// Spark makes the ConfigMaps just after the pod.
	if err := wait.PollUntilContextTimeout(r.ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (_ bool, err error) {
		files, args, err = standin.Mount(ctx, r.c.Client, pod)
		return err == nil, client.IgnoreNotFound(err)
	}); err != nil {
		r.Errorf("mounting the volumes of %s: %v", pod.Name, err)
		return exec.Command("false")
	}
	args = args[1:slices.Index(args, "--class")]
	for path, text := range files {
		local := r.file(filepath.Base(path), []byte(text))
		for i := range args {
			args[i] = strings.Replace(args[i], path, local, 1)
		}
	}
	return r.sparkSubmit(args, []string{"spark.jars=" + jar}, []byte(files["/opt/spark/pod-template/pod-spec-template.yml"]))
}
