package request

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

const (
	// erasedText stands where a message was, so that no reader takes it for an empty answer.
	erasedText = "[erased]"
	erasedNote = "An operator erased its contents."
)

// Erased reports whether the request's contents have been erased. Its call can then never be claimed.
func (r *Request) Erased() bool { return !r.ErasedAt.IsZero() }

// WithoutContents is what an erasure keeps of a call: who made it, of which tool, and for whom.
func (c Call) WithoutContents() Call {
	none := json.RawMessage("{}")
	kept := Call{
		Agent: c.Agent, Server: c.Server, Tool: c.Tool, Args: none, Requester: c.Requester, Directors: c.Directors,
		RunID: c.RunID, RequesterVerified: c.RequesterVerified, Credential: c.Credential.WithoutNames(), Hosted: c.Hosted, Gateway: c.Gateway, Thread: c.Thread,
		Origin: Origin{Model: c.Origin.Model, InstructionsHash: c.Origin.InstructionsHash, Chain: c.Origin.Chain},
	}
	if ran := c.Undoes; ran != nil {
		kept.Undoes = &Reviewed{RequestID: ran.RequestID, Server: ran.Server, Tool: ran.Tool, Args: none}
	}
	return kept
}

// Erase takes the contents out of the request, and cancels it if it has yet to run. It refuses
// one that is running, since its heartbeat is a claim and its output is still to come.
// accountOf gives the digest by which a budget goes on counting a share.
func (t *Transition) Erase(accountOf func(policy.Share) string) error {
	r := t.r
	if r.Status == Running {
		return wrongStatus(r, "it cannot be erased until it has ended")
	}
	r.ErasedAt = cmp.Or(r.ErasedAt, t.now)
	r.Call, r.Edited, r.Output, r.Ledger.Output = r.WithoutContents(), nil, nil, ""
	r.Previews, r.Differences, r.Ledger.Previews, r.Ledger.Differences = nil, nil, "", ""
	r.Gate, r.Ledger.Shares, r.DeliveryError = erasedGate(r.Gate, accountOf), erasedShares(r.Ledger.Shares, accountOf), ""
	if r.Note != "" {
		r.Note = erasedNote
	}
	if r.Decision != nil && r.Decision.Message != "" {
		r.Decision.Message = erasedText
	}
	for i := range r.Votes {
		r.Votes[i].Reason = ""
	}
	t.eraseComments()
	if r.Status.Cancellable() {
		t.withdraw(byOperator, erasedNote)
	}
	if t.Redraw = slices.Clone(r.Cards); len(r.Told) > 0 {
		t.queueNotice(NoticeErased)
	}
	return nil
}

// erasedGate keeps who decides, and drops whatever describes the call or needs its arguments.
func erasedGate(gate policy.Gate, accountOf func(policy.Share) string) policy.Gate {
	gate.Title, gate.Doubt, gate.Causes, gate.Preconditions, gate.Previews, gate.Undo = "", "", nil, nil, nil, nil
	gate.Answer = nil
	gate.Shares, gate.Also = erasedShares(gate.Shares, accountOf), slices.Clone(gate.Also)
	for i, other := range gate.Also {
		gate.Also[i] = erasedGate(other, accountOf)
	}
	return gate
}

func erasedShares(shares []policy.Share, accountOf func(policy.Share) string) []policy.Share {
	shares = slices.Clone(shares)
	for i, share := range shares {
		shares[i].By, shares[i].Account = "", accountOf(share)
	}
	return shares
}

// Quoted records a message that quotes the request as it was in shown, and so is drawn again after an erasure.
func (t *Transition) Quoted(shown *Request, message Message) {
	if t.r.Told = append(t.r.Told, message); t.r.Erased() && !shown.Erased() {
		t.queueNotice(NoticeErased)
	}
}
