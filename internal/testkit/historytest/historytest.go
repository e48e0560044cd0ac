// Package historytest makes a record of requests through the real state machine
// and store. Its methods end the test when something goes wrong.
package historytest

import (
	"context"
	"crypto/rand"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// Defaults is a config under which Ana or Ben decides every call. Rules may be appended.
const Defaults = "defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN]}\n"

// The people of the workspace.
var (
	Ana = request.Person{ID: "U0ANA", Name: "Ana Example", Email: "ana@example.com"}
	Ben = request.Person{ID: "U0BEN", Name: "Ben Example", Email: "ben@example.com"}
)

// Fixture is a gate without Slack.
type Fixture struct {
	history.Source
	Gate *approvals.Service
	// Config is today's, and may be replaced.
	Config *config.File

	t testing.TB
}

// Open starts a desk on the Redis at url.
func Open(t testing.TB, url, configText string) *Fixture {
	t.Helper()
	d := &Fixture{t: t, Source: history.Source{Store: storetest.Open(t, url)}, Config: Parse(t, configText)}
	d.Gate = approvals.NewService(d.Store, directory{}, func() approvals.Settings {
		return approvals.Settings{Policy: d.Config.Policy, PendingPerAgent: d.Config.PendingPerAgent}
	})
	return d
}

// Parse reads a config that must be valid.
func Parse(t testing.TB, text string) *config.File {
	t.Helper()
	file, err := config.Parse("gatepost.yaml", []byte(text), nil)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return file
}

// Call is a call of the agent "billing".
func Call(tool, args string) request.Call {
	return request.Call{Agent: "billing", Tool: tool, Args: []byte(args)}
}

// LastDay is a period that holds all that a test has done.
func (d *Fixture) LastDay() history.Period {
	now := d.Store.Now()
	return history.Period{Since: now.Add(-history.Day), Until: now.Add(time.Second)}
}

// Must returns the result of a command that must succeed.
func (d *Fixture) Must(r *request.Request, err error) *request.Request {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
	return r
}

// Ask makes a request.
func (d *Fixture) Ask(call request.Call) *request.Request {
	d.t.Helper()
	r, _, err := d.Gate.Ask(d.t.Context(), approvals.Ask{Call: call, Key: rand.Text()})
	return d.Must(r, err)
}

// Click is a person's click on a request as it stands.
func Click(by request.Person, r *request.Request) request.Click {
	return request.Click{By: by, RequestID: r.ID, Revision: r.Revision}
}

// Approve casts a vote.
func (d *Fixture) Approve(by request.Person, r *request.Request) *request.Request {
	d.t.Helper()
	return d.Must(d.Gate.Approve(d.t.Context(), Click(by, r)))
}

// ApproveMany makes a call n times, and has Ana approve each.
func (d *Fixture) ApproveMany(n int, call request.Call) {
	d.t.Helper()
	for range n {
		d.Approve(Ana, d.Ask(call))
	}
}

// Edit replaces the arguments, which is also the editor's vote.
func (d *Fixture) Edit(by request.Person, r *request.Request, args string) *request.Request {
	d.t.Helper()
	return d.Must(d.Gate.Edit(d.t.Context(), Click(by, r), []byte(args), true))
}

// Reject rejects with a reason.
func (d *Fixture) Reject(by request.Person, r *request.Request, reason string) *request.Request {
	d.t.Helper()
	click := Click(by, r)
	click.Text = reason
	return d.Must(d.Gate.Reject(d.t.Context(), click))
}

type directory struct{}

func (directory) Person(_ context.Context, id string) (request.Person, error) {
	for _, person := range []request.Person{Ana, Ben} {
		if person.ID == id {
			return person, nil
		}
	}
	return request.Person{ID: id}, nil
}

func (directory) GroupMembers(context.Context, string) ([]string, error) { return nil, nil }
