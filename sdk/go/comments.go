package gatepost

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Reply writes under a request's card, as the agent, and so answers its
// questions. The text is shown literally, and may have 3,000 characters. It decides nothing.
func (c *Client) Reply(ctx context.Context, id, text string) (*Request, error) {
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/comments", body: map[string]string{"text": text}})
}

// WaitForQuestion is [Client.Wait] for a caller that answers approvers. It also
// returns, with the request still [Pending], when that has a new question.
func (c *Client) WaitForQuestion(ctx context.Context, id string) (*Request, error) {
	return c.wait(ctx, id, true, func(r *Request) bool {
		return slices.ContainsFunc(r.Comments, func(comment Comment) bool { return comment.Question == "new" })
	})
}

// Questions returns the comments that await [Client.Reply].
func (r *Request) Questions() []Comment {
	return slices.DeleteFunc(slices.Clone(r.Comments), func(comment Comment) bool { return !comment.Unanswered() })
}

// await waits for the decision, and passes each question to OnQuestion once.
func (e *execution) await(ctx context.Context, id string) (*Request, error) {
	heard := 0
	return e.client.wait(ctx, id, e.call.OnQuestion != nil, func(r *Request) bool {
		e.see(r)
		var answers []string
		for ; heard < len(r.Comments) && e.call.OnQuestion != nil; heard++ {
			if comment := r.Comments[heard]; comment.Unanswered() {
				answers = append(answers, e.call.OnQuestion(ctx, r, comment))
			}
		}
		if text := strings.TrimSpace(strings.Join(answers, "\n\n")); text != "" {
			e.reply(ctx, id, text)
		}
		return false
	})
}

// replyTime is how long a reply may keep the caller from its wait.
const replyTime = time.Minute

// reply only logs a failure, since the call can still be approved.
func (e *execution) reply(ctx context.Context, id, text string) {
	ctx, cancel := context.WithTimeout(ctx, replyTime)
	defer cancel()
	if _, err := e.client.Reply(ctx, id, text); err != nil {
		slog.WarnContext(ctx, "gatepost: an answer to an approver was not posted", "request", id, "error", err)
	}
}
