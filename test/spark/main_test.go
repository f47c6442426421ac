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
	dir, err := os.MkdirTemp("", "spark")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "classes.jsa")
	// Every JVM inherits these, the Kubeflow operator's too.
	if err := os.Setenv("JAVA_TOOL_OPTIONS", quickStart+" -XX:SharedArchiveFile="+archive); err != nil {
		return err
	}
	prepared := make(chan error, 1)
	go func() { prepared <- prepareJVMs(ctx, dir, archive) }()

	shared, err = cluster.Start(ctx, cluster.Options{Bare: true, Frugal: true, SmallCRDs: true, Kubeflow: true, SparkHome: sparkHome, Values: values})
	if err != nil {
		return err
	}
	defer shared.Stop()
	forwarding := servePortForwarding()
	defer forwarding.Close()
	_, err = shared.Kubectl(ctx, jobs.Shared, "apply", "-f", "-")
	if err := errors.Join(err, shared.Client.Create(ctx, node(forwarding.Listener.Addr().(*net.TCPAddr).Port)), <-prepared); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed (KEEP_LOGS=1 keeps the cluster's logs)")
	}
	return nil
}
