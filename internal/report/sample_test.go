package report

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

var march = history.Period{Since: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), Until: time.Date(2026, 3, 31, 0, 0, 0, 0, time.UTC)}

// past is a request that ended with a decision after a wait. by is empty for an expiry.
func past(file *config.File, call request.Call, at time.Time, decision request.DecisionType, by request.Person, wait time.Duration) history.Entry {
	r := &request.Request{Call: call, CreatedAt: at, Revision: 1, Decision: &request.Decision{Type: decision, At: at.Add(wait)}}
	if r.Gate = file.Policy.Match(history.Entry{Request: r}.Proposed()); !r.Gate.Action.RunsAtOnce() {
		r.AskedAt = at
	}
	last := audit.Row{Type: "decided", Decision: string(decision), At: at.Add(wait), Actor: audit.Actor{ID: by.ID, Name: by.Name, Email: by.Email}}
	rows := []audit.Row{{Type: "requested", Rule: r.Gate.Rule}, last}
	if decision == request.DecisionEdit {
		r.Revision, rows[1].Type = 2, "edited"
		rows = append(rows, last)
	}
	return history.Interpret(r, rows)
}

func reportOf(t *testing.T, file *config.File, entries ...history.Entry) *Report {
	t.Helper()
	b := newBuilder(march, file)
	for _, e := range entries {
		b.add(e)
	}
	r, err := b.finish(history.Coverage{Period: march, Requests: len(entries)})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// sample is a month at a fictional shop.
func sample(t *testing.T) *Report {
	file := gatetest.Parse(t, gatetest.Defaults+`rules:
  - {name: lookups, tools: "get_*", risk: read_only}
  - {name: ticket upkeep, tools: [add_tag, add_note], risk: soft_write}
  - {name: large refunds, tools: refund, when: args.amount > 1000, risk: high_stakes}
  - {name: refunds, tools: refund, risk: irreversible}
  - {name: customer mail, tools: send_email, risk: irreversible}`)
	random := rand.New(rand.NewPCG(1, 2))
	people := []request.Person{gatetest.Ana, gatetest.Ana, gatetest.Ben, {ID: "U0CY", Name: "Cy Example"}}
	var entries []history.Entry
	for _, kind := range []struct {
		server, tool, args                 string
		calls, edited, rejected, unnoticed int
		seconds                            float64
	}{
		{"shop", "get_order", `{}`, 1840, 0, 0, 0, 0},
		{"desk", "add_tag", `{"ticket":4411,"tag":"shipping"}`, 212, 0, 0, 0, 1.4},
		{"desk", "add_note", `{"ticket":4411,"text":"Called back."}`, 88, 0, 0, 4, 14},
		{"desk", "send_email", `{"to":"pat@example.com"}`, 131, 34, 7, 6, 70},
		{"shop", "refund", `{"amount":40}`, 96, 9, 12, 5, 150},
		{"shop", "refund", `{"amount":4000}`, 17, 2, 5, 2, 1500},
	} {
		for i := range kind.calls {
			at := march.Since.AddDate(0, 0, random.IntN(30))
			if weekend := at.Weekday()%6 == 0; weekend && random.IntN(4) > 0 {
				at = march.Since.AddDate(0, 0, 1+7*random.IntN(4)+random.IntN(5))
			}
			decision := request.DecisionApprove
			switch {
			case i < kind.edited:
				decision = request.DecisionEdit
			case i < kind.edited+kind.rejected:
				decision = request.DecisionReject
			case i < kind.edited+kind.rejected+kind.unnoticed:
				decision = request.DecisionExpire
			}
			wait := time.Duration(kind.seconds * math.Exp(random.NormFloat64()) * float64(time.Second))
			call := request.Call{Agent: "support-bot", Server: kind.server, Tool: kind.tool, Args: []byte(kind.args)}
			entries = append(entries, past(file, call, at, decision, people[random.IntN(len(people))], wait))
		}
	}
	return reportOf(t, file, entries...)
}
