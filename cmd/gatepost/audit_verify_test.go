package main

import (
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
)

func TestOnlyAFileThatCouldHaveBeenSavedAnewGetsThatHint(t *testing.T) {
	changed, forged, otherHead := verify.Finding{Kind: verify.Changed, Line: 3}, verify.Finding{Kind: verify.Forged}, verify.Finding{Kind: verify.Cut}
	for name, c := range map[string]struct {
		findings []verify.Finding
		hint     bool
	}{
		"saved anew, and given a head": {[]verify.Finding{forged, changed, otherHead}, true},
		"the wrong key":                {[]verify.Finding{forged}, false},
		"the wrong head":               {[]verify.Finding{otherHead}, false},
		"a removed row":                {[]verify.Finding{{Kind: verify.Removed}, changed}, false},
		"a file cut within a line":     {[]verify.Finding{changed, {Kind: verify.Cut, Line: 3}}, false},
	} {
		var out strings.Builder
		printVerdict(&out, verify.Report{Faults: len(c.findings), Findings: c.findings, ExportedAt: time.Now()}, verify.Options{})
		if strings.Contains(out.String(), "saves JSON anew") != c.hint {
			t.Errorf("%s:\n%s", name, &out)
		}
	}
}

func TestARecordThatEndsAtItsHeadIsNotCalledWhole(t *testing.T) {
	var out strings.Builder
	printVerdict(&out, verify.Report{Rows: 1}, verify.Options{Heads: []audit.Head{{}}})
	if !strings.Contains(out.String(), "Not checked: whether anything later is missing. It holds 0 events") {
		t.Error(&out)
	}
}
