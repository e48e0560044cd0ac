package mask

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Uncovered returns the values that are hidden in whole, if picked would show any of them. Many
// secrets are known only by their place, which they lose when an expression picks them out.
func Uncovered(whole, picked json.RawMessage, redact []string) []json.RawMessage {
	v := Argument("", whole, redact)
	hidden := append(lists.Map(v.tokens, jsonarg.String), lists.Map(v.redactions, func(raw string) json.RawMessage { return json.RawMessage(raw) })...)
	var plain Echoes
	if len(hidden) == 0 || bytes.Equal(plain.With(hidden).JSON(picked, redact), plain.JSON(picked, redact)) {
		return nil
	}
	return hidden
}

// With returns echoes that also mask what Uncovered has returned.
func (e Echoes) With(hidden []json.RawMessage) Echoes {
	e = Echoes{maps.Clone(e.pieces), slices.Clone(e.lengths)}
	for _, value := range hidden {
		e.learnLeaves(parse(value))
	}
	return e
}

// With is Echoes.With for a Call.
func (c *Call) With(hidden []json.RawMessage) *Call {
	return &Call{Redact: c.Redact, echoes: c.echoes.With(hidden)}
}
