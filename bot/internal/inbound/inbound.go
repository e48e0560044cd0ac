// Package inbound brings Slack's deliveries in, over signed HTTP or Socket
// Mode, and hands both to one handler in one form.
package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

const (
	// Slack waits three seconds for an acknowledgement.
	answerWithin = 2500 * time.Millisecond
	followUpFor  = 15 * time.Second
	maxPayload   = 2 << 20
)

// Kind is one of the three kinds of delivery, named as in Socket Mode.
type Kind string

// The kinds of delivery.
const (
	Interactive Kind = "interactive"
	Events      Kind = "events_api"
	Commands    Kind = "slash_commands"
)

// Answer is what a handler makes of a delivery.
type Answer struct {
	// Body goes into the acknowledgement, as JSON, unless it is nil.
	Body any
	// Then runs once the acknowledgement is on its way.
	Then func(context.Context)
}

// Handler handles a delivery that certainly came from Slack. After an error
// there is no acknowledgement, so Slack reports the failure or tries again.
type Handler func(ctx context.Context, kind Kind, payload json.RawMessage) (Answer, error)

// The errors of a Handler that trying again cannot mend.
var (
	ErrMalformed = errors.New("the payload is not one that Slack sends")
	ErrForeign   = errors.New("the payload is for another workspace than the bot token's")
)

// Receiver runs a handler for the transports.
type Receiver struct {
	handle    Handler
	log       *slog.Logger
	followUps sync.WaitGroup
	bodies    admit.UnauthenticatedBodies
}

// NewReceiver returns a receiver whose transports have yet to be started.
func NewReceiver(handle Handler, log *slog.Logger) *Receiver {
	return &Receiver{handle: handle, log: log}
}

// Wait waits for the follow-ups, once the transports have stopped.
func (r *Receiver) Wait() { r.followUps.Wait() }

// receive handles a delivery to its end even if Slack hangs up meanwhile.
func (r *Receiver) receive(kind Kind, payload json.RawMessage, acknowledge func(body any)) error {
	var answer Answer
	err := runSafely(answerWithin, func(ctx context.Context) (err error) {
		answer, err = r.handle(ctx, kind, payload)
		return err
	})
	if err != nil {
		r.log.Warn("cannot handle a delivery from Slack", "kind", kind, "error", err)
		return err
	}
	acknowledge(answer.Body)
	if answer.Then != nil {
		r.followUps.Go(func() {
			if err := runSafely(followUpFor, func(ctx context.Context) error { answer.Then(ctx); return nil }); err != nil {
				r.log.Error("cannot follow up a delivery from Slack", "kind", kind, "error", err)
			}
		})
	}
	return nil
}

// runSafely runs work under a time limit, and turns a panic into an error.
func runSafely(limit time.Duration, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic of type %T\n%s", cause, debug.Stack()) // its value could hold an argument
		}
	}()
	return work(ctx)
}

// HTTP serves Slack's three endpoints. It parses nothing of a body before its
// signature and timestamp have verified.
func (r *Receiver) HTTP(signingSecret string) http.Handler {
	mux := http.NewServeMux()
	for route, kind := range map[string]Kind{"interactions": Interactive, "events": Events, "commands": Commands} {
		mux.HandleFunc("POST /slack/"+route, func(w http.ResponseWriter, request *http.Request) {
			if body, ok := r.readVerified(w, request, signingSecret); ok {
				r.serve(w, kind, body)
			}
		})
	}
	return mux
}

func (r *Receiver) readVerified(w http.ResponseWriter, request *http.Request, secret string) (body []byte, ok bool) {
	verifier, err := slack.NewSecretsVerifier(request.Header, secret)
	if err == nil {
		body, err = r.bodies.ReadBody(w, request, maxPayload)
		_, _ = verifier.Write(body) // a hash takes everything
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		writeProblem(w, http.StatusRequestTimeout, "The body did not arrive in time.")
		return nil, false
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeProblem(w, http.StatusRequestEntityTooLarge, "The body is larger than any that Slack sends.")
		return nil, false
	}
	if err != nil || verifier.Ensure() != nil {
		writeProblem(w, http.StatusUnauthorized,
			"The signature is missing, wrong or over five minutes old. Check GATEPOST_SLACK_SIGNING_SECRET and this machine's clock.")
		return nil, false
	}
	return body, true
}

func (r *Receiver) serve(w http.ResponseWriter, kind Kind, body []byte) {
	payload, err := payloadOf(kind, body)
	if err == nil {
		err = r.receive(kind, payload, func(answer any) {
			if answer != nil {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(answer)
			}
		})
	}
	switch {
	case errors.Is(err, ErrMalformed):
		writeProblem(w, http.StatusBadRequest, "The payload is not one that Slack sends to this endpoint.")
	case errors.Is(err, ErrForeign):
		writeProblem(w, http.StatusForbidden, "The payload is for another workspace than that of GATEPOST_SLACK_BOT_TOKEN.")
	case err != nil:
		writeProblem(w, http.StatusServiceUnavailable, "Gatepost cannot handle this now. Its log says why.")
	}
}

// payloadOf gives a body the form that it has in a Socket Mode envelope.
func payloadOf(kind Kind, body []byte) (json.RawMessage, error) {
	if kind == Events {
		return body, nil
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, ErrMalformed
	}
	if kind == Interactive {
		return json.RawMessage(form.Get("payload")), nil
	}
	fields := map[string]string{}
	for name := range form {
		fields[name] = form.Get(name)
	}
	return json.Marshal(fields)
}

func writeProblem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"title": http.StatusText(status), "status": status, "detail": detail})
}
