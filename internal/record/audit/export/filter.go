package export

import (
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
		(f.Person == "" || strings.EqualFold(f.Person, about.Requester) || slices.ContainsFunc(rows, f.involvesPerson))
}

func (f Filter) involvesPerson(row *audit.Row) bool {
	isPerson := func(actor audit.Actor) bool {
		return strings.EqualFold(f.Person, actor.ID) || strings.EqualFold(f.Person, actor.Email)
	}
	return isPerson(row.Actor) || slices.ContainsFunc(row.By, isPerson)
}
