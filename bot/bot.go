// Package bot is Gatepost's side of Slack.
//
// Coming in, a delivery is verified, its workspace checked and its person
// identified; then package approvals decides what that person may do. A
// decision is committed first and acknowledged second.
//
// Going out, Slack is only a view. Jobs draw each card from the request as it
// is now, so updates coalesce, and a crash or an outage heals by itself. A
// message is sent at least once, and a card that was posted twice is harmless.
package bot

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Options are the parts that a Bot joins.
type Options struct {
	Slack     *Slack
	Store     *store.Store
	Approvals *approvals.Service
	Host      *agent.Host
	// Config returns today's config.
	Config func() *config.File
	// Callers returns the names of the agents that have an API key.
	Callers func() []string
	Log     *slog.Logger
}

// Bot carries requests and runs to Slack, and people's answers back.
type Bot struct {
	Options
	receiver *inbound.Receiver
	// name tells this replica from the others, for gatepost doctor.
	name string
	// answered keeps a message that Slack reports twice from being answered twice.
	answered *cache[*sync.Once]
}

// New returns a bot that does nothing until its Handler, Listen and Jobs are in use.
func New(o Options) *Bot {
	b := &Bot{name: rand.Text(), Options: o, answered: newOnces()}
	o.Host.ReadWith(o.Slack)
	b.receiver = inbound.NewReceiver(o.Slack.passingTestsOn(b.passToDoctor, b.receive), o.Log)
	o.Store.Listen(o.Slack.forgetChanged)
	o.Store.Listen(b.answerDoctor)
	return b
}

// Handler serves the endpoints under /slack/. Without a signing secret it refuses everything.
func (b *Bot) Handler() http.Handler { return b.receiver.HTTP(b.Slack.env.SlackSigningSecret) }

// Listen checks the bot token and, given an app token, receives over Socket Mode until ctx ends.
func (b *Bot) Listen(ctx context.Context) {
	_ = b.passToDoctor(ctx, checkNote{Present: b.presence()}) // so that a doctor that receives in the service's place makes way
	if _, err := b.Slack.installation(ctx); err != nil {
		b.Log.Error("cannot sign in to Slack, so cards will wait. "+slackerr.Advice(err, ""), "error", err)
	}
	if b.Slack.env.SlackAppToken != "" {
		b.receiver.Socket(ctx, b.Slack.socketAddress, b.warnOfStrays)
	}
}

// Close waits for the answers that are still on their way, once nothing more comes in.
func (b *Bot) Close() {
	b.receiver.Wait()
	b.Slack.http.CloseIdleConnections()
}

func (b *Bot) receive(ctx context.Context, kind inbound.Kind, payload json.RawMessage) (inbound.Answer, error) {
	switch kind {
	case inbound.Interactive:
		return b.onInteraction(ctx, payload)
	case inbound.Events:
		return b.onEvent(ctx, payload)
	case inbound.Commands:
		return b.onCommand(ctx, payload)
	default:
		return inbound.Answer{}, inbound.ErrMalformed
	}
}

// Jobs are the handlers that deliver to Slack. New cards have workers of their
// own, so that no update or reminder holds them up.
func (b *Bot) Jobs() []jobs.Handler {
	update := b.paced(jobs.Update, 32, b.updateCards)
	update.Delay = jobs.UpdateDelay
	return []jobs.Handler{
		b.paced(jobs.Post, 64, b.postCard),
		update,
		b.paced(jobs.Notify, 32, b.sendNotices),
		b.paced(jobs.Thread, 32, b.tendThread),
		b.paced(jobs.Nudge, 8, b.sendNudge),
		b.paced(jobs.Digest, 1, b.digest().Serve),
		b.paced(jobs.Reply, 32, b.sendReplies),
		b.paced(jobs.Status, 8, b.updateStatus),
	}
}

// paced makes a job that meets a rate limit run again later, without counting as a failure.
func (b *Bot) paced(kind string, workers int, do func(context.Context, string) (time.Time, error)) jobs.Handler {
	return jobs.Handler{Kind: kind, Workers: workers, Do: func(ctx context.Context, subject string) (time.Time, error) {
		again, err := do(ctx, subject)
		if later, ok := errors.AsType[pace.LaterError](err); ok {
			return b.Store.Now().Add(later.After), nil
		}
		return again, err
	}}
}
