package execgate

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"

	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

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
