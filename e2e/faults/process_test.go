//go:build linux

package faults

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// process is a program that can be killed, paused and started again. It ends with the test.
type process struct {
	dir string
	log *os.File

	mu     sync.Mutex
	child  *os.Process
	exited chan struct{}
}

func newProcess(t *testing.T) *process {
	p := &process{dir: t.TempDir(), exited: make(chan struct{})}
	close(p.exited)
	var err error
	p.log, err = os.Create(filepath.Join(p.dir, "log"))
	must(t, err)
	t.Cleanup(func() {
		p.kill()
		_ = p.log.Close()
	})
	return p
}

func (p *process) launch(command *exec.Cmd) error {
	command.Dir, command.Stderr = p.dir, p.log
	if command.Stdout == nil {
		command.Stdout = p.log
	}
	// A test that times out runs no cleanup, and a paused process would stay for ever.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.child, p.exited = command.Process, exited
	return nil
}

// serve launches a server until it is ready. One that finds Redis down, or its port taken, exits.
func (p *process) serve(what string, command func() *exec.Cmd, ready func() bool) error {
	return await(what+" to start", func() bool { return (p.running() || p.launch(command()) == nil) && ready() })
}

func (p *process) ended() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exited
}

func (p *process) running() bool {
	select {
	case <-p.ended():
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.child != nil {
		_ = p.child.Signal(signal)
	}
}

// limitFiles fails each of the process's writes beyond this place in a file.
func (p *process) limitFiles(bytes uint64) error {
	if !p.running() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := unix.Prlimit(p.child.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended()
}

// output is all that the program has printed, over all of its starts.
func (p *process) output() string {
	text, _ := os.ReadFile(p.log.Name())
	return string(text)
}
