package history

import (
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Act is one person's part in a decision.
type Act struct {
	By audit.Actor
	// Outcome is Approved, Edited, Rejected or Responded.
	Outcome Outcome
	// After is how long the person could have seen the revision that they acted on.
	After time.Duration
	// TooQuick marks an approval that came before its text could have been read.
	TooQuick bool
}

// actsOf follows a request's rows up to its decision. Later votes are about running it again.
func actsOf(r *approvals.Request, rows []audit.Row) []Act {
	var acts []Act
	reading := newReading(r)
	note := func(row audit.Row, outcome Outcome) {
		act := Act{By: row.Actor, Outcome: outcome, After: reading.shownFor(row.At)}
		act.TooQuick = outcome == Approved && act.After < reading.needs()
		switch i := slices.IndexFunc(acts, func(a Act) bool { return a.By.ID == row.ID }); {
		case i < 0:
			acts = append(acts, act)
		case outcome != Approved: // to approve one's own edit is still to edit
			acts[i] = act
		}
	}
	for _, row := range rows {
		switch row.Type {
		case "voted":
			note(row, Approved)
		case "edited":
			note(row, Edited)
			reading.revise(row)
		case "decided":
			switch outcome := outcomes[approvals.DecisionType(row.Decision)]; outcome {
			case Approved, Edited:
				note(row, Approved)
			case Rejected, Responded:
				note(row, outcome)
			default:
			}
			return acts
		}
	}
	return acts
}
