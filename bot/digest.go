package bot

import (
	"context"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

const (
	digestLength = 20
	// digestGrace is how late downtime may make a digest. Later than that, its hour has passed.
	digestGrace = time.Hour
)

// ScheduleDigest makes the digest follow today's config. Call it at the start and after a reload.
func (b *Bot) ScheduleDigest(ctx context.Context) error { return b.digest().Schedule(ctx) }

func (b *Bot) digest() recurring.Post {
	return recurring.Post{
		Store: b.store, Kind: jobs.Digest, Grace: digestGrace, Send: b.postDigest,
		Setting: func() *config.Digest { return b.config().Digest },
	}
}

// postDigest posts what waits and the audit record's head, which it returns. It
// stays silent if nothing waits and Slack already has that head.
func (b *Bot) postDigest(ctx context.Context, o recurring.Occasion) (string, error) {
	oldest, total, err := b.gate.Waiting(ctx, digestLength)
	if err != nil {
		return "", err
	}
	head, err := audit.ReadHead(ctx, b.store)
	if err != nil || total == 0 && (head.Empty() || head.String() == o.Posted) {
		return o.Posted, err
	}
	message := blocks.Digest(oldest, total)
	note := "Head of the audit record, for `gatepost audit verify --head`: `" + head.String() + "`"
	message.Blocks = append(message.Blocks, slack.NewContextBlock("", slack.NewTextBlockObject(slack.MarkdownType, note, false, true)))
	_, err = b.slack.post(ctx, approvals.Message{Channel: o.Channel}, message, false)
	return head.String(), err
}
