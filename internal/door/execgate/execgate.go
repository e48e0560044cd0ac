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
	// Stderr takes Gatepost's own lines. The command has the process's streams.
	Stderr io.Writer
}

// arguments are what approvers see, and may edit.
type arguments struct {
	Command string `json:"command"`
	Dir     string `json:"cwd"`
}

var schema = map[string]any{
	"type": "object", "required": []string{"command", "cwd"}, "additionalProperties": false,
	"properties": map[string]any{
		"command": map[string]any{"type": "string", "pattern": `\S`, "description": "Read as sh reads it."},
		"cwd":     map[string]any{"type": "string", "minLength": 1, "description": "The directory in which it runs."},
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

	ran := false
	start := func(leased context.Context, approved arguments) (outcome, error) {
		if endWatch(); leased.Err() != nil {
			return outcome{}, errors.New("the command was interrupted before it started")
		}
		words := o.Words
		if approved.Command != proposed.Command {
			words = shellFor(approved.Command)
		}
		if approved != proposed {
			tell.edited(approved)
		}
		ran = true
		if status, err = execute(words, approved.Dir, signals); err != nil {
			tell.line(err.Error())
		}
		return outcomeOf(status)
	}
	call := gatepost.Call{Tool: "shell", Key: o.Key, Reason: o.Reason, Schema: schema, OnChange: tell.onChange(proposed)}
	for {
		_, err := gatepost.Do(waiting, client, call, proposed, start)
		switch refusal, _ := errors.AsType[*gatepost.StatusError](err); {
		case ran && errors.Is(err, gatepost.ErrUnknown):
			return status, errors.New("the command failed while Gatepost had lost track of it, so a person must settle its request")
		case ran:
			return status, nil
		case waiting.Err() != nil:
			return statusOf(context.Cause(waiting))
		case refusal == nil || refusal.Request.Status != gatepost.Running:
			return statusOf(err)
		}
		// Another process runs this key. What follows in the script must wait for it, and share its fate.
		tell.waitFor("the process that runs this key")
		time.Sleep(time.Second)
	}
}

// propose checks that the command could run, before anybody is asked about it.
func propose(words []string) (proposed arguments, status int, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return proposed, CannotStart, fmt.Errorf("cannot tell the working directory: %w", err)
	}
	if slices.ContainsFunc(append([]string{dir}, words...), func(word string) bool { return !utf8.ValidString(word) }) {
		return proposed, Usage, errors.New("the command or its directory is not UTF-8, so approvers could not read what would run")
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		status, err := notStarted(err)
		return proposed, status, err
	}
	return arguments{Command: join(words), Dir: dir}, 0, nil
}
