// Package execgate runs a command once it is approved: `gatepost exec`.
//
// The request is a call of the tool "shell", with the command as a shell would
// read it, so that one policy serves scripts and agents alike.
package execgate

import (
	"context"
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
