// Package apitest builds the real HTTP API on a real store, for tests of it and of its clients.
package apitest

import (
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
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
	SlackDown *atomic.Bool

	fixture *gatetest.Fixture
}

// New starts a store, which ends with the test. No scheduler runs: a deadline
// takes effect when its request is next read.
func New(t testing.TB) *Gate {
	t.Helper()
	f := gatetest.On(t, storetest.Open(t, testenv.Redis(t)), policy, Approver)
	return &Gate{Service: f.Gate, Store: f.Store, SlackDown: &f.SlackDown, fixture: f, Options: httpapi.Options{
		Approvals: f.Gate, Ready: f.Store.Ping, Log: slog.New(slog.DiscardHandler),
		Keys: httpapi.NewKeyring([]environ.APIKey{{Agent: "billing", Secret: Secret}, {Agent: "other", Secret: OtherSecret}}),
	}}
}

// Click is the Approver's click on a request's first revision.
func Click(id, text string) request.Click {
	return request.Click{By: Approver, RequestID: id, Revision: 1, Text: text}
}

// Must fails the test if a method of the service did, and passes on its request.
func (g *Gate) Must(r *request.Request, err error) *request.Request {
	g.fixture.T.Helper()
	return g.fixture.Must(r, err)
}

// Await returns a request once it has a status.
func (g *Gate) Await(id string, status request.Status) (r *request.Request) {
	g.fixture.T.Helper()
	testenv.Eventually(g.fixture.T, "the status "+string(status), func() bool {
		r = g.Must(g.Get(g.fixture.T.Context(), id))
		return r.Status == status
	})
	return r
}

// Requests lists billing's requests, newest first.
func (g *Gate) Requests() []*request.Request {
	g.fixture.T.Helper()
	requests, _, err := g.List(g.fixture.T.Context(), approvals.Filter{Agent: "billing", Limit: 100})
	g.fixture.Check(err)
	return requests
}
