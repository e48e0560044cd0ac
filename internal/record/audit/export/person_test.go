package export_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
)

func TestAPersonIsFoundByEitherNameAndAsADirector(t *testing.T) {
	w := newWorld(t)
	call := gatetest.Call("refund", `{}`)
	call.Requester, call.Directors, call.Aliases = "U0SAM", []string{"U0SAM", "U0KIM"}, map[string]string{"U0KIM": "kim@example.com"}
	call.Hosted, call.RunID = true, store.NewID("run", 0)
	w.Ask("", call)
	w.Ask("", gatetest.Call("refund", `{}`)) // it names nobody
	for filter, want := range map[export.Filter]int{
		{Person: "U0SAM"}: 1,
		{Person: "sam@example.com", Alias: "U0SAM"}: 1,
		{Person: "U0KIM"}:           1,
		{Person: "kim@example.com"}: 1,
		{Person: "lee@example.com"}: 0,
	} {
		if got := len(sheet(w, filter)); got != want {
			t.Errorf("%+v selects %d rows, want %d", filter, got, want)
		}
	}
}
