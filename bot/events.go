package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/agent"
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

// onMessage takes a reply to a card to its request, and a mention, a DM or a reply in a run's thread to its hosted agent.
func (b *Bot) onMessage(ctx context.Context, person request.Person, botUser string, delivery inbound.Event) (inbound.Answer, error) {
	event := delivery.Event
	byPerson := person.ID != "" && person.ID != botUser && event.BotID == ""
	fresh := event.Edited == nil && slices.Contains([]string{"", "thread_broadcast", "file_share"}, event.Subtype)
	addressed := event.Type == "app_mention" || event.ChannelType == "im"
	if !byPerson || !fresh || (!addressed && event.ThreadTS == "") {
		return inbound.Answer{}, nil
	}

	near := request.Message{Channel: string(event.Channel), TS: event.ThreadTS}
	to := addresseeOf(event.Text, botUser)
	if event.ChannelType == "im" {
		to = theAgent
	}
	remark := request.Remark{
		By: person, Thread: request.Message{Channel: near.Channel, TS: cmp.Or(event.ThreadTS, event.TS)},
		TS: event.TS, Text: plainText(event.Text, botUser), Aside: to == someoneElse,
	}
	run, err := b.Host.InThread(ctx, remark.Thread)
	if err == nil {
		err = b.passToRun(ctx, run, to, remark)
	} else if request.CodeOf(err) == request.NotFound {
		isCard := false
		if err = nil; event.ThreadTS != "" && (addressed || event.ParentUserID == botUser) {
			isCard, err = b.commentUnderCard(ctx, remark)
		}
		if err == nil && addressed && !isCard {
			err = b.startRun(ctx, remark)
		}
	}
	refusal, ok := errors.AsType[*request.Error](err)
	switch {
	case !ok || refusal.Code == request.Unavailable:
		return inbound.Answer{}, err
	case !addressed && refusal.Code != request.WrongStatus && refusal.Code != request.TooLarge: // those are for someone who would have been heard
		return inbound.Answer{}, nil // people may talk among themselves in a thread
	}
	return inbound.Answer{Then: func(ctx context.Context) {
		if err := b.Slack.postEphemeral(ctx, person.ID, near, "", blocks.Plain(refusal.Message)); err != nil {
			b.Log.Warn("cannot answer a message", "user", person.ID, "error", err)
		}
	}}, nil
}

// passToRun gives a message to the run of its thread, and to the cards that are open there.
func (b *Bot) passToRun(ctx context.Context, run *agent.Run, to addressee, remark request.Remark) error {
	notUser := b.checkUser(ctx, run.Agent, remark)
	if notUser != nil && request.CodeOf(notUser) != request.Forbidden {
		return notUser
	}
	asked, err := b.commentInRun(ctx, run, remark, notUser == nil)
	if err != nil || asked && notUser != nil {
		return err
	} else if notUser != nil {
		return notUser
	}
	_, err = b.Host.Hear(ctx, agent.Heard{
		Agent: run.Agent, Thread: remark.Thread, TS: remark.TS, From: remark.By.ID, Text: remark.Text, Question: asked,
		// A reply that names nobody is for the agent only if it is from the run's requester.
		Aside: to == someoneElse || to == unnamed && remark.By.ID != run.Requester,
	})
	return err
}

func (b *Bot) startRun(ctx context.Context, remark request.Remark) (err error) {
	var name string
	if name, remark.Text, err = b.chooseAgent(ctx, remark.By, remark.Text); err == nil {
		err = b.checkUser(ctx, name, remark)
	}
	if err == nil {
		_, err = b.Host.Hear(ctx, agent.Heard{Agent: name, Thread: remark.Thread, TS: remark.TS, From: remark.By.ID, Text: remark.Text})
	}
	return err
}

// checkUser refuses a message that a hosted agent is not to hear.
func (b *Bot) checkUser(ctx context.Context, name string, remark request.Remark) error {
	switch admitted, err := b.Approvals.Admits(ctx, remark.By, b.Config().Agents[name].Users); {
	case err != nil:
		return err
	case !admitted:
		return request.Refuse(request.Forbidden, "You are not among the users of the agent %q. Whoever runs Gatepost can add you.", name)
	case remark.Text == "":
		return request.Refuse(request.Forbidden, "Write what you would like %q to do in the same message.", name)
	default:
		return nil
	}
}

// chooseAgent finds whom a first message is for: the agent that it starts by
// naming, or else the only one that its author may talk to.
func (b *Bot) chooseAgent(ctx context.Context, person request.Person, text string) (name, rest string, err error) {
	agents := b.Config().Agents
	hosted := slices.DeleteFunc(slices.Sorted(maps.Keys(agents)), func(name string) bool { return agents[name].Model == nil })
	first, rest, _ := strings.Cut(text, ":")
	if i := slices.IndexFunc(hosted, func(name string) bool { return strings.EqualFold(name, first) }); i >= 0 {
		return hosted[i], strings.TrimSpace(rest), nil
	}
	var theirs []string
	for _, name := range hosted {
		if admitted, err := b.Approvals.Admits(ctx, person, agents[name].Users); err != nil {
			return "", "", err
		} else if admitted {
			theirs = append(theirs, name)
		}
	}
	switch {
	case len(hosted) == 0:
		return "", "", request.Refuse(request.Forbidden, "No agent is hosted here, so nobody reads this. Type /gatepost help to see what the app does.")
	case len(theirs) == 0:
		return "", "", request.Refuse(request.Forbidden, "You are not among the users of any agent here. Whoever runs Gatepost can add you.")
	case len(theirs) > 1:
		return "", "", request.Refuse(request.Forbidden, "Start with the agent's name, as in \"%s: …\". You can talk to %s.", theirs[0], strings.Join(theirs, ", "))
	default:
		return theirs[0], text, nil
	}
}

// addressee is whom a message is written to.
type addressee int

const (
	unnamed addressee = iota
	theAgent
	someoneElse
)

// addresseeOf looks at the mentions outside quotations and code. The type of the event
// would not tell, because Slack sends a mention as two events, in either order.
func addresseeOf(text, botUser string) addressee {
	switch own := strings.TrimSpace(quoted.ReplaceAllString(text, "")); {
	case strings.Contains(own, "<@"+botUser+">"):
		return theAgent
	case own == "" || mention.MatchString(own):
		return someoneElse
	default:
		return unnamed
	}
}

var (
	quoted     = regexp.MustCompile("(?s:```.*?```)|`[^`\n]*`|(?m:^&gt;.*)")
	mention    = regexp.MustCompile(`<(@|!(subteam|here|channel|everyone))`)
	linkMarkup = regexp.MustCompile(`<((?:https?|mailto|tel):[^|>]*)(?:\|([^>]*))?>`)
	entities   = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// plainText gives back what a person typed, without the mention of the app and
// the markup that Slack puts around addresses.
func plainText(text, botUser string) string {
	text = linkMarkup.ReplaceAllStringFunc(strings.ReplaceAll(text, "<@"+botUser+">", ""), func(markup string) string {
		parts := linkMarkup.FindStringSubmatch(markup)
		address, label := parts[1], parts[2]
		if label == "" || strings.HasSuffix(address, label) {
			return cmp.Or(label, address)
		}
		return label + " (" + address + ")"
	})
	return strings.TrimSpace(entities.Replace(text))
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
