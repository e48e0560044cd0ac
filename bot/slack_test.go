package bot

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/pace"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func TestAnUpdateKeepsItsTextWithinSlacksBytes(t *testing.T) {
	sim, err := slacksim.Start(slacksim.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer sim.Close()
	sim.SetChannel(slacksim.Channel{ID: "C0A"})
	s := NewSlack(environ.Env{SlackBotToken: sim.BotToken(), SlackAPIURL: sim.APIURL()})
	at, err := s.post(t.Context(), request.Message{Channel: "C0A"}, blocks.Plain("first"), pace.Call{})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"short & sweet":                         "short & sweet",
		strings.Repeat("語", 1500):               strings.Repeat("語", 1332) + "…",
		strings.Repeat("x", 3994) + " <@U0ANA>": strings.Repeat("x", 3994) + " …",
		strings.Repeat("x", 3994) + "&amp;&lt;": strings.Repeat("x", 3994) + "…",
		strings.Repeat("🎉", 900):                strings.Repeat("🎉", 76) + "…",
	} {
		err := s.update(t.Context(), at, blocks.Message{Text: text}, "")
		if got := sim.Messages("C0A")[0].Fallback; err != nil || got != want {
			t.Errorf("%d bytes became %d, want %d (%v)", len(text), len(got), len(want), err)
		}
	}
}
