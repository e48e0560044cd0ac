package tools

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// The request by which a Modern client asks for notifications, and the first that it gets.
const (
	Listen       = "subscriptions/listen"
	Acknowledged = "notifications/subscriptions/acknowledged"
)

// subscription is a stream on which a server says what belongs to no request.
type subscription struct {
	stop context.CancelFunc
	// unconfirmed ends when the server has acknowledged the subscription, or it has ended.
	unconfirmed context.Context
	confirm     context.CancelFunc
}

// startListening opens a subscription in place of the last. An older process needs none.
func (s *Server) startListening() {
	if s.listener == nil {
		return
	}
	ctx, stop := context.WithCancel(s.life)
	next := &subscription{stop: stop}
	next.unconfirmed, next.confirm = context.WithCancel(ctx)
	s.change(func(state *sessionState) {
		if state.subscription != nil {
			state.subscription.stop()
		}
		state.subscription = next
	})
	go func() {
		defer stop()
		if s.current().modern {
			s.listenModern(ctx)
		} else if t, ok := s.transport.(*streamable); ok {
			t.listen(ctx)
		}
	}()
}

// await returns once the subscription is in force, so that a change which follows is not missed.
func (s *subscription) await(ctx context.Context) {
	if s == nil {
		return
	}
	select {
	case <-s.unconfirmed.Done():
	case <-ctx.Done():
	case <-time.After(sendTimeout):
	}
}

// listenModern asks for every change that the server announces, until ctx ends or the server refuses.
func (s *Server) listenModern(ctx context.Context) {
	state := s.current()
	var wanted rpc.Object
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if string(state.info.Object("capabilities").Object(kind).Get("listChanged")) == "true" {
			wanted = wanted.With(kind+"ListChanged", json.RawMessage("true"))
		}
	}
	if len(state.watched) > 0 {
		wanted = wanted.With("resourceSubscriptions", rpc.Array(lists.Map(state.watched, jsonarg.String)))
	}
	params := state.withEnvelope(rpc.Object{}.With("notifications", wanted.JSON()))
	for delay := firstRetry; wanted != nil; delay = min(2*delay, maxRetry) {
		if response, _ := s.exchange(ctx, 0, Listen, params, nil); response.Error != nil || !pause.For(ctx, delay) {
			return
		}
	}
}
