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
	"os/signal"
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
		URL: o.Client.URL, APIKey: o.Client.APIKey, Requester: o.Client.Requester, HTTPClient: &http.Client{Transport: monitor},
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
		case refusal != nil && refusal.Code == "not_created":
			if err = g.missing; err == nil {
				err = g.pins.capture()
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
		if r.Status != gatepost.Pending && r.Status != gatepost.Approved {
			return
		}
		err := g.checkPins(r)
		if failure, _ := errors.AsType[exitError](err); failure.status == Rejected {
			_, _ = g.client.Cancel(waiting, r.ID) // failing that, this process still does not run it
		}
		if err = cmp.Or(err, g.missing); err != nil {
			g.stop(err)
		}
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
	if g.status, err = execute(words, approved.Dir, g.pins.input, g.signals, g.progress); err != nil {
		g.progress.say(err.Error())
	}
	if g.status != 0 {
		return outcome{}, fmt.Errorf(failureFormat, g.status)
	}
	return outcome{}, nil
}
