package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/until"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

var (
	// deputyNamed is a mention or an email, and awayWords are those that people put around the day.
	deputyNamed = regexp.MustCompile(`<@([A-Z0-9_]+)(?:\|[^>]*)?>|([^\s@,]+@[^\s@,]+)|@([^@,]+?)(?:$|,| until )`)
	awayWords   = regexp.MustCompile(`(?i)\b(until|till|til|for|with|deputy)\b:?`)
)

// away answers "/gatepost away until DATE [@deputy]".
func (b *Bot) away(ctx context.Context, person request.Person, typed string) (blocks.Message, error) {
	typed, deputy := plainText(typed, ""), ""
	if named := deputyNamed.FindStringSubmatch(typed); named != nil {
		typed, deputy = strings.Replace(typed, named[0], " ", 1), named[1]+named[2]
		if strings.Contains(typed, "@") {
			return blocks.Plain("Nothing has changed. Name only one deputy."), nil
		}
		if deputy == "" {
			var err error
			if deputy, err = b.deputyCalled(ctx, person, strings.TrimSpace(named[3])); err != nil {
				return blocks.Message{}, err
			}
		}
	}
	words, err := b.goAway(ctx, person, awayWords.ReplaceAllString(typed, " "), deputy)
	if refusal, ok := errors.AsType[*request.Error](err); ok && refusal.Code == request.Invalid {
		return blocks.Plain("Nothing has changed. " + refusal.Message), nil
	}
	return blocks.Plain(words), err
}

// goAway records an absence, and repeats it back.
func (b *Bot) goAway(ctx context.Context, person request.Person, day, deputy string) (words string, err error) {
	account, err := b.Slack.api.GetUserInfoContext(ctx, person.ID)
	if err != nil {
		return "", &request.Error{Code: request.Unavailable, Cause: err, Message: "Slack did not give your time zone, so nothing has changed. Try again in a moment."}
	}
	zone := zoneOf(account)
	end, err := until.Parse(day, b.Store.Now().In(zone))
	if err != nil {
		return "", &request.Error{Code: request.Invalid, Field: blocks.UntilBlock, Message: err.Error()}
	}
	cover, err := b.Approvals.Away(ctx, person, end, deputy)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("You are away until %s (%s), and are asked again from then on. %s If you return earlier, type /gatepost back.",
		until.Format(end), zone, whoCovers(cover, zone)), nil
}

func whoCovers(cover approvals.Cover, zone *time.Location) string {
	if cover.Deputy.ID == "" {
		return "Nobody stands in for you, so requests go to the other approvers, or escalate."
	}
	words := cover.Deputy.Name + " stands in for you, also on the requests that are already open."
	if cover.Uncovered != nil {
		words = fmt.Sprintf("%s stands in for you under %s, also on the requests that are already open. They are no deputy under %s.",
			cover.Deputy.Name, ruleNames(cover.Rules), ruleNames(cover.Uncovered))
	}
	if !cover.DeputyAway.IsZero() {
		words += " They are away themselves until " + until.Format(cover.DeputyAway.In(zone)) + ", and are not asked before then."
	}
	return words
}

func ruleNames(rules []string) string {
	const most = 5
	names := lists.Join(rules[:min(len(rules), most)], ", ", func(rule string) string { return `"` + rule + `"` })
	if len(rules) > most {
		names += fmt.Sprintf(" and %d more", len(rules)-most)
	}
	return names
}

// back answers "/gatepost back".
func (b *Bot) back(ctx context.Context, person request.Person) (blocks.Message, error) {
	wasAway, err := b.Approvals.Back(ctx, person)
	if !wasAway {
		return blocks.Plain("You were not away, so nothing has changed."), err
	}
	return blocks.Plain("Welcome back. You are asked again, and nobody stands in for you. /gatepost pending lists what waits."), err
}

// maxDeputies bounds the look-ups of one command, since decisions need Slack's rate limit too.
const maxDeputies = 25

// deputiesOf gives the accounts of those who may stand in for a person, as far as Slack answers in time.
func (b *Bot) deputiesOf(ctx context.Context, person request.Person) (accounts []*slack.User, tooMany bool, err error) {
	members, err := b.Approvals.DeputiesOf(ctx, person)
	if err != nil {
		return nil, false, err
	}
	ids, _ := b.Slack.userIDs(ctx, members...) // one who cannot be found is not offered
	if ids = slices.DeleteFunc(ids, func(id string) bool { return id == person.ID }); len(ids) > maxDeputies {
		return nil, true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout(ctx))
	defer cancel()
	accounts = make([]*slack.User, len(ids))
	var lookUps sync.WaitGroup
	for i, id := range ids {
		lookUps.Go(func() { accounts[i], _ = b.Slack.api.GetUserInfoContext(ctx, id) })
	}
	lookUps.Wait()
	return slices.DeleteFunc(accounts, func(account *slack.User) bool { return account == nil || account.Deleted || account.IsBot }), false, nil
}

// deputyCalled finds a deputy by the name after an @, which is all that Slack sends unless the command has should_escape.
func (b *Bot) deputyCalled(ctx context.Context, person request.Person, name string) (id string, err error) {
	accounts, tooMany, err := b.deputiesOf(ctx, person)
	accounts = slices.DeleteFunc(accounts, func(account *slack.User) bool {
		return !slices.ContainsFunc([]string{account.Name, account.Profile.DisplayName, account.RealName}, func(own string) bool { return strings.EqualFold(own, name) })
	})
	switch {
	case err != nil:
		return "", err
	case len(accounts) == 1:
		return accounts[0].ID, nil
	case tooMany || len(accounts) > 1:
		return "", request.Refuse(request.Invalid, "Nothing has changed. Gatepost cannot tell who @%.40s is, so give your deputy's email instead.", name)
	default:
		return "", request.Refuse(request.Invalid, "Nothing has changed. @%.40s is not among the deputies of any rule that asks you. "+
			"Gatepost's Home tab lists those who are, under I'm away.", name)
	}
}

// onAwayControl handles Snooze, and the Home tab's buttons and form for an absence.
func (b *Bot) onAwayControl(ctx context.Context, in interaction, verb blocks.Verb) inbound.Answer {
	err := b.Approvals.CheckConfig(ctx, "")
	var modal *slack.ModalViewRequest
	switch {
	case verb == blocks.SubmitAway:
		return b.onAwaySubmitted(ctx, in, err)
	case err != nil:
	case verb == blocks.Snooze:
		return inbound.Answer{Then: b.snooze(ctx, in)}
	case verb == blocks.Back:
		_, err = b.Approvals.Back(ctx, in.person)
	default:
		var accounts []*slack.User
		var tooMany bool
		if accounts, tooMany, err = b.deputiesOf(ctx, in.person); err == nil {
			modal = new(blocks.AwayModal(lists.Map(accounts, func(account *slack.User) request.Person {
				return request.Person{ID: account.ID, Name: cmp.Or(account.RealName, account.Name)}
			}), tooMany))
		}
	}
	if err != nil {
		return inbound.Answer{Then: b.answerClick(in, nil, b.explain(nil, err))}
	}
	return inbound.Answer{Then: b.answerClick(in, modal, "")}
}

func (b *Bot) onAwaySubmitted(ctx context.Context, in interaction, err error) inbound.Answer {
	var words string
	if err == nil {
		day, deputy := blocks.ReadAway(in.View.State)
		words, err = b.goAway(ctx, in.person, day, deputy)
	}
	if refusal, ok := errors.AsType[*request.Error](err); ok && refusal.Field == blocks.UntilBlock {
		return inbound.Answer{Body: slack.NewErrorsViewSubmissionResponse(map[string]string{blocks.UntilBlock: refusal.Message})}
	}
	if err != nil {
		return inbound.Answer{Body: b.refuseSubmission(in, nil, err)}
	}
	return inbound.Answer{
		Body: slack.NewUpdateViewSubmissionResponse(new(blocks.NoticeModal("Away", words))),
		Then: func(ctx context.Context) { b.publishHome(ctx, in.person, in.listed()) },
	}
}

// snooze snoozes those of a reminder's requests that still wait for the person, and returns what tells them so.
func (b *Bot) snooze(ctx context.Context, in interaction) func(context.Context) {
	var snoozed []*request.Request
	var refusal string
	for _, id := range blocks.SnoozedIDs(in.Actions[0].Value) {
		switch r, err := b.Approvals.Snooze(ctx, in.person, id); request.CodeOf(err) {
		case request.WrongStatus, request.Forbidden, request.NotFound:
			refusal = b.explain(r, err)
		default:
			if err != nil {
				return b.answerClick(in, nil, b.explain(r, err))
			}
			snoozed = append(snoozed, r)
		}
	}
	if snoozed == nil {
		return b.answerClick(in, nil, refusal)
	}
	message := blocks.Snoozed(snoozed, b.Store.Now().Add(request.SnoozeFor))
	return func(ctx context.Context) {
		near := request.Message{Channel: in.Container.ChannelID, TS: in.Container.ThreadTs}
		if err := b.Slack.postEphemeral(ctx, in.person.ID, near, in.ResponseURL, message); err != nil {
			b.Log.Warn("cannot answer a click", "user", in.person.ID, "error", err)
		}
	}
}

// awayControl is the verb of a click or a submission that onAwayControl handles.
func (in interaction) awayControl() (blocks.Verb, bool) {
	if in.Type == "block_actions" && len(in.Actions) == 1 {
		verb, ok := blocks.ParseAwayControl(in.Actions[0].ActionID)
		return verb, ok && verb != blocks.SubmitAway
	}
	verb, _ := blocks.ParseAwayControl(strings.TrimSuffix(in.View.CallbackID, fromHome))
	return verb, in.Type == "view_submission" && verb == blocks.SubmitAway
}
