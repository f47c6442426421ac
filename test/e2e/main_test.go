// Package e2e tests kueue-spark as the real binary, installed from its chart, against a real API server and Kueue.
//
// Most tests share one cluster, each in a world of its own. A test that stops or
// reconfigures a component calls alone, gets a cluster to itself, and puts the component back.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

// values shortens the guard's waits. terminatingTimeout keeps its default, or a slow pod would count as lost on a busy machine.
const values = `
config:
  guard: {leftoverGrace: 3s, stallTimeout: 3s, startTimeout: 5m, stopWarningAfter: 3s}
  elastic: {idleTimeout: 2s, rebalanceInterval: 2s}
  waitMessages: {stallAfter: 8s}
  sparkSubmit: {idleTimeout: 4s}
`

// secret is a sparkConf value that must never reach the controller's log.
const secret = "hunter2Gi"

var (
	sharers     = flag.Int("sharers", 6, "How many tests run on the shared cluster at once")
	ownClusters = flag.Int("clusters", 2, "How many clusters there are for tests that need one to themselves")
)

// lazyCluster starts its cluster on the first call.
type lazyCluster func() (*cluster.Cluster, error)

var (
	// A test takes an element out of one of these pools while it runs. Those of the first are all the same cluster.
	sharedPool, ownPool chan lazyCluster
	// assigned holds each running test's cluster, by the test's name.
	assigned sync.Map
	// loners counts the tests that have called alone, and have yet to end.
	loners atomic.Int32
	// shareMore gives the CPU that the clusters of ownPool have used to the shared one.
	shareMore func()
)

func TestMain(m *testing.M) {
	flag.Parse()
	debug.SetGCPercent(400) // As in the clusters' programs, with which the tests and the stand-ins share the CPU.
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The pools bound how many tests run. One that waits for a cluster must not keep the others from starting.
	if err := flag.Set("test.parallel", "1000"); err != nil {
		return err
	}
	started := make(chan *cluster.Cluster, 1+*ownClusters)
	lazily := func(options cluster.Options) lazyCluster {
		options.Values, options.Audit, options.Kubeflow, options.Frugal = values, true, true, true
		return sync.OnceValues(func() (*cluster.Cluster, error) {
			ctx := context.Background()
			c, err := cluster.Start(ctx, options)
			if err != nil {
				return nil, err
			}
			started <- c
			_, err = c.Kubectl(ctx, jobs.Shared, "apply", "-f", "-")
			return c, errors.Join(err, createQueues(ctx, c, jobs.ClusterQueue(markerQueue, jobs.Quota("default", 1))))
		})
	}
	lateSharers := 2 * *ownClusters
	sharedPool, ownPool = make(chan lazyCluster, *sharers+lateSharers), make(chan lazyCluster, *ownClusters)
	shared := lazily(cluster.Options{SmallCRDs: true}) // Validating the operator's whole schema would make this API server the bottleneck.
	for range *sharers {
		sharedPool <- shared
	}
	shareMore = sync.OnceFunc(func() {
		for range lateSharers {
			sharedPool <- shared
		}
	})
	for range *ownClusters {
		// Races show where many jobs run at once, as on the shared cluster and in the soak. These controllers mostly start and stop.
		ownPool <- lazily(cluster.Options{NoRace: true})
	}

	var errs []error
	if m.Run() != 0 {
		errs = append(errs, errors.New("some tests failed (KEEP_LOGS=1 keeps the clusters' logs)"))
	}
	close(started)
	for c := range started {
		errs = append(errs, checkLog(c.Controller.Log()))
		c.Stop()
	}
	return errors.Join(errs...)
}

// checkLog looks for what no test would see. controller-runtime recovers from a panic, so only the log shows one.
func checkLog(log string) error {
	for line := range strings.Lines(log) {
		for _, bad := range []string{"panic", "DATA RACE", secret, `cannot list`, `cannot watch`} {
			if strings.Contains(line, bad) {
				return fmt.Errorf("the controller's log has %q: %s", bad, line)
			}
		}
	}
	return nil
}

// alone gives t and its subtests a cluster that no other test uses meanwhile.
func alone(t *testing.T) {
	t.Helper()
	loners.Add(1)
	t.Cleanup(func() {
		if loners.Add(-1) == 0 {
			shareMore()
		}
	})
	t.Parallel()
	take(t, ownPool)
}

// clusterOf returns the cluster of t or of a test above it. If there is none, t waits for its turn on the shared one.
func clusterOf(t *testing.T) *cluster.Cluster {
	t.Helper()
	for name := t.Name(); name != ""; name = name[:max(strings.LastIndex(name, "/"), 0)] {
		if c, found := assigned.Load(name); found {
			return c.(*cluster.Cluster)
		}
	}
	return take(t, sharedPool)
}

func take(t *testing.T, pool chan lazyCluster) *cluster.Cluster {
	t.Helper()
	start := <-pool
	t.Cleanup(func() {
		assigned.Delete(t.Name())
		pool <- start
	})
	c, err := start()
	if err != nil {
		t.Fatal(err)
	}
	assigned.Store(t.Name(), c)
	return c
}
