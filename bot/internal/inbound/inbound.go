// Package inbound brings Slack's deliveries in, over signed HTTP or Socket
// Mode, and hands both to one handler in one form.
package inbound

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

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
	lobby     admit.Lobby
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
	err := guard(answerWithin, func(ctx context.Context) (err error) {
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
			if err := guard(followUpFor, func(ctx context.Context) error { answer.Then(ctx); return nil }); err != nil {
				r.log.Error("cannot follow up a delivery from Slack", "kind", kind, "error", err)
			}
		})
	}
	return nil
}

func guard(limit time.Duration, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic of type %T\n%s", cause, debug.Stack()) // its value could hold an argument
		}
	}()
	return work(ctx)
}
