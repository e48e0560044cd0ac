// Package gatetest is the real approvals service on a real store, without Slack or a
// scheduler. Its methods end the test when something goes wrong.
package gatetest

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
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
	// SlackDown makes every look-up of a person fail.
	SlackDown atomic.Bool
	T         testing.TB
}

// Open starts a gate for Ana and Ben on the Redis at url.
func Open(t testing.TB, url, configText string) *Fixture {
	t.Helper()
	return On(t, storetest.Open(t, url), configText, Ana, Ben)
}

// On starts a gate on a store, in a workspace that has these people.
func On(t testing.TB, s *store.Store, configText string, people ...request.Person) *Fixture {
	t.Helper()
	d := &Fixture{T: t, Source: history.Source{Store: s}, Config: Parse(t, configText)}
	d.Gate = approvals.NewService(s, directory{people, &d.SlackDown}, func() approvals.Settings {
		return approvals.Settings{Policy: d.Config.Policy, Admins: d.Config.Admins, PendingPerAgent: d.Config.PendingPerAgent}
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

// Check fails the test on an error.
func (d *Fixture) Check(err error) {
	d.T.Helper()
	if err != nil {
		d.T.Fatal(err)
	}
}

// Must is Check for a method of the gate, and passes on its request.
func (d *Fixture) Must(r *request.Request, err error) *request.Request {
	d.T.Helper()
	d.Check(err)
	return r
}

// Ask makes a request.
func (d *Fixture) Ask(call request.Call) *request.Request {
	d.T.Helper()
	r, _, err := d.Gate.Ask(d.T.Context(), approvals.Ask{Call: call, Key: rand.Text()})
	return d.Must(r, err)
}

// Click is a person's click on a request as it stands.
func Click(by request.Person, r *request.Request) request.Click {
	return request.Click{By: by, RequestID: r.ID, Revision: r.Revision}
}

// Approve casts a vote.
func (d *Fixture) Approve(by request.Person, r *request.Request) *request.Request {
	d.T.Helper()
	return d.Must(d.Gate.Approve(d.T.Context(), Click(by, r)))
}

// ApproveMany makes a call n times, and has Ana approve each.
func (d *Fixture) ApproveMany(n int, call request.Call) {
	d.T.Helper()
	for range n {
		d.Approve(Ana, d.Ask(call))
	}
}

// Edit replaces the arguments, which is also the editor's vote.
func (d *Fixture) Edit(by request.Person, r *request.Request, args string) *request.Request {
	d.T.Helper()
	return d.Must(d.Gate.Edit(d.T.Context(), Click(by, r), []byte(args), true))
}

// Reject rejects with a reason.
func (d *Fixture) Reject(by request.Person, r *request.Request, reason string) *request.Request {
	d.T.Helper()
	click := Click(by, r)
	click.Text = reason
	return d.Must(d.Gate.Reject(d.T.Context(), click))
}

type directory struct {
	people []request.Person
	down   *atomic.Bool
}

func (d directory) Person(_ context.Context, id string) (request.Person, error) {
	if d.down.Load() {
		return request.Person{}, errors.New("slack is down")
	}
	if i := slices.IndexFunc(d.people, func(person request.Person) bool { return person.ID == id }); i >= 0 {
		return d.people[i], nil
	}
	return request.Person{ID: id, Membership: request.Outsider}, nil
}

func (directory) GroupMembers(context.Context, string) ([]string, error) { return nil, nil }
