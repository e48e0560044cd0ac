package policycheck

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config"
)

func sample(t *testing.T) *config.File {
	t.Helper()
	file, err := config.Parse("g.yaml", []byte(`defaults: {channel: C01, approvers: U01}
agents: {hosted: {model: {name: m}}}
rules:
  - {name: own reads, tools: read*, agents: hosted, servers: files, risk: read_only}
  - {name: bank, servers: bank, risk: high_stakes}
  - {name: boss, tools: pay, when: requester == "U01" && args.context == 1, action: deny}
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestToolsListTheRulesTheyMayMeet(t *testing.T) {
	var got []string
	for _, tool := range Tools(sample(t), map[string][]string{"files": {"read_file"}, "bank": {"wire"}}) {
		got = append(got, fmt.Sprint(tool))
	}
	want := []string{
		`{ pay [{bank ask high_stakes on bank} {boss deny unclassified when requester == "U01" && args.context == 1} {defaults ask unclassified }]}`,
		`{bank wire [{bank ask high_stakes }]}`,
		`{files read_file [{own reads allow read_only by hosted} {defaults ask unclassified }]}`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestAssertedFieldsAreFlagged(t *testing.T) {
	got := Asserted("g.yaml", sample(t))
	if len(got) != 2 || !strings.HasPrefix(got[0], `g.yaml:5: rule "bank" depends on server,`) ||
		!strings.HasPrefix(got[1], `g.yaml:6: rule "boss" depends on requester,`) {
		t.Errorf("got %q", got)
	}
}
