package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/base/version"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/server"
)

const (
	tapWithin     = 3 * time.Minute
	eventWithin   = 15 * time.Second
	cleanUpWithin = 20 * time.Second
)

// Live tries each kind of card in the real workspace, with one person: user, which is an id or an email, or
// else whoever types the command that prompt shows. Its findings name no secret, person, address or workspace.
func Live(ctx context.Context, user string, prompt func(string)) (findings []Finding) {
	report := reporter(func(finding Finding) { findings = append(findings, finding) })
	report.say(OK, "version", "gatepost %s %s %s/%s", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	env, err := environ.LoadEnv()
	if err != nil {
		report.say(Fail, "live", "it needs the settings of gatepost serve; mend the environment first")
		return findings
	}
	s, _, err := server.OpenStoreToExamine(ctx, env)
	if err != nil {
		report.say(Fail, "live", "it needs Redis and the database, to find a running service; mend those first")
		return findings
	}
	defer s.Close()

	t := &trial{Checker: bot.NewChecker(env, s), report: report, prompt: prompt}
	stop, err := t.connect(ctx, env.SlackAppToken != "")
	if err == nil {
		defer stop()
		err = t.run(ctx, user)
		t.cleanUp(ctx)
	}
	switch {
	case ctx.Err() != nil:
		report.say(Fail, "live", "it was interrupted, so the rest is unchecked")
	case err != nil:
		report.say(Fail, "live", "%v", err)
	}
	return findings
}

// trial is one run of the live check.
type trial struct {
	*bot.Checker
	report reporter
	prompt func(string)

	user    string
	ids     int
	posted  []request.Message // and not yet deleted
	deleted bool              // Slack has told of a test card's deletion
}

func (t *trial) newID() string {
	t.ids++
	return t.TestID(t.ids)
}

// connect has the clicks come through the running service, or else takes its place.
func (t *trial) connect(ctx context.Context, socket bool) (stop func(), err error) {
	transport := map[bool]string{false: "HTTP", true: "Socket Mode"}
	replicas, err := t.Replicas(ctx)
	switch {
	case errors.Is(err, bot.ErrSilentService):
		return nil, fmt.Errorf("%w, so doctor might take its clicks; upgrade it or stop it", err)
	case err != nil:
		return nil, errors.New("it cannot ask Redis whether a service is running")
	case len(replicas) > 0:
		t.report.say(OK, "transport", "%s, through %s", transport[replicas[0].Socket], figures.Count(len(replicas), "running replica"))
		return func() {}, nil
	}
	if stop, err = t.Receive(ctx); err == nil {
		t.report.say(OK, "transport", "%s, with no service running", transport[socket])
	}
	return stop, err
}

func (t *trial) run(ctx context.Context, user string) error {
	if err := t.identify(ctx, user); err != nil {
		return err
	}
	all := samples(t.user, t.newID)
	for i, sample := range all {
		problem, err := t.try(ctx, sample, fmt.Sprintf("Test %d of %d", i+1, len(all)))
		switch {
		case err != nil:
			return fmt.Errorf("it stopped at the card %q: %w", sample.kind, err)
		case problem != "":
			t.report.say(Fail, sample.kind, "%s", problem)
		default:
			t.report.say(OK, sample.kind, "posted, answered and updated; what came back is what was sent")
		}
	}
	t.prompt("That was the last card. Checking threads and events.")
	return t.tryThreads(ctx)
}

func (t *trial) identify(ctx context.Context, name string) error {
	if name != "" {
		person, err := t.Person(ctx, name)
		if t.user = person.ID; err != nil {
			return errors.New(refusal(err))
		} else if person.Membership != request.Member && person.Membership != request.Guest {
			return errors.New("--user names nobody in the workspace; give your email, or the member ID from your profile's menu")
		}
		return nil
	}
	t.prompt("Type this anywhere in Slack: " + t.Command())
	err := t.await(ctx, tapWithin, func(action bot.TestAction) bool {
		t.user = action.User
		return t.user != ""
	})
	if err != nil {
		return fmt.Errorf("the slash command: %w. With --user, the cards are tried without it", err)
	}
	t.report.say(OK, "command", "the slash command arrives")
	return nil
}

var errNothingCame = errors.New("nothing arrived from Slack in time; check the app's request URLs, or that Socket Mode is on")

// await passes what arrives to done, until that reports true.
func (t *trial) await(ctx context.Context, within time.Duration, done func(bot.TestAction) bool) error {
	for over := time.After(within); ; {
		select {
		case action := <-t.Received():
			if t.deleted = t.deleted || action.User == ""; done(action) {
				return nil
			}
		case <-over:
			return errNothingCame
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// post sends a message under a line of instructions, and notes it for the clean-up.
func (t *trial) post(ctx context.Context, to request.Message, line string, message blocks.Message) (request.Card, error) {
	heading := slack.NewSectionBlock(slack.NewTextBlockObject(slack.PlainTextType, line, false, false), nil, nil, slack.SectionBlockOptionBlockID(t.newID()))
	card, err := t.Post(ctx, to, blocks.Message{Text: line, Blocks: slices.Concat([]slack.Block{heading}, message.Blocks)})
	if err == nil {
		t.posted = append(t.posted, card.Message)
	}
	return card, err
}

// try takes the person through one card. It returns what went wrong with that, or an error if no other would fare better.
func (t *trial) try(ctx context.Context, s sample, title string) (problem string, err error) {
	message := s.draw()
	sent := contentsOf(message.Blocks)
	wanted, ok := sent.button(s.verb)
	if !ok {
		return fmt.Sprintf("the card was drawn without the button %q", s.verb), nil
	}
	task := fmt.Sprintf("%s: tap %q", title, wanted.label)
	if s.form != nil {
		task += ", " + s.form.task
	}
	card, err := t.post(ctx, request.Message{Channel: t.user}, task+". Nothing will run.", message)
	if slackerr.BadContent(err) {
		return "the card: " + refusal(err), nil
	} else if err != nil {
		return "", errors.New(refusal(err))
	}
	t.prompt(task + ", in your DM with the app.")

	var modal slack.ModalViewRequest
	err = t.await(ctx, tapWithin, func(action bot.TestAction) bool {
		var in bot.Interaction
		switch {
		case action.User != t.user || json.Unmarshal(action.Interaction, &in) != nil:
			return false
		case in.Type == "view_submission":
			// A form of an earlier card may still be open on another device.
			if s.form == nil || in.View.CallbackID != modal.CallbackID {
				return false
			}
			problem = cmp.Or(problem, difference("the form's metadata", modal.PrivateMetadata, in.View.PrivateMetadata), s.form.check(s.requests[0], in))
			return true
		case len(in.Actions) != 1 || in.Container.MessageTs != card.TS:
			return false
		case !sameVerb(in.Actions[0].ActionID, wanted.actionID):
			t.prompt(fmt.Sprintf("That was another button. Tap %q.", wanted.label))
			return false
		}
		if problem = checkClick(in, card, sent); s.form == nil {
			return true
		}
		modal = s.form.draw(s.requests[0])
		if err := t.Open(ctx, in, modal); err != nil {
			problem = cmp.Or(problem, "the form: "+refusal(err))
			return true
		}
		return false
	})
	if err != nil {
		return "", err
	}
	s.close()
	if err := t.Update(ctx, card.Message, s.draw()); err != nil {
		problem = cmp.Or(problem, "the update: "+refusal(err))
	}
	return problem, nil
}

// sameVerb takes any of a question's choices for the first.
func sameVerb(actionID, wanted string) bool {
	const digits = "0123456789"
	return strings.TrimRight(actionID, digits) == strings.TrimRight(wanted, digits)
}

func checkClick(in bot.Interaction, card request.Card, sent contents) string {
	tapped := in.Actions[0]
	switch {
	case in.Container.ChannelID != card.Channel:
		return "the click names another conversation than the post's answer did"
	case !slices.ContainsFunc(sent.buttons, func(b button) bool { return b.actionID == tapped.ActionID && b.value == tapped.Value }):
		return fmt.Sprintf("the click brought the value %+q, which no button had", tapped.Value)
	default:
		return sent.changedIn(contentsOf(in.Message.Blocks))
	}
}

// tryThreads checks the two ways in which the service learns that a card has been deleted.
func (t *trial) tryThreads(ctx context.Context) error {
	const line = "A test of threads. There is nothing to do."
	root, err := t.post(ctx, request.Message{Channel: t.user}, line, blocks.Message{})
	var reply, orphan request.Card
	if err == nil {
		reply, err = t.post(ctx, root.Message, line, blocks.Message{})
	}
	if err == nil {
		err = errors.Join(t.remove(ctx, reply.Message), t.remove(ctx, root.Message))
	}
	if err == nil {
		orphan, err = t.post(ctx, root.Message, line, blocks.Message{})
	}
	switch {
	case err != nil:
		t.report.say(Fail, "thread", "%s", refusal(err))
		return nil
	case reply.ThreadTS != root.TS:
		t.report.say(Fail, "thread", "the answer to a reply does not name its thread, so a reminder would take its card for deleted")
	case orphan.ThreadTS != "":
		t.report.say(Warn, "thread", "a reply to a deleted message stays in its thread, so only an event shows that a card is gone")
	default:
		t.report.say(OK, "thread", "a reply names its thread, and one to a deleted message does not")
	}
	if !t.deleted {
		err = t.await(ctx, eventWithin, func(bot.TestAction) bool { return t.deleted })
	}
	if t.deleted {
		t.report.say(OK, "events", "Slack tells of a deleted message")
	} else if ctx.Err() == nil {
		t.report.say(Warn, "events", "Slack did not tell of a deleted message, so a deleted card comes back only with its reminder, and hosted agents "+
			"may hear nothing. Compare the app's Event Subscriptions with deploy/slack-manifest.json")
		return nil
	}
	return err
}

func (t *trial) remove(ctx context.Context, message request.Message) error {
	err := t.Delete(ctx, message)
	if err == nil || slackerr.Code(err) == "message_not_found" {
		t.posted = slices.DeleteFunc(t.posted, func(other request.Message) bool { return other == message })
		return nil
	}
	return err
}

// cleanUp deletes what was posted, also after an interruption.
func (t *trial) cleanUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpWithin)
	defer cancel()
	var failure error
	for _, message := range slices.Backward(slices.Clone(t.posted)) {
		failure = cmp.Or(t.remove(ctx, message), failure)
	}
	if failure != nil {
		t.report.say(Warn, "clean-up", "your DM keeps %s, whose buttons do nothing. %s", figures.Count(len(t.posted), "test message"), refusal(failure))
	} else {
		t.report.say(OK, "clean-up", "no test message is left")
	}
}

// refusal gives Slack's own words for a failure. The error's text could hold an address.
func refusal(err error) string {
	answer, _ := errors.AsType[slack.SlackErrorResponse](err)
	return strings.Join(append([]string{slackerr.Advice(err, "your DM")}, answer.ResponseMetadata.Messages...), " ")
}
