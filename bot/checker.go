package bot

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Checker is one run of `gatepost doctor` in Slack; check.go has the service's side. It
// sends by the code that sends real cards, and cannot reach a request or a tool.
type Checker struct {
	slack    *Slack
	store    *store.Store
	code     string
	receiver *inbound.Receiver

	present  chan Replica
	counted  chan int
	received chan TestAction
}

var errNotForDoctor = errors.New("no service is running to take this")

// NewChecker starts to listen to the replicas.
func NewChecker(env environ.Env, s *store.Store) *Checker {
	const codeLength, room = 6, 100
	c := &Checker{
		slack: NewSlack(env), store: s, code: strings.ToLower(rand.Text()[:codeLength]),
		present: make(chan Replica, room), counted: make(chan int, room), received: make(chan TestAction, room),
	}
	// Without an acknowledgement Slack shows a person that their click failed, and sends an event again.
	refuse := func(context.Context, inbound.Kind, json.RawMessage) (inbound.Answer, error) {
		return inbound.Answer{}, errNotForDoctor
	}
	take := func(_ context.Context, note checkNote) error { c.take(note); return nil }
	c.receiver = inbound.NewReceiver(c.slack.passingTestsOn(take, refuse), slog.New(slog.DiscardHandler))
	s.Listen(func(wake store.Wake) {
		if note, ok := readNote(wake); ok {
			c.take(note)
		}
	})
	return c
}

func (c *Checker) take(note checkNote) {
	if note.Code == c.code || note.Code == "" {
		offer(c.present, note.Present)
		offer(c.counted, note.Counted)
		offer(c.received, note.Received)
	}
}

// offer sends a value, if there is one and the channel has room.
func offer[T any](to chan<- T, value *T) {
	if value != nil {
		select {
		case to <- *value:
		default:
		}
	}
}

// ErrSilentService means that a process has the store open but does not answer, as a replica of an older release would not.
var ErrSilentService = errors.New("another process of Gatepost is running, and does not answer")

// ErrLinkDisabled means that Socket Mode is off in the app's settings.
var ErrLinkDisabled = inbound.ErrLinkDisabled

// Replicas lists the replicas that are running.
func (c *Checker) Replicas(ctx context.Context) (replicas []Replica, err error) {
	const rollCallTakes = 3 * time.Second
	expected, unknown := otherProcesses(ctx, c.store)
	if err := announceNote(ctx, c.store, checkNote{Code: c.code, RollCall: true}); err != nil {
		return nil, err
	}
	for over := time.After(rollCallTakes); unknown != nil || len(replicas) < expected; {
		select {
		case replica := <-c.present:
			if !slices.ContainsFunc(replicas, func(other Replica) bool { return other.Name == replica.Name }) {
				replicas = append(replicas, replica)
			}
		case <-over:
			if len(replicas) == 0 && expected > 0 {
				return nil, ErrSilentService
			}
			return replicas, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return replicas, nil
}

// Strays counts the app's Socket Mode connections that none of the replicas holds. Slack
// tells that only to a new connection, which a replica opens if there is one.
func (c *Checker) Strays(ctx context.Context, replicas []Replica) (strays int, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	asked := slices.IndexFunc(replicas, func(replica Replica) bool { return replica.Socket })
	if asked < 0 {
		return c.receiver.CountOthers(ctx, c.slack.socketAddress)
	}
	if err := announceNote(ctx, c.store, checkNote{Code: c.code, Count: replicas[asked].Name}); err != nil {
		return 0, err
	}
	select {
	case strays = <-c.counted:
	case <-ctx.Done():
		return 0, errors.New("the replica did not count them; its log says why")
	}
	for _, replica := range slices.Delete(slices.Clone(replicas), asked, asked+1) {
		strays -= replica.Open
	}
	return max(strays, 0), nil
}

// Receive takes deliveries from Slack itself, for when no service is running. It returns once they
// can arrive. It goes on until stop is called or a replica starts, which then passes them on.
func (c *Checker) Receive(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	ready, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		if c.slack.env.SlackAppToken == "" {
			c.serveHTTP(ctx, ready)
			return
		}
		c.receiver.Socket(ctx, c.slack.socketAddress, func(_ context.Context, others int) {
			var shared error
			if others > 0 {
				cancel()
				shared = errors.New("the app has other Socket Mode connections, whose clicks doctor would take")
			}
			offer(ready, &shared)
		})
	}()
	go func() {
		select {
		case <-c.present:
			cancel()
		case <-ended:
		}
	}()
	stop = func() { cancel(); <-ended }
	select {
	case err = <-ready:
	case <-ended:
		if len(ready) > 0 {
			err = <-ready
		}
	case <-time.After(answerWithin):
		err = errors.New("Socket Mode does not open") //nolint:staticcheck // a proper noun
	}
	if err != nil {
		stop()
	}
	return stop, err
}

func (c *Checker) serveHTTP(ctx context.Context, ready chan<- error) {
	listener, err := net.Listen("tcp", c.slack.env.Listen)
	if err != nil {
		ready <- errors.New("doctor cannot listen on GATEPOST_LISTEN in the service's place")
		return
	}
	ready <- nil
	server := &http.Server{Handler: c.receiver.HTTP(c.slack.env.SlackSigningSecret), ReadHeaderTimeout: answerWithin}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

// Command is what the person who runs doctor types in Slack.
func (c *Checker) Command() string { return "/gatepost " + checkVerb + " " + c.code }

// TestID makes an id for a test card's request, or its first block, by which this run gets what happens to the card.
func (c *Checker) TestID(n int) string { return fmt.Sprint(testIDPrefix, c.code, "_", n) }

// Received brings what Slack delivers about this run.
func (c *Checker) Received() <-chan TestAction { return c.received }

// Interaction is a click or a submission, as the service would read it.
type Interaction = inbound.Interaction

// Post sends a message, and returns where it landed.
func (c *Checker) Post(ctx context.Context, to request.Message, message blocks.Message) (request.Card, error) {
	for {
		if posted, err := c.slack.postMessage(ctx, to, message, pace.Call{}); !waitsOut(ctx, err) {
			return posted, err
		}
	}
}

// Update changes a message.
func (c *Checker) Update(ctx context.Context, at request.Message, message blocks.Message) error {
	for {
		if err := c.slack.update(ctx, at, message, ""); !waitsOut(ctx, err) {
			return err
		}
	}
}

// Delete removes a message.
func (c *Checker) Delete(ctx context.Context, at request.Message) error {
	return c.slack.delete(ctx, at)
}

// Open answers a click with a modal.
func (c *Checker) Open(ctx context.Context, click Interaction, modal slack.ModalViewRequest) error {
	_, err := c.slack.api.OpenViewContext(ctx, click.TriggerID, modal)
	return err
}

// Person looks up a user by id or by email.
func (c *Checker) Person(ctx context.Context, name string) (request.Person, error) {
	return c.slack.Person(ctx, name)
}
