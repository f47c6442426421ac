//go:build spark

package spark

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// The real operator runs the real spark-submit, which builds the driver's pod. checkCharge sees every pod before it starts.
func TestAKubeflowJobIsQueuedGrowsShrinksIsPreemptedAndResumes(t *testing.T) {
	r := start(t, jobs.Kubeflow, "Sum", 4, jobs.Conf("spark.ui.port", fmt.Sprint(cluster.FreePort())), jobs.Edit(`spec: {
		image: spark, mainClass: Sum, mainApplicationFile: "local:///sum.jar", dynamicAllocation: {enabled: true, maxExecutors: 3},
		driver: {memoryOverhead: 300m}, executor: {memory: 700m}}`))
	first := r.admit("first", jobs.Application.Executors(3))
	r.must(r.c.Client.Create(r.ctx, r.job))
	r.await("a reason to wait", func() bool {
		r.must(r.c.Client.Get(r.ctx, client.ObjectKeyFromObject(r.job), r.job))
		return strings.Contains(r.job.GetAnnotations()[jobs.Message], "needs 2 cpu, 0 free") && jobs.KubeflowState(r.job) == "SUSPENDED"
	})
	r.must(r.c.Client.Delete(r.ctx, first))
	r.await("growth to three executors", func() bool { return r.registered() == 3 })
	r.await("progress from the live driver", func() bool {
		out, err := r.c.Run(r.ctx, "", r.c.Binary, "status", "sum", "-n", r.ns)
		r.must(err)
		return strings.Contains(out, "3 active, 0 completed")
	})

	newcomer := r.admit("newcomer")
	if n := len(r.executors(corev1.PodRunning)); n != 1 || r.phase("sum") != "Running" {
		t.Errorf("%d executors run beside the newcomer, want the floor of 1", n)
	}
	r.must(r.c.Client.Delete(r.ctx, newcomer))

	urgent := r.admit("urgent", jobs.Application.Executors(3), jobs.Priority("high"))
	if n := len(r.executors(corev1.PodRunning)); n != 0 {
		t.Errorf("%d executors run beside the urgent job", n)
	}
	r.await("the return to the queue", func() bool { return r.phase("sum") == "Queued" })
	before := r.registered()
	r.must(r.c.Client.Delete(r.ctx, urgent))
	r.await("an executor of the second driver", func() bool { return r.registered() > before })
	r.finish(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: r.ns, Name: "sum-driver"}}, "The sum is 91")
}
