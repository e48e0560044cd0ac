package gate

import (
	"context"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// replyArgument carries a model's answer to an approver. The gateway offers only its
// servers' tools, so the answer comes with the repeated call, and is no part of that call.
const replyArgument = "gatepost_reply"

const howToReply = `To answer, add the argument "` + replyArgument + `" with your answer when you call again. ` +
	"Gatepost takes it out and posts it under the card; the tool never sees it."

// withoutReply takes the answer out of a call's arguments.
func withoutReply(call Call) (_ Call, reply string) {
	args := rpc.Members(call.Args)
	if args.Get(replyArgument) != nil {
		call.Args = args.With(replyArgument, nil).JSON()
	}
	return call, args.Text(replyArgument)
}

// postReply posts the call's answer, if there is a question for it. A refusal is kept for the model, and ends no wait.
func (c *gatedCall) postReply(reply string) error {
	if reply == "" || c.request.questions() == nil {
		return nil
	}
	err := retry(c.waitCtx, func(ctx context.Context) error {
		t, err := c.Service.reply(ctx, c.request.ID, reply)
		if err == nil {
			c.request.Comments = t.Comments
		}
		return err
	})
	if refusal, ok := errors.AsType[*request.Error](err); ok && !transient(err) {
		c.replyRefused = "Your answer was not posted. " + refusal.Message + " "
		return nil
	}
	if c.request.Claim != nil {
		return nil // the lease is running, and the call comes first
	}
	return err
}

func (t snapshot) questions() (questions []outcome.Question) {
	for _, comment := range t.Comments {
		if comment.Unanswered() {
			questions = append(questions, outcome.Question{By: comment.By, Text: comment.Text})
		}
	}
	return questions
}

func (t snapshot) hasNewQuestion() bool {
	return slices.ContainsFunc(t.Comments, func(c gatepost.Comment) bool { return c.Question == string(request.QuestionNew) })
}
