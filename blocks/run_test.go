package blocks_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

func TestAStatusMessageOffersWhatCanBeDoneNow(t *testing.T) {
	for _, test := range []struct {
		run           blocks.Run
		says, buttons string
	}{
		{blocks.Run{Status: "running"}, "Working", "Pause Stop"},
		{blocks.Run{Status: "waiting", Steps: 2, Queued: 1}, "1 queued", "Pause Stop Rewind"},
		{blocks.Run{Status: "running", Pausing: true, HaltedBy: "agent:clerk"}, "Pausing through the API", "Resume Stop"},
		{blocks.Run{Status: "paused", Steps: 1}, "Your turn", "Resume Stop Rewind"},
		{blocks.Run{Status: "stopped", HaltedBy: "U0ANA"}, "Stopped by", ""},
		{blocks.Run{Status: "succeeded", Steps: 1, ForkedFrom: "run_0"}, "rewound from run_0", "Rewind"},
		{blocks.Run{Status: "succeeded", Steps: 2, Tokens: 3000, StepTokens: 1800}, "3,000 tokens (1,800 in this step)", "Rewind"},
		{blocks.Run{Status: "of a later release"}, "Not known", ""},
	} {
		test.run.ID, test.run.Agent = "run_1", "clerk"
		drawn, err := json.Marshal(blocks.RunStatus(test.run).Blocks)
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		for _, button := range blockkit.Buttons(drawn) {
			if _, ok := blocks.ParseRunControl(button.ActionID); ok && button.Value == "run_1" {
				labels = append(labels, button.Label)
			}
		}
		if text := blockkit.Text(drawn); !strings.Contains(text, test.says) || strings.Join(labels, " ") != test.buttons {
			t.Errorf("%+v shows %q with %q", test.run, text, labels)
		}
	}
}

func TestRewindOffersTheLastStepsThatSlackCanList(t *testing.T) {
	drawn, err := json.Marshal(blocks.RewindModal("run_1", slices.Repeat([][]string{{strings.Repeat("tool", 100)}}, 150)))
	if err != nil {
		t.Fatal(err)
	}
	if text := string(drawn); strings.Contains(text, `"50. `) || !strings.Contains(text, `"51. `) || strings.Contains(text, strings.Repeat("tool", 19)) {
		t.Errorf("the form is %.500s", text)
	}
	if _, _, problems := blocks.ReadRewind(nil); len(problems) != 1 {
		t.Errorf("an empty form has the problems %v", problems)
	}
}
