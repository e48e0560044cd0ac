package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
)

// abridgement is how what the model is shown differs from the stored transcript, which stays whole.
// A provider signs a turn over all that precedes it, so this changes only for the
// messages after the last turn, or so that no earlier turn is shown as one.
type abridgement struct {
	// Recap is the number of the recap that stands for the messages up to Through, or 0.
	Recap   int `json:"recap,omitempty"`
	Through int `json:"through,omitempty"`
	// Imageless are the later messages whose images the model would not take.
	Imageless []int `json:"imageless,omitempty"`
}

// prompt returns what the model is shown of a run, and the run's tools.
func (m *model) prompt(ctx context.Context) (prompt llm.Prompt, box toolbox, err error) {
	r, s := m.run, m.host.store
	stored, err := s.LoadAndCache(ctx, r.id, configPart, toolsPart)
	if err = cmp.Or(err, stored.DecodePart(configPart, &prompt), stored.DecodePart(toolsPart, &box)); err != nil {
		return prompt, nil, err
	}
	if r.MissingServers != nil {
		prompt.Instructions += "\n\n" + outcome.Prefix + outcome.ServersMissing(r.MissingServers)
	}
	prompt.Tools = box.offered()
	if prompt.Transcript, err = m.messages(ctx, r.Abridged.Through); err != nil {
		return prompt, nil, err
	}
	for _, n := range r.Abridged.Imageless {
		i := n - r.Abridged.Through - 1
		prompt.Transcript[i] = m.withoutImages(prompt.Transcript[i])
	}
	if r.Abridged.Recap > 0 {
		var past recap
		past, err = readPart[recap](ctx, s, r.id, recapPart(r.Abridged.Recap))
		prompt.Transcript = slices.Insert(prompt.Transcript, 0, m.provider.Said(past.Text))
	}
	return prompt, box, err
}

// messages returns those of the stored transcript that follow the first few.
func (m *model) messages(ctx context.Context, after int) ([]json.RawMessage, error) {
	return readParts[json.RawMessage](ctx, m.host.store, m.run.id, numbered(messagePart, after, m.run.Messages)...)
}

func (m *model) withoutImages(message json.RawMessage) json.RawMessage {
	said := m.provider.Read(message)[0]
	return m.provider.Said(fmt.Sprintf("%s\n\n%sImages that came with this message, and that you cannot see: %d.", said.Text, outcome.Prefix, said.Images))
}

// nextEvenWithoutImages asks for a turn. No provider says beforehand whether a model takes images,
// so after a refusal it asks again without the new ones, and returns the numbers of their messages.
func (m *model) nextEvenWithoutImages(ctx context.Context, prompt llm.Prompt) (turn llm.Turn, imageless []int, err error) {
	if turn, err = m.next(ctx, prompt); !errors.Is(err, llm.ErrUnfit) {
		return turn, nil, err
	}
	for i, message := range slices.Backward(prompt.Transcript) {
		entries := m.provider.Read(message)
		if slices.ContainsFunc(entries, byModel) {
			break
		}
		if slices.ContainsFunc(entries, hasImages) {
			prompt.Transcript[i] = m.withoutImages(message)
			imageless = append(imageless, m.run.Messages-len(prompt.Transcript)+i+1)
		}
	}
	if imageless != nil {
		turn, err = m.next(ctx, prompt)
	}
	return turn, imageless, err
}

func byModel(entry llm.Entry) bool   { return entry.Kind == llm.Wrote || entry.Kind == llm.Called }
func hasImages(entry llm.Entry) bool { return entry.Images > 0 }
