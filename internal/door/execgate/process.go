package execgate

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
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

// The exit statuses of a command that did not run here. They are those of sysexits.h and of the shell.
const (
	Usage         = 64
	Unreachable   = 69
	Unknown       = 70
	Expired       = 75
	Rejected      = 77
	Misconfigured = 78
	CannotStart   = 126
	NotFound      = 127

	// signalled is added to the number of a signal that ended the command or the wait.
	signalled = 128
)

// outcome is the result that is reported. The command's output stays where it ran.
type outcome struct {
	ExitStatus int `json:"exit_status"`
}

// failureFormat is the reported error, from which a repeat of the key reads the status back.
const failureFormat = "exit status %d"

func outcomeOf(status int) (outcome, error) {
	if status != 0 {
		return outcome{}, fmt.Errorf(failureFormat, status)
	}
	return outcome{}, nil
}

// interruption is a signal that came before the command started.
type interruption syscall.Signal

func (i interruption) Error() string {
	return fmt.Sprintf("the wait ended on a signal (%v), and the command did not run here", syscall.Signal(i))
}

// unfit is why the command cannot start here, whatever approvers say.
type unfit struct {
	status int
	error
}

// statusOf turns the reason why the command did not run here into an exit status and an explanation.
func statusOf(err error) (int, error) {
	if err == nil || errors.Is(err, gatepost.ErrNoOutput) {
		return 0, errors.New("this key has already run, and succeeded; it does not run again")
	}
	if signal, ok := errors.AsType[interruption](err); ok {
		return signalled + int(signal), err
	}
	if _, ok := errors.AsType[changed](err); ok {
		return Rejected, err
	}
	if failure, ok := errors.AsType[unfit](err); ok {
		return failure.status, err
	}
	if refusal, ok := errors.AsType[*gatepost.StatusError](err); ok {
		return statusOfRequest(refusal), err
	}
	if refusal, ok := errors.AsType[*gatepost.APIError](err); ok && refusal.Code != "" && refusal.StatusCode < http.StatusInternalServerError {
		if refusal.Code == "key_reused" {
			err = errors.New("this --key already names another command or directory; use a new key for a new command")
		}
		return Misconfigured, err
	}
	return Unreachable, err
}

func statusOfRequest(refusal *gatepost.StatusError) int {
	switch refusal.Request.Status {
	case gatepost.Rejected, gatepost.Responded, gatepost.Cancelled:
		return Rejected
	case gatepost.Expired, gatepost.Lapsed:
		return Expired
	case gatepost.Failed:
		var status int
		if _, err := fmt.Sscanf(refusal.Message, failureFormat, &status); err != nil || status < 1 || status > 255 {
			return 1
		}
		return status
	default:
		return Unknown
	}
}
