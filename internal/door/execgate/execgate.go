// Package execgate runs a command once it is approved: `gatepost exec`.
//
// The request is a call of the tool "shell", with the command as a shell would
// read it, so that one policy serves scripts and agents alike.
package execgate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// Options describe one command, and how to ask about it.
type Options struct {
	Client      environ.Client
	Key, Reason string
	// Words are the program and its arguments.
	Words []string
	// Unpinned are files that may change while the call waits.
	Unpinned []string
	// Show are shell commands whose output approvers see.
	Show []string
	// Stderr takes Gatepost's own lines. The command itself uses the streams of this process.
	Stderr io.Writer
}

// arguments are what approvers see. They may edit the first two; the others are the pins of a call that waits.
type arguments struct {
	Command   string            `json:"command"`
	Dir       string            `json:"cwd"`
	Input     string            `json:"stdin,omitempty"`
	InputNote string            `json:"input,omitempty"`
	Files     map[string]string `json:"files,omitempty"`
}

func (a arguments) String() string { return a.Command + " (in " + a.Dir + ")" }

func (a arguments) sameCommand(b arguments) bool { return a.Command == b.Command && a.Dir == b.Dir }

var schema = map[string]any{
	"type": "object", "required": []string{"command", "cwd"}, "additionalProperties": false,
	"properties": map[string]any{
		"command": map[string]any{"type": "string", "pattern": `\S`, "description": "Read as sh reads it."},
		"cwd":     map[string]any{"type": "string", "minLength": 1, "description": "The directory in which it runs."},
		"stdin":   map[string]any{"type": "string", "readOnly": true},
		"input":   map[string]any{"type": "string", "readOnly": true},
		"files":   map[string]any{"type": "object", "readOnly": true},
	},
}

// Run asks, waits and runs the command. It returns the status to exit with.
func Run(ctx context.Context, o Options) int {
	g := &gatedCommand{signals: catchSignals(), progress: newProgressLine(o.Stderr)}
	defer signal.Stop(g.signals)
	status, err := g.run(ctx, o)
	if err != nil {
		g.progress.say(err.Error())
	}
	return status
}

// gatedCommand is one command on its way from the first ask to its exit status.
type gatedCommand struct {
	client   *gatepost.Client
	signals  chan os.Signal
	progress *progressLine
	// stop ends the wait with the reason why the command does not run.
	stop     context.CancelCauseFunc
	endWatch func()

	pins pins
	// asked are the request's arguments: this process's, or those that the key already has.
	asked arguments
	// missing is why the program cannot start, if it cannot.
	missing error
	// rejoined is set if the key already had a request, with other pins than this process sent.
	rejoined bool
	// needsPins is set once the request is seen to have waited, or to have pins.
	needsPins bool

	// launch runs the approved words, and returns their status.
	launch func(leased context.Context, words []string, approved arguments) (int, error)
	shows  []*show
	// insteadOfAsking, if set, is done where the policy would have a person asked.
	insteadOfAsking func() (int, error)
	// latest is the request as it was last seen.
	latest *gatepost.Request

	ran    bool
	status int
}

func (g *gatedCommand) run(ctx context.Context, o Options) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return CannotStart, fmt.Errorf("cannot tell the working directory: %w", err)
	}
	if g.asked = (arguments{Command: join(o.Words), Dir: dir}); !utf8.ValidString(g.asked.String()) {
		return Usage, errors.New("the command or its directory is not UTF-8, so approvers could not read what would run")
	}
	monitor := newMonitor(outageLimit, g.progress)
	g.client, err = gatepost.New(gatepost.Options{
		URL: o.Client.URL, APIKey: o.Client.APIKey, Requester: o.Client.Requester, HTTPClient: &http.Client{Transport: citoken.Transport(o.Client, monitor)},
	})
	if err != nil {
		return Misconfigured, err
	}

	// Signals are handled here and not through ctx: one ends the wait, but is only passed on to a running command.
	ctx, g.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	defer g.stop(nil)
	g.endWatch = watch(g.stop, g.signals, monitor, g.progress)
	defer g.endWatch()

	g.pins = pins{words: o.Words, exempt: o.Unpinned, apiKey: o.Client.APIKey, proposed: g.asked}
	g.pins.onHashStep = func() error {
		monitor.last.Store(new(time.Now())) // time spent on hashing is no outage
		g.progress.waitFor("the hash of a large file, which --unpinned would skip")
		return ctx.Err()
	}
	// The first ask makes no request that waits, so a call that is allowed at once is never pinned.
	call := gatepost.Call{Tool: "shell", Key: o.Key, Reason: o.Reason, Schema: schema, Create: "unless_pending", OnChange: g.follow(ctx)}
	call.Context = map[string]string{"cwd": dir, "project": project.Root(dir, "")}
	g.launch = func(_ context.Context, words []string, approved arguments) (int, error) {
		return execute(words, approved.Dir, g.pins.input, g.signals, g.progress)
	}
	for _, line := range o.Show {
		g.shows, call.Recheck = append(g.shows, &show{proposed: arguments{Command: line, Dir: dir}, main: g, context: call.Context}), g.showAgain
	}
	if g.progress.terminal { // somebody is there to read a question, which OnChange prints
		call.OnQuestion = func(context.Context, *gatepost.Request, gatepost.Comment) string { return "" }
	}
	// Nobody is asked about a program that could not start.
	if _, err := exec.LookPath(o.Words[0]); err != nil {
		if g.missing = notStarted(err); o.Key == "" {
			return statusOf(g.missing)
		}
		call.Create = "never" // the key may have finished while the program was still there
	}
	return g.ask(ctx, call)
}

// ask repeats the call until the command has run, or it is certain that it will not run here.
func (g *gatedCommand) ask(waiting context.Context, call gatepost.Call) (int, error) {
	for {
		_, err := gatepost.Do(waiting, g.client, call, g.asked, g.start)
		ended, _ := errors.AsType[*gatepost.StatusError](err)
		refusal, _ := errors.AsType[*gatepost.APIError](err)
		switch {
		case g.ran && errors.Is(err, gatepost.ErrUnknown):
			return g.status, errors.New("the command failed while Gatepost had lost track of it, so a person must settle its request")
		case g.ran:
			return g.status, nil
		case waiting.Err() != nil:
			return statusOf(context.Cause(waiting))
		case refusal != nil && refusal.Code == "not_created" && g.insteadOfAsking != nil:
			return g.insteadOfAsking()
		case refusal != nil && refusal.Code == "not_created":
			if err = g.missing; err == nil {
				err = g.pins.capture()
			}
			if err == nil {
				call.Attachments, err = g.showFirst(waiting)
			}
			g.asked, call.Create = g.pins.proposed, ""
		case refusal != nil && refusal.RequestID != "":
			err = g.rejoin(waiting, refusal)
		case ended != nil && ended.Request.Status == gatepost.Running:
			// Another process runs this key. What follows in the script must wait for it, and gets its status.
			g.progress.waitFor("the process that runs this key")
			time.Sleep(time.Second)
			err = nil
		default:
			return statusOf(err)
		}
		if err != nil {
			return statusOf(cmp.Or(context.Cause(waiting), err))
		}
	}
}

// rejoin takes up the request of a key whose arguments differ only in their pins.
// If it has finished that gives its status, and otherwise follow compares the pins.
func (g *gatedCommand) rejoin(ctx context.Context, reused *gatepost.APIError) error {
	r, err := g.client.Get(ctx, reused.RequestID)
	if err != nil {
		return err
	}
	var stored arguments
	if json.Unmarshal(r.Args, &stored) != nil || !stored.sameCommand(g.asked) || g.rejoined {
		return reused
	}
	g.asked, g.rejoined = stored, true
	return nil
}

// follow returns the call's OnChange. It reports progress, and cancels a request whose pins no longer fit before it is claimed.
func (g *gatedCommand) follow(waiting context.Context) func(*gatepost.Request) {
	report := g.progress.onChange(g.asked)
	return func(r *gatepost.Request) {
		report(r)
		waited := r.Decision == nil || !r.Decision.At.Equal(r.CreatedAt)
		g.needsPins = waited || g.rejoined || !g.pins.capturedAt.IsZero()
		// With a --show, showAgain does this, so that the card can say what has changed.
		if g.latest = r; r.Status == gatepost.Pending || r.Status == gatepost.Approved && g.shows == nil {
			g.enforcePins(waiting, r)
		}
	}
}

// enforcePins ends the wait if the command could not run as it was asked about.
func (g *gatedCommand) enforcePins(waiting context.Context, r *gatepost.Request) {
	err := g.checkPins(r)
	if failure, _ := errors.AsType[exitError](err); failure.status == Rejected {
		_, _ = g.client.Cancel(waiting, r.ID) // failing that, this process still does not run it
	}
	if err = cmp.Or(err, g.missing); err != nil {
		g.stop(err)
	}
}

func (g *gatedCommand) checkPins(r *gatepost.Request) error {
	if !g.needsPins {
		return nil
	}
	if r.Status == gatepost.Pending {
		return g.pins.checkSame(g.asked)
	}
	args := r.Args
	if r.Decision != nil && r.Decision.Args != nil {
		args = r.Decision.Args
	}
	var approved arguments
	if err := json.Unmarshal(args, &approved); err != nil {
		return err
	}
	return g.pins.checkUnchanged(approved)
}

// start runs the command under its claim.
func (g *gatedCommand) start(leased context.Context, approved arguments) (outcome, error) {
	// A freeze or an outage can put a long time between the approval and the claim.
	if g.needsPins {
		if err := g.pins.checkUnchanged(approved); err != nil {
			g.stop(err)
			return outcome{}, fmt.Errorf(failureFormat+": the command did not run, because its input or a file had changed", Rejected)
		}
	}
	if g.endWatch(); leased.Err() != nil {
		return outcome{}, errors.New("the command was interrupted before it started")
	}
	words := g.pins.words
	if approved.Command != g.asked.Command {
		words = shellFor(approved.Command)
	}
	if !approved.sameCommand(g.asked) {
		g.progress.say("edited to: " + approved.String())
	}
	var err error
	g.ran = true
	if g.status, err = g.launch(leased, words, approved); err != nil {
		g.progress.say(err.Error())
	}
	if g.status != 0 {
		return outcome{}, fmt.Errorf(failureFormat, g.status)
	}
	return outcome{}, nil
}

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
			return exitStatus(command, err)
		}
	}
}

// exitStatus is that of a command whose Wait has returned err.
func exitStatus(command *exec.Cmd, err error) (int, error) {
	if command.ProcessState == nil {
		return Unknown, fmt.Errorf("lost track of the command: %w", err)
	}
	if state, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && state.Signaled() {
		return signalled + int(state.Signal()), nil
	}
	return command.ProcessState.ExitCode(), nil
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
