package execgate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// signals are those that arrive while Run waits or its command runs.
type signals struct{ arrived chan os.Signal }

// ignored is what the parent ignores, as nohup and a script's & do. It is read
// before main, because catching a signal makes Go forget that it was ignored.
var ignored = slices.DeleteFunc(slices.Clone(passedOn), func(s os.Signal) bool { return !signal.Ignored(s) })

func catchSignals() *signals {
	s := &signals{arrived: make(chan os.Signal, 8)}
	for _, caught := range passedOn {
		if slices.Contains(ignored, caught) {
			signal.Ignore(caught) // so that the command ignores it too
		} else {
			signal.Notify(s.arrived, caught)
		}
	}
	return s
}

func (s *signals) release() { signal.Stop(s.arrived) }

// execute runs a command to its end, and returns its status as a shell would.
// Not even a lost lease stops it, since half a deployment is worse than a late result.
func execute(words []string, dir string, in input, signals *signals, tell *progress) (status int, err error) {
	stdin, done, err := in.open(tell)
	if err != nil {
		return notStarted(err)
	}
	defer done()
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = dir, stdin, os.Stdout, os.Stderr
	command.Env = slices.DeleteFunc(command.Environ(), holdsAPIKey)
	if err := command.Start(); err != nil {
		return notStarted(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case arrived := <-signals.arrived:
			if !fromTerminal(arrived) {
				_ = command.Process.Signal(arrived) // it fails only once the command has ended
			}
		case err := <-ended:
			if command.ProcessState == nil {
				return Unknown, fmt.Errorf("lost track of the command: %w", err)
			}
			if state, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && state.Signaled() {
				return signalled + int(state.Signal()), nil
			}
			return command.ProcessState.ExitCode(), nil
		}
	}
}

// holdsAPIKey covers the agent's key, the service's list of them, and the _FILE form of each.
func holdsAPIKey(variable string) bool {
	return strings.HasPrefix(strings.ToUpper(variable), "GATEPOST_API_KEY")
}

func notStarted(err error) (int, error) {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return NotFound, errors.New("the program or its directory does not exist; give the program and its arguments as separate words, or use sh -c")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // the outer errors quote the command
	}
	return CannotStart, fmt.Errorf("the command cannot start: %w", err)
}
