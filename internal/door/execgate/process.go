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

// ignored is what the parent ignores, as nohup and a script's & do. It is read
// before main, because catching a signal makes Go forget that it was ignored.
var ignored = slices.DeleteFunc(slices.Clone(passedOn), func(s os.Signal) bool { return !signal.Ignored(s) })

// catchSignals returns the signals that arrive while Run waits or its command runs.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, caught := range passedOn {
		if slices.Contains(ignored, caught) {
			signal.Ignore(caught) // so that the command ignores it too
		} else {
			signal.Notify(signals, caught)
		}
	}
	return signals
}

// execute runs a command to its end, and returns its status as a shell would.
// Not even a lost lease stops it, since half a deployment is worse than a late result.
func execute(words []string, dir string, in input, signals chan os.Signal, progress *progressLine) (status int, err error) {
	stdin, done, err := in.open(progress)
	if err != nil {
		return statusOf(notStarted(err))
	}
	defer done()
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = dir, stdin, os.Stdout, os.Stderr
	command.Env = slices.DeleteFunc(command.Environ(), holdsAPIKey)
	if err := command.Start(); err != nil {
		return statusOf(notStarted(err))
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case arrived := <-signals:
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

func notStarted(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{NotFound, errors.New("the program or its directory does not exist; give the program and its arguments as separate words, or use sh -c")}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err) // the outer errors quote the command
	}
	return exitError{CannotStart, fmt.Errorf("the command cannot start: %w", err)}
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

// failureFormat is the error that is reported for a status other than 0. A later run with the same key parses it.
const failureFormat = "exit status %d"

// exitError is a reason on this machine why the command does not run, with the status to exit with.
type exitError struct {
	status int
	error
}

// statusOf turns the reason why the command did not run here into an exit status and an explanation.
func statusOf(err error) (int, error) {
	if err == nil || errors.Is(err, gatepost.ErrNoOutput) {
		return 0, errors.New("this key has already run, and succeeded; it does not run again")
	}
	if failure, ok := errors.AsType[exitError](err); ok {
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
