package bot

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

const (
	inboxLength  = 50
	recentLength = 7
)

// publishHome draws a person's Home tab. It keeps the rows in listed, each in its present
// state, or lists the inbox anew if listed is nil.
func (b *Bot) publishHome(ctx context.Context, person request.Person, listed *blocks.Listed) {
	inbox, err := b.inbox(ctx, person)
	if err == nil && listed != nil {
		err = b.keepRows(ctx, person, &inbox, *listed)
	}
	view := blocks.Home(inbox)
	if err != nil {
		// An old inbox would pass for the present one.
		view.Blocks = slack.Blocks{BlockSet: blocks.Plain("Your inbox cannot be shown now. Open this tab again in a moment.").Blocks}
	}
	_, failure := b.Slack.api.PublishViewContext(ctx, slack.PublishViewContextRequest{UserID: person.ID, View: view})
	if err = errors.Join(err, failure); err != nil {
		b.Log.Warn("cannot show an inbox", "user", person.ID, "error", err)
	}
}

func (b *Bot) inbox(ctx context.Context, person request.Person) (inbox blocks.Inbox, err error) {
	var waiting []*request.Request
	if waiting, inbox.Total, err = b.Approvals.Inbox(ctx, person, inboxLength); err != nil {
		return inbox, err
	}
	for _, r := range waiting {
		inbox.Rows = append(inbox.Rows, blocks.Row{Item: blocks.Item{RequestID: r.ID, Revision: r.Revision}, Request: r, Waits: true})
	}
	if inbox.Grants, err = b.Approvals.Grants(ctx, person); err != nil {
		return inbox, err
	}
	if inbox.Recent, err = b.Approvals.DecidedBy(ctx, person, recentLength); err != nil {
		return inbox, err
	}
	if inbox.Away, err = b.Approvals.AbsenceOf(ctx, person); err != nil {
		return inbox, err
	}
	inbox.Frozen, err = b.Approvals.FrozenAgents(ctx)
	return inbox, err
}

// keepRows puts what was listed in place of what waits now. Only new grants are added, at the end.
func (b *Bot) keepRows(ctx context.Context, person request.Person, inbox *blocks.Inbox, listed blocks.Listed) error {
	ids := lists.Map(listed.Rows, func(item blocks.Item) string { return item.RequestID })
	waiting, err := b.Approvals.Awaiting(ctx, person, ids)
	if err != nil {
		return err
	}
	inbox.Rows = nil
	for _, item := range listed.Rows {
		row := blocks.Row{Item: item}
		if i := slices.IndexFunc(waiting, func(r *request.Request) bool { return r.ID == item.RequestID }); i >= 0 {
			row.Request, row.Waits = waiting[i], true
		} else if row.Request, err = b.Approvals.GetForPerson(ctx, person, item.RequestID); err != nil && request.CodeOf(err) != request.NotFound {
			return err
		}
		inbox.Rows = append(inbox.Rows, row)
	}
	inbox.Grants = slices.DeleteFunc(inbox.Grants, func(grant request.Grant) bool { return slices.Contains(listed.Grants, grant.ID) })
	for i, id := range listed.Grants {
		grant, err := b.Approvals.Grant(ctx, id)
		if err != nil {
			return err
		}
		inbox.Grants = slices.Insert(inbox.Grants, i, grant)
	}
	return nil
}

// fromHome ends the callback id of a modal that was opened on the Home tab, which
// must be drawn again when the modal is submitted. The modal's private_metadata
// then ends with a space and the tab's own.
const fromHome = "@home"

func (in interaction) onHome() bool {
	return in.View.Type == "home" || strings.HasSuffix(in.View.CallbackID, fromHome)
}

// metadata splits the view's private_metadata into a modal's and the Home tab's.
func (in interaction) metadata() (modal, home string) {
	if in.View.Type == "home" {
		return "", in.View.PrivateMetadata
	}
	modal, home, _ = strings.Cut(in.View.PrivateMetadata, " ")
	return modal, home
}

// listed is what the Home tab lists. A tab that does not say is left with no rows until it is refreshed.
func (in interaction) listed() *blocks.Listed {
	var listed blocks.Listed
	if _, home := in.metadata(); json.Unmarshal([]byte(home), &listed) != nil {
		return &blocks.Listed{}
	}
	return &listed
}

// keepHome stores the Home tab's rows in a modal that is opened from it, so that its submission can draw them again.
func (in interaction) keepHome(modal slack.ModalViewRequest) slack.ModalViewRequest {
	if _, home := in.metadata(); in.onHome() {
		modal.CallbackID += fromHome
		modal.PrivateMetadata += " " + home
	}
	return modal
}
