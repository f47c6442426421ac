//go:build spark

package spark

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
	"github.com/kueue-spark/kueue-spark/test/internal/standin"
)

// kubelet runs each pod of a namespace that the real scheduler has placed as a local process. A gated pod is never placed.
type kubelet struct {
	t         *testing.T
	c         *cluster.Cluster
	namespace string
	driver    func(pod *corev1.Pod) *exec.Cmd
	// started is told of each pod just before its process starts.
	started func(pod *corev1.Pod)

	mu        sync.Mutex
	processes map[types.UID]*cluster.Process
}

func (k *kubelet) process(uid types.UID) *cluster.Process {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.processes[uid]
}

func (k *kubelet) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var pods corev1.PodList
		_ = k.c.Client.List(ctx, &pods, client.InNamespace(k.namespace), client.MatchingFields{"spec.nodeName": nodeName}) // The next round tries again.
		for i := range pods.Items {
			if err := client.IgnoreNotFound(k.sync(ctx, &pods.Items[i])); err != nil && ctx.Err() == nil {
				k.t.Errorf("pod %s: %v", pods.Items[i].Name, err)
			}
		}
	}, 200*time.Millisecond)
	for _, process := range k.processes {
		process.Kill()
	}
}

func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	process := k.process(pod.UID)
	switch {
	case pod.DeletionTimestamp != nil:
		if process != nil && pod.Status.Phase == corev1.PodRunning {
			process.Terminate()
			if err := k.exited(ctx, pod, process); err != nil {
				return err
			}
		}
		return k.c.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))
	case process == nil:
		return k.start(ctx, pod)
	case pod.Spec.ActiveDeadlineSeconds != nil:
		process.Terminate()
	}
	select {
	case <-process.Exited():
		if pod.Status.Phase == corev1.PodRunning {
			return k.exited(ctx, pod, process)
		}
	default:
	}
	return nil
}

func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) error {
	k.started(pod)
	command := k.executor
	if pod.Labels[standin.RoleLabel] == "driver" {
		command = k.driver
	}
	process, err := k.c.Spawn(k.namespace+"-"+pod.Name, command(pod))
	if err != nil {
		return err
	}
	k.mu.Lock()
	k.processes[pod.UID] = process
	k.mu.Unlock()
	return k.report(ctx, pod, "Running", "True", `{"running":{}}`)
}

func (k *kubelet) exited(ctx context.Context, pod *corev1.Pod, process *cluster.Process) error {
	phase := corev1.PodFailed
	if process.ExitCode() == 0 {
		phase = corev1.PodSucceeded
	}
	return k.report(ctx, pod, phase, "False", fmt.Sprintf(`{"running":null,"terminated":{"exitCode":%d}}`, process.ExitCode()))
}

func (k *kubelet) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, ready, state string) error {
	status := fmt.Appendf(nil, `{"status":{"phase":%q,"podIP":"127.0.0.1","conditions":[{"type":"Ready","status":%q}],"containerStatuses":[{"name":%q,"state":%s}]}}`,
		phase, ready, pod.Spec.Containers[0].Name, state)
	return k.c.Client.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, status))
}

// executor does what the entry point of Spark's image does.
func (k *kubelet) executor(pod *corev1.Pod) *exec.Cmd {
	env, options := map[string]string{}, map[int]string{}
	for _, v := range pod.Spec.Containers[0].Env {
		env[v.Name] = v.Value
		if n, ok := strings.CutPrefix(v.Name, "SPARK_JAVA_OPT_"); ok {
			i, _ := strconv.Atoi(n)
			options[i] = v.Value
		}
	}
	env["SPARK_CONF_DIR"], env["SPARK_LOCAL_DIRS"], env["SPARK_LOCAL_IP"] = k.c.Dir, k.c.Dir, "127.0.0.1"
	var args []string
	for _, i := range slices.Sorted(maps.Keys(options)) {
		args = append(args, options[i])
	}
	cmd := exec.Command("java", append(args, "-Xmx"+env["SPARK_EXECUTOR_MEMORY"], "-cp", classPath(),
		"org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend", "--driver-url", env["SPARK_DRIVER_URL"], "--executor-id", env["SPARK_EXECUTOR_ID"],
		"--cores", env["SPARK_EXECUTOR_CORES"], "--app-id", env["SPARK_APPLICATION_ID"], "--hostname", "127.0.0.1", "--bind-address", "127.0.0.1",
		"--resourceProfileId", env["SPARK_RESOURCE_PROFILE_ID"], "--podName", pod.Name)...)
	cmd.Dir, cmd.Env = k.t.TempDir(), os.Environ()
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// node returns the one Node, whose kubelet listens on port.
func node(port int) *corev1.Node {
	local := cluster.Node(nodeName, "100", nil)
	local.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	local.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(port)
	return local
}

// servePortForwarding serves the one endpoint of a kubelet that is needed.
func servePortForwarding() *httptest.Server {
	return httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, toLoopback{}, "", "", &portforward.V4Options{}, time.Minute, time.Minute, portforward.SupportedProtocols)
	}))
}

type toLoopback struct{}

// PortForward implements portforward.PortForwarder.
func (toLoopback) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	conn, err := net.Dial("tcp", cluster.Loopback(int(port)))
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, stream) // Either side's end ends both.
		_ = conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
	return nil
}
