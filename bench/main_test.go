package main

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/bench/internal/report"
)

// Each scenario fails unless its work happened, so a tiny run shows that the
// benchmark still fits the product. It says nothing of speed. The storm is left
// out, since it must beat a deadline, and so are those that wait for checkpoints.
func TestATinyRun(t *testing.T) {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("GATEPOST_TEST_STRICT") != "1" {
		t.Skip("needs redis-server on the path")
	}
	path := filepath.Join(t.TempDir(), "report.json")
	var tables strings.Builder
	err := run(t.Context(), []string{
		"-run", "cycle,allowed,cluster", "-subjects", "gatepost,floor", "-rounds", "1", "-time", "40ms",
		"-json", path, "-binary", os.Getenv("GATEPOST_TEST_BINARY"),
	}, &tables, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"|  | Gatepost | Floor |", "MCP gateway, net", "| Partitions on the fullest node | at most 6 |"} {
		if !strings.Contains(tables.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &tables)
		}
	}

	var found report.Report
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &found)
	}
	if err != nil {
		t.Fatal(err)
	}
	// The floor's count is known, so it checks the counting.
	if scripts := found.Tables[0].Rounds(floor, scriptsEach); len(scripts) != 1 || scripts[0] != 4 {
		t.Errorf("the floor ran %v scripts a cycle, not 4", scripts)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-run cycles":          `"cycles" is not one of cycle,`,
		"-subjects gatepost,":  `"" is not one of gatepost,`,
		"cycle":                "choose scenarios with -run",
		"-rounds 0":            "must be above 0",
		"-scale NaN":           "must be above 0",
		"-binary a -profile b": "leave out -binary",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
