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
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/config"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// Options describe one command, and how to ask about it.
type Options struct {
	Client      config.Client
	Key, Reason string
	// Words are the program and its arguments.
	Words []string
	// Unpinned are files that may change while the call waits.
	Unpinned []string
	// Stderr takes Gatepost's own lines. The command has the process's streams.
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
	signals := catchSignals()
	defer signals.release()
	tell := newProgress(o.Stderr)

	status, err := run(ctx, o, signals, tell)
	if err != nil {
		tell.line(err.Error())
	}
	return status
}

func run(ctx context.Context, o Options, signals *signals, tell *progress) (status int, err error) {
	proposed, status, err := propose(o.Words)
	if err != nil {
		return status, err
	}
	contact := newContact(outageLimit, tell)
	client, err := gatepost.New(gatepost.Options{
		URL: o.Client.URL, APIKey: o.Client.APIKey, Requester: o.Client.Requester, HTTPClient: &http.Client{Transport: contact},
	})
	if err != nil {
		return Misconfigured, err
	}

	// Signals are this package's to handle: one ends the wait, but is only passed on to a running command.
	waiting, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	endWatch := watch(stop, signals, contact, tell)
	defer endWatch()

	g := &gated{
		client: client, signals: signals, tell: tell, stop: stop, endWatch: endWatch, asked: proposed,
		pins: pins{words: o.Words, exempt: o.Unpinned, apiKey: o.Client.APIKey, proposed: proposed},
	}
	g.pins.stillHashing = func() error {
		contact.last.Store(new(time.Now())) // this silence is not the service's
		tell.waitFor("the hash of a large file, which --unpinned would skip")
		return waiting.Err()
	}
	// The first ask makes no request that waits, so a call that is allowed at once is never pinned.
	call := gatepost.Call{Tool: "shell", Key: o.Key, Reason: o.Reason, Schema: schema, Create: "unless_pending", OnChange: g.follow(waiting)}
	if g.missing = findProgram(o.Words[0]); g.missing != nil {
		if o.Key == "" {
			return statusOf(g.missing)
		}
		call.Create = "never" // the key may have finished while the program was still there
	}
	return g.run(waiting, call)
}

// propose checks that approvers could read the command.
func propose(words []string) (proposed arguments, status int, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return proposed, CannotStart, fmt.Errorf("cannot tell the working directory: %w", err)
	}
	if slices.ContainsFunc(append([]string{dir}, words...), func(word string) bool { return !utf8.ValidString(word) }) {
		return proposed, Usage, errors.New("the command or its directory is not UTF-8, so approvers could not read what would run")
	}
	return arguments{Command: join(words), Dir: dir}, 0, nil
}

// findProgram checks that the command could start, before anybody is asked about it.
func findProgram(name string) error {
	if _, err := exec.LookPath(name); err != nil {
		status, err := notStarted(err)
		return unfit{status, err}
	}
	return nil
}

// gated is one command on its way from the first ask to its exit status.
type gated struct {
	client   *gatepost.Client
	signals  *signals
	tell     *progress
	stop     context.CancelCauseFunc
	endWatch func()

	pins pins
	// asked are the request's arguments: this process's, or those that the key already has.
	asked arguments
	// missing is why the program cannot start, if it cannot.
	missing error
	// rejoined is set if the key had other pins than the ask.
	rejoined bool
	// needsPins is set once the request is seen to have waited, or to have pins.
	needsPins bool

	ran    bool
	status int
}

func (g *gated) run(waiting context.Context, call gatepost.Call) (int, error) {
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
		case refusal != nil && refusal.Code == "not_created":
			if err = g.missing; err == nil {
				err = g.pins.take()
			}
			g.asked, call.Create = g.pins.proposed, ""
		case refusal != nil && refusal.RequestID != "":
			err = g.rejoin(waiting, refusal)
		case ended != nil && ended.Request.Status == gatepost.Running:
			// Another process runs this key. What follows in the script must wait for it, and share its fate.
			g.tell.waitFor("the process that runs this key")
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
func (g *gated) rejoin(ctx context.Context, reused *gatepost.APIError) error {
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

// follow cancels an open request that does not cover what would run, before it is claimed.
func (g *gated) follow(waiting context.Context) func(*gatepost.Request) {
	report := g.tell.onChange(g.asked)
	return func(r *gatepost.Request) {
		report(r)
		waited := r.Decision == nil || !r.Decision.At.Equal(r.CreatedAt)
		if g.needsPins = waited || g.rejoined || !g.pins.taken.IsZero(); r.Status != gatepost.Pending && r.Status != gatepost.Approved {
			return
		}
		var err error
		if g.needsPins && r.Status == gatepost.Pending {
			err = g.pins.matches(g.asked)
		} else if g.needsPins {
			approved := arguments{}
			if err = json.Unmarshal(approvedArgs(r), &approved); err == nil {
				err = g.pins.hold(approved)
			}
		}
		if _, ok := errors.AsType[changed](err); ok {
			_, _ = g.client.Cancel(waiting, r.ID) // failing that, this process still does not run it
		}
		if err = cmp.Or(err, g.missing); err != nil {
			g.stop(err)
		}
	}
}

func approvedArgs(r *gatepost.Request) json.RawMessage {
	if r.Decision != nil && r.Decision.Args != nil {
		return r.Decision.Args
	}
	return r.Args
}

// start runs the command under its claim.
func (g *gated) start(leased context.Context, approved arguments) (outcome, error) {
	// A freeze or an outage can put a long time between the approval and the claim.
	if g.needsPins {
		if err := g.pins.hold(approved); err != nil {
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
		g.tell.edited(approved)
	}
	var err error
	g.ran = true
	if g.status, err = execute(words, approved.Dir, g.pins.input, g.signals, g.tell); err != nil {
		g.tell.line(err.Error())
	}
	return outcomeOf(g.status)
}
