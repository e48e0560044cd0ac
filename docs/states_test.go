package docs

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
)

// edges has a line for each pair of statuses that the table joins, with the commands that do.
func edges() (lines []string) {
	for _, from := range request.Statuses() {
		moves := from.Moves()
		for _, to := range request.Statuses() {
			var commands []string
			for _, command := range slices.Sorted(maps.Keys(moves)) {
				if slices.Contains(moves[command], to) {
					commands = append(commands, string(command))
				}
			}
			if commands != nil {
				lines = append(lines, fmt.Sprintf("%s --> %s: %s", from, to, strings.Join(commands, ", ")))
			}
		}
	}
	return lines
}

func TestTheDiagramShowsTheStateMachine(t *testing.T) {
	const path, opening = "reference/requests.md", "```mermaid\nstateDiagram-v2\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Error(err)
	}
	_, block, _ := strings.Cut(string(page), opening)
	block, _, _ = strings.Cut(block, "```")
	var drawn []string
	for line := range strings.Lines(block) {
		// Mermaid's start and end marks are not statuses.
		if strings.Contains(line, "-->") && !strings.Contains(line, "[*]") {
			drawn = append(drawn, strings.TrimSpace(line))
		}
	}
	if slices.Sort(drawn); !slices.Equal(drawn, slices.Sorted(slices.Values(edges()))) {
		t.Errorf("the diagram in %s differs from the table in approvals/request/status.go. It should be:\n%s    %s\n```",
			path, opening, strings.Join(edges(), "\n    "))
	}
}
