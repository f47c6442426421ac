//go:build spark

// Package spark runs real Spark drivers and executors under the queue. The tests play the Apache operator and the kubelet.
// They share one cluster, in which each has a namespace and a ClusterQueue.
package spark

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/jobs"
)

const values = "config: {progress: {enable: true, interval: 1s}, waitMessages: {stallAfter: 5s}, sparkSubmit: {idleTimeout: 3s}}"

var (
	sparkHome = os.Getenv("SPARK_HOME")
	shared    *cluster.Cluster
	// jar has the programs in testdata.
	jar string
)

func TestMain(m *testing.M) {
	if err := runAll(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runAll(ctx context.Context, m *testing.M) (err error) {
	if sparkHome == "" {
		return errors.New("SPARK_HOME is not set: make test-spark finds or installs Spark")
	}
	shared, err = cluster.Start(ctx, cluster.Options{Bare: true, Frugal: true, SmallCRDs: true, Kubeflow: true, SparkHome: sparkHome, Values: values})
	if err != nil {
		return err
	}
	defer shared.Stop()
	forwarding := servePortForwarding()
	defer forwarding.Close()
	_, err = shared.Kubectl(ctx, jobs.Shared, "apply", "-f", "-")
	if err := errors.Join(err, shared.Client.Create(ctx, node(forwarding.Listener.Addr().(*net.TCPAddr).Port)), compile(ctx)); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed (KEEP_LOGS=1 keeps the cluster's logs)")
	}
	return nil
}

func compile(ctx context.Context) error {
	classes := filepath.Join(shared.Dir, "classes")
	jar = filepath.Join(shared.Dir, "sum.jar")
	_, err := shared.Run(ctx, "", "javac", "-proc:none", "-cp", filepath.Join(sparkHome, "jars", "*"), "-d", classes,
		"test/spark/testdata/Sum.java", "test/spark/testdata/Shuffle.java")
	if err != nil {
		return err
	}
	_, err = shared.Run(ctx, "", "jar", "cf", jar, "-C", classes, ".")
	return err
}
