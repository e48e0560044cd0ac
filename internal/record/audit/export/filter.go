package export

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Filter selects rows. The times select each row by itself. The other fields
// select whole subjects, so that no decision comes without its call.
type Filter struct {
	// Since is inclusive, and Until exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Agent string    `json:"agent,omitempty"`
	Tool  string    `json:"tool,omitempty"`
	Rule  string    `json:"rule,omitempty"`
	// Person is the Slack user id or email of someone who acted or was the requester.
	Person string `json:"person,omitempty"`
	// Alias is that person's other name, where Slack gave it: the email for an id, or the reverse.
	Alias string `json:"alias,omitempty"`
	// Request is the id of a request, or of any other subject.
	Request string `json:"request,omitempty"`
}

func (f Filter) covers(at time.Time) bool {
	return !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

func (f Filter) selects(about call, rows []*audit.Row) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	underRule := func(row *audit.Row) bool { return row.Rule == f.Rule }
	return is(f.Agent, about.Agent) && is(f.Tool, about.Tool) &&
		(f.Rule == "" || slices.ContainsFunc(rows, underRule)) &&
		(f.Person == "" || slices.ContainsFunc(peopleIn(about, rows), f.isPerson))
}

func (f Filter) isPerson(name string) bool {
	return name != "" && (strings.EqualFold(name, f.Person) || strings.EqualFold(name, f.Alias))
}

// peopleIn lists every name that the record has for those who asked for a call or acted on it.
func peopleIn(about call, rows []*audit.Row) []string {
	names := slices.AppendSeq(append([]string{about.Requester}, about.Directors...), maps.Values(about.Aliases))
	for _, row := range rows {
		for _, actor := range append([]audit.Actor{row.Actor}, row.By...) {
			names = append(names, actor.ID, actor.Email)
		}
	}
	return names
}
