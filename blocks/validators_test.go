package blocks_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// samples is output of every kind, for Slack's own validators.
type samples struct {
	Messages [][]slack.Block `json:"messages"`
	Views    []any           `json:"views"`
}

func everyKind() samples {
	requests := []*request.Request{
		order(), newRequest(longComment, grantable), newRequest(refund, needsReason, grantable),
		newRequest(`{"on":true,"items":[{"sku":"a"}],"pin":1,"":""}`, highStakes, redacting("pin")),
		newRequest(`{"body":"` + strings.Repeat("語😀<", 4000) + `"}`),
		newRequest(`{"question":"Which?","choices":["a","b"]}`, asking),
	}
	for _, status := range request.Statuses() {
		r := newRequest(refund, editedTo(`{"order":"B"}`), in(status))
		r.Output = []byte(`{"ok":true}`)
		requests = append(requests, r)
	}
	grants := []request.Grant{{ID: "grant_1", Agent: "refund-bot", Tool: "refund", By: ada, Until: noon}}

	all := samples{Views: []any{
		blocks.NoticeModal("Too late", "Ada Example has approved this."), blocks.Home(blocks.Inbox{}),
		blocks.Home(blocks.Inbox{Rows: rowsOf(requests[:6]...), Recent: requests[6:], Grants: grants, Frozen: []string{""}}),
	}}
	// The answer has no list, since Slack's TypeScript types lack the offset that its documentation gives one.
	messages := append(blocks.Answer("# Done\n```\nls\n```\n*a*\n\n> c\n\n| d | e |\n|-|-:|\n| f |"),
		blocks.RunStatus(blocks.Run{ID: "run_1", Status: "waiting", Calls: requests[:1]}), blocks.RunStatus(blocks.Run{ID: "run_1", Status: "waiting", Calls: requests}),
		blocks.Plain("Hello."), blocks.Help(), blocks.Grants(grants), blocks.Nudge(requests), blocks.Digest(requests, 99), blocks.Pending(requests, 0),
		blocks.MovedCard(requests[0]), blocks.FallbackCard(requests[0]), blocks.Show(requests[1], known),
		blocks.BatchCard(batchOf(requests[:8]...), posted, known))
	for _, kind := range noticeKinds {
		messages = append(messages, blocks.Notice(requests[0], kind, known))
	}
	for _, r := range requests {
		messages = append(messages, blocks.Card(r, known))
		all.Views = append(all.Views, blocks.ReviewModal(r, 1), blocks.EditModal(r), blocks.RejectModal(r), blocks.RespondModal(r))
	}
	for _, m := range messages {
		all.Messages = append(all.Messages, m.Blocks)
	}
	return all
}

// accepts fails unless validate takes every sample, and refuses a faulty one.
func accepts(t *testing.T, validate func(samples) ([]byte, error)) {
	t.Helper()
	all := everyKind()
	if output, err := validate(all); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%d messages and %d views are valid", len(all.Messages), len(all.Views))
	button := slack.NewButtonBlockElement("a", "b", slack.NewTextBlockObject(slack.PlainTextType, "c", false, false)).WithStyle("loud")
	if _, err := validate(samples{Messages: [][]slack.Block{{slack.NewActionBlock("", button)}}, Views: []any{}}); err == nil {
		t.Error("the validator took a button with a style that does not exist")
	}
}

func TestSlacksPythonSDKAcceptsEveryKind(t *testing.T) {
	python := testenv.Program(t, cmp.Or(os.Getenv("GATEPOST_TEST_PYTHON"), "python3"))
	if exec.CommandContext(t.Context(), python, "-c", "import slack_sdk").Run() != nil {
		testenv.Missing(t, "slack_sdk for python3, or for $GATEPOST_TEST_PYTHON (pip install slack_sdk)")
	}
	accepts(t, func(s samples) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "validate.py"))
		cmd.Stdin = bytes.NewReader(encode(t, s))
		return cmd.CombinedOutput()
	})
}

func TestSlacksTypeScriptTypesAcceptEveryKind(t *testing.T) {
	tsc := testenv.NodeBin(t, "tsc")
	types := filepath.Join(filepath.Dir(tsc), "..", "@slack", "types")
	accepts(t, func(s samples) ([]byte, error) {
		// A view's blocks may be of any type there, so they are checked as known blocks too.
		source := fmt.Sprintf("import type {KnownBlock, View} from %q;\nconst messages: KnownBlock[][] = %s;\nconst views: (View & {blocks: KnownBlock[]})[] = %s;\n",
			types, encode(t, s.Messages), encode(t, s.Views))
		file := filepath.Join(t.TempDir(), "samples.ts")
		if err := os.WriteFile(file, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		return exec.CommandContext(t.Context(), tsc, "--noEmit", "--strict", "--skipLibCheck", "--lib", "es2020", file).CombinedOutput()
	})
}
