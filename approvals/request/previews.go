package request

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// The events that bring evidence into the record.
const (
	EventPreviewed       = "previewed"
	EventEvidenceChanged = "evidence_changed"
)

const evidenceFormat = 1

// storedEvidence is the Data of those events.
type storedEvidence struct {
	Format      int          `json:"format"`
	Previews    []Evidence   `json:"previews,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
}

func (e storedEvidence) data() json.RawMessage {
	e.Format = evidenceFormat
	data, _ := jsonarg.Marshal(e) // plain data and JSON that has been checked
	return data
}

// ReadEvidence reads the Data of an event that brought evidence. That of an erased one holds none.
func ReadEvidence(data json.RawMessage) (previews []Evidence, differences []Difference, err error) {
	var e storedEvidence
	if err = json.Unmarshal(data, &e); err == nil && e.Format > evidenceFormat {
		err = fmt.Errorf("its evidence has format %d, which only a later release reads", e.Format)
	}
	return e.Previews, e.Differences, err
}

// LacksPreviews reports whether a new request must get its Previews before it is stored.
func (r *Request) LacksPreviews() bool {
	return r.Gate.Action == policy.Ask && len(r.Gate.Previews) > 0 && r.Status.Cancellable() && r.Previews == nil && !r.Ledger.PreviewsDue
}

// AwaitsPreviews reports whether the previews of an open request are still being fetched. Nobody can approve it meanwhile.
func (r *Request) AwaitsPreviews() bool { return r.Ledger.PreviewsDue && r.Open() && !r.Erased() }

// WithoutPreviews returns the request to draw for someone who may not read its previews, or how they changed.
func (r *Request) WithoutPreviews() *Request {
	shown := r.Clone()
	shown.Previews, shown.Differences = nil, nil
	for _, difference := range r.Differences {
		if difference.Index -= len(r.Previews); difference.Index >= 0 { // it is an attachment's
			shown.Differences = append(shown.Differences, difference)
		}
	}
	return shown
}

// PreviewsNeededError is how Edit, which calls no tool, asks for the previews of the edited call.
type PreviewsNeededError struct {
	// Edited is the request with the edit's arguments and gate.
	Edited *Request
}

func (PreviewsNeededError) Error() string { return "the edited call's previews have yet to be fetched" }

// Fetched answers a PreviewsNeededError.
type Fetched struct {
	For []policy.Preview
	// Pieces are nil if there was no time to fetch them.
	Pieces []Evidence
}

// UsePreviews hands in what an Edit has asked for.
func (t *Transition) UsePreviews(fetched Fetched) { t.fetched = fetched }

// checkFetched asks for the previews of a gate, unless the transition has been handed them.
func (t *Transition) checkFetched(gate policy.Gate, args json.RawMessage) error {
	if len(gate.Previews) == 0 {
		t.fetched = Fetched{}
	} else if !slices.EqualFunc(gate.Previews, t.fetched.For, policy.Preview.Equal) {
		edited := t.r.Clone()
		edited.Edited, edited.Gate = args, gate
		edited.Gate.Redact = slices.Concat(gate.Redact, t.r.Gate.Redact)
		return PreviewsNeededError{edited}
	}
	return nil
}

// renewPreviews gives an edited request its previews, and reports whether they show nothing that the editor has not seen.
func (t *Transition) renewPreviews() (seen bool) {
	shown, now := t.r.Previews, t.fetched.Pieces
	t.setPreviews(now)
	t.r.Ledger.PreviewsDue = now == nil && t.fetched.For != nil
	return !t.r.Ledger.PreviewsDue && !slices.ContainsFunc(now, func(piece Evidence) bool {
		return !slices.ContainsFunc(shown, func(old Evidence) bool { return old.Query.Equal(*piece.Query) && old.Same(piece) })
	})
}

// PreviewsArrived supplies the previews that a revision awaits.
func (t *Transition) PreviewsArrived(revision int, pieces []Evidence) {
	if t.r.AwaitsPreviews() && t.r.Revision == revision {
		t.setPreviews(pieces)
	}
}

func (t *Transition) setPreviews(pieces []Evidence) {
	r := t.r
	if r.Previews, r.Ledger.Previews, r.Ledger.PreviewsDue = pieces, "", false; len(pieces) == 0 {
		return
	}
	event := Event{Data: storedEvidence{Previews: pieces}.data()}
	if failed := slices.DeleteFunc(slices.Clone(pieces), func(e Evidence) bool { return !e.Failed() }); len(failed) > 0 {
		event.Message = figures.Count(len(failed), "preview") + " failed."
	}
	t.record(EventPreviewed, byGatepost, event)
}

var errPreviewsDue = Refuse(Stale, "Gatepost is still fetching the evidence for this call, so your click changed nothing. It will be on the card in a moment.")

// EvidenceChangedNote is all that the agent learns of a Difference.
const EvidenceChangedNote = "The evidence for this call has changed since it was shown, so the call did not run. Nobody refused it, and the agent may ask again."

// cancelForChange keeps what has changed for the card, and takes the approval back.
func (t *Transition) cancelForChange(differences []Difference) error {
	t.r.Differences = differences
	t.record(EventEvidenceChanged, byGatepost, Event{Data: storedEvidence{Differences: differences}.data()})
	return t.cancelApproval(EvidenceChangedNote)
}
