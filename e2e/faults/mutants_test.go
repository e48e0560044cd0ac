//go:build linux

package faults

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// mutant is the service with one line broken, and what the suite must then find.
type mutant struct {
	name, file, line, broken string
	setup                    *setup
	faults                   []fault
	want                     []violation
}

var mutants = []mutant{
	{
		name: "version check", file: "internal/record/store/commit.lua",
		line: "if version ~= expected then", broken: "if false then",
		setup: single, faults: slices.Repeat([]fault{delayReplies}, 3),
		want: []violation{ranTwice, notLinearizable},
	},
	{
		name: "allowlist", file: "approvals/request/people.go",
		line: "if slices.Contains(members, policy.Member(claimed.ID)) {", broken: `if claimed.ID != "" {`,
		setup: single, faults: slices.Repeat([]fault{delayReplies}, 3),
		want: []violation{ranUnapproved, notLinearizable},
	},
	{
		name: "witness", file: "approvals/place.go",
		line: "byPerson := func(", broken: `return ""; byPerson := func(`,
		setup: stock, faults: []fault{rolledBack, flushed, rolledBack},
		want: []violation{ranTwice, undone},
	},
	{
		name: "reservation", file: "approvals/commit.go",
		line: "if t.Reserves() {", broken: "if false {",
		setup: single, faults: slices.Repeat([]fault{delayReplies}, 3),
		want: []violation{overspent},
	},
}

// The mutants run only on demand, so this notices at once when the code has moved from under one.
func TestEachMutantStillApplies(t *testing.T) {
	for _, m := range mutants {
		m.source(t)
	}
}

func TestTheSuiteCatchesMutants(t *testing.T) {
	if !*mutantsFlag {
		t.Skip("compiles the service once more for each; pass -mutants")
	}
	t.Parallel()
	testenv.Program(t, "redis-server")
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			r := startRound(t, plan{
				seed: *seedFlag, setup: m.setup, engine: engines[1], binary: m.build(t), patience: 15 * time.Second,
				requests: 200, faults: m.faults, undaunted: true,
			})
			r.play()
			for _, v := range violations {
				if n := r.figures[string(v)]; n > 0 {
					t.Logf("%s: %d of %d requests", v, n, r.figures["requests"])
				} else if slices.Contains(m.want, v) {
					t.Errorf("the suite found no request %s", v)
				}
			}
		})
	}
}

// source returns the file with its line broken.
func (m mutant) source(t *testing.T) []byte {
	source, err := os.ReadFile(filepath.Join(testenv.Root(), m.file))
	must(t, err)
	if strings.Count(string(source), m.line) != 1 {
		t.Fatalf("%s no longer has the one line %q: adapt the mutant", m.file, m.line)
	}
	return []byte(strings.Replace(string(source), m.line, m.broken, 1))
}

// build leaves the checkout as it is: the compiler reads the broken file through an overlay.
func (m mutant) build(t *testing.T) string {
	dir, original := t.TempDir(), filepath.Join(testenv.Root(), m.file)
	broken, overlay, binary := filepath.Join(dir, "broken"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "gatepost")
	replacements, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: broken}})
	must(t, os.WriteFile(broken, m.source(t), 0o600))
	must(t, os.WriteFile(overlay, replacements, 0o600))
	command := exec.Command("go", "build", "-overlay", overlay, "-o", binary, "./cmd/gatepost")
	command.Dir = testenv.Root()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
