package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAnExportMasksWhatCardsMaskAndStillVerifies(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `servers: {shop: {command: ["true"]}}
rules:
  - {tools: unlock, redact: [pin]}
  - name: labels
    tools: add_label
    risk: soft_write
    action: review
    redact: [pin]
    undo: {server: shop, tool: remove_label, args: {code: "{{args.pin}}"}}
`})
	gatepost := func(args ...string) string {
		t.Helper()
		stdout, stderr, status := s.Run(args...)
		if status != 0 {
			t.Fatalf("%v ends with %d: %s%s", args, status, stdout, stderr)
		}
		return stdout
	}
	rejected := s.Ask("unlock", `{"card": "gold", "pin": "48.21#"}`, `"reason": "The PIN is 48.21#"`).ID
	s.Answer(s.Ana, rejected, "Reject", "48.21# is not it")
	s.Await(rejected, "rejected")
	reviewed := s.Ask("add_label", `{"pin": "73.05#"}`, `"claimant": "worker"`).ID
	s.Send(http.MethodPost, "/v1/requests/"+reviewed+"/result", `{"claimant": "worker", "ok": true, "output": "took 73.05#"}`)
	s.Eventually("the undo", func() bool { return len(s.Events(reviewed, "review_opened")) == 1 })

	for _, format := range []string{"jsonl", "csv"} {
		masked := gatepost("audit", "export", "--format", format)
		s.Lacks(masked, "48.21#", "73.05#")
		s.Contains(masked, "gold", "The PIN is ⟦redacted⟧", "⟦redacted⟧ is not it", "took ⟦redacted⟧", "remove_label")
		s.Contains(gatepost("audit", "export", "--format", format, "--reveal"), "The PIN is 48.21#", "48.21# is not it", "took 73.05#")
	}
	gatepost("audit", "export", "--output", "masked.jsonl")
	var report verify.Report
	s.Check(json.Unmarshal([]byte(gatepost("audit", "verify", "masked.jsonl", "--json")), &report))
	equal(t, "rows with something withheld", report.Withheld, 6)
	s.Contains(gatepost("audit", "verify", "masked.jsonl"), "is intact", "Not checked: the content withheld from 6 rows")
	gatepost("audit", "export", "--reveal", "--output", "whole.jsonl")
	s.Lacks(gatepost("audit", "verify", "whole.jsonl")+gatepost("audit", "verify"), "withheld")
	s.Contains(s.Send(http.MethodGet, "/v1/requests/"+rejected+"/events", "").Body, `"message":"48.21# is not it"`)
}

func TestAFileNameThatPromisesAnotherFormatIsRefused(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	for _, c := range []struct {
		args    []string
		refusal string
	}{
		{[]string{"audit", "export", "--output", "q1.xlsx"}, "would hold JSON Lines; end it in .jsonl, or in .csv for a spreadsheet"},
		{[]string{"audit", "export", "--output", "q1.JSON"}, "would hold JSON Lines"},
		{[]string{"audit", "export", "--output", "q1.jsonl.gz"}, "ends in .gz"},
		{[]string{"audit", "export", "--format", "jsonl", "--output", "q1.csv"}, "would hold JSON Lines"},
		{[]string{"audit", "export", "--format", "csv", "--output", "q1.jsonl"}, "would hold CSV; end it in .csv"},
		{[]string{"audit", "export", "--format", "csv", "--output", "q1.xls"}, "would hold CSV"},
		{[]string{"report", "--html", "q1.pdf"}, "would hold HTML; end it in .html"},
		{[]string{"audit", "export", "--output", "q2.CSV"}, ""},
		{[]string{"audit", "export", "--output", "q2.ndjson"}, ""},
		{[]string{"audit", "export", "--output", "audit.2026-03"}, ""},
		{[]string{"report", "--html", "q2.htm"}, ""},
	} {
		_, stderr, status := s.Run(c.args...)
		_, err := os.Stat(filepath.Join(s.Dir, c.args[len(c.args)-1]))
		if accepted := c.refusal == ""; accepted != (status == 0) || accepted != (err == nil) {
			t.Errorf("%v ends with %d, and its file gives %v: %s", c.args, status, err, stderr)
		} else {
			s.Contains(stderr, c.refusal)
		}
	}
}
