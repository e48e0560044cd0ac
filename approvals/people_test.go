package approvals

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// team is a directory of members, in which S0TEAM holds U0ANA and U0BEN.
type team struct{}

func (d *team) Person(_ context.Context, id string) (request.Person, error) {
	return request.Person{ID: id, Email: id + "@example.com"}, nil
}

func (d *team) GroupMembers(context.Context, string) ([]string, error) {
	return []string{"U0ANA", "U0BEN"}, nil
}

func mustPolicy(rules string) *policy.Policy {
	file, err := config.Parse("test.yaml", []byte("defaults: {channel: C0APPROVALS, approvers: [S0TEAM], timeout: 1h}\nrules: "+rules), nil)
	if err != nil {
		panic(err)
	}
	return file.Policy
}

// office is a service under a policy, with U0CY as its admin.
type office struct {
	*Service
	t *testing.T
}

func newOffice(t *testing.T, rules string) office {
	settings := Settings{Policy: mustPolicy(rules), Admins: []policy.Member{"U0CY"}, PendingPerAgent: 999}
	return office{NewService(storetest.Open(t, testenv.Redis(t)), &team{}, func() Settings { return settings }), t}
}

func (o office) must(r *request.Request, err error) *request.Request {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
	return r
}

func (o office) ask(call request.Call) *request.Request {
	o.t.Helper()
	if call.Agent, call.Tool, call.Args = "agent", "tag", []byte(`{}`); call.Directors != nil {
		call.Hosted, call.RunID = true, store.NewID("run", 0)
	}
	r, _, err := o.Ask(o.t.Context(), Ask{Key: rand.Text(), Call: call})
	return o.must(r, err)
}

func (o office) click(do func(context.Context, request.Click) (*request.Request, error), by string, r *request.Request) *request.Request {
	o.t.Helper()
	return o.must(do(o.t.Context(), request.Click{By: request.Person{ID: by}, RequestID: r.ID, Revision: r.Revision, Attempt: r.Attempts}))
}

func (o office) want(what string, r *request.Request, status request.Status) {
	o.t.Helper()
	if r.Status != status {
		o.t.Errorf("%s is %s, not %s", what, r.Status, status)
	}
}

func TestRunningItAgainWithoutARequesterTakesTwoPeople(t *testing.T) {
	for _, idempotent := range []bool{false, true} {
		o := newOffice(t, fmt.Sprintf(`[{tools: tag, self_approval: false, idempotent: %t}]`, idempotent))
		r := o.click(o.Approve, "U0BEN", o.click(o.Approve, "U0ANA", o.ask(request.Call{})))
		run := Execution{RequestID: r.ID, Agent: "agent", Claimant: "first"}
		o.must(o.Claim(t.Context(), run, false))
		r = o.click(o.Retry, "U0ANA", o.must(o.Abandon(t.Context(), run, "Lost.")))
		o.want("after one vote it", r, request.Unknown)
		o.want("after two votes it", o.click(o.Retry, "U0BEN", r), request.Approved)
	}
}

func TestAnUndoWithoutARequesterTakesTwoPeople(t *testing.T) {
	o := newOffice(t, `[{tools: tag, self_approval: false, action: review, undo: {server: shop, tool: untag}}]
servers: {shop: {command: [shop]}}`)
	run := Execution{RequestID: o.ask(request.Call{}).ID, Agent: "agent", Claimant: "first"}
	o.must(o.Claim(t.Context(), run, false))
	o.must(o.Report(t.Context(), run, true, nil))
	if _, err := o.runUndo(t.Context(), run.RequestID); err != nil {
		t.Fatal(err)
	}
	undo := o.click(o.Approve, "U0ANA", o.must(o.Get(t.Context(), o.must(o.Get(t.Context(), run.RequestID)).UndoID)))
	o.want("after one vote the undo", undo, request.Pending)
	o.want("after two votes the undo", o.click(o.Approve, "U0BEN", undo), request.Approved)
}

func TestNoDirectorDecides(t *testing.T) {
	o := newOffice(t, `[{tools: tag, self_approval: false}]`)
	r := o.ask(request.Call{Requester: "U0DOT", Directors: []string{"U0DOT", "U0ANA"}})
	if _, err := o.Approve(t.Context(), request.Click{By: request.Person{ID: "U0ANA"}, RequestID: r.ID, Revision: 1}); request.CodeOf(err) != request.Forbidden {
		t.Errorf("a director's vote gives %v", err)
	}
	if inbox, _, err := o.Inbox(t.Context(), request.Person{ID: "U0ANA"}, 9); len(inbox) > 0 || err != nil {
		t.Errorf("a director's inbox holds %d requests (%v)", len(inbox), err)
	}
	o.want("after another's vote it", o.click(o.Approve, "U0BEN", r), request.Approved)
}

func TestInDoubtEachRuleKeepsItsQuorumAndStages(t *testing.T) {
	o := newOffice(t, `
  - {name: a, when: args.a, approvers: [U0ANA, U0BEN], quorum: 2}
  - {name: b, when: args.b, approvers: [U0ANA], then: [{approvers: [U0DOT]}]}`)
	r := o.ask(request.Call{})
	if inbox, total, _ := o.Inbox(t.Context(), request.Person{ID: "U0ANA"}, 9); len(inbox) != 1 || total != 1 {
		t.Errorf("someone in both teams sees it %d times, of %d", len(inbox), total)
	}
	if _, err := o.Approve(t.Context(), request.Click{By: request.Person{ID: "U0DOT"}, RequestID: r.ID, Revision: 1}); request.CodeOf(err) != request.Forbidden {
		t.Errorf("a vote before its stage gives %v", err)
	}
	for _, step := range [][2]string{{"U0ANA", "[U0ANA U0BEN U0DOT]"}, {"U0DOT", "[U0ANA U0BEN]"}} {
		if r = o.click(o.Approve, step[0], r); r.Status != request.Pending || fmt.Sprint(r.Approvers()) != step[1] {
			t.Errorf("after %s it is %s, and waits for %v", step[0], r.Status, r.Approvers())
		}
	}
	o.click(o.Approve, "U0BEN", r)
	o.want("claimed, it", o.must(o.Claim(t.Context(), Execution{RequestID: r.ID, Agent: "agent", Claimant: "c"}, false)), request.Running)
}

func TestAGrantCoversOnlyTheSamePeopleAndMeta(t *testing.T) {
	o := newOffice(t, `[{tools: tag, grant_for: 1h}]`)
	calls := []request.Call{
		{},
		{Requester: "U0DOT"},
		{Requester: "U0DOT", Meta: []byte(`{"account":"test"}`)},
		{Requester: "U0DOT", Directors: []string{"U0DOT", "U0EVE"}},
		{Requester: "U0EVE"},
		{Directors: []string{"U0EVE"}},
	}
	for i, call := range calls {
		r := o.ask(call)
		o.want(fmt.Sprint("under the others' grants, call ", i), r, request.Pending)
		o.click(o.ApproveAlike, "U0ANA", r)
		o.want(fmt.Sprint("under its own grant, call ", i), o.ask(call), request.Approved)
	}
}

func TestAGrantStoredWithoutRequestersTakesThoseOfItsRequest(t *testing.T) {
	o := newOffice(t, `[{tools: tag, grant_for: 1h}]`)
	head, record, err := o.loadGrant(t.Context(), grantIDFor(o.click(o.ApproveAlike, "U0ANA", o.ask(request.Call{Requester: "U0DOT"}))))
	o.must(nil, err)
	head.Requesters = nil
	o.must(nil, o.store.Commit(t.Context(), store.Commit{ID: head.ID, Version: record.Version, Head: head}))
	for requester, status := range map[string]request.Status{"U0DOT": request.Approved, "U0EVE": request.Pending, "": request.Pending} {
		o.want("the call of "+requester, o.ask(request.Call{Requester: requester}), status)
	}
}

func TestEveryGrantIsListedUsedAndRevoked(t *testing.T) {
	if testing.Short() {
		t.Skip("makes more grants than one page holds")
	}
	const many = 205
	o := newOffice(t, `[{tools: tag, grant_for: 1h}]`)
	var asked []*request.Request
	for i := range many + 1 {
		asked = append(asked, o.ask(request.Call{Requester: "U0" + strings.ToUpper(fmt.Sprintf("%03x", i))}))
	}
	for _, r := range asked[:many] {
		o.click(o.ApproveAlike, "U0ANA", r)
	}
	listed := func() int {
		grants, err := o.Grants(t.Context(), request.Person{ID: "U0CY"})
		o.must(nil, err)
		return len(grants)
	}
	if n := listed(); n != many {
		t.Errorf("%d of %d grants are listed", n, many)
	}
	o.want("a call under the oldest grant", o.ask(request.Call{Requester: asked[0].Requester}), request.Approved)
	if o.click(o.Reject, "U0BEN", asked[many]); listed() != 0 {
		t.Errorf("a rejection left %d grants", listed())
	}
}

func TestARequestThatAnEarlierReleaseLeftOpenTakesTwoPeople(t *testing.T) {
	const earlierHash = "746acae346ac65b87956a0e301342d5a56d95c358023e6ca8ca6677702393d6a" // of these very rules
	o := newOffice(t, `[{tools: tag, risk: high_stakes}]`)
	r := o.must(o.apply(t.Context(), o.ask(request.Call{}).ID, func(t *request.Transition) error {
		t.After().Gate, _ = o.settings().Policy.Named("tag")
		t.After().PolicyHash = earlierHash
		return nil
	}))
	o.want("after one vote it", o.click(o.Approve, "U0ANA", r), request.Pending)
	o.want("after two votes it", o.click(o.Approve, "U0BEN", r), request.Approved)
}
