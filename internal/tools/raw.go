package tools

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
)

// MaxMessage bounds the memory that one message of a server can take.
const MaxMessage = maxAnswer

// Child is a stdio server for a caller that speaks the protocol itself. Like a
// pool's, it gets none of Gatepost's secrets, and does not outlive Gatepost.
type Child struct {
	Stdin io.WriteCloser
	// Stdout ends once the server, and whatever it started, has exited.
	Stdout io.ReadCloser

	server  config.Server
	process *process
	exited  chan struct{}
}

// Spawn starts a server. If stderr is nil, the start of it is kept for LastWords.
func Spawn(server config.Server, stderr io.Writer) (*Child, error) {
	c := &Child{server: server, process: newProcess(server, nil), exited: make(chan struct{})}
	command := c.process.command
	if stderr != nil {
		command.Stderr = stderr
	}
	// Wait would close a StdoutPipe before the last answer has been read.
	stdout, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	c.Stdout, command.Stdout = stdout, output
	if c.Stdin, err = command.StdinPipe(); err == nil {
		started := make(chan error)
		go c.live(started)
		err = <-started
	}
	if err != nil {
		_ = stdout.Close()
		return nil, errors.New(scrub(err.Error(), server))
	}
	return c, nil
}

func (c *Child) live(started chan<- error) {
	// Linux signals a child when the thread that started it exits, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.exited)
	err := c.process.command.Start()
	if started <- err; err == nil {
		_ = c.process.command.Wait() // Stop reports the status
		c.process.release()
	}
}

// Stop ends the server by ever harder means, and returns its exit status: -1 if a signal ended it.
func (c *Child) Stop() int {
	running := c.process.command.Process
	for _, end := range []func() error{c.Stdin.Close, func() error { return running.Signal(syscall.SIGTERM) }, running.Kill} {
		_ = end() // it may have exited already
		select {
		case <-c.exited:
		case <-time.After(exitWithin):
		}
	}
	<-c.exited
	return c.process.command.ProcessState.ExitCode()
}

// LastWords is the start of the server's stderr, fit for a log as long as the
// server has seen no argument.
func (c *Child) LastWords() string { return scrub(c.process.lastWords(), c.server) }
