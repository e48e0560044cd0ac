package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// LastWithSessions is the newest revision of MCP that opens with initialize.
const LastWithSessions = "2025-11-25"

// probeTimeout is how long an older server that leaves server/discover unanswered holds up its start.
const probeTimeout = 10 * time.Second

// sessionState is what a Server knows of its session.
type sessionState struct {
	// number counts the sessions that have replaced the first.
	number int
	// hello is the client's params for initialize, and info the server's result.
	hello, info rpc.Object
	modern      bool
	// level and watched are the log level and the resources that the client has asked for.
	level   json.RawMessage
	watched []string
	// subscription takes what the server says outside of any request. It is nil if nobody listens.
	subscription *subscription
}

func (s *Server) current() sessionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Server) change(edit func(*sessionState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.state)
}

// opens reports whether a message is the first of a session.
func opens(m rpc.Message) bool { return m.Method == "initialize" || m.Method == "server/discover" }

// Initialize opens the session. A process that does not answer is closed, while a URL can be tried again with Reach.
func (s *Server) Initialize(ctx context.Context, params json.RawMessage) (rpc.Message, error) {
	s.change(func(state *sessionState) { state.hello = rpc.Members(params) })
	response, err := s.greet(ctx)
	if failure, ok := errors.AsType[*Failure](err); ok && s.Config.URL == "" {
		// The server has seen no argument yet, so its stderr can go in a log.
		if _, stderr := s.close(); stderr != "" {
			failure.cause = fmt.Sprintf("It said %q.", scrub(stderr, s.Config))
		}
	}
	return response, err
}

// greet finds the revision to speak. At a URL it prefers Modern, since servers that have
// it keep no sessions there, and so could not ask an older client for input. A process
// is sent initialize first, since an older one may meet any other start with silence.
func (s *Server) greet(ctx context.Context) (rpc.Message, error) {
	if s.Config.URL != "" && s.discover(ctx, probeTimeout) {
		return rpc.Message{Result: s.Info().JSON()}, nil
	}
	response, err := s.exchange(ctx, startTimeout, "initialize", s.current().hello.JSON(), nil)
	switch {
	case err != nil:
	case response.Error == nil:
		s.change(func(state *sessionState) { state.info, state.modern = rpc.Members(response.Result), false })
	case s.discover(ctx, probeTimeout):
		response = rpc.Message{Result: s.Info().JSON()}
	}
	return response, err
}

// Reach makes sure that a request would now get through. It runs no tool. A
// server at a URL that has not answered yet, or now fails, gets a new session.
func (s *Server) Reach(ctx context.Context) error {
	state := s.current()
	if state.info != nil {
		if _, err := s.Items(ctx, Tools, true); err == nil || s.Config.URL == "" {
			return err
		}
	}
	if s.Config.URL == "" {
		return &Failure{Unsent: true, Text: "The server did not start. Gatepost's log says why."}
	}
	if err := s.reopen(ctx, state.number); err != nil {
		return err
	}
	_, err := s.Items(ctx, Tools, true)
	return err
}

// settled returns the session's state, once no new session is being opened.
func (s *Server) settled(ctx context.Context) (sessionState, error) {
	select {
	case s.opening <- struct{}{}:
		<-s.opening
		return s.current(), nil
	case <-ctx.Done():
		return sessionState{}, notConnected()
	}
}

// reopen replaces the session with this number, unless another request has done so.
// Its error is an unsent *Failure.
func (s *Server) reopen(ctx context.Context, number int) error {
	select {
	case s.opening <- struct{}{}:
	case <-ctx.Done():
		return notConnected()
	}
	defer func() { <-s.opening }()
	if s.current().number != number {
		return nil
	}
	response, err := s.greet(ctx)
	if response.Error != nil {
		err = s.refusal("initialize", response)
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Unsent = true // whatever became of the greeting, the caller's request was not sent
		return failure
	}
	s.mu.Lock()
	s.state.number++
	clear(s.catalog)
	s.mu.Unlock()
	s.Send(rpc.Message{Method: "notifications/initialized"})
	s.repeatWishes(ctx)
	return nil
}

// remember notes what a request has asked of the session as a whole, so that a new one can be given the same.
func (s *Server) remember(ctx context.Context, method string, params rpc.Object) {
	switch method {
	case "logging/setLevel":
		s.change(func(state *sessionState) { state.level = params.Get("level") })
	case "resources/subscribe", "resources/unsubscribe":
		s.change(func(state *sessionState) {
			state.watched = slices.DeleteFunc(slices.Clone(state.watched), func(uri string) bool { return uri == params.Text("uri") })
			if method == "resources/subscribe" {
				state.watched = append(state.watched, params.Text("uri"))
			}
		})
		if s.current().modern {
			s.startListening()
			s.current().subscription.await(ctx)
		}
	}
}

// repeatWishes tells a new session what remember has noted. What the server now refuses is let go.
func (s *Server) repeatWishes(ctx context.Context) {
	state := s.current()
	if state.modern {
		return
	}
	if state.level != nil {
		_, _ = s.exchange(ctx, sendTimeout, "logging/setLevel", rpc.Object{}.With("level", state.level).JSON(), nil)
	}
	for _, uri := range state.watched {
		_, _ = s.exchange(ctx, sendTimeout, "resources/subscribe", rpc.Object{}.WithText("uri", uri).JSON(), nil)
	}
}
