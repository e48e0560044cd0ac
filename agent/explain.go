package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// explainTime is how long a person is kept waiting for the model.
const explainTime = time.Minute

// Explain has a run's model answer the questions under the card of one of its requests. A refusal says why it cannot.
//
// The model reads a copy of the transcript, and only the text of its turn is used. Nothing but
// its tokens is written to the run, so whatever it is asked or answers, no call can come of it.
func (h *Host) Explain(ctx context.Context, req *request.Request) (string, error) {
	r, err := h.load(ctx, req.RunID)
	if request.CodeOf(err) == request.NotFound {
		return "", cannotExplain("its run is no longer kept")
	} else if err != nil {
		return "", err
	}
	agent := h.agents()[r.Agent]
	provider, err := llm.Named(r.Provider)
	switch {
	case err != nil || agent.Model == nil || !llm.SameVendor(agent.Model.Provider, r.Provider):
		return "", cannotExplain("Gatepost no longer has its model")
	case r.Status == Stopped:
		return "", cannotExplain("its run was stopped")
	case req.InThread() && (agent.ReviewOutput || len(r.Callers) > 0):
		return "", cannotExplain("its own words are not shown in this thread")
	}
	m := &model{host: h, run: r, agent: agent, provider: provider}
	prompt, _, err := m.prompt(ctx)
	if err != nil {
		return "", err
	}
	results, err := h.resultsSoFar(ctx, r)
	if err != nil {
		return "", err
	}
	prompt.Transcript = append(append(prompt.Transcript, provider.Answered(results)...), provider.Said(tellQuestions(req)))
	prompt.WordsOnly = true

	limited, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	turn, err := m.next(limited, prompt)
	unrecorded := h.update(ctx, r.id, func(c *change) error {
		c.Tokens = c.Tokens.Plus(m.spent)
		return nil
	})
	switch {
	case ctx.Err() != nil, unrecorded != nil:
		return "", cmp.Or(ctx.Err(), unrecorded)
	case errors.Is(err, errCeiling):
		return "", cannotExplain(errCeiling.Error())
	case err != nil || strings.TrimSpace(turn.Text) == "":
		h.log.Warn("a model gave no answer to a question under a card", "run", r.id, "request", req.ID, "error", err)
		return "", cannotExplain("its model gave no answer")
	}
	hidden, known, err := h.hiddenSoFar(ctx, r)
	if err == nil && !known {
		return "", cannotExplain("a part of its run has been erased")
	}
	text := []rune(plainMarks.Replace(hidden.Text(strings.TrimSpace(turn.Text))))
	if len(text) > request.MaxCommentLength {
		text = append(text[:request.MaxCommentLength-1], '…')
	}
	return string(text), err
}

func cannotExplain(why string) error {
	return request.Refuse(request.WrongStatus, "The agent cannot answer, because %s.", why)
}

// resultsSoFar answers each call of the open turn, since providers refuse a transcript that goes on without that.
func (h *Host) resultsSoFar(ctx context.Context, r *record) ([]llm.Result, error) {
	if r.Turn == nil || r.Turn.Review {
		return nil, nil
	}
	planned, err := readPart[plan](ctx, h.store, r.id, planPart(r.Messages))
	results := make([]llm.Result, len(planned.Calls))
	for i := 0; i < len(results) && err == nil; i++ {
		results[i] = llm.Result{CallID: planned.Calls[i].ID, Text: outcome.Prefix + "This call has no result yet."}
		if r.Turn.Calls[i].Answered {
			results[i].Text, err = readPart[string](ctx, h.store, r.id, resultPart(r.Messages, i))
		}
	}
	return results, err
}

// tellQuestions ends with the latest question, so that nothing of ours can be taken for a person's words.
func tellQuestions(req *request.Request) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%sThis is a question under the card of your call of %s, whose status is %s. ", outcome.Prefix, req.Tool, req.Status)
	if len(req.SharedCardIDs) > 0 {
		text.WriteString("The card also shows the calls that you made with it. ")
	}
	text.WriteString("Answer the approver in a few plain sentences, from what you already know, and say so if you do not know. " +
		"All who see the card will read your answer. You cannot call a tool now, and no comment approves, rejects or changes the call.\n")
	if req.Edited != nil {
		text.WriteString("A person has edited the call. ")
	}
	fmt.Fprintf(&text, "Its arguments: %s\nThe comments so far:", outcome.Cut(string(req.CurrentArgs()), maxReason))
	for _, comment := range req.Comments {
		author := comment.By
		if comment.ByAgent() {
			author = "You"
		}
		fmt.Fprintf(&text, "\n%s: %s", author, jsonarg.String(comment.Text))
	}
	return text.String()
}

// CardsIn returns the open requests of a run and its sub-agents whose cards are in the run's thread.
func (h *Host) CardsIn(ctx context.Context, run *Run) ([]*request.Request, error) {
	if run.Status != Waiting && run.Status != Paused && run.Queued == 0 {
		return nil, nil
	}
	return h.cardsIn(ctx, run.ID, run.Thread)
}

func (h *Host) cardsIn(ctx context.Context, runID string, thread request.Message) (requests []*request.Request, err error) {
	r, err := h.load(ctx, runID)
	if err != nil {
		return nil, unlessPurged(err)
	}
	for _, call := range r.outstanding() {
		var found []*request.Request
		if call.Child != "" {
			found, err = h.cardsIn(ctx, call.Child, thread)
		} else if req, failure := h.service.Get(ctx, call.Request); failure != nil {
			err = unlessPurged(failure)
		} else if card, has := req.Card(); has && req.Open() && card.Thread() == thread {
			found = []*request.Request{req}
		}
		if err != nil {
			return nil, err
		}
		requests = append(requests, found...)
	}
	return requests, nil
}
