package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// fromHome ends the callback id of a modal that was opened on the Home tab, which
// must be drawn again when the modal is submitted. The modal's private_metadata
// then ends with a space and the tab's own.
const fromHome = "@home"

// interaction is a click or a submission by an identified person.
type interaction struct {
	inbound.Interaction
	person approvals.Person
	// card is the message that was clicked in, if it is one that can be updated.
	card approvals.Card
}

func (b *Bot) onInteraction(ctx context.Context, payload json.RawMessage) (inbound.Answer, error) {
	decoded, err := inbound.Decode[inbound.Interaction](payload)
	if err != nil || decoded.User.ID == "" {
		return inbound.Answer{}, inbound.ErrMalformed
	}
	person, err := b.slack.actor(ctx, decoded.Origin())
	if err != nil {
		return inbound.Answer{}, err
	}
	card, err := b.slack.clickedCard(ctx, decoded)
	if err != nil {
		return inbound.Answer{}, err
	}
	switch in := (interaction{decoded, person, card}); {
	case in.Type == "block_actions" && len(in.Actions) == 1:
		if verb, ok := blocks.ParseRunControl(in.Actions[0].ActionID); ok {
			return inbound.Answer{Then: b.onRunClick(ctx, in, verb)}, nil
		}
		return inbound.Answer{Then: b.onClick(ctx, in)}, nil
	case in.Type == "view_submission":
		if verb, ok := blocks.ParseRunControl(in.View.CallbackID); ok && verb == blocks.SubmitRewind {
			return b.onRewind(ctx, in), nil
		}
		return b.onSubmission(ctx, in), nil
	default:
		return inbound.Answer{}, nil
	}
}

func (s *Slack) clickedCard(ctx context.Context, in inbound.Interaction) (approvals.Card, error) {
	home, err := s.home(ctx)
	if err != nil || in.Container.Type != "message" || in.Container.IsEphemeral || in.Message.User != home.botUser {
		return approvals.Card{}, err
	}
	clicked := approvals.Message{Channel: in.Container.ChannelID, TS: in.Container.MessageTS}
	return approvals.Card{Message: clicked, Permalink: home.permalink(clicked)}, nil
}

func (in interaction) click(control blocks.Control, text string) approvals.Click {
	return approvals.Click{By: in.person, On: in.card, RequestID: control.RequestID, Revision: control.Revision, Attempt: control.Attempts, Text: text}
}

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

// keepHome lets a modal that this interaction leads to draw the Home tab again.
func (in interaction) keepHome(modal slack.ModalViewRequest) slack.ModalViewRequest {
	if _, home := in.metadata(); in.onHome() {
		modal.CallbackID += fromHome
		modal.PrivateMetadata += " " + home
	}
	return modal
}

func (in interaction) shown() blocks.Shown {
	shown := blocks.Shown{Submit: in.View.Submit.Text}
	for _, block := range in.View.Blocks {
		shown.BlockIDs = append(shown.BlockIDs, block.ID)
		shown.HasButtons = shown.HasButtons || block.Type == "actions"
	}
	return shown
}

// explain tells a person why their action changed nothing. r may be nil.
func (b *Bot) explain(r *approvals.Request, err error) string {
	refusal, ok := errors.AsType[*approvals.Error](err)
	switch {
	case errors.Is(err, blocks.ErrNotControl):
		return "This version of Gatepost does not know that control, so nothing has changed."
	case errors.Is(err, store.ErrUnreadable):
		b.log.Error("cannot handle a person's action", "error", err)
		return fmt.Sprintf("Nothing has changed. Please tell whoever runs Gatepost that the record %v.", err)
	case !ok:
		b.log.Error("cannot handle a person's action", "error", err)
		return "Gatepost could not reach its store, so this may not have been saved. If nothing changes in a moment, try again."
	case refusal.Code == approvals.WrongStatus && r != nil:
		return "Too late, so your click changed nothing. " + history(r)
	case refusal.Code == approvals.NotFound:
		return refusal.Message + " Gatepost also removes what has ended, once its retention period is over."
	case refusal.Code == approvals.Unavailable:
		b.log.Warn("cannot check who may decide", "error", err)
	}
	return refusal.Message
}

// history says who or what got to a request first.
func history(r *approvals.Request) string {
	switch {
	case r.Decision == nil && r.Status == approvals.Unknown:
		return r.Note + " Read the card again."
	case r.Decision == nil:
		return "The request is still pending."
	case r.Result != nil && r.Result.SettledBy != nil:
		return fmt.Sprintf("%s has already settled this call as %s.", nameAll(*r.Result.SettledBy), r.Status)
	case r.Undoes != nil && r.Status == approvals.Expired:
		return "Nobody undid the call in time, so it is kept."
	case r.Undoes != nil && r.Status == approvals.Rejected:
		return fmt.Sprintf("The call was already kept by %s.", nameAll(r.Decision.By...))
	case r.Status == approvals.Expired:
		return "The request expired before anyone decided, and the call did not run."
	case r.Status == approvals.Cancelled:
		return strings.TrimSpace("The request was cancelled. " + r.Note)
	case r.Status == approvals.Rejected:
		return fmt.Sprintf("The request was already rejected by %s.", nameAll(r.Decision.By...))
	case r.Status == approvals.Responded:
		return fmt.Sprintf("The request was already answered by %s.", nameAll(r.Decision.By...))
	default:
		return fmt.Sprintf("The request was already approved by %s, and its status is %s.", nameAll(r.Decision.By...), r.Status)
	}
}

func nameAll(people ...approvals.Person) string {
	if len(people) == 0 {
		return "policy"
	}
	names := make([]string, len(people))
	for i, person := range people {
		if names[i] = person.Name; person.Name == "" {
			names[i] = person.ID
		}
	}
	return strings.Join(names, " and ")
}
