package doors

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// asAgent gives a command a client's settings in place of the service's. What its Env has already wins.
func asAgent(s *stack.Stack, command *exec.Cmd) *exec.Cmd {
	command.Dir = s.Dir
	command.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "GATEPOST_URL=" + s.URL, "GATEPOST_API_KEY=" + s.Key,
	}, command.Env...)
	return command
}

// process is a command that has started.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr stack.Output
	ended          atomic.Bool
}

func start(s *stack.Stack, command *exec.Cmd) *process {
	s.T.Helper()
	p := &process{Cmd: asAgent(s, command), t: s.T}
	p.Stdout, p.Stderr, p.WaitDelay = &p.stdout, &p.stderr, time.Second
	s.Check(p.Start())
	go func() {
		_ = p.Wait()
		p.ended.Store(true)
	}()
	s.T.Cleanup(func() {
		if _ = p.Process.Kill(); s.T.Failed() {
			s.T.Logf("%v printed:\n%s%s", p.Args, p.stdout.String(), p.stderr.String())
		}
	})
	return p
}

// status waits for the process to end.
func (p *process) status() int {
	p.t.Helper()
	testenv.Eventually(p.t, "the process to end", p.ended.Load)
	return p.ProcessState.ExitCode()
}

// pending waits for the agent to have a pending request.
func pending(s *stack.Stack) (r stack.Request) {
	s.T.Helper()
	s.Eventually("a pending request", func() bool {
		for _, r = range s.List("status=pending") {
			return true
		}
		return false
	})
	return r
}

// read returns a file of the working directory, or "" if there is none.
func read(s *stack.Stack, name string) string {
	data, _ := os.ReadFile(filepath.Join(s.Dir, name))
	return string(data)
}

func write(s *stack.Stack, name, text string) string {
	s.T.Helper()
	path := filepath.Join(s.Dir, name)
	s.Check(os.WriteFile(path, []byte(text), 0o700))
	return path
}

func projectFile(s *stack.Stack, name string) string {
	s.T.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	s.Check(err)
	return string(data)
}

// onPath returns a PATH setting under which the binary is `gatepost`.
func onPath(s *stack.Stack) string {
	dir := s.T.TempDir()
	s.Check(os.Symlink(stack.Binary(s.T), filepath.Join(dir, "gatepost")))
	return "PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")
}
