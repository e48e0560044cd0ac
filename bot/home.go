package bot

import (
	"context"
	"errors"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
)

const (
	inboxLength  = 50
	recentLength = 7
)

func (b *Bot) publishHome(ctx context.Context, person approvals.Person) {
	inbox, err := b.inbox(ctx, person)
	view := blocks.Home(inbox)
	if err != nil {
		// An old inbox would pass for the present one.
		view.Blocks = slack.Blocks{BlockSet: blocks.Plain("Your inbox cannot be shown now. Open this tab again in a moment.").Blocks}
	}
	_, failure := b.slack.api.PublishViewContext(ctx, slack.PublishViewContextRequest{UserID: person.ID, View: view})
	if err = errors.Join(err, failure); err != nil {
		b.log.Warn("cannot show an inbox", "user", person.ID, "error", err)
	}
}

func (b *Bot) inbox(ctx context.Context, person approvals.Person) (inbox blocks.Inbox, err error) {
	if inbox.Waiting, inbox.Total, err = b.gate.Inbox(ctx, person, inboxLength); err != nil {
		return inbox, err
	}
	if inbox.Grants, err = b.gate.Grants(ctx, person); err != nil {
		return inbox, err
	}
	if inbox.Recent, err = b.gate.DecidedBy(ctx, person, recentLength); err != nil {
		return inbox, err
	}
	frozen, err := b.gate.FrozenAgents(ctx)
	inbox.AllFrozen = slices.Contains(frozen, "")
	inbox.Frozen = slices.DeleteFunc(frozen, func(agent string) bool { return agent == "" })
	return inbox, err
}
