package stack

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// Replica is one `gatepost serve`. It keeps its address when it restarts.
type Replica struct {
	URL string
	// Env holds NAME=value settings of this replica alone, for its next start.
	Env []string

	stack   *Stack
	process *exec.Cmd
	exited  chan struct{}
	log     Output
}

// Output collects what a process writes, and may be read meanwhile.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// AddReplica starts another replica. Slack and the API keep using the first until Use says otherwise.
func (s *Stack) AddReplica(env ...string) *Replica {
	s.T.Helper()
	r := &Replica{URL: "http://" + testenv.FreeAddr(s.T), Env: env, stack: s}
	s.Replicas = append(s.Replicas, r)
	s.T.Cleanup(func() {
		r.Kill()
		s.CheckNoCrash(r.Log())
		if s.T.Failed() {
			s.T.Logf("the log of %s:\n%s", r.URL, r.Log())
		}
	})
	r.Start()
	return r
}

// Start starts a replica that is not running, and waits until it serves.
func (r *Replica) Start() {
	s := r.stack
	s.T.Helper()
	starts, connections := strings.Count(r.Log(), "msg=serving"), s.Sim.Connections()
	process, exited := s.Command("serve"), make(chan struct{})
	process.Env = append(append(process.Env, r.Env...), "GATEPOST_LISTEN="+strings.TrimPrefix(r.URL, "http://"))
	process.Stderr = &r.log
	s.Check(process.Start())
	r.process, r.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	s.Eventually("the replica to serve", func() bool {
		if !r.Running() {
			s.T.Fatalf("the replica exited:\n%s", r.Log())
		}
		return strings.Count(r.Log(), "msg=serving") > starts && (!s.socket || s.Sim.Connections() >= connections+connectionsEach)
	})
}

// connectionsEach is how many Socket Mode connections a replica holds.
const connectionsEach = 2

// Running reports whether the process is alive.
func (r *Replica) Running() bool {
	select {
	case <-r.exited:
		return false
	default:
		return r.process != nil
	}
}

// Signal sends a signal to the process.
func (r *Replica) Signal(signal os.Signal) { _ = r.process.Process.Signal(signal) }

// Reload sends SIGHUP, and waits until the replica has taken or refused its config file.
func (r *Replica) Reload() {
	r.stack.T.Helper()
	reloads := func() int {
		return strings.Count(r.Log(), "reloaded the config") + strings.Count(r.Log(), "the old one stays")
	}
	before := reloads()
	r.Signal(syscall.SIGHUP)
	r.stack.Eventually("the reload", func() bool { return reloads() > before })
}

// Kill ends the process as kill -9 does.
func (r *Replica) Kill() { r.end(syscall.SIGKILL) }

// Stop asks the process to end, and returns its exit status.
func (r *Replica) Stop() int {
	r.end(syscall.SIGTERM)
	return r.process.ProcessState.ExitCode()
}

func (r *Replica) end(signal os.Signal) {
	if !r.Running() {
		return
	}
	s := r.stack
	others := max(s.Sim.Connections()-connectionsEach, 0)
	r.Signal(signal)
	<-r.exited
	s.Eventually("Slack to notice", func() bool { return s.Sim.Connections() <= others })
}

// Restart is kill -9 and a new start.
func (r *Replica) Restart() {
	r.Kill()
	r.Start()
}

// Log is all that the replica has logged, over all of its starts.
func (r *Replica) Log() string { return r.log.String() }

// CheckNoCrash fails the test if a log tells of a panic or a data race.
func (s *Stack) CheckNoCrash(log string) {
	s.T.Helper()
	if testenv.Crashed(log) {
		s.T.Errorf("a program raced or panicked:\n%s", log)
	}
}
