package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/kueue-spark/kueue-spark/integration/adapter"
	"github.com/kueue-spark/kueue-spark/test/internal/tools"
)

const (
	kueueNamespace = "kueue-system"
	kueueConfigMap = "kueue-manager-config"
	// The frameworks are those of Kueue's shipped configuration that need no CRD.
	kueueConfig = `
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
leaderElection: {leaderElect: false}
health: {healthProbeBindAddress: "0"}
metrics: {bindAddress: %q, enableClusterQueueResources: true}
webhook: {host: 127.0.0.1, port: %d, certDir: %q}
featureGates: {VisibilityOnDemand: false}
clientConnection: {qps: -1}
controller:
  groupKindConcurrency: {Workload.kueue.x-k8s.io: 10, LocalQueue.kueue.x-k8s.io: 5, ClusterQueue.kueue.x-k8s.io: 5, Pod: 5}
integrations:
  frameworks: [batch/job, pod, deployment, statefulset]
  externalFrameworks: [SparkApplication.v1.spark.apache.org, SparkCluster.v1.spark.apache.org, SparkApplication.v1beta2.sparkoperator.k8s.io]
`
)

type kueueManager struct {
	process                  *Process
	token                    string
	webhookPort, metricsPort int
}

// Kueue returns the Kueue manager's process, and the address of its metrics.
func (c *Cluster) Kueue() (*Process, string) { return c.kueue.process, Loopback(c.kueue.metricsPort) }

func (c *Cluster) kueueURL(path string) *string {
	return new(fmt.Sprintf("https://localhost:%d%s", c.kueue.webhookPort, path))
}

// SparkCRDs returns the folder of the Spark CRDs in use.
func (c *Cluster) SparkCRDs() string {
	dir := os.Getenv("SPARK_CRD_DIR")
	if dir == "" || c.options.SmallCRDs {
		dir = "test/crds"
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.Root, dir)
	}
	return dir
}

func (c *Cluster) installCRDs(context.Context) error {
	c.kueue.webhookPort, c.kueue.metricsPort = FreePort(), FreePort()
	crds := envtest.CRDInstallOptions{
		Paths:              append([]string{filepath.Join(c.kueueTools, "kueue-config", "crd", "bases"), c.SparkCRDs()}, c.options.CRDs...),
		ErrorIfPathMissing: true,
	}
	if err := envtest.ReadCRDFiles(&crds); err != nil {
		return fmt.Errorf("reading CRDs: %w", err)
	}
	for _, crd := range crds.CRDs {
		if c.options.Frugal {
			dropDescriptions(crd)
		}
		// The API server would convert each write for the cache of Kueue's older version, which nothing here reads.
		if c.options.Frugal && crd.Spec.Group == kueue.SchemeGroupVersion.Group {
			crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
		}
		switch crd.Spec.Names.Plural {
		case "workloads", "clusterqueues", "localqueues", "cohorts", "multikueueclusters":
			crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
				Strategy: apiextensionsv1.WebhookConverter,
				Webhook: &apiextensionsv1.WebhookConversion{
					ConversionReviewVersions: []string{"v1"},
					ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: c.kueueURL("/convert"), CABundle: c.pki.ca.CertPEM},
				},
			}
		}
	}
	_, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{CRDs: crds.CRDs, MaxTime: startPatience})
	return err
}

// dropDescriptions leaves the schema as strict as it was. They are most of its size, and the API server copies it often.
func dropDescriptions(crd *apiextensionsv1.CustomResourceDefinition) {
	var drop func(schema *apiextensionsv1.JSONSchemaProps)
	drop = func(schema *apiextensionsv1.JSONSchemaProps) {
		schema.Description = ""
		for name, property := range schema.Properties {
			drop(&property)
			schema.Properties[name] = property
		}
		if schema.Items != nil && schema.Items.Schema != nil {
			drop(schema.Items.Schema)
		}
	}
	for _, version := range crd.Spec.Versions {
		drop(version.Schema.OpenAPIV3Schema)
	}
}

func (c *Cluster) startKueue(ctx context.Context) error {
	c.write("kueue-certs/tls.crt", c.pki.cert)
	c.write("kueue-certs/tls.key", c.pki.key)
	err := errors.Join(
		c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: kueueNamespace}}),
		c.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: kueueNamespace, Name: "kueue-webhook-server-cert"},
			Data:       map[string][]byte{"ca.crt": c.pki.ca.CertPEM, "ca.key": c.pki.ca.KeyPEM, "tls.crt": c.pki.cert, "tls.key": c.pki.key},
		}),
		c.createKueueWebhooks(ctx),
		c.Client.Create(ctx, kueueDeployment(cmp.Or(c.options.KueueVersion, tools.KueueVersion))),
	)
	if err != nil {
		return err
	}
	return c.spawnKueue(ctx, c.options.Kueue)
}

// kueueDeployment tells kueue-spark which Kueue runs. Nothing here makes its pod.
func kueueDeployment(version string) *appsv1.Deployment {
	marks := map[string]string{"control-plane": "controller-manager"}
	settings := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: kueueConfigMap}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: kueueNamespace, Name: "kueue-controller-manager", Labels: marks},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: marks}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: marks},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "manager", Image: "kueue:v" + version}},
				Volumes:    []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: settings}}},
			},
		}},
	}
}

func (c *Cluster) createKueueWebhooks(ctx context.Context) error {
	data, err := os.ReadFile(filepath.Join(c.kueueTools, "kueue-config", "webhook", "manifests.yaml"))
	if err != nil {
		return err
	}
	var (
		mutating   admissionv1.MutatingWebhookConfiguration
		validating admissionv1.ValidatingWebhookConfiguration
		decoder    = utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	)
	if err := errors.Join(decoder.Decode(&mutating), decoder.Decode(&validating)); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// As shipped, they leave the system's own namespaces alone. Ours must be installable before Kueue is up.
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
		Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"kube-system", kueueNamespace, Namespace},
	}}}
	local := func(config admissionv1.WebhookClientConfig) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: c.kueueURL(*config.Service.Path), CABundle: c.pki.ca.CertPEM}
	}
	for i, w := range mutating.Webhooks {
		mutating.Webhooks[i].ClientConfig, mutating.Webhooks[i].NamespaceSelector = local(w.ClientConfig), selector
	}
	for i, w := range validating.Webhooks {
		validating.Webhooks[i].ClientConfig, validating.Webhooks[i].NamespaceSelector = local(w.ClientConfig), selector
	}
	mutating.Name, validating.Name = "kueue-"+mutating.Name, "kueue-"+validating.Name
	return errors.Join(c.Client.Create(ctx, &mutating), c.Client.Create(ctx, &validating))
}

// overlay replaces top-level keys of a YAML document.
func overlay(base, overrides string) ([]byte, error) {
	merged, top := map[string]any{}, map[string]any{}
	if err := errors.Join(yaml.Unmarshal([]byte(base), &merged), yaml.Unmarshal([]byte(overrides), &top)); err != nil {
		return nil, err
	}
	maps.Copy(merged, top)
	return yaml.Marshal(merged)
}

func (c *Cluster) spawnKueue(ctx context.Context, overrides string) error {
	config, err := overlay(fmt.Sprintf(kueueConfig, Loopback(c.kueue.metricsPort), c.kueue.webhookPort, filepath.Join(c.Dir, "kueue-certs")), overrides)
	if err != nil {
		return err
	}
	// An installed Kueue keeps its configuration here.
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: kueueNamespace, Name: kueueConfigMap},
		Data:       map[string]string{"controller_manager_config.yaml": string(config)},
	}
	err = c.Client.Update(ctx, stored)
	if apierrors.IsNotFound(err) {
		err = c.Client.Create(ctx, stored)
	}
	if err != nil {
		return err
	}
	cmd := exec.Command(filepath.Join(c.kueueTools, "kueue"), "--kubeconfig="+c.WriteKubeconfig("kueue", c.kueue.token), "--config="+c.write("kueue.yaml", config))
	cmd.Env = c.toolEnv()
	c.kueue.process, err = c.Spawn("kueue", cmd)
	return err
}

// RestartKueue runs Kueue anew, with YAML that overrides top-level keys of its configuration. It returns once kueue-spark follows that.
func (c *Cluster) RestartKueue(ctx context.Context, overrides string) error {
	readings := func() int { return strings.Count(c.Controller.Log(), "Following Kueue's settings") }
	read := readings()
	before, readErr := adapter.ReadInstalled(ctx, c.Client, kueueNamespace)
	c.kueue.process.Kill()
	if err := errors.Join(readErr, c.spawnKueue(ctx, overrides)); err != nil {
		return err
	}
	if err := c.awaitKueue(ctx); err != nil || c.Controller.ended() {
		return err
	}
	return c.Controller.Await(ctx, func() error {
		after, err := adapter.ReadInstalled(ctx, c.Client, kueueNamespace)
		if err == nil && readings() == read && !reflect.DeepEqual(before, after) {
			return errors.New("it has not read Kueue's new settings")
		}
		return err
	})
}

// awaitKueue waits for Kueue's controllers, which its readiness probe says nothing about.
func (c *Cluster) awaitKueue(ctx context.Context) error {
	probe := &kueue.LocalQueue{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "probe-"}, Spec: kueue.LocalQueueSpec{ClusterQueue: "none"}}
	err := c.kueue.process.Await(ctx, func() error {
		if err := c.Client.Create(ctx, &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}, client.DryRunAll); err != nil {
			return err
		}
		if probe.UID == "" {
			if err := c.Client.Create(ctx, probe); err != nil {
				return err
			}
		}
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(probe), probe); err != nil || len(probe.Status.Conditions) > 0 {
			return err
		}
		return errors.New("a LocalQueue has no status yet")
	})
	if err != nil {
		return err
	}
	return c.Client.Delete(ctx, probe)
}
