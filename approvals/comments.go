package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Comment adds a message to those of the requests in its thread that are open and
// have its author as an approver. Failing those, the first of their decided ones gets it.
func (s *Service) Comment(ctx context.Context, inThread []*request.Request, remark request.Remark) error {
	var open, decided []string
	facts := &request.Facts{}
	for _, r := range inThread {
		switch t, takes := s.askAbout(ctx, facts, r, remark.By, (*request.Transition).TakesCommentFrom); {
		case t.Err() != nil:
			return t.Err()
		case takes && r.Open():
			open = append(open, r.ID)
		case takes:
			decided = append(decided, r.ID)
		}
	}
	if open == nil && decided == nil {
		return request.ErrNotApprover
	} else if open == nil {
		open = decided[:1]
	}
	add := func(id string, remark request.Remark) error {
		_, err := s.apply(ctx, id, func(t *request.Transition) error { return t.Comment(remark) })
		return err
	}
	// The first request comes last, since its job looks for the copies.
	copied := remark
	copied.Copy = true
	for _, id := range open[1:] {
		if err := add(id, copied); err == nil {
			remark.CopiedTo = append(remark.CopiedTo, id)
		} else if !refusedForGood(err) {
			return err
		}
	}
	return add(open[0], remark)
}

func refusedForGood(err error) bool {
	code := request.CodeOf(err)
	return code != "" && code != request.Unavailable
}

// Reply adds an outside agent's comment.
func (s *Service) Reply(ctx context.Context, agent, id, text string) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, func(t *request.Transition) error {
		if t.After().Hosted {
			return request.Refuse(request.Forbidden, "This is a hosted agent's request, and its model answers for it.")
		}
		return t.Reply(text)
	})
}

// Answer adds a hosted agent's answer to the questions that were awaited in seen, there and where they were copied to.
func (s *Service) Answer(ctx context.Context, seen *request.Request, text string) error {
	var latest request.Comment
	for _, comment := range seen.Comments {
		if comment.Awaited() {
			latest = comment
		}
	}
	answer := func(t *request.Transition) error { return t.Answer(text, latest) }
	for _, id := range latest.CopiedTo {
		if _, err := s.apply(ctx, id, answer); err != nil && !refusedForGood(err) {
			return err
		}
	}
	_, err := s.apply(ctx, seen.ID, answer)
	return err
}

// WaitForQuestions is Wait for an agent that answers questions. It also returns at once with a question
// that no such wait has returned yet, and notes that the agent has it.
func (s *Service) WaitForQuestions(ctx context.Context, agent, id string, until <-chan struct{}) (*request.Request, error) {
	r, err := s.waitFor(ctx, agent, id, until, (*request.Request).HasNewQuestion)
	if err != nil || r.Status != request.Pending || !r.HasNewQuestion() {
		return r, err
	}
	var fetched []request.Comment
	r, err = s.apply(ctx, id, func(t *request.Transition) error {
		fetched = t.Before().Comments
		t.QuestionsRead()
		return nil
	})
	if err != nil {
		return nil, err
	}
	r = r.Clone()
	r.Comments = fetched // in which the caller can tell the new questions
	return r, nil
}

// Excuse notes that the author of a request's comment i has been told not to wait for an answer.
func (s *Service) Excuse(ctx context.Context, id string, i int) error {
	return s.update(ctx, id, func(t *request.Transition) { t.Excuse(i) })
}

// ReplyPosted records a message that shows a request's comment i.
func (s *Service) ReplyPosted(ctx context.Context, id string, i int, posted request.Message) error {
	return s.update(ctx, id, func(t *request.Transition) { t.ReplyPosted(i, posted) })
}

// ReplyBlanked forgets such a message once it has been overwritten.
func (s *Service) ReplyBlanked(ctx context.Context, id string, i int, blanked request.Message) error {
	return s.update(ctx, id, func(t *request.Transition) { t.ReplyBlanked(i, blanked) })
}
