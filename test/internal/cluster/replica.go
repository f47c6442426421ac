package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Replica is one kueue-spark controller. It runs with the chart's configuration
// and service account, with only the addresses changed.
type Replica struct {
	*Process
	// Binary is the cluster's own, unless a test runs another release.
	Binary string
	// Omit holds the dotted paths of settings to leave out, since an earlier release refuses one that it does not know.
	Omit []string

	c                        *Cluster
	name                     string
	webhook, metrics, health int
}

// NewReplica returns a replica that has not been started.
func (c *Cluster) NewReplica(name string) *Replica {
	r := &Replica{Binary: c.controllerBinary, c: c, name: name, webhook: FreePort(), metrics: FreePort(), health: FreePort()}
	c.service.add(Loopback(r.webhook))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = append(c.replicas, r)
	return r
}

// ControllerRuns reports whether any replica does.
func (c *Cluster) ControllerRuns() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.replicas, func(r *Replica) bool { return r.Process != nil && !r.ended() })
}

// MetricsAddress returns where the replica serves its metrics.
func (r *Replica) MetricsAddress() string { return Loopback(r.metrics) }

// MetricsURL returns the URL of the metrics, unless the chart's values secure them.
func (r *Replica) MetricsURL() string { return "http://" + r.MetricsAddress() + "/metrics" }

func (r *Replica) certDir() string { return filepath.Join(r.c.Dir, r.name+"-certs") }

// Start runs the replica, which must not be running, and waits until its webhook and its metrics answer.
func (r *Replica) Start(ctx context.Context) error {
	if err := r.spawn(ctx); err != nil {
		return err
	}
	return r.await(ctx)
}

func (r *Replica) spawn(ctx context.Context) error {
	c := r.c
	var (
		rendered corev1.ConfigMap
		config   map[string]any
	)
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: Release}, &rendered); err != nil {
		return err
	}
	if err := yaml.Unmarshal([]byte(rendered.Data["config.yaml"]), &config); err != nil {
		return err
	}
	config["webhook"] = map[string]any{"host": "127.0.0.1", "port": r.webhook, "certDir": r.certDir()}
	config["health"] = map[string]any{"healthProbeBindAddress": Loopback(r.health)}
	if err := unstructured.SetNestedField(config, r.MetricsAddress(), "metrics", "bindAddress"); err != nil {
		return err
	}
	for _, path := range r.Omit {
		unstructured.RemoveNestedField(config, strings.Split(path, ".")...)
	}
	data, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	token, err := c.Token(ctx, Namespace, Release)
	if err != nil {
		return err
	}
	cmd := exec.Command(r.Binary, "controller", "--config="+c.write(r.name+".yaml", data), "--kubeconfig="+c.WriteKubeconfig(r.name, token))
	cmd.Args = append(cmd.Args, strings.Fields(os.Getenv("CONTROLLER_FLAGS"))...)
	cmd.Env = append(os.Environ(), "GOGC=50") // As the chart sets it.
	if c.options.Frugal {
		cmd.Env = append(cmd.Env, "GOGC=400")
	}
	r.Process, err = c.Spawn(r.name, cmd)
	return err
}

func (c *Cluster) awaitController(ctx context.Context) error { return c.Controller.await(ctx) }

func (r *Replica) await(ctx context.Context) error {
	return r.Await(ctx, func() error {
		// A kubelet is slow to mount a Secret that has changed, and only an earlier release may wait for that.
		if r.Binary != r.c.controllerBinary {
			if err := r.mountCertificate(ctx); err != nil {
				return err
			}
		}
		response, err := get(ctx, http.DefaultClient, "http://"+Loopback(r.health)+"/readyz", "")
		if err != nil {
			return err
		}
		if err := errors.Join(response.Body.Close(), r.mountCertificate(ctx)); err != nil {
			return err
		}
		// Readiness does not wait for the metrics, which listen only once they have made their certificate.
		conn, err := net.Dial("tcp", r.MetricsAddress())
		if err != nil {
			return err
		}
		defer conn.Close()
		probe := &unstructured.Unstructured{}
		err = yaml.Unmarshal([]byte(`{apiVersion: spark.apache.org/v1, kind: SparkApplication, spec: {runtimeVersions: {sparkVersion: "4"}},
			metadata: {namespace: default, generateName: probe-, labels: {kueue.x-k8s.io/queue-name: probe}}}`), probe)
		// A refusal by the webhook is an answer too.
		if err = errors.Join(err, r.c.Client.Create(ctx, probe, client.DryRunAll)); err != nil && strings.Contains(err.Error(), "spec.suspend") {
			return nil
		}
		return err
	})
}

// mountCertificate does the kubelet's part: it copies the webhook's Secret into the replica's folder.
func (r *Replica) mountCertificate(ctx context.Context) error {
	var secret corev1.Secret
	if err := r.c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: Release + "-webhook-cert"}, &secret); err != nil {
		return err
	}
	for name, data := range secret.Data {
		if mounted, _ := os.ReadFile(filepath.Join(r.certDir(), name)); string(mounted) != string(data) {
			r.c.write(filepath.Join(filepath.Base(r.certDir()), name), data)
		}
	}
	return nil
}

func get(ctx context.Context, via *http.Client, url, token string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // Compressing is slow under the race detector.
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := via.Do(request)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("GET %s: %s", url, response.Status), response.Body.Close())
	}
	return response, err
}

// Metrics is one scrape.
type Metrics map[string]*dto.MetricFamily

// Scrape reads the replica's metrics.
func (r *Replica) Scrape(ctx context.Context) (Metrics, error) {
	return Scrape(ctx, http.DefaultClient, r.MetricsURL(), "")
}

// Scrape reads any metrics endpoint, with a bearer token if one is given.
func Scrape(ctx context.Context, via *http.Client, url, token string) (Metrics, error) {
	response, err := get(ctx, via, url, token)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(response.Body)
}

// Series returns the series of name that have all of the labels, each given as "name=value".
func (m Metrics) Series(name string, labels ...string) []*dto.Metric {
	var out []*dto.Metric
	for _, series := range m[name].GetMetric() {
		matched := 0
		for _, pair := range series.GetLabel() {
			for _, want := range labels {
				if want == pair.GetName()+"="+pair.GetValue() {
					matched++
				}
			}
		}
		if matched == len(labels) {
			out = append(out, series)
		}
	}
	return out
}

// Sum adds up the values, or a histogram's counts, of those series.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, s := range m.Series(name, labels...) {
		sum += s.GetCounter().GetValue() + s.GetGauge().GetValue() + float64(s.GetHistogram().GetSampleCount())
	}
	return sum
}
