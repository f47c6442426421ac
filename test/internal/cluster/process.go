package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// startPatience is how long a part of the cluster may take to be ready. Several clusters may start at once, on a busy machine.
const startPatience = 2 * time.Minute

// Process is a program that the cluster started.
type Process struct {
	name, log string
	cmd       *exec.Cmd
	exited    chan struct{}
	// probeEvery is the pause between two of Await's probes.
	probeEvery time.Duration
}

// Spawn starts a program that ends with the cluster at the latest. Its output goes to name.log in c.Dir.
func (c *Cluster) Spawn(name string, cmd *exec.Cmd) (*Process, error) {
	p := &Process{name: name, log: filepath.Join(c.Dir, name+".log"), cmd: cmd, exited: make(chan struct{}), probeEvery: 50 * time.Millisecond}
	if c.options.Frugal {
		p.probeEvery = 250 * time.Millisecond
	}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, processAttributes()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	go func() {
		_ = cmd.Wait() // Await reports an early exit.
		close(p.exited)
	}()
	c.onStop(p.Kill)
	return p, nil
}

func (c *Cluster) spawnTool(name string, args ...string) (*Process, error) {
	cmd := exec.Command(c.Tool(name), args...)
	cmd.Env = c.toolEnv()
	return c.Spawn(name, cmd)
}

// toolEnv returns the environment of one of the cluster's programs.
func (c *Cluster) toolEnv(settings ...string) []string {
	if c.options.Frugal {
		settings = append(settings, "GOMAXPROCS=1", "GOGC=400")
	}
	return append(os.Environ(), settings...)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

func (p *Process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitCode returns how the process, which must have ended, did so.
func (p *Process) ExitCode() int { return p.cmd.ProcessState.ExitCode() }

// Kill ends the process with SIGKILL and waits for it.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Terminate ends the process with SIGTERM and waits for it.
func (p *Process) Terminate() { p.end(syscall.SIGTERM) }

// Freeze stops the process until the returned function is called.
func (p *Process) Freeze() (thaw func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // It may have ended.
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}

func (p *Process) end(signal os.Signal) {
	_ = p.cmd.Process.Signal(signal) // It may have ended by itself.
	<-p.exited
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

// Await polls ready until it returns nil, and gives up if the process ends first.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, p.probeEvery, startPatience, true, func(context.Context) (bool, error) {
		if p.ended() {
			return false, fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		}
		last = ready()
		return last == nil, nil
	})
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	lines := strings.Split(p.Log(), "\n")
	return fmt.Errorf("waiting for %s: %w (last: %w)\n%s", p.name, err, last, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}

var usedPorts sync.Map

// FreePort returns a loopback port that is free and has not been returned before.
func FreePort() int {
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			panic(err)
		}
		port := l.Addr().(*net.TCPAddr).Port
		_ = l.Close()
		if _, used := usedPorts.LoadOrStore(port, true); !used {
			return port
		}
	}
}

// Loopback returns the address of a local port.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
