package approvals

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestRestoringAStore(t *testing.T) {
	ctx, db := t.Context(), storetest.Open(t, testenv.Redis(t))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := Settings{Policy: mustPolicy(`[{tools: tag, grant_for: 1h}]`), PendingPerAgent: 9}
	s, ana := NewService(db, &team{}, func() Settings { return settings }), request.Person{ID: "U0ANA"}
	ask := func(tool, args string) *request.Request {
		r, _, err := s.Ask(ctx, Ask{Key: tool + args, Call: request.Call{Agent: "agent", Tool: tool, Args: []byte(args)}})
		check(err)
		return r
	}
	restore := func(id, want string) {
		t.Helper()
		if got, err := s.Restore(ctx, id); err != nil || got != want {
			t.Errorf("restoring gives %q, %v; want %q", got, err, want)
		}
	}

	// Its deadline passed after the backup, yet it may have been approved and run.
	overdue, record, err := s.load(ctx, ask("refund", `{}`).ID)
	check(err)
	overdue.Deadline = record.Now.Add(-time.Minute)
	check(db.Commit(ctx, store.Commit{ID: overdue.ID, Version: record.Version, Head: overdue}))
	for r, err := range s.Browse(ctx, Selection{}) {
		if check(err); r.Status != request.Pending {
			t.Errorf("an operator's look made it %s", r.Status)
		}
	}
	restore(overdue.ID, "unknown")
	restore(overdue.ID, "")
	settled, err := s.Settle(ctx, request.Click{By: ana, RequestID: overdue.ID, Revision: 1, Attempt: 1}, true)
	check(err)
	rows, err := s.Events(ctx, settled)
	check(err)
	var story []string
	for _, row := range rows {
		story = append(story, row.Type+" "+row.ID+" "+row.Decision)
	}
	if want := "[requested agent:agent  unknown operator  decided U0ANA settle settled U0ANA succeeded]"; fmt.Sprint(story) != want {
		t.Errorf("got %v, want %s", story, want)
	}

	restore(ask("propose_plan", `{"steps":["Do it."]}`).ID, "cancelled")

	// The backup caught an approval whose grant had yet to be issued.
	tag, err := s.apply(ctx, ask("tag", `{}`).ID, func(t *request.Transition) error { return t.ApproveAlike(request.Click{By: ana, Revision: 1}) })
	check(err)
	restore(tag.ID, "unknown")
	_, err = s.runGrant(ctx, tag.ID)
	check(err)
	if next := ask("tag", `{"n":2}`); next.Status != request.Pending {
		t.Errorf("a like call is %s", next.Status)
	}
}

func TestAKeyIsRefusedAsPurgedOnlyWhileItStillNamesItsRequest(t *testing.T) {
	ctx, url, settings := t.Context(), testenv.Redis(t), Settings{Policy: mustPolicy(`[]`), PendingPerAgent: 9}
	s := NewService(storetest.Open(t, url), &team{}, func() Settings { return settings })
	ask := Ask{Key: "key", Call: request.Call{Agent: "agent", Tool: "refund", Args: []byte(`{}`)}}
	r, _, err := s.Ask(ctx, ask)
	if err != nil {
		t.Fatal(err)
	}
	p, name, _ := s.address(ask)
	if err := s.unlessLost(ctx, keyPurged(r.ID), p, name, r.ID); request.CodeOf(err) != request.KeyReused {
		t.Errorf("with the name in place: %v", err)
	}
	storetest.Client(t, url).FlushAll(ctx)
	if err := s.unlessLost(ctx, keyPurged(r.ID), p, name, r.ID); !storeIsAway(err) {
		t.Errorf("after a flush: %v", err)
	}
}

// slowTeam calls meanwhile during its next look-up of a group.
type slowTeam struct {
	team
	meanwhile func()
}

func (d *slowTeam) GroupMembers(ctx context.Context, group string) ([]string, error) {
	if meanwhile := d.meanwhile; meanwhile != nil {
		d.meanwhile = nil
		meanwhile()
	}
	return d.team.GroupMembers(ctx, group)
}

func TestAnAskThatIsPausedForAWholeRevocationDoesNotUseTheGrant(t *testing.T) {
	ctx, redis, directory := t.Context(), miniredis.RunT(t), &slowTeam{} // since its clock can be set
	settings := Settings{Policy: mustPolicy(`[{tools: tag, grant_for: 1h}]`), PendingPerAgent: 9}
	o, ana := office{NewService(storetest.Open(t, "redis://"+redis.Addr()), directory, func() Settings { return settings }), t}, request.Person{ID: "U0ANA"}
	ask := func(key string) *request.Request {
		r, _, err := o.Ask(ctx, Ask{Key: key, Claimant: "agent", Call: request.Call{Agent: "agent", Tool: "tag", Args: []byte(`{}`)}})
		return o.must(r, err)
	}
	first := o.must(o.apply(ctx, ask("first").ID, func(t *request.Transition) error { return t.ApproveAlike(request.Click{By: ana, Revision: 1}) }))
	o.must(nil, o.issueGrant(ctx, first))
	directory.meanwhile = func() {
		o.must(nil, o.Revoke(ctx, ana, grantIDFor(first)))
		redis.SetTime(time.Now().Add(revokedGuardTime))
		o.must(nil, o.retireGrant(ctx, grantIDFor(first)))
	}
	if r := ask("second"); r.Status != request.Pending || directory.meanwhile != nil {
		t.Errorf("the call is %s", r.Status)
	}
}
