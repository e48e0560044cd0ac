package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestTheRecordIsExportedVerifiedOfflineAndPurged(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	gatepost := func(args ...string) string {
		t.Helper()
		stdout, stderr, status := s.Run(args...)
		if status != 0 {
			t.Fatalf("%v ends with %d: %s%s", args, status, stdout, stderr)
		}
		return stdout
	}
	ask := func() stack.Reply {
		return s.Send(http.MethodPost, s.URL+"/v1/requests", `{"tool":"refund","args":{"order":"007"}}`, "Idempotency-Key", "once")
	}
	ask()
	id := s.List("")[0].ID
	card := s.Card(id, slacksim.HasButton("Approve"))
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	s.Claim(id, "worker")
	s.Report(id, "worker", true)

	gatepost("audit", "export", "--output", "audit.jsonl")
	s.Contains(gatepost("audit", "export", "--format", "csv", "--person", "ana@example.com", "--since", "1h"), id, `""order"":""007""`, "succeeded")
	var live verify.Report
	s.Check(json.Unmarshal([]byte(gatepost("audit", "verify", "--json")), &live))

	offline := func(file string) (string, error) {
		command := exec.Command(stack.Binary(t), "audit", "verify", file, "--public-key", base64.StdEncoding.EncodeToString(live.PublicKey))
		command.Dir, command.Env = t.TempDir(), []string{}
		output, err := command.CombinedOutput()
		return string(output), err
	}
	path := filepath.Join(s.Dir, "audit.jsonl")
	verdict, err := offline(path)
	s.Contains(verdict, "is intact", "of 2 subjects")
	s.Check(err)
	text, err := os.ReadFile(path)
	s.Check(err)
	s.Check(os.WriteFile(path, []byte(strings.Replace(string(text), `"007"`, `"008"`, 1)), 0o600))
	if verdict, err = offline(path); err == nil {
		t.Error("a changed file passes")
	}
	s.Contains(verdict, "changed: line", id, "saves JSON anew")
	s.Check(os.WriteFile(path, text[:bytes.LastIndex(text, []byte(`{"kind":"trailer"`))], 0o600))
	verdict, _ = offline(path)
	s.Contains(verdict, "cut: ")
	s.Lacks(verdict, "saves JSON anew")

	s.Reload(stack.Defaults + "retention: {decided: 1s}")
	s.Eventually("the purge", func() bool { return len(s.List("")) == 0 })
	s.Contains(gatepost("audit", "verify", "--head", live.Head), "contains the 1 head", "whether anything later is missing")
	s.Contains(gatepost("audit", "export"), `"purge":{"subject":"`+id)
	again := ask()
	equal(t, "the status of a repeat", again.Status, http.StatusUnprocessableEntity)
	s.Contains(again.Body, id, "purged")
	s.Check(s.Ana.Click(card, "Approve"))
	s.Told(s.Ana, "retention period is over")
}
