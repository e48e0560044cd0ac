package request

import (
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Attachment is evidence that the caller brings. Nothing but the caller vouches for it.
type Attachment struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// Pinned means that the claim must bring the same text again.
	Pinned bool `json:"pinned,omitempty"`
}

// Evidence is one piece of what a card shows beside the call: the result of a preview, or an attachment.
type Evidence struct {
	// Name is an attachment's name, or a preview's title if it has one.
	Name string `json:"name,omitempty"`
	// Query is the call by which Gatepost fetched it. An attachment has none.
	Query *policy.Query `json:"query,omitempty"`
	// Value is JSON, and a string for a text. With a Failure it is the tool's own error, if there was one.
	Value json.RawMessage `json:"value,omitempty"`
	// Failure says in a sentence why a preview has no result. It quotes nothing of the call or the answer.
	Failure string `json:"failure,omitempty"`
	// Secrets are the masked values of a tool's answer, where Query took one out of the place by which it is known.
	Secrets []json.RawMessage `json:"secrets,omitempty"`
	// Pinned evidence is compared again at the claim.
	Pinned bool `json:"pinned,omitempty"`
}

// Failed reports whether the piece is a preview that has no result.
func (e Evidence) Failed() bool { return e.Failure != "" }

// Same reports whether two pieces say the same. The order of an object's keys says nothing.
func (e Evidence) Same(other Evidence) bool {
	return e.Failure == other.Failure && jsonarg.Equal(e.Value, other.Value)
}

// Masked is the piece's Value as people may see it. masker has been given the call's arguments.
func (e Evidence) Masked(masker *mask.Call) json.RawMessage {
	return masker.With(e.Secrets).Data(e.Value)
}

// Difference is a pinned piece of evidence that was no longer the same at the claim.
type Difference struct {
	// Index is the piece's place in the request's Evidence.
	Index int      `json:"index"`
	Now   Evidence `json:"now"`
}

// Evidence lists the previews of the current revision, and then the attachments.
func (r *Request) Evidence() []Evidence {
	pieces := slices.Clone(r.Previews)
	for _, a := range r.Attachments {
		pieces = append(pieces, a.evidence())
	}
	return pieces
}

func (a Attachment) evidence() Evidence {
	return Evidence{Name: a.Name, Value: jsonarg.String(a.Text), Pinned: a.Pinned}
}

// CompareAttachments holds the request's pinned attachments against those that a claim brings, and refuses a claim that lacks one.
func (r *Request) CompareAttachments(brought []Attachment) (differences []Difference, err error) {
	for i, shown := range r.Attachments {
		if !shown.Pinned {
			continue
		}
		at := slices.IndexFunc(brought, func(a Attachment) bool { return a.Name == shown.Name })
		if at < 0 {
			return nil, InvalidField("attachments", fmt.Sprintf(
				"lacks the ask's attachments[%d], which is pinned; send it with the claim, under the same name and as it is now", i))
		}
		if brought[at].Text != shown.Text {
			differences = append(differences, Difference{Index: len(r.Previews) + i, Now: brought[at].evidence()})
		}
	}
	return differences, nil
}

// HasPins reports whether any of the request's evidence is pinned.
func (r *Request) HasPins() bool {
	return slices.ContainsFunc(r.Previews, func(e Evidence) bool { return e.Pinned }) ||
		slices.ContainsFunc(r.Attachments, func(a Attachment) bool { return a.Pinned })
}

// The limits on the attachments of one call.
const (
	maxAttachments     = 20
	maxAttachmentBytes = 1 << 20
)

// CheckAttachments refuses attachments that are too many or too large, or that cannot be told apart.
func CheckAttachments(attachments []Attachment) error {
	if len(attachments) > maxAttachments {
		return InvalidField("attachments", fmt.Sprintf("has more than %d items; send fewer", maxAttachments))
	}
	size := 0
	for i, a := range attachments {
		field := fmt.Sprintf("attachments[%d]", i)
		if err := CheckName(field+".name", a.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(attachments[:i], func(earlier Attachment) bool { return earlier.Name == a.Name }) {
			return InvalidField(field+".name", "is that of an earlier attachment; give each a name of its own")
		}
		if !utf8.ValidString(a.Text) {
			return InvalidField(field+".text", "is not valid UTF-8; send text")
		}
		size += len(a.Text)
	}
	if size > maxAttachmentBytes {
		return tooLarge("attachments", maxAttachmentBytes)
	}
	return nil
}
