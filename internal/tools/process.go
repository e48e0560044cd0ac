package tools

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// exitTimeout is how long a server has to exit before each harder way to end it.
	exitTimeout = 2 * time.Second
	maxStderr   = 8 << 10
)

// inherited are the only variables of Gatepost's own that a server gets. Proxy
// settings are not among them, because they can hold a password.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP", // Windows
}

// process is the transport to a server over stdio. The server does not outlive Gatepost.
type process struct {
	server  *Server
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
	stderr  stderrStart
	// writing is a lock on stdin that a writer can give up waiting for.
	writing chan struct{}
	exited  chan struct{}
}

// startProcess starts a server. If stderr is nil, the start of the server's is kept.
func startProcess(s *Server, stderr io.Writer) (*process, error) {
	command := exec.Command(s.Config.Command[0], s.Config.Command[1:]...)
	p := &process{server: s, command: command, writing: make(chan struct{}, 1), exited: make(chan struct{})}
	command.Env, command.Stderr, command.WaitDelay = environment(s.Config.Env), stderr, exitTimeout
	if stderr == nil {
		command.Stderr = &p.stderr
	}
	dieWithParent(command)
	// Wait would close a StdoutPipe before the last answer has been read.
	stdout, output, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p.stdout, command.Stdout = stdout, output
	if p.stdin, err = command.StdinPipe(); err == nil {
		started := make(chan error)
		go p.run(started)
		err = <-started
	}
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	go p.read()
	return p, nil
}

func environment(own map[string]string) []string {
	variables := []string{} // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			variables = append(variables, name+"="+value)
		}
	}
	for name, value := range own {
		variables = append(variables, name+"="+value)
	}
	return variables
}

func (p *process) run(started chan<- error) {
	// Linux signals a child when the thread that started it exits, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.command.Start()
	if started <- err; err == nil {
		_ = p.command.Wait() // close reports the status
		killGroup(p.command.Process)
	}
}

func (p *process) read() {
	defer p.server.end()
	for lines := rpc.Lines(p.stdout, maxAnswer); lines.Scan(); {
		// Many servers print a banner or log lines, which are no messages.
		if m, err := rpc.Parse(lines.Bytes()); err == nil {
			p.server.receive(m, guessRequest(m))
		}
	}
}

func (p *process) send(ctx context.Context, m rpc.Message) *Failure {
	select {
	case p.writing <- struct{}{}:
	case <-ctx.Done():
		return &Failure{Unsent: true, Text: "The server is not reading its input."}
	}
	written := make(chan error, 1)
	go func() {
		_, err := p.stdin.Write(append(m.Bytes(), '\n'))
		<-p.writing
		written <- err
	}()
	select {
	case err := <-written:
		if err != nil {
			return &Failure{Unsent: true, Text: "The server has exited."}
		}
		return nil
	case <-ctx.Done():
		return cutShort(ctx)
	}
}

// close ends the server by ever harder means.
func (p *process) close() (status int, stderr string) {
	running := p.command.Process
	for _, end := range []func() error{p.stdin.Close, func() error { return running.Signal(syscall.SIGTERM) }, running.Kill} {
		_ = end() // it may have exited already
		select {
		case <-p.exited:
		case <-time.After(exitTimeout):
		}
	}
	<-p.exited
	_ = p.stdout.Close()
	text := p.stderr
	if len(text) == maxStderr {
		text = text[:bytes.LastIndexByte(text, '\n')+1] // half a secret would not be recognised
	}
	return p.command.ProcessState.ExitCode(), string(bytes.TrimSpace(text))
}

// stderrStart keeps the first maxStderr bytes. It is read only once the process has exited.
type stderrStart []byte

func (s *stderrStart) Write(data []byte) (int, error) {
	*s = append(*s, data[:min(len(data), maxStderr-len(*s))]...)
	return len(data), nil
}
