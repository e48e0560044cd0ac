package request

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Grant allows calls that are similar to an approved one for a while: those of the same agent,
// requester, server, tool, schema, meta and rule, with any arguments that meet that rule.
type Grant struct {
	ID        string    `json:"id"`
	RequestID string    `json:"request_id"`
	Agent     string    `json:"agent"`
	Server    string    `json:"server,omitempty"`
	Tool      string    `json:"tool"`
	Rule      string    `json:"rule"`
	By        Person    `json:"by"`
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	Revoked   bool      `json:"revoked,omitempty"`
	// Requesters are those of the approved call; see [policy.Call.Requesters].
	Requesters []string `json:"requesters,omitempty"`
}

// ChangesGrants reports whether the request's decision makes a grant, or revokes
// those for similar calls, as a person's rejection does.
func (r *Request) ChangesGrants() bool {
	d := r.Decision
	return d != nil && (!d.GrantsUntil.IsZero() || d.Type == DecisionReject && len(d.By) > 0 && r.Gate.GrantFor > 0)
}

// Covers reports whether a grant for similar calls approves this new request. When
// the directory cannot confirm that its giver is an approver, a person is asked instead.
func (g Grant) Covers(r *Request, now time.Time, facts *Facts) bool {
	call := r.ForPolicy(nil)
	call.Aliases, _ = facts.Aliases(call) // without them, only the same names are the same people
	t := Transition{r: r, people: people{facts: facts}}
	return sameRequesters(call, g.Requesters) && now.Before(g.Since.Add(r.Gate.GrantFor)) && t.acceptsGrantFrom(g.By) && t.Err() == nil
}

// acceptsGrantFrom reports whether a grant from this person can approve the request today.
func (t *Transition) acceptsGrantFrom(giver Person) bool {
	return t.r.Gate.Grantable() && t.eligible(giver, t.r.Gate.Stages[0].Approvers)
}

// sameRequesters reports whether names are the very people who asked for the call.
func sameRequesters(call policy.Call, names []string) bool {
	own := call.Requesters()
	return len(own) == len(names) && !slices.ContainsFunc(own, func(requester string) bool {
		alias := cmp.Or(call.Aliases[requester], requester)
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, requester) || strings.EqualFold(name, alias) })
	})
}
