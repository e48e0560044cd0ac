package approvals

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestFreezesGrantsAndReloadsAreAudited(t *testing.T) {
	ctx, db := t.Context(), storetest.Open(t, testenv.Redis(t))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := Settings{Policy: mustPolicy(`[{tools: tag, grant_for: 1h}]`), Admins: []policy.Member{"U0CY"}, PendingPerAgent: 9}
	s := NewService(db, &team{}, func() Settings { return settings })
	ana, cy := request.Person{ID: "U0ANA"}, request.Person{ID: "U0CY"}

	r, _, err := s.Ask(ctx, Ask{Key: "key", Call: request.Call{Agent: "agent", Tool: "tag", Args: []byte(`{}`)}})
	check(err)
	_, err = s.ApproveAlike(ctx, request.Click{By: ana, RequestID: r.ID, Revision: 1})
	check(err)
	grants, err := s.Grants(ctx, cy)
	check(err)
	for range 2 { // a repeat adds no row
		check(s.Revoke(ctx, cy, grants[0].ID))
	}
	if err := s.Freeze(ctx, ana, ""); request.CodeOf(err) != request.Forbidden {
		t.Errorf("a freeze by someone who is no admin gives %v", err)
	}
	check(s.Freeze(ctx, cy, "agent"))
	check(s.Unfreeze(ctx, cy, "agent"))
	for range 2 {
		check(s.RecordLoad(ctx, store.Stamp{ID: "id", Since: 1_800_000_000_000}, audit.Row{Digest: "hash"}))
	}
	check(s.RecordRefusedReload(ctx))

	entries, err := db.List(ctx, store.Query{Indexes: []string{audit.Index}, Limit: 100})
	check(err)
	var got []string
	for _, entry := range entries {
		var head struct{ Chain audit.Chain }
		record, err := db.Load(ctx, entry.ID)
		check(err)
		check(record.Decode(&head))
		record, err = db.Load(ctx, entry.ID, head.Chain.Parts()...)
		check(err)
		rows, err := head.Chain.Read(record)
		check(err)
		for _, row := range rows {
			got = append(got, row.Type+" "+row.ID)
		}
	}
	slices.Sort(got)
	if want := "[frozen U0CY granted U0ANA refused U0ANA reload_refused operator reloaded operator revoked U0CY unfrozen U0CY]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
