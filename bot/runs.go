package bot

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

func runStatus(run *agent.Run, calls ...*request.Request) blocks.Message {
	return blocks.RunStatus(blocks.Run{
		ID: run.ID, Agent: run.Agent, Status: string(run.Status), Steps: run.Steps, Queued: run.Queued,
		Pausing: run.Pausing, HaltedBy: run.HaltedBy, ForkedFrom: run.ForkedFrom,
		Calls: calls, Tokens: run.Tokens.Total(), StepTokens: run.StepTokens,
	})
}

// updateStatus draws a run's status message as the run is now.
func (b *Bot) updateStatus(ctx context.Context, id string) (again time.Time, err error) {
	run, err := b.Host.Get(ctx, id)
	if request.CodeOf(err) == request.NotFound {
		return again, b.blankErased(ctx, id)
	}
	if err != nil || run.StatusMessage.TS == "" {
		return again, err
	}
	calls, err := b.Host.Calls(ctx, run)
	if err != nil {
		return again, err
	}
	err = b.Slack.update(ctx, run.StatusMessage, runStatus(run, calls...), run.Agent)
	if slackerr.BadContent(err) && len(calls) > 0 { // its buttons matter more than its tasks
		err = b.Slack.update(ctx, run.StatusMessage, runStatus(run), run.Agent)
	}
	if slackerr.Gone(err) {
		b.Log.Warn("a run's status message can no longer be updated", "run", id, "error", err)
		err = b.Host.StatusLost(ctx, id, run.StatusMessage)
	}
	return again, err
}

// blankErased overwrites the messages of a run that has been erased.
func (b *Bot) blankErased(ctx context.Context, id string) error {
	messages, err := b.Host.ToBlank(ctx, id)
	for _, message := range messages {
		failure := b.Slack.update(ctx, message, blocks.Plain("An operator erased this run."), "")
		if failure == nil || slackerr.Gone(failure) {
			failure = b.Host.Blanked(ctx, id, message)
		}
		if _, limited := errors.AsType[pace.LaterError](failure); limited {
			return failure
		}
		err = errors.Join(err, failure)
	}
	return err
}

// onRunClick does what a button of a status message asks, and returns what follows the acknowledgement.
func (b *Bot) onRunClick(ctx context.Context, in interaction, verb blocks.Verb) func(context.Context) {
	id, by := in.Actions[0].Value, agent.Commander{Person: in.person}
	err := b.Approvals.CheckConfig(ctx, id)
	switch {
	case err != nil:
	case verb == blocks.PauseRun:
		_, err = b.Host.Pause(ctx, id, by)
	case verb == blocks.ResumeRun:
		_, err = b.Host.Resume(ctx, id, by)
	case verb == blocks.StopRun:
		_, err = b.Host.Stop(ctx, id, by)
	case verb == blocks.OpenRewind:
		var steps []agent.Step
		if steps, err = b.Host.Steps(ctx, id, by); err == nil && len(steps) > 0 {
			tools := lists.Map(steps, func(step agent.Step) []string { return step.Tools })
			return b.answerClick(in, new(blocks.RewindModal(id, tools)), "")
		}
		err = cmp.Or[error](err, request.Refuse(request.Forbidden, "The run has not taken a step yet, so there is nothing to rewind."))
	default:
		err = blocks.ErrNotControl
	}
	if err != nil {
		return b.answerClick(in, nil, b.explain(nil, err))
	}
	return b.answerClick(in, nil, "")
}

// onRewind forks a run, once for each form that was opened.
func (b *Bot) onRewind(ctx context.Context, in interaction) inbound.Answer {
	step, correction, problems := blocks.ReadRewind(in.View.State)
	if len(problems) > 0 {
		return inbound.Answer{Body: slack.NewErrorsViewSubmissionResponse(problems)}
	}
	id := in.View.PrivateMetadata
	err := b.Approvals.CheckConfig(ctx, id)
	if err == nil {
		_, _, err = b.Host.Rewind(ctx, agent.Rewind{RunID: id, By: agent.Commander{Person: in.person}, Key: in.View.ID, Step: step, Correction: correction})
	}
	if request.CodeOf(err) == request.KeyReused {
		err = request.Refuse(request.Forbidden, "This form has already rewound the run. Press Rewind again for another fork.")
	}
	if err != nil {
		return inbound.Answer{Body: b.refuseSubmission(in, nil, err)}
	}
	return inbound.Answer{}
}

// sendReplies posts a run's queued replies in its thread, in order. Its status
// message comes first, and starts the thread if there is none.
func (b *Bot) sendReplies(ctx context.Context, id string) (again time.Time, err error) {
	run, err := b.Host.Get(ctx, id)
	if err != nil || run.Channel == "" {
		return again, err
	}
	if run.StatusMessage.TS == "" {
		switch posted, err := b.Slack.post(ctx, placeOf(run), runStatus(run), pace.Call{}); {
		case err == nil:
			return b.Store.Now(), b.Host.StatusPosted(ctx, id, posted) // and again, with the thread
		case slackerr.Gone(err), slackerr.Restricted(err):
			b.Log.Error("a run's status cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		default:
			return again, err
		}
	}
	for _, reply := range run.Replies {
		posted, err := b.sendReply(ctx, run, reply)
		if slackerr.Gone(err) || slackerr.Restricted(err) {
			b.Log.Error("a run's reply cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		} else if err != nil {
			return again, err
		}
		if err := b.Host.ReplySent(ctx, id, reply.Seq, posted...); err != nil {
			return again, err
		}
	}
	return again, nil
}

// placeOf is a run's thread, or its channel while it has none.
func placeOf(run *agent.Run) request.Message {
	return cmp.Or(run.Thread, request.Message{Channel: run.Channel})
}

// sayToRun posts in a run's thread or, if that has been locked or archived, to the person who started the run.
func (b *Bot) sayToRun(ctx context.Context, run *agent.Run, message blocks.Message) (request.Message, error) {
	posted, refusal := b.Slack.post(ctx, placeOf(run), message, pace.Call{})
	if run.Thread.TS == "" || !slackerr.Gone(refusal) && !slackerr.Restricted(refusal) {
		return posted, refusal
	}
	user, err := b.memberID(ctx, run.Requester)
	if err != nil || user == "" {
		return posted, cmp.Or(err, refusal)
	}
	return b.Slack.post(ctx, request.Message{Channel: user}, message, pace.Call{})
}

func (b *Bot) sendReply(ctx context.Context, run *agent.Run, reply agent.Reply) ([]request.Message, error) {
	if !reply.FromModel {
		return b.sendAll(ctx, run, blocks.Plain(reply.Text))
	}
	posted, err := b.sendAll(ctx, run, blocks.Answer(reply.Text)...)
	if !slackerr.BadContent(err) {
		return posted, err
	}
	b.Log.Warn("Slack refused an answer's formatting, so it is posted as it was written", "run", run.ID, "error", err)
	literal, err := b.sendAll(ctx, run, blocks.LiteralAnswer(reply.Text)...)
	return append(posted, literal...), err
}

func (b *Bot) sendAll(ctx context.Context, run *agent.Run, messages ...blocks.Message) (posted []request.Message, err error) {
	at, err := b.sayToRun(ctx, run, messages[0])
	// The rest of a long answer waits out the rate limit here: running the job again would repeat its start.
	for err == nil {
		if posted = append(posted, at); len(posted) == len(messages) {
			break
		}
		for at, err = b.sayToRun(ctx, run, messages[len(posted)]); waitsOut(ctx, err); {
			at, err = b.sayToRun(ctx, run, messages[len(posted)])
		}
	}
	return posted, err
}

// linkFromRun points a hosted run's thread at a card.
func (b *Bot) linkFromRun(ctx context.Context, r *request.Request) error {
	run, err := b.Host.Get(ctx, r.RunID)
	switch {
	case err != nil:
		return err
	case len(run.Replies) > 0:
		return pace.LaterError{After: 250 * time.Millisecond} // what the run said before it asked comes first
	case run.Thread == (request.Message{}), len(r.SharedCardIDs) > 0 && r.SharedCardIDs[0] != r.ID:
		return nil // no thread could be opened, or the card's first request links it
	}
	_, err = b.sayToRun(ctx, run, blocks.Notice(r.SeenBy(run.Requester), request.NoticeLink, nil))
	return err
}
