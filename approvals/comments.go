package approvals

import (
	"context"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Comment adds an approver's message in a card's thread to the request.
func (s *Service) Comment(ctx context.Context, id string, remark request.Remark) error {
	_, err := s.apply(ctx, id, func(t *request.Transition) error { return t.Comment(remark) })
	return err
}

// Reply adds an outside agent's comment, which answers every question so far.
func (s *Service) Reply(ctx context.Context, agent, id, text string) (*request.Request, error) {
	return s.applyForAgent(ctx, agent, id, func(t *request.Transition) error {
		if t.After().Hosted {
			return request.Refuse(request.Forbidden, "This is a hosted agent's request, and its model answers for it.")
		}
		return t.Reply(text, len(t.After().Comments), false)
	})
}

// Answer adds a hosted agent's answer to the questions that seen holds. isCopy is as in [request.Comment].
func (s *Service) Answer(ctx context.Context, seen *request.Request, text string, isCopy bool) error {
	_, err := s.apply(ctx, seen.ID, func(t *request.Transition) error { return t.Reply(text, len(seen.Comments), isCopy) })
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
