// Package apitest builds the real HTTP API on a real store, for tests of it and of its clients.
package apitest

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// The secrets of the agents "billing" and "other".
const (
	Secret      = "billing-secret-0123456789"
	OtherSecret = "other-secret-0123456789"
)

// Approver may decide every request, and is an admin.
var Approver = request.Person{ID: "U0APPROVER1", Name: "Ada Example", Email: "ada@example.com"}

const policy = `
admins: [U0APPROVER1]
limits: {pending_per_agent: 8}
defaults: {channel: C0APPROVALS, approvers: [ada@example.com], timeout: 1h}
rules:
  - {name: lookups, tools: ["get_*"], risk: read_only}
  - {name: never, tools: [drop_database], action: deny}
  - {name: refunds, tools: [refund], risk: irreversible, decisions: [approve, edit, reject, respond]}
  - {name: short timeout, tools: [expiring], timeout: 1s}
  - {name: short validity, tools: [lapsing], valid_for: 1s}
  - {name: short lease, tools: [leased], action: allow, risk: soft_write, lease: 1s}
  - {name: longer lease, tools: [slow], action: allow, risk: soft_write, lease: 3s}
`

// Gate is an approvals service with the options that serve it.
type Gate struct {
	*approvals.Service
	Options httpapi.Options
	Store   *store.Store
	// SlackDown makes every look-up of a person fail.
	SlackDown atomic.Bool

	t testing.TB
}

// New starts a store, which ends with the test. No scheduler runs: a deadline
// takes effect when its request is next read.
func New(t testing.TB) *Gate {
	t.Helper()
	file, err := config.Parse("gatepost.yaml", []byte(policy), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	s := storetest.Open(t, testenv.Redis(t))
	g := &Gate{Store: s, t: t}
	g.Service = approvals.NewService(s, directory{&g.SlackDown}, func() approvals.Settings {
		return approvals.Settings{Policy: file.Policy, Admins: file.Admins, PendingPerAgent: file.PendingPerAgent}
	})
	g.Options = httpapi.Options{
		Approvals: g.Service, Ready: s.Ping, Log: slog.New(slog.DiscardHandler),
		Keys: httpapi.NewKeyring([]config.APIKey{{Agent: "billing", Secret: Secret}, {Agent: "other", Secret: OtherSecret}}),
	}
	return g
}

// Click is the Approver's click on a request's first revision.
func Click(id, text string) request.Click {
	return request.Click{By: Approver, RequestID: id, Revision: 1, Text: text}
}

// Must fails the test if a method of the service did, and passes on its request.
func (g *Gate) Must(r *request.Request, err error) *request.Request {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
	return r
}

// Await returns a request once it has a status.
func (g *Gate) Await(id string, status request.Status) (r *request.Request) {
	g.t.Helper()
	testenv.Eventually(g.t, "the status "+string(status), func() bool {
		r = g.Must(g.Get(g.t.Context(), id))
		return r.Status == status
	})
	return r
}

// Requests lists billing's requests, newest first.
func (g *Gate) Requests() []*request.Request {
	g.t.Helper()
	requests, _, err := g.List(g.t.Context(), approvals.Filter{Agent: "billing", Limit: 100})
	if err != nil {
		g.t.Fatal(err)
	}
	return requests
}

type directory struct{ down *atomic.Bool }

func (d directory) Person(_ context.Context, id string) (request.Person, error) {
	switch {
	case d.down.Load():
		return request.Person{}, errors.New("slack is down")
	case id == Approver.ID:
		return Approver, nil
	default:
		return request.Person{ID: id, Membership: request.Outsider}, nil
	}
}

func (directory) GroupMembers(context.Context, string) ([]string, error) { return nil, nil }
