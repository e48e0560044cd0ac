package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

// picturing finds an image of so many bytes with the message "Look".
type picturing int

func (size picturing) Read(_ context.Context, posted agent.Posted) (b agent.Briefing) {
	if posted.Text == "Look" {
		b.Images = []agent.Image{{About: "a receipt", Image: llm.Image{Type: "image/png", Data: make([]byte, size)}}}
	}
	return b
}

func TestAnImageThatTheModelWillNotTakeIsLeftOut(t *testing.T) {
	for name, test := range map[string]struct {
		limit       func(*modelsim.Sim)
		told, heard string
	}{
		"text only": {(*modelsim.Sim).RefuseImages, "that you cannot see: 1", "would not take the images"},
		"too large": {func(sim *modelsim.Sim) { sim.SetWindow(4000) }, `"images_left_out":1`, "without the images"},
	} {
		t.Run(name, func(t *testing.T) {
			inEveryProtocol(t, func(t *testing.T, changes ...string) {
				w := newIdleWorld(t, saying(modelsim.Turn{Text: "Hello."}), changes...)
				test.limit(w.model)
				w.host.ReadWith(picturing(50_000))
				w.schedule(w.replica)
				w.await(w.say("1.000", "Hi"), agent.Succeeded)
				w.await(w.say("2.000", "Look"), agent.Succeeded)
				var thread string
				for _, reply := range w.await(w.say("3.000", "Well?"), agent.Succeeded).Replies {
					thread += reply.Text
				}
				if wantIn(t, w.told(), test.told, "Look", "Well?"); strings.Count(thread, test.heard) != 1 {
					t.Errorf("the thread was told %q", thread)
				}
			})
		})
	}
}
