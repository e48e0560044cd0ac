package approvals

import (
	"context"
	"slices"
	"strings"
)

// Origin is what only the host knows of a call: who made it, and after reading what.
type Origin struct {
	// Model and InstructionsHash are those of the run that made the call.
	Model            string `json:"model,omitempty"`
	InstructionsHash string `json:"instructions_hash,omitempty"`
	// Chain names the agents from the outermost to the one that made the call.
	// It may be empty when that one was not called by another.
	Chain []string `json:"chain,omitempty"`
	// Read is what the agent had read before it asked, oldest first: one text
	// for each message or tool result. Only its most recent part is kept.
	Read []string `json:"read,omitempty"`
}

// Every change to a request loads its call, so what it keeps of Read is small.
const (
	maxRead      = 64 << 10
	maxReadEntry = 16 << 10
)

// trimmed keeps the latest of what was read, and the start of each long text.
func (o Origin) trimmed() Origin {
	var kept []string
	room := maxRead
	for _, text := range slices.Backward(o.Read) {
		if len(text) > maxReadEntry {
			text = strings.ToValidUTF8(text[:maxReadEntry], "") + "…"
		}
		if room -= len(text); room < 0 {
			break
		}
		kept = append(kept, text)
	}
	slices.Reverse(kept)
	o.Read = kept
	return o
}

// ShowOrigin returns a request to one of its rule's approvers. What an agent
// had read is not for a requester's eyes, nor for everyone who sees the card.
func (s *Service) ShowOrigin(ctx context.Context, person Person, id string) (*Request, error) {
	return s.apply(ctx, id, func(t *transition) error {
		if t.r.Open() {
			t.consultPolicy()
		}
		today := Request{Gate: t.keptGate(), Level: t.r.Level}
		today.Gate.Addressee = ""
		if person = t.roster.identify(person); t.roster.admits(person, today.everyApprover()) {
			return nil
		}
		return t.turnAway(person, refuse(Forbidden, "Only the approvers under the rule %q may see what the agent had read.", today.Gate.Rule))
	})
}
