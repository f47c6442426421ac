//go:build spark

package spark

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// Each shrink costs the same stage an attempt, and by default Spark gives up on the fourth.
func TestAJobWithAShuffleSurvivesTenShrinks(t *testing.T) {
	const shrinks = 10
	// One executor beyond the floor is enough, and each shrink then costs the start of only one JVM.
	r := start(t, jobs.Application, "Shuffle", 3, jobs.Conf("spark.dynamicAllocation.maxExecutors", "2"), jobs.Conf("spark.locality.wait", "0"))
	r.must(r.c.Client.Create(r.ctx, r.job))
	if got, _, _ := unstructured.NestedString(r.job.Object, "spec", "sparkConf", "spark.stage.maxConsecutiveAttempts"); got != "100" {
		t.Errorf("the stamp allows a stage %q attempts, want 100", got)
	}
	r.await("admission", func() bool { return r.phase("sum") == "Admitted" })
	driver := r.createDriver()
	r.awaitReducers(driver, 0, 2)

	for shrink := 1; shrink <= shrinks; shrink++ {
		newcomer := jobs.Application.New(r.ns, fmt.Sprint("newcomer-", shrink),
			jobs.Conf("spark.kubernetes.driver.request.cores", "500m"), jobs.Conf("spark.kubernetes.executor.request.cores", "500m"))
		r.must(r.c.Client.Create(r.ctx, newcomer))
		r.await("the admission of "+newcomer.GetName(), func() bool { return r.phase(newcomer.GetName()) == "Admitted" })
		if n := len(r.executors(corev1.PodRunning)); n != 1 {
			t.Fatalf("%d executors run beside %s, want the floor of 1", n, newcomer.GetName())
		}
		r.must(r.c.Client.Delete(r.ctx, newcomer))
		r.awaitReducers(driver, shrink, 1)
	}

	log := r.finish(driver, "The sum is 333833500")
	var lost, fetchFailures int
	_, counts, _ := strings.Cut(log, "Tasks lost with their executor:")
	// Both tasks of an attempt may fail to fetch.
	if _, err := fmt.Sscanf(counts, " %d, fetch failures: %d", &lost, &fetchFailures); err != nil || lost != shrinks || fetchFailures < shrinks {
		t.Errorf("%d shrinks cost %d tasks and %d fetches (%v), so not each of them hurt", shrinks, lost, fetchFailures, err)
	}
}

// awaitReducers waits until n tasks of one attempt of Shuffle's last stage have read their input, and are under way.
func (r *run) awaitReducers(driver *corev1.Pod, attempt, n int) {
	r.Helper()
	r.await(fmt.Sprintf("attempt %d of the last stage", attempt), func() bool {
		if process := r.kubelet.process(driver.UID); process != nil {
			select {
			case <-process.Exited():
				r.Fatalf("the driver has ended before attempt %d of the last stage", attempt)
			default:
			}
		}
		marks, err := filepath.Glob(filepath.Join(r.dir, fmt.Sprintf("reducing-%d-*", attempt)))
		r.must(err)
		return len(marks) >= n
	})
}
