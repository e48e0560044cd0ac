package approvals

import (
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func (o office) goAway(until time.Time) {
	o.t.Helper()
	if _, err := o.Away(o.t.Context(), request.Person{ID: "U0ANA"}, until, "U0DEE"); err != nil {
		o.t.Fatal(err)
	}
}

// deputiesOf runs the absences' job, and counts the request's deputies.
func (o office) deputiesOf(r *request.Request) (deputies int, again time.Time) {
	o.t.Helper()
	again, err := o.runRegate(o.t.Context(), awayID)
	if err != nil {
		o.t.Fatal(err)
	}
	return len(o.must(o.Get(o.t.Context(), r.ID)).Deputies()), again
}

func TestAnAbsenceEndsByItselfAndLeavesNothing(t *testing.T) {
	o := newOffice(t, `[{tools: tag, deputies: U0DEE}]`)
	r := o.ask(request.Call{})
	o.goAway(time.Now().Add(time.Hour))
	if deputies, again := o.deputiesOf(r); deputies != 1 || again.IsZero() {
		t.Fatalf("%d deputies, and the job runs again at %v", deputies, again)
	}
	err := o.changeAbsences(t.Context(), func(absences []request.Absence) []request.Absence {
		absences[0].Until = o.store.Now().Add(50 * time.Millisecond)
		return absences
	})
	testenv.Eventually(t, "the absence to end", func() bool {
		deputies, _ := o.deputiesOf(r)
		return deputies == 0
	})
	o.deputiesOf(r) // the last run may have begun just before the end
	if head, _ := o.loadAbsences(t.Context()); err != nil || len(head.Absences) > 0 {
		t.Errorf("%v are still stored: %v", head.Absences, err)
	}
}

func TestARestoreEndsAbsences(t *testing.T) {
	o := newOffice(t, `[{tools: tag, deputies: U0DEE}]`)
	o.goAway(time.Now().Add(time.Hour))
	if _, err := o.Restore(t.Context(), awayID); err != nil {
		t.Fatal(err)
	}
	click := request.Click{By: request.Person{ID: "U0DEE"}, RequestID: o.ask(request.Call{}).ID, Revision: 1}
	if _, err := o.Approve(t.Context(), click); request.CodeOf(err) != request.Forbidden {
		t.Errorf("the deputy's click got %v", err)
	}
}

func TestARuleWithoutDeputiesReadsTheAbsencesOnlyOnce(t *testing.T) {
	o := newOffice(t, `[]`)
	o.ask(request.Call{})
	first := o.away.last.Load()
	o.click(o.Approve, "U0ANA", o.ask(request.Call{}))
	if first == nil || o.away.last.Load() != first {
		t.Error("a later request read them again")
	}
}
