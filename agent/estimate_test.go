package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent/llm"
)

func TestAnEstimateDoesNotCountAnImagesBytes(t *testing.T) {
	for _, name := range []string{"openai-responses", "openai", "anthropic"} {
		provider, err := llm.Named(name)
		if err != nil {
			t.Fatal(err)
		}
		said := provider.Said(strings.Repeat("word", 100), llm.Image{Type: "image/png", Data: make([]byte, 2<<20)})
		if got := estimate(provider, llm.Prompt{Transcript: []json.RawMessage{said}}, nil).Input; got < 1600 || got > 1610 {
			t.Errorf("%s: 400 bytes and an image count as %d tokens", name, got)
		}
	}
}
