package cluster

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    verbs: [create, update, patch, delete]
    users: ["` + ControllerUser + `"]
  - level: None
`

// podDeleteStage ends a pod's grace period at once. kwok's own stage also acts on a pod that has no
// grace left, and since it deletes by name, it then hits the successor that a StatefulSet has made.
const podDeleteStage = `apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-delete}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: .metadata.deletionGracePeriodSeconds | tostring, operator: NotIn, values: ["0", "null"]}
  next: {delete: true}
`

// pki is the certificate of Kueue's webhook, made as Kueue would so that Kueue keeps it, but good for localhost too.
type pki struct {
	ca        *rotator.KeyPairArtifacts
	cert, key []byte
}

func newPKI() (*pki, error) {
	issuer := rotator.CertRotator{
		CAName: "kueue-ca", DNSName: "kueue-webhook-service.kueue-system.svc", ExtraDNSNames: []string{"localhost"},
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	begin, end := time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	ca, err := issuer.CreateCACert(begin, end)
	if err != nil {
		return nil, err
	}
	cert, key, err := issuer.CreateCertPEM(ca, begin, end)
	return &pki{ca, cert, key}, err
}

func (c *Cluster) startControlPlane(ctx context.Context) error {
	etcd, port := "http://"+Loopback(FreePort()), FreePort()
	if _, err := c.spawnTool("etcd", "--data-dir="+filepath.Join(c.Dir, "etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://"+Loopback(FreePort())); err != nil {
		return err
	}
	adminToken := rand.Text()
	c.kueue.token = rand.Text()
	tokens := fmt.Appendf(nil, "%s,admin,1,system:masters\n%s,kueue,2,system:masters\n", adminToken, c.kueue.token)
	signingKey := c.write("service-accounts.key", c.pki.key)
	args := []string{
		"--etcd-servers=" + etcd, "--cert-dir=" + c.Dir, "--secure-port=" + strconv.Itoa(port),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file=" + c.write("tokens.csv", tokens), "--authorization-mode=RBAC", "--service-cluster-ip-range=127.2.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=" + signingKey, "--service-account-signing-key-file=" + signingKey,
		// Nothing here would lift a new node's not-ready taint, and manifests name service accounts that nothing here creates.
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
		// Strict clusters enforce this, and it needs a right of its own.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}
	if c.options.Frugal {
		args = append(args, "--enable-priority-and-fairness=false")
	}
	if c.options.Audit {
		args = append(args, "--audit-policy-file="+c.write("audit.yaml", []byte(auditPolicy)), "--audit-log-maxsize=10000", "--audit-log-path="+filepath.Join(c.Dir, "audit.log"))
	}
	cmd := exec.Command(c.Tool("kube-apiserver"), args...)
	// It takes most of the machine's CPU. Without the limit, it would take 24 GiB for the benchmark's 50,000 jobs.
	cmd.Env = c.toolEnv("GOGC=200", "GOMEMLIMIT=16GiB")
	server, err := c.Spawn("kube-apiserver", cmd)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{Host: "https://" + Loopback(port), BearerToken: adminToken, QPS: -1, WarningHandler: rest.NoWarnings{}}
	if err := server.Await(ctx, func() error { return c.connect(ctx) }); err != nil {
		return err
	}
	c.Kubeconfig = c.WriteKubeconfig("admin", adminToken)
	c.Client, err = NewClient(c.Config)
	return err
}

func (c *Cluster) connect(ctx context.Context) (err error) {
	if c.Config.CAData, err = os.ReadFile(filepath.Join(c.Dir, "apiserver.crt")); err != nil {
		return err
	}
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	return server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

// WriteKubeconfig returns the path of a kubeconfig for a token.
func (c *Cluster) WriteKubeconfig(name, token string) string {
	data, _ := clientcmd.Write(clientcmdapi.Config{ // Nothing in it can fail to encode.
		Clusters:       map[string]*clientcmdapi.Cluster{"local": {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: name}},
		CurrentContext: "local",
	})
	return c.write(name+".kubeconfig", data)
}

// startNodes runs after the CRDs exist, so that garbage collection knows them from its start.
func (c *Cluster) startNodes(ctx context.Context) error {
	common := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	_, managerErr := c.spawnTool("kube-controller-manager", append(common, "--controllers=garbagecollector,statefulset,namespace,serviceaccount,resourcequota")...)
	_, schedulerErr := c.spawnTool("kube-scheduler", common...)
	if err := errors.Join(managerErr, schedulerErr); err != nil || c.options.Bare {
		return err
	}
	args := []string{"--kubeconfig=" + c.Kubeconfig, "--manage-all-nodes=true", "--node-ip=127.0.0.1", "--cidr=127.1.0.1/16", "--node-lease-duration-seconds=200"}
	args = append(args, "--config="+c.write("pod-delete.yaml", []byte(podDeleteStage)))
	for _, stage := range []string{"node/fast/node-initialize", "node/heartbeat-with-lease/node-heartbeat-with-lease", "pod/fast/pod-ready"} {
		args = append(args, "--config="+filepath.Join(c.tools, "kwok-stages", stage+".yaml"))
	}
	if _, err := c.spawnTool("kwok", args...); err != nil {
		return err
	}
	for i := range 4 {
		if err := c.Client.Create(ctx, Node(fmt.Sprintf("node-%d", i), "1000", nil)); err != nil {
			return err
		}
	}
	return nil
}

// Node returns a fake node for kwok to run.
func Node(name, cpu string, labels map[string]string) *corev1.Node {
	ample := resource.MustParse("8Ti")
	size := corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": ample, "ephemeral-storage": ample, "pods": resource.MustParse("10000")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Status: corev1.NodeStatus{Capacity: size, Allocatable: size}}
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, name)
	return node
}
