package bot

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// onEvent acknowledges an event only once it is stored, so that Slack sends it again otherwise.
func (b *Bot) onEvent(ctx context.Context, payload json.RawMessage) (inbound.Answer, error) {
	delivery, err := inbound.Decode[inbound.Event](payload)
	switch {
	case err != nil:
		return inbound.Answer{}, err
	case delivery.Type == "url_verification":
		return inbound.Answer{Body: map[string]string{"challenge": delivery.Challenge}}, nil
	case delivery.Type != "event_callback":
		return inbound.Answer{}, nil
	}
	person, installed, err := b.Slack.actor(ctx, delivery.Origin())
	if err == nil {
		err = b.Approvals.CheckConfig(ctx, "")
	}
	if err != nil {
		return inbound.Answer{}, err
	}
	switch event := delivery.Event; event.Type {
	case "channel_archive", "group_archive":
		return inbound.Answer{Then: func(ctx context.Context) { b.onArchived(ctx, string(event.Channel)) }}, nil
	case "app_mention", "message":
		if deleted := delivery.Deleted(); deleted.User == installed.botUser {
			return inbound.Answer{}, b.onDeleted(ctx, string(event.Channel), deleted)
		}
		return b.onMessage(ctx, person, installed.botUser, delivery)
	case "app_home_opened":
		if event.Tab == "home" {
			return inbound.Answer{Then: func(ctx context.Context) { b.publishHome(ctx, person, nil) }}, nil
		}
	case "user_change":
		return inbound.Answer{}, b.onUserChange(ctx, person.ID)
	case "subteam_members_changed":
		return inbound.Answer{}, b.onGroupChange(ctx, event.SubteamID)
	}
	return inbound.Answer{}, nil
}

func (b *Bot) onCommand(ctx context.Context, payload json.RawMessage) (inbound.Answer, error) {
	command, err := inbound.Decode[inbound.Command](payload)
	if err != nil || command.UserID == "" {
		return inbound.Answer{}, inbound.ErrMalformed
	}
	person, _, err := b.Slack.actor(ctx, command.Origin())
	if err != nil {
		return inbound.Answer{}, err
	}
	verb, rest, _ := strings.Cut(strings.Join(strings.Fields(command.Text), " "), " ")
	// An id or a name that was copied from a card brings its formatting along.
	message, err := b.runCommand(ctx, person, strings.ToLower(verb), strings.Trim(rest, "`*"))
	if err != nil {
		message = blocks.Plain(b.explain(nil, err))
	}
	return inbound.Answer{Body: map[string]any{
		"response_type": slack.ResponseTypeEphemeral, "text": message.Text, "blocks": message.Blocks,
	}}, nil
}

func (b *Bot) runCommand(ctx context.Context, person request.Person, verb, argument string) (blocks.Message, error) {
	if err := b.Approvals.CheckConfig(ctx, ""); err != nil && verb != "freeze" { // Freeze makes its own check
		return blocks.Message{}, err
	}
	switch {
	case verb == "pending":
		waiting, total, err := b.Approvals.Inbox(ctx, person, inboxLength)
		return blocks.Pending(waiting, total), err
	case verb == "show" && argument != "":
		r, err := b.Approvals.GetForPerson(ctx, person, argument)
		if err != nil {
			return blocks.Message{}, err
		}
		return blocks.Show(r, b.Slack.mentions(r)), nil
	case verb == "find":
		return b.find(ctx, person, argument)
	case verb == "away":
		return b.away(ctx, person, argument)
	case verb == "back":
		return b.back(ctx, person)
	case verb == "grants":
		grants, err := b.Approvals.Grants(ctx, person)
		// A long list ends with the id from which it goes on.
		from := slices.IndexFunc(grants, func(grant request.Grant) bool { return grant.ID == argument })
		return blocks.Grants(grants[max(from, 0):]), err
	case verb == "login":
		return b.login(ctx, person, argument)
	case verb == "keys":
		return b.listKeys(ctx, person, argument)
	case verb == "budgets":
		budgets, err := b.Approvals.BudgetsFor(ctx, person)
		return blocks.Budgets(lists.Map(budgets, func(left approvals.BudgetLeft) blocks.Budget { return blocks.Budget(left) })), err
	case verb == "freeze":
		return b.freeze(ctx, person, argument)
	case verb == "unfreeze":
		return b.reportFreezes(ctx, b.Approvals.Unfreeze(ctx, person, argument), "")
	default:
		return blocks.Help(), nil
	}
}

// freeze refuses a name that no agent has, since a typing mistake would stop nothing and look as if it had.
func (b *Bot) freeze(ctx context.Context, person request.Person, agent string) (blocks.Message, error) {
	known := slices.Concat(b.Callers(), slices.Collect(maps.Keys(b.Config().Agents)))
	if agent != "" && !slices.Contains(known, agent) {
		if admin, err := b.Approvals.Admits(ctx, person, b.Config().Admins); admin || err != nil {
			slices.Sort(known)
			return blocks.Plain(fmt.Sprintf("Nothing was frozen: there is no agent %.60q. The agents are %s. To stop them all, type /gatepost freeze.",
				agent, strings.Join(slices.Compact(known), ", "))), err
		}
	}
	err := b.Approvals.Freeze(ctx, person, agent)
	if !b.Approvals.FreezeAwaitsDatabase(agent) {
		return b.reportFreezes(ctx, err, "")
	}
	return b.reportFreezes(ctx, err, " This holds now, but it is not on record yet, because Gatepost's database has not taken it. "+
		"If both Redis and Gatepost restart before the database is back, freeze again.")
}

// reportFreezes says who is frozen after a freeze or an unfreeze, unless that failed. A caveat follows the names.
func (b *Bot) reportFreezes(ctx context.Context, failure error, caveat string) (blocks.Message, error) {
	if failure != nil {
		return blocks.Message{}, failure
	}
	frozen, err := b.Approvals.FrozenAgents(ctx)
	switch {
	case len(frozen) == 0:
		return blocks.Plain("No agent is frozen. Approved calls can run."), err
	case slices.Contains(frozen, ""):
		return blocks.Plain("Every agent is frozen. No call starts, even an allowed one, until /gatepost unfreeze." + caveat), err
	default:
		return blocks.Plain(fmt.Sprintf("Frozen: %s. None of their calls starts, even an allowed one, until /gatepost unfreeze with the agent's name.%s",
			strings.Join(frozen, ", "), caveat)), err
	}
}
