package bot

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// No index leads from a message to its request, since every card would pay for one. The
// message itself names the request, in its buttons and its small print.
var (
	requestID = regexp.MustCompile(`req_[0-9a-z]{20}`)
	runID     = regexp.MustCompile(`run_[0-9a-z]{20}`)
)

func idsIn(blocks []byte, id *regexp.Regexp) []string {
	return lists.Distinct(id.FindAllString(string(blocks), -1))
}

// requestsOn returns those of the named requests that have this message as a card. An agent's text can name any other.
func (b *Bot) requestsOn(ctx context.Context, message request.Message, named []string) (requests []*request.Request, err error) {
	for _, id := range named {
		r, err := b.Approvals.Get(ctx, id)
		switch {
		case request.CodeOf(err) == request.NotFound:
		case err != nil:
			return nil, err
		case slices.ContainsFunc(r.Cards, func(card request.Card) bool { return card.Message == message }):
			requests = append(requests, r)
		}
	}
	return requests, nil
}

// requestsUnder returns the requests whose card starts a thread. It asks Slack, so call it only for a thread that the app started.
func (b *Bot) requestsUnder(ctx context.Context, thread request.Message) ([]*request.Request, error) {
	named, err := lookUp(ctx, b.Slack.roots, thread.Channel+" "+thread.TS)
	if err != nil {
		return nil, err
	}
	return b.requestsOn(ctx, thread, named)
}

// fetchRoot lists the requests that a thread's first message names. key is its channel, a space and its timestamp.
func (s *Slack) fetchRoot(ctx context.Context, key string) ([]string, error) {
	channel, ts, _ := strings.Cut(key, " ")
	messages, _, err := s.replies(ctx, request.Message{Channel: channel, TS: ts}, url.Values{"limit": {"1"}})
	if slackerr.Gone(err) || slackerr.Code(err) == "missing_scope" {
		return nil, nil
	}
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return idsIn(messages[0].Blocks, requestID), nil
}

// onDeleted replaces a card or a run's status message that someone has deleted while it was needed.
func (b *Bot) onDeleted(ctx context.Context, channel string, deleted inbound.Message) error {
	message := request.Message{Channel: channel, TS: deleted.TS}
	requests, err := b.requestsOn(ctx, message, idsIn(deleted.Blocks, requestID))
	if i := slices.IndexFunc(requests, func(r *request.Request) bool { return !r.Status.Final() }); i >= 0 {
		return b.Approvals.CardGone(ctx, requests[i], message)
	}
	for _, id := range idsIn(deleted.Blocks, runID) {
		run, failure := b.Host.Get(ctx, id)
		if failure == nil && run.StatusMessage == message && !slices.Contains(endedRuns, run.Status) {
			failure = b.Host.StatusLost(ctx, id, message)
		}
		if request.CodeOf(failure) != request.NotFound {
			err = errors.Join(err, failure)
		}
	}
	return err
}

var endedRuns = []agent.Status{agent.Succeeded, agent.Failed, agent.Stopped}

// onArchived gives up the open cards in a channel that has been archived, where no button works.
// Posting them again then fails, which tells whoever waits. If this stops short, a reminder finds the rest.
func (b *Bot) onArchived(ctx context.Context, channel string) {
	if err := b.Approvals.ChannelGone(ctx, channel); err != nil {
		b.Log.Warn("cannot find the cards in an archived channel", "channel", channel, "error", err)
	}
}
