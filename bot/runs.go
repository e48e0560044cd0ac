package bot

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

func statusOf(run *agent.Run) blocks.Message {
	return blocks.RunStatus(blocks.Run{
		ID: run.ID, Agent: run.Agent, Status: string(run.Status), Steps: run.Steps, Queued: run.Queued,
		Pausing: run.Pausing, HaltedBy: run.HaltedBy, ForkedFrom: run.ForkedFrom,
	})
}

// updateStatus draws a run's status message as the run is now.
func (b *Bot) updateStatus(ctx context.Context, id string) (again time.Time, err error) {
	run, err := b.host.Get(ctx, id)
	if err != nil || run.StatusMessage.TS == "" {
		return again, err
	}
	if err = b.slack.update(ctx, run.StatusMessage, statusOf(run), run.Agent); slackerr.Gone(err) {
		b.log.Warn("a run's status message can no longer be updated", "run", id, "error", err)
		err = b.host.StatusLost(ctx, id, run.StatusMessage)
	}
	return again, err
}

// onRunClick does what a button of a status message asks, and returns what follows the acknowledgement.
func (b *Bot) onRunClick(ctx context.Context, in interaction, verb blocks.Verb) func(context.Context) {
	id, by := in.Actions[0].Value, agent.Commander{Person: in.person}
	if err := b.gate.CheckConfig(ctx, id); err != nil {
		return func(ctx context.Context) { b.tell(ctx, in, b.explain(nil, err)) }
	}
	var steps []agent.Step
	var err error
	switch verb {
	case blocks.PauseRun:
		_, err = b.host.Pause(ctx, id, by)
	case blocks.ResumeRun:
		_, err = b.host.Resume(ctx, id, by)
	case blocks.StopRun:
		_, err = b.host.Stop(ctx, id, by)
	case blocks.OpenRewind:
		if steps, err = b.host.Steps(ctx, id, by); err == nil && len(steps) == 0 {
			err = decline("The run has not taken a step yet, so there is nothing to rewind.")
		}
	default:
		err = blocks.ErrNotControl
	}
	return func(ctx context.Context) {
		if err != nil {
			b.tell(ctx, in, b.explain(nil, err))
		} else if verb == blocks.OpenRewind {
			b.openRewind(ctx, in, id, steps)
		}
	}
}

func (b *Bot) openRewind(ctx context.Context, in interaction, id string, steps []agent.Step) {
	tools := make([][]string, len(steps))
	for i, step := range steps {
		tools[i] = step.Tools
	}
	if err := b.showModal(ctx, in, blocks.RewindModal(id, tools)); err != nil {
		b.log.Warn("cannot open a modal", "run", id, "error", err)
		b.tell(ctx, in, "Slack did not open the form in time. Please click again.")
	}
}

// onRewind forks a run, once for each form that was opened.
func (b *Bot) onRewind(ctx context.Context, in interaction) inbound.Answer {
	step, correction, problems := blocks.ReadRewind(in.View.State)
	if len(problems) > 0 {
		return inbound.Answer{Body: slack.NewErrorsViewSubmissionResponse(problems)}
	}
	if err := b.gate.CheckConfig(ctx, in.View.PrivateMetadata); err != nil {
		return inbound.Answer{Body: b.objection(in, nil, err)}
	}
	_, _, err := b.host.Rewind(ctx, agent.Rewind{
		RunID: in.View.PrivateMetadata, By: agent.Commander{Person: in.person}, Key: in.View.ID, Step: step, Correction: correction,
	})
	if approvals.CodeOf(err) == approvals.KeyReused {
		err = decline("This form has already rewound the run. Press Rewind again for another fork.")
	}
	if err != nil {
		return inbound.Answer{Body: b.objection(in, nil, err)}
	}
	return inbound.Answer{}
}

// sendReplies says in a run's thread what the run owes, in order. Its status
// message comes first, and starts the thread if there is none.
func (b *Bot) sendReplies(ctx context.Context, id string) (again time.Time, err error) {
	run, err := b.host.Get(ctx, id)
	if err != nil {
		return again, err
	}
	if run.StatusMessage.TS == "" {
		switch posted, err := b.slack.post(ctx, placeOf(run), statusOf(run), false); {
		case err == nil:
			return b.store.Now(), b.host.StatusPosted(ctx, id, posted) // and again, with the thread
		case slackerr.Gone(err):
			b.log.Error("a run's status cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		default:
			return again, err
		}
	}
	for _, reply := range run.Replies {
		if err := b.sendReply(ctx, placeOf(run), reply); slackerr.Gone(err) {
			b.log.Error("a run's reply cannot be delivered. "+slackerr.Advice(err, run.Channel), "run", id)
		} else if err != nil {
			return again, err
		}
		if err := b.host.ReplySent(ctx, id, reply.Seq); err != nil {
			return again, err
		}
	}
	return again, nil
}

// placeOf is a run's thread, or its channel while it has none.
func placeOf(run *agent.Run) approvals.Message {
	return cmp.Or(run.Thread, approvals.Message{Channel: run.Channel})
}

func (b *Bot) sendReply(ctx context.Context, to approvals.Message, reply agent.Reply) error {
	messages := []blocks.Message{blocks.Plain(reply.Text)}
	if reply.FromModel {
		messages = blocks.Answer(reply.Text)
	}
	if _, err := b.slack.post(ctx, to, messages[0], false); err != nil {
		return err
	}
	// The rest of a long answer waits here for its turn: coming back later would repeat its start.
	for rest := messages[1:]; len(rest) > 0; {
		_, err := b.slack.post(ctx, to, rest[0], false)
		later, mustWait := errors.AsType[pace.LaterError](err)
		if err != nil && !mustWait {
			return err
		} else if !mustWait {
			rest = rest[1:]
		}
		select {
		case <-time.After(later.After):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// linkFromRun points a hosted run's thread at a card.
func (b *Bot) linkFromRun(ctx context.Context, r *approvals.Request) error {
	run, err := b.host.Get(ctx, r.RunID)
	switch {
	case err != nil:
		return err
	case len(run.Replies) > 0:
		return pace.LaterError{After: 250 * time.Millisecond} // what the run said before it asked comes first
	case run.Thread == (approvals.Message{}), len(r.Mates) > 0 && r.Mates[0] != r.ID:
		return nil // no thread could be opened, or the card's first request links it
	}
	_, err = b.slack.post(ctx, run.Thread, blocks.Notice(r, approvals.NoticeLink, nil), false)
	return err
}
