package hook

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// ackTime bounds an ack that can be left to the next call.
const ackTime = 2 * time.Second

// decide asks about a call. It waits for a person until the deadline.
func (h *hook) decide(ctx context.Context, deadline time.Time) (answer, error) {
	if id, text, ok := h.asReply(); ok {
		return h.reply(ctx, id, text)
	}
	call, args, err := h.call()
	if err != nil {
		return answer{}, err
	}
	for {
		r, err := h.join(ctx, call, args)
		if err == nil && r.Status == gatepost.Pending {
			r, err = h.wait(ctx, r, deadline)
		}
		if err != nil {
			return answer{}, err
		}
		if r.Status == gatepost.Approved {
			edited := r.Decision != nil && r.Decision.Type == "edit" && h.identity(r.Decision.Args) != h.identity(args)
			// An edit that cannot become the tool's input goes on to release, which records that.
			if edited {
				if input, err := h.input(r.Decision.Args); err == nil && !h.takesEdit(input) {
					return h.handBack(r, input)
				}
			}
			allowed, err := h.release(ctx, r, edited)
			if refusal, ok := errors.AsType[*gatepost.APIError](err); !ok || refusal.RequestStatus == "" || ctx.Err() != nil {
				return allowed, err
			}
			if byPolicy(r) {
				continue // an identical call took this request, and the policy will allow another
			}
			if r, err = h.client.Get(ctx, r.ID); err != nil {
				return answer{}, err
			}
		}
		return h.refuse(ctx, r)
	}
}

// join finds the request that this call made before, unless that one is used up, or else makes one.
func (h *hook) join(ctx context.Context, call gatepost.Call, args json.RawMessage) (*gatepost.Request, error) {
	if edit := (editNote{}); h.notes.read(&edit, h.Session, call.Tool, h.identity(args)) {
		r, err := h.client.Get(ctx, edit.Request)
		if err == nil && r.Status == gatepost.Approved && r.Tool == call.Tool && r.Decision != nil && h.identity(r.Decision.Args) == h.identity(args) {
			return r, nil
		}
	}
	for {
		r, err := h.client.Rejoin(ctx, call, args)
		if err != nil || !h.usedUp(r) {
			return r, err
		}
		finish := h.client.Ack
		if r.Status == gatepost.Rejected {
			finish = h.client.LiftRejection
		}
		if _, err := finish(ctx, r.ID); err != nil {
			return nil, err
		}
	}
}

// usedUp reports whether a request belongs to an earlier call, so that this one needs a new request.
func (h *hook) usedUp(r *gatepost.Request) bool {
	switch r.Status {
	case gatepost.Pending, gatepost.Approved, gatepost.Expired, gatepost.Cancelled:
		return false
	case gatepost.Rejected, gatepost.Responded:
		// A model that repeats a refused call gets no new card until the user has spoken.
		var told refusalNote
		return h.notes.read(&told, r.ID) && h.Prompt != "" && h.userSpokeSince(told.Prompt)
	default:
		return true
	}
}

// wait returns the request once it is decided or has a new question, or as it stands at the deadline.
func (h *hook) wait(ctx context.Context, r *gatepost.Request, deadline time.Time) (*gatepost.Request, error) {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	decided, err := h.client.WaitForQuestion(waiting, r.ID)
	if err != nil && waiting.Err() != nil {
		return h.client.Get(ctx, r.ID)
	}
	return decided, err
}

// handBack refuses a call that might run without its edit. The approval stays, for the edited call.
func (h *hook) handBack(r *gatepost.Request, input json.RawMessage) (answer, error) {
	err := h.notes.write(editNote{Request: r.ID}, h.Session, r.Tool, h.identity(r.Decision.Args))
	return deny(fmt.Sprintf("The call did not run. A person edited it before approving it, and the edit cannot be applied to this call. "+
		"Call the tool again with this input, which is approved: %s The edit is deliberate, so do not repeat the original.", input)), err
}

// release takes the approval for this one use of the tool.
func (h *hook) release(ctx context.Context, r *gatepost.Request, edited bool) (answer, error) {
	claimant := rand.Text()
	approved, err := h.client.Release(ctx, r.ID, claimant)
	if err != nil {
		return answer{}, err
	}
	h.ack(ctx, r)
	input, err := h.input(approved)
	if err == nil {
		err = h.notes.write(claimNote{Request: r.ID, Claimant: claimant, Edited: edited}, h.Session, h.useOf(input))
	}
	if err != nil {
		_, _ = h.client.Report(ctx, r.ID, claimant, false, toolError{"The hook could not hand the call over, so it did not run."})
		return answer{}, err
	}

	// An allow can skip the agent's own prompt. Only a person may stand in for that, and a rule may not.
	if byPolicy(r) {
		return answer{}, nil
	}
	allow := answer{decision: "allow", reason: "Approved in Slack by " + strings.Join(r.Decision.By, ", ") + "."}
	if edited {
		allow.input = input
		allow.context = outcome.Edited(string(input), false)
	}
	return allow, nil
}

func byPolicy(r *gatepost.Request) bool {
	return r.Decision == nil || slices.Equal(r.Decision.By, []string{"policy"})
}

// ack makes the same call a new request. If it fails, the next call hears the same answer or finds the request used up.
func (h *hook) ack(ctx context.Context, r *gatepost.Request) {
	ctx, cancel := context.WithTimeout(ctx, ackTime)
	defer cancel()
	_, _ = h.client.Ack(ctx, r.ID)
}

// claimed are the statuses of a request whose approval has been used.
var claimed = []gatepost.Status{gatepost.Running, gatepost.Released, gatepost.Unknown, gatepost.Succeeded, gatepost.Failed}

// refuse tells the model why its call does not run.
func (h *hook) refuse(ctx context.Context, r *gatepost.Request) (_ answer, err error) {
	known := outcome.Request{
		ID: r.ID, Status: string(r.Status), ByPolicy: byPolicy(r), Note: r.Note, Permalink: r.Permalink, DeliveryError: r.DeliveryError,
	}
	for _, question := range r.Questions() {
		known.Questions, known.HowToReply = append(known.Questions, outcome.Question{By: question.By, Text: question.Text}), howToReply(r.ID)
	}
	if r.Decision != nil {
		known.Message = r.Decision.Message
	}
	switch refusedByPerson := (r.Status == gatepost.Rejected || r.Status == gatepost.Responded) && !byPolicy(r); {
	case r.Status == gatepost.Pending || r.Status == gatepost.Approved: // the same call must find it again
	case slices.Contains(claimed, r.Status):
		h.ack(ctx, r)
		return deny("This call did not run here, because an identical call has used its approval. Do not repeat it."), nil
	case refusedByPerson && h.Prompt != "":
		known.Hold = "Until the user next writes to you, the same call gets this answer, and nobody is asked."
		err = h.notes.write(refusalNote{Prompt: h.Prompt}, r.ID)
	case refusedByPerson && r.Status == gatepost.Rejected:
		known.Hold = outcome.HoldNotice
		fallthrough
	default:
		h.ack(ctx, r)
	}
	return deny(outcome.Of(known)), err
}

// toolError is the output of a call that failed.
type toolError struct {
	Error string `json:"error"`
}

// report records how a call ended. What the tool returned stays on this machine,
// since it would show on the card and may be any file's content.
func (h *hook) report(ctx context.Context) (answer, error) {
	var claim claimNote
	use := h.useOf(h.Input)
	if !h.notes.read(&claim, h.Session, use) {
		return answer{}, nil // the call did not pass through the gate
	}
	var told answer
	if claim.Edited && h.tellsOfEditAfter {
		told.context = outcome.Edited(string(h.Input), true)
	}
	end, known := h.ending()
	if !known {
		return told, nil // the request stays released, which claims no result
	}
	var output any
	if end.exitCode != 0 {
		output = toolError{fmt.Sprintf("Exit code %d", end.exitCode)}
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if _, err := h.client.Report(ctx, claim.Request, claim.Claimant, !end.failed && end.exitCode == 0, output); err != nil {
		return answer{}, err
	}
	h.notes.remove(h.Session, use)
	return told, nil
}
