package history

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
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
func actsOf(r *request.Request, rows []audit.Row) []Act {
	var acts []Act
	shown := newShownText(r)
	addAct := func(row audit.Row, outcome Outcome) {
		act := Act{By: row.Actor, Outcome: outcome, After: shown.shownFor(row.At)}
		act.TooQuick = outcome == Approved && act.After < shown.timeToRead()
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
			addAct(row, Approved)
		case "edited":
			addAct(row, Edited)
			shown.revise(row)
		case "decided":
			switch outcome := outcomes[request.DecisionType(row.Decision)]; outcome {
			case Approved, Edited:
				addAct(row, Approved)
			case Rejected, Responded:
				addAct(row, outcome)
			default:
			}
			return acts
		}
	}
	return acts
}

// Method explains Act.TooQuick to the readers of a report.
const Method = "An approval is too quick if it came sooner after the card was posted, or the arguments were last edited, " +
	"than 1 second plus 1 second for each 50 characters of the tool's name, the agent's reason and the arguments as shown. " +
	"A request is too quick if all of its approvals were."

const (
	reaction = time.Second
	// perCharacter is the pace of skimming, about 600 words a minute, so that a fast reader is not marked.
	perCharacter = time.Second / 50
)

// shownText is how much text a request showed to people, and since when.
type shownText struct {
	redact  []string
	posted  time.Time // zero without a card
	revised time.Time
	// The lengths, in characters, of what no edit changes and of each argument.
	fixed     int
	arguments map[string]int
}

func newShownText(r *request.Request) *shownText {
	text := &shownText{
		redact: r.Gate.Redact, revised: r.CreatedAt, arguments: map[string]int{},
		fixed: utf8.RuneCountInString(r.Tool) + utf8.RuneCountInString(r.Reason),
	}
	if card, has := r.Card(); has {
		// A message's id in Slack is the time of its posting, in seconds.
		if seconds, err := strconv.ParseFloat(card.TS, 64); err == nil {
			text.posted = time.UnixMilli(int64(seconds * 1000))
		}
	}
	for _, field := range jsonarg.Fields(r.Args) {
		text.set(field.Name, field.Value)
	}
	return text
}

func (t *shownText) set(name string, value json.RawMessage) {
	if value == nil {
		delete(t.arguments, name)
		return
	}
	t.arguments[name] = utf8.RuneCountInString(name) + utf8.RuneCount(mask.Argument(name, value, t.redact).JSON)
}

// revise applies an edit to the lengths.
func (t *shownText) revise(edit audit.Row) {
	t.revised = edit.At
	for _, change := range edit.Changes {
		t.set(change.Name, change.After)
	}
}

// shownFor is how long the revision had been there at a moment. Someone who
// acted before the card was posted found the request on their Home tab.
func (t *shownText) shownFor(at time.Time) time.Duration {
	if t.posted.After(t.revised) && !t.posted.After(at) {
		return at.Sub(t.posted)
	}
	return max(at.Sub(t.revised), 0)
}

// timeToRead is the least time in which the revision can be read.
func (t *shownText) timeToRead() time.Duration {
	characters := t.fixed
	for _, length := range t.arguments {
		characters += length
	}
	return reaction + time.Duration(characters)*perCharacter
}
