package agent

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The parts of a run. Each is written once, and numbers start at 1.
const (
	briefPart = "brief"
	toolsPart = "tools"
	inputPart = "input" // an utterance
)

func messagePart(n int) string         { return "message:" + strconv.Itoa(n) } // in the provider's bytes
func planPart(message int) string      { return "plan:" + strconv.Itoa(message) }
func resultPart(message, i int) string { return fmt.Sprintf("result:%d:%d", message, i+1) }
func replyPart(seq int) string         { return "reply:" + strconv.Itoa(seq) }
func heardPart(ts string) string       { return "heard:" + ts } // an utterance
func newsPart(about string) string     { return "news:" + about }
func outputPart(message int) string    { return "output:" + strconv.Itoa(message) }
func stepPart(n int) string            { return "step:" + strconv.Itoa(n) } // a bookmark
func readingPart(n int) string         { return "reading:" + strconv.Itoa(n) }

// numbered names the parts after the first few, up to and including last.
func numbered(part func(int) string, after, last int) (names []string) {
	for n := after + 1; n <= last; n++ {
		names = append(names, part(n))
	}
	return names
}

// brief is the part of an agent's config that a run keeps for life. The
// endpoint and its key are not in it: they are always today's, as a pair.
type brief struct {
	Model        string     `json:"model"`
	Instructions string     `json:"instructions,omitempty"`
	Tuning       llm.Tuning `json:"tuning,omitzero"`
}

// utterance is something that a person, or the API's caller, said to the agent.
type utterance struct {
	// From is empty unless a person spoke.
	From string    `json:"from,omitempty"`
	Text string    `json:"text"`
	At   time.Time `json:"at"`
	// Aside marks what a person wrote in the thread without addressing the agent.
	Aside bool `json:"aside,omitempty"`
}

type reply struct {
	Text      string `json:"text"`
	FromModel bool   `json:"from_model,omitempty"`
}

func readParts[T any](ctx context.Context, s *store.Store, id string, names ...string) ([]T, error) {
	if len(names) == 0 {
		return nil, nil
	}
	stored, err := s.LoadAndKeep(ctx, id, names...)
	parts := make([]T, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		err = stored.DecodePart(names[i], &parts[i])
	}
	return parts, err
}

func readPart[T any](ctx context.Context, s *store.Store, id, name string) (T, error) {
	parts, err := readParts[T](ctx, s, id, name)
	return parts[0], err
}
