package bot

import (
	"context"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/approvals"
	"github.com/gatepost-bot/gatepost/internal/audit"
	"github.com/gatepost-bot/gatepost/internal/blocks"
	"github.com/gatepost-bot/gatepost/internal/jobs"
	"github.com/gatepost-bot/gatepost/internal/store"
)

const (
	digestLength = 20
	// digestGrace is how late downtime may make a digest. Later than that, its hour has passed.
	digestGrace = time.Hour
)

var digestID = store.DerivedID("digest", 0)

// digestHead says up to when the digest's schedule has been served.
type digestHead struct {
	Served time.Time `json:"served"`
	// Posted is the audit record's head as the last digest gave it.
	Posted string `json:"posted,omitempty"`
}

// ScheduleDigest makes the digest follow today's config. Call it at the start and after a reload.
func (b *Bot) ScheduleDigest(ctx context.Context) error {
	if b.config().Digest == nil {
		return nil
	}
	return store.Update(ctx, b.store, digestID, func(head *digestHead) []store.Job {
		if head.Served.IsZero() {
			head.Served = b.store.Now()
		}
		return []store.Job{{Kind: jobs.Digest, Subject: digestID}}
	})
}

func (b *Bot) sendDigest(ctx context.Context, id string) (again time.Time, err error) {
	digest := b.config().Digest
	if digest == nil {
		return again, nil
	}
	var head digestHead
	record, err := b.store.Load(ctx, id)
	if err == nil {
		err = record.Decode(&head)
	}
	if err != nil {
		return again, err
	}
	if oldest := record.Now.Add(-digestGrace); head.Served.Before(oldest) {
		head.Served = oldest
	}
	if due := digest.Schedule.Next(head.Served); due.After(record.Now) {
		return due, nil
	}
	posted, err := b.postDigest(ctx, digest.Channel, head.Posted)
	if err != nil {
		return again, err
	}
	return digest.Schedule.Next(record.Now), store.Update(ctx, b.store, id, func(head *digestHead) []store.Job {
		head.Served, head.Posted = record.Now, posted
		return nil
	})
}

// postDigest posts what waits and the audit record's head, which it returns. It
// stays silent if nothing waits and Slack already has that head.
func (b *Bot) postDigest(ctx context.Context, channel, lastHead string) (string, error) {
	oldest, total, err := b.gate.Waiting(ctx, digestLength)
	if err != nil {
		return "", err
	}
	head, err := audit.ReadHead(ctx, b.store)
	if err != nil || total == 0 && (head.Empty() || head.String() == lastHead) {
		return lastHead, err
	}
	message := blocks.Digest(oldest, total)
	note := "Head of the audit record, for `gatepost audit verify --head`: `" + head.String() + "`"
	message.Blocks = append(message.Blocks, slack.NewContextBlock("", slack.NewTextBlockObject(slack.MarkdownType, note, false, true)))
	_, err = b.slack.post(ctx, approvals.Message{Channel: channel}, message, false)
	return head.String(), err
}
