package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

const (
	// fetchTime is how long an outside agent has to fetch a question. One that takes them is seldom between two polls for longer.
	fetchTime = 2 * time.Second
	// answerTime is how long it then has to answer, before the person is told not to wait.
	answerTime = 2 * time.Minute
)

// commentUnderCard records a reply to a card, and reports whether its thread is a card's.
func (b *Bot) commentUnderCard(ctx context.Context, remark request.Remark) (isCard bool, err error) {
	requests, err := b.requestsUnder(ctx, remark.Thread)
	if err != nil || len(requests) == 0 {
		return false, err
	}
	return true, b.Approvals.Comment(ctx, requests, remark)
}

// commentInRun records a message in a run's thread on each card that is open there,
// since nothing says which it means. It reports whether the agent is to answer it as a question.
func (b *Bot) commentInRun(ctx context.Context, run *agent.Run, remark request.Remark, runHears bool) (asked bool, err error) {
	requests, err := b.Host.CardsIn(ctx, run)
	if err != nil || len(requests) == 0 {
		return false, err
	}
	// A run that does not wait for its cards reads its users' messages at once, and answers them itself.
	waits := slices.ContainsFunc(requests, func(r *request.Request) bool { return !r.Gate.Queued })
	remark.Aside = remark.Aside || runHears && !waits
	err = b.Approvals.Comment(ctx, requests, remark)
	if code := request.CodeOf(err); code == request.Forbidden || runHears && code != "" && code != request.Unavailable {
		return false, nil // it is still a message in the run's thread
	}
	return err == nil && !remark.Aside, err
}

// tendThread posts what a request's agent has written, and sees that each question
// under its card gets an answer, or word that none is coming.
func (b *Bot) tendThread(ctx context.Context, id string) (again time.Time, err error) {
	r, err := b.Approvals.GetReplicated(ctx, id)
	if err != nil {
		return again, unlessGone(err)
	}
	if r.Erased() {
		return again, b.blankReplies(ctx, r)
	}
	if err := b.postReplies(ctx, r); err != nil || !slices.ContainsFunc(r.Comments, request.Comment.Awaited) {
		return again, err
	}
	if r.Hosted {
		return again, b.answerForHosted(ctx, r)
	}
	for i, comment := range r.Comments {
		if !comment.Awaited() {
			continue
		}
		why, due, err := b.whyNoAnswer(ctx, r, comment)
		if err == nil && due.After(b.Store.Now()) {
			again = slices.MinFunc([]time.Time{cmp.Or(again, due), due}, time.Time.Compare)
		} else if err == nil {
			err = b.excuse(ctx, r, i, why)
		}
		if err != nil {
			return time.Time{}, err
		}
	}
	return again, nil
}

func unlessGone(err error) error {
	if request.CodeOf(err) == request.NotFound {
		return nil
	}
	return err
}

func (b *Bot) answerForHosted(ctx context.Context, r *request.Request) error {
	text, err := b.Host.Explain(ctx, r)
	if err == nil {
		err = b.Approvals.Answer(ctx, r, text)
	}
	refusal, refused := errors.AsType[*request.Error](err)
	if !refused || refusal.Code == request.Unavailable {
		return err
	}
	for i, comment := range r.Comments {
		if comment.Awaited() {
			if err := b.excuse(ctx, r, i, refusal.Message); err != nil {
				return err
			}
		}
	}
	return nil
}

// whyNoAnswer says what to tell a person whose question an outside agent has not answered, and when. It may be nothing.
func (b *Bot) whyNoAnswer(ctx context.Context, r *request.Request, question request.Comment) (why string, due time.Time, err error) {
	sharers, err := b.getAll(ctx, question.CopiedTo)
	if err != nil {
		return "", due, err
	}
	pending, reading := false, b.Config().Agents[r.Agent].Webhook != nil
	for _, sharer := range append(sharers, r) {
		pending = pending || sharer.Status == request.Pending && sharer.Undoes == nil
		for _, comment := range sharer.Comments {
			if comment.TS == question.TS && comment.Question == request.QuestionAnswered {
				return "", due, nil
			}
			reading = reading || comment.Question == request.QuestionRead // if not this one, then one before it
		}
	}
	switch {
	case !pending:
		return "The agent is no longer waiting for a decision on this, so it will not answer.", due, nil
	case reading:
		return "The agent was given your question, but has not answered in two minutes. Do not wait for it.", question.At.Add(answerTime), nil
	default:
		return "The agent is not taking questions now, so expect no answer. If one does come, it will be here.", question.At.Add(fetchTime), nil
	}
}

// excuse tells the author of a request's comment i why no answer is coming, unless why is empty.
func (b *Bot) excuse(ctx context.Context, r *request.Request, i int, why string) error {
	if why != "" {
		if _, err := b.postInThread(ctx, r, r.Comments[i].Threads[0], blocks.NoAnswer(r, why)); err != nil {
			return err
		}
	}
	return b.Approvals.Excuse(ctx, r.ID, i)
}

func (b *Bot) postReplies(ctx context.Context, r *request.Request) error {
	for i, comment := range r.Comments {
		for _, thread := range r.Unposted(comment) {
			sharers, err := b.getAll(ctx, r.SharedCardIDs)
			if err != nil {
				return err
			}
			posted, err := b.postInThread(ctx, r, thread, blocks.Reply(r, comment, sharers))
			if err == nil { // only this replica knows of the message, which an erasure must find
				err = b.Approvals.ReplyPosted(context.WithoutCancel(ctx), r.ID, i, posted)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// postInThread returns a message without a TS where the thread takes none, or is gone.
func (b *Bot) postInThread(ctx context.Context, r *request.Request, thread request.Message, message blocks.Message) (request.Message, error) {
	posted, err := b.Slack.postMessage(ctx, thread, message, pace.Call{Urgent: true, Agent: r.Agent})
	switch {
	case slackerr.Lasting(err):
		b.Log.Warn("cannot write under a card. "+slackerr.Advice(err, thread.Channel), "request", r.ID)
	case err != nil || posted.ThreadTS != "":
		return posted.Message, err
	default: // Slack puts a reply to a deleted card in the channel
		if err := b.Slack.delete(ctx, posted.Message); err != nil {
			b.Log.Warn("cannot remove a reply to a deleted card", "request", r.ID, "error", err)
			return posted.Message, nil
		}
	}
	return request.Message{Channel: thread.Channel}, nil
}

// blankReplies overwrites the agent's comments in Slack after an erasure. People's own messages are not the app's to change.
func (b *Bot) blankReplies(ctx context.Context, r *request.Request) error {
	for i, comment := range r.Comments {
		for _, posted := range comment.Posted {
			var err error
			if posted.TS != "" {
				err = b.Slack.update(ctx, posted, blocks.Plain("An operator erased this comment."), r.Agent)
			}
			if err == nil || slackerr.Gone(err) {
				err = b.Approvals.ReplyBlanked(ctx, r.ID, i, posted)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// getAll returns those of the requests that are still kept.
func (b *Bot) getAll(ctx context.Context, ids []string) (requests []*request.Request, err error) {
	for _, id := range ids {
		if r, err := b.Approvals.Get(ctx, id); err == nil {
			requests = append(requests, r)
		} else if unlessGone(err) != nil {
			return nil, err
		}
	}
	return requests, nil
}
