// Package inbound brings Slack's deliveries in, over signed HTTP or Socket
// Mode, and hands both to one handler in one form.
package inbound

import (
	"cmp"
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

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks"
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
	sockets   socketCounts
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

// These types hold only what Gatepost reads. slack-go's decode each block of
// the message too, and fail whole on an element that they do not know.

// Origin says which installation of the app a payload is for, and who caused it.
type Origin struct {
	// Installation holds the ids of the installing workspace and its organisation, where given.
	Installation []string
	UserID       string
	UserName     string
	// UserTeam is the actor's own workspace or organisation, where given.
	UserTeam string
}

type reference struct {
	ID string `json:"id"`
}

// Interaction is a click or a submitted modal.
type Interaction struct {
	Type        string          `json:"type"`
	TriggerID   string          `json:"trigger_id"`
	ResponseURL string          `json:"response_url"`
	User        slack.User      `json:"user"`
	Team        reference       `json:"team"`
	Enterprise  reference       `json:"enterprise"`
	Container   slack.Container `json:"container"`
	Message     Message         `json:"message"`
	Actions     []struct {
		ActionID string `json:"action_id"`
		Value    string `json:"value"`
	} `json:"actions"`
	View struct {
		ID                 string           `json:"id"`
		Type               string           `json:"type"`
		CallbackID         string           `json:"callback_id"`
		PrivateMetadata    string           `json:"private_metadata"`
		AppInstalledTeamID string           `json:"app_installed_team_id"`
		State              *slack.ViewState `json:"state"`
		blocks.ModalState
	} `json:"view"`
}

// ThreadTS is the root of the thread if the click was on a reply. Slack also gives a root with replies its own timestamp there.
func (i Interaction) ThreadTS() string {
	if thread := cmp.Or(i.Container.ThreadTs, i.Message.ThreadTS); thread != i.Container.MessageTs {
		return thread
	}
	return ""
}

// Origin prefers the view's app_installed_team_id, because in Slack Connect a submission's team can be the other side.
func (i Interaction) Origin() Origin {
	installation := []string{i.Team.ID, i.Enterprise.ID}
	if i.View.AppInstalledTeamID != "" {
		installation = []string{i.View.AppInstalledTeamID}
	}
	return Origin{Installation: installation, UserID: i.User.ID, UserName: i.User.Name, UserTeam: i.User.TeamID}
}

// Event is a delivery of the Events API.
type Event struct {
	Type           string `json:"type"`
	Challenge      string `json:"challenge"`
	TeamID         string `json:"team_id"`
	EnterpriseID   string `json:"enterprise_id"`
	Authorizations []struct {
		TeamID       string `json:"team_id"`
		EnterpriseID string `json:"enterprise_id"`
	} `json:"authorizations"`
	Event struct {
		Message
		Type        string  `json:"type"`
		User        looseID `json:"user"`
		Channel     looseID `json:"channel"`
		ChannelType string  `json:"channel_type"`
		Tab         string  `json:"tab"`
		SubteamID   string  `json:"subteam_id"`
		// Changed and Previous are a changed or deleted message, after and before.
		Changed  Message `json:"message"`
		Previous Message `json:"previous_message"`
	} `json:"event"`
}

// Posted is the message that the event reports, as it now is.
func (e Event) Posted() Message {
	message := e.Event.Message
	if message.User = string(e.Event.User); message.Subtype == "message_changed" {
		message = e.Event.Changed
	}
	if message.ThreadTS == message.TS { // it starts a thread, and is in none
		message.ThreadTS = ""
	}
	return message
}

// Deleted is the message whose deletion the event reports, or the zero Message. One that has replies is changed into a tombstone.
func (e Event) Deleted() Message {
	if e.Event.Subtype == "message_deleted" || e.Event.Changed.Subtype == "tombstone" {
		return e.Event.Previous
	}
	return Message{}
}

// Origin prefers the authorization, because in a shared channel the outer team can be either side.
func (e Event) Origin() Origin {
	installation := []string{e.TeamID, e.EnterpriseID}
	if len(e.Authorizations) > 0 {
		installation = []string{e.Authorizations[0].TeamID, e.Authorizations[0].EnterpriseID}
	}
	posted := e.Posted()
	return Origin{Installation: installation, UserID: posted.User, UserTeam: posted.UserTeam}
}

// looseID is an id that some events give alone, and others within an object.
type looseID string

func (id *looseID) UnmarshalJSON(data []byte) error {
	var alone string
	var within reference
	if json.Unmarshal(data, &alone) != nil {
		if err := json.Unmarshal(data, &within); err != nil {
			return err
		}
	}
	*id = looseID(cmp.Or(alone, within.ID))
	return nil
}

// Command is a slash command.
type Command struct {
	Text         string `json:"text"`
	UserID       string `json:"user_id"`
	UserName     string `json:"user_name"`
	TeamID       string `json:"team_id"`
	EnterpriseID string `json:"enterprise_id"`
}

// Origin has no UserTeam, as only the installing workspace can run a command.
func (c Command) Origin() Origin {
	return Origin{Installation: []string{c.TeamID, c.EnterpriseID}, UserID: c.UserID, UserName: c.UserName}
}

// Decode reads a payload, or returns ErrMalformed.
func Decode[T Interaction | Event | Command](payload json.RawMessage) (T, error) {
	var decoded T
	if jsonv1.Unmarshal(payload, &decoded) != nil {
		return decoded, ErrMalformed
	}
	return decoded, nil
}
