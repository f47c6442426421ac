// Package cluster runs a real Kubernetes control plane, the stock Kueue manager
// and kueue-spark as plain processes on loopback.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/kueue-spark/kueue-spark/test/internal/standin"
	"github.com/kueue-spark/kueue-spark/test/internal/tools"
)

// Options says what to start.
type Options struct {
	// Bare leaves out the operator stand-in and the fake nodes.
	Bare bool
	// Kubeflow adds that operator's CRDs and has kueue-spark queue its kind. The real operator runs too, unless the cluster is bare.
	Kubeflow bool
	// SparkHome gives that operator a real spark-submit instead of a fake one, and runs it in a bare cluster too.
	SparkHome string
	// Values is YAML that overrides the chart's values.
	Values string
	// Audit logs each of the controller's writes to audit.log in the cluster's Dir.
	Audit bool
	// Kueue is YAML that overrides top-level keys of Kueue's configuration.
	Kueue string
	// KueueVersion, such as 0.17.8, runs another release of Kueue than the one in test/tools.
	KueueVersion string
	// SmallCRDs uses those of test/crds for the Apache operator, even if SPARK_CRD_DIR names its own.
	SmallCRDs bool
	// Frugal spends latency and memory to save CPU, so that several clusters fit on two cores.
	Frugal bool
	// NoRace keeps the controller out of the race detector, whatever RACE says.
	NoRace bool
	// CRDs are further files or folders of CRDs to install.
	CRDs []string
}

// Cluster is a running local cluster.
type Cluster struct {
	// Root is the checkout, and Dir a temporary folder with the logs.
	Root, Dir string
	// Binary is kueue-spark, for its commands.
	Binary string
	// Kubeconfig, Config and Client are an administrator's.
	Kubeconfig string
	Config     *rest.Config
	Client     client.WithWatch
	// Operator is nil in a bare cluster.
	Operator *standin.Operator
	// Kubeflow is that operator's controller, if it runs.
	Kubeflow *Process
	// Controller is the replica of kueue-spark that Start ran.
	Controller *Replica

	options                          Options
	tools, kubeflowTools, kueueTools string
	controllerBinary                 string
	pki                              *pki
	kueue                            kueueManager
	service                          *service

	mu       sync.Mutex
	stops    []func()
	replicas []*Replica
}

// Start builds what is missing and brings the cluster up. After an error nothing is left running.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	c := &Cluster{options: options}
	for _, step := range []func(context.Context) error{
		c.prepare, c.startControlPlane, c.installCRDs, c.startKueue, c.installChart, c.startNodes, c.startOperator, c.awaitKueue, c.startKubeflow, c.awaitController,
	} {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process, newest first, and removes Dir unless KEEP_LOGS is set.
func (c *Cluster) Stop() {
	c.mu.Lock()
	stops := c.stops
	c.stops = nil
	c.mu.Unlock()
	for _, stop := range slices.Backward(stops) {
		stop()
	}
}

func (c *Cluster) onStop(stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stops = append(c.stops, stop)
}

// building keeps two clusters that start at once from writing the same binary.
var building sync.Mutex

func (c *Cluster) prepare(ctx context.Context) (err error) {
	if c.Root, err = tools.Root(); err != nil {
		return err
	}
	if c.tools, err = tools.Ensure(ctx, os.Stderr); err != nil {
		return err
	}
	c.kueueTools = c.tools
	if c.options.KueueVersion != "" {
		if c.kueueTools, err = tools.Kueue(ctx, os.Stderr, c.options.KueueVersion); err != nil {
			return err
		}
	}
	if c.options.Kubeflow {
		if c.kubeflowTools, err = tools.Kubeflow(ctx, os.Stderr); err != nil {
			return err
		}
		c.options.CRDs = append(c.options.CRDs, filepath.Join(c.kubeflowTools, "crds"))
	}
	if c.Dir, err = os.MkdirTemp("", "kueue-spark-"); err != nil {
		return err
	}
	c.onStop(func() {
		if os.Getenv("KEEP_LOGS") != "" {
			fmt.Fprintln(os.Stderr, "The logs are in", c.Dir)
		} else {
			_ = os.RemoveAll(c.Dir) // It is a temporary folder.
		}
	})
	if c.pki, err = newPKI(); err != nil {
		return err
	}
	return c.build(ctx)
}

// build links to lasting paths, which is skipped when nothing has changed.
func (c *Cluster) build(ctx context.Context) error {
	building.Lock()
	defer building.Unlock()
	c.Binary = filepath.Join(c.Root, "bin", "kueue-spark")
	c.controllerBinary = c.Binary
	_, err := tools.Go(ctx, c.Root, "build", "-o", c.Binary, "./cmd/kueue-spark")
	if err != nil || os.Getenv("RACE") == "" || c.options.NoRace {
		return err
	}
	// The commands stay out of it: under the race detector, each takes a second of CPU just to start.
	c.controllerBinary += "-race"
	_, err = c.Run(ctx, "", filepath.Join(c.Root, "test", "with-race"), "go", "build", "-o", c.controllerBinary, "./cmd/kueue-spark")
	return err
}

func (c *Cluster) startOperator(context.Context) error {
	if c.options.Bare {
		return nil
	}
	log, err := os.Create(filepath.Join(c.Dir, "standin.log"))
	if err != nil {
		return err
	}
	c.onStop(func() { _ = log.Close() })
	if c.Operator, err = standin.Start(c.Config, log, c.options.Kubeflow); err == nil {
		c.onStop(c.Operator.Stop)
	}
	return err
}

// Tool returns the path of one of the cluster's programs.
func (c *Cluster) Tool(name string) string { return filepath.Join(c.tools, name) }

// Run runs a program as the cluster's administrator, and returns all that it printed.
func (c *Cluster) Run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin = c.Root, strings.NewReader(stdin)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl"), "GOGC=400")
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, out)
	}
	return string(out), err
}

// Kubectl runs kubectl.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.Run(ctx, stdin, c.Tool("kubectl"), args...)
}

// write puts a file in Dir and returns its path. It panics if the temporary folder is not writable.
func (c *Cluster) write(name string, data []byte) string {
	path := filepath.Join(c.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		panic(err)
	}
	return path
}

// NewClient returns a client that knows Kubernetes' and Kueue's types. Spark resources are unstructured.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), kueue.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}
