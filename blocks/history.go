package blocks

import (
	"fmt"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// drawEdits lists the changes that fit, and reports whether that is all of each.
// In this file, each text is cut to a Cost of about budget.
func (c *call) drawEdits(to *kit.Rich, budget int) (whole bool) {
	to.Line(editedBy(c.Request))
	whole, left := true, 2*budget
	for i, change := range c.changes {
		line, fits := change.Line(max(budget/4, shortNameBytes))
		if left -= kit.Size(line); left < 0 {
			to.Line(kit.Text("… " + figures.Count(len(c.changes)-i, "change") + " not listed"))
			return false
		}
		to.Line(line)
		whole = whole && fits
	}
	return whole
}

// drawEvents adds the votes, the decision and the outcome so far.
func (c *call) drawEvents(to *kit.Rich, budget int) {
	c.drawDecision(to, budget)
	to.Line(kit.Text(c.excerpt(c.Note, budget)))
	c.drawOutcome(to, budget)
	if !c.Open() {
		return
	}
	to.Line(progress(c.Request))
	if n := len(c.Votes); n > 0 {
		to.Quote(c.excerpt(c.Votes[n-1].Reason, budget))
	}
}

const outputLines = 6

func (c *call) drawDecision(to *kit.Rich, budget int) {
	if c.Decision == nil {
		return
	}
	to.Line(verdict(c.Request))
	if c.Status == request.Responded && c.Form() != nil {
		answer, _ := kit.Excerpt(c.masked([]byte(c.Decision.Message)), budget, proseLines)
		to.Box(answer)
	} else if c.Decision.Message != c.Note {
		to.Quote(c.excerpt(c.Decision.Message, budget))
	}
}

// verdict says who decided, or nothing where the status says it all.
func verdict(r *request.Request) kit.Line {
	d, k := r.Decision, kindOf(r)
	if d == nil {
		return nil
	}
	approved := d.Type == request.DecisionApprove || d.Type == request.DecisionEdit
	switch {
	case approved && d.Grant != "":
		return kit.Bold("Allowed").Text(" under grant " + shortName(d.Grant)).Then(by(d.By))
	case approved && len(d.By) == 0:
		return kit.Bold("Allowed").Text(" by policy")
	case approved:
		return kit.Bold(k.approved).Then(by(d.By))
	case d.Type == request.DecisionReject && len(d.By) == 0:
		return kit.Bold("Denied").Text(" by policy")
	case d.Type == request.DecisionReject:
		return kit.Bold(k.rejected).Then(by(d.By))
	case d.Type == request.DecisionRespond:
		return kit.Bold(k.responded).Then(by(d.By))
	case d.Type == request.DecisionCancel && len(d.By) > 0:
		return kit.Bold("Cancelled").Then(by(d.By))
	case d.Type == request.DecisionCancel && r.Note == "":
		return kit.Bold("Withdrawn").Text(" by the agent")
	default:
		return nil
	}
}

func (c *call) drawOutcome(to *kit.Rich, budget int) {
	if c.Attempts > 1 {
		to.Line(kit.Text(fmt.Sprintf("This is attempt %d.", c.Attempts)))
	}
	switch {
	case c.Result == nil:
	case c.Result.SettledBy != nil && c.Result.OK:
		to.Line(namePeople(*c.Result.SettledBy).Text(" says that it ran."))
	case c.Result.SettledBy != nil:
		to.Line(namePeople(*c.Result.SettledBy).Text(" says that it failed."))
	case budget > 0 && !isReserved(c.Request) && c.output() != "":
		excerpt, _ := kit.Excerpt(c.output(), budget/2, outputLines)
		lead := "The tool's output:"
		if c.Undoes != nil {
			lead = "The undo's output:"
		}
		to.Line(kit.Text(lead)).Box(excerpt)
	}
}

func editedBy(r *request.Request) kit.Line {
	if len(r.Editors) == 0 {
		return nil
	}
	return kit.Bold("Edited").Then(by(r.Editors))
}

func by(people []request.Person) kit.Line {
	if len(people) == 0 {
		return nil
	}
	return kit.Text(" by ").Then(namePeople(people...))
}

// progress says how far the votes have come, or nothing where one is enough.
func progress(r *request.Request) (line kit.Line) {
	const maxRules = 5
	if len(r.Gate.Stages) == 0 {
		return nil
	}
	tallies := r.Tallies()
	if len(tallies) == 1 {
		if stages := tallies[0].Stages; len(stages) == 1 && stages[0].Quorum == 1 {
			return nil
		}
		return tallyLine(r, tallies[0])
	}
	line = kit.Text("The approvers of each rule must agree.")
	for _, tally := range tallies[:min(len(tallies), maxRules)] {
		line = line.Text("\n" + shortName(tally.Rule) + ": ").Then(tallyLine(r, tally))
	}
	return line.Text(andMore(len(tallies) - maxRules))
}

// tallyLine says who has approved under one rule, and how many must.
func tallyLine(r *request.Request, tally request.Tally) (line kit.Line) {
	if len(tally.Stages) > 1 {
		line = line.Text(fmt.Sprintf("Stage %d of %d: ", tally.Open+1, len(tally.Stages)))
	}
	open := tally.Stages[tally.Open]
	line = line.Bold(fmt.Sprintf("%d of %s", len(open.Voters), figures.Count(open.Quorum, "approval")))
	if r.Status == request.Unknown {
		line = line.Text(" to run it again")
	} else if r.Undoes != nil {
		line = line.Text(" to undo it")
	}
	if len(open.Voters) > 0 {
		line = line.Text(" (").Then(namePeople(open.Voters...)).Text(")")
	}
	var earlier []request.Person
	for _, stage := range tally.Stages[:tally.Open] {
		earlier = append(earlier, stage.Voters...)
	}
	if len(earlier) > 0 {
		line = line.Text(", after ").Then(namePeople(earlier...))
	}
	return line
}

// drawCautions adds what whoever decides an open request should know beyond the call itself.
func (c *call) drawCautions(to *kit.Rich, budget int) {
	if !c.Open() {
		return
	}
	if checks := c.Gate.Preconditions; len(checks) > 0 && budget > 0 {
		to.Line(lastCheck(checks[0], budget/4).Text(andMore(len(checks) - 1)))
	}
	warn := func(caution string) { to.Line(kit.Text("⚠️ " + kit.Clip(caution, max(budget, 2*shortNameBytes)))) }
	if c.Status == request.Unknown {
		warn("Check whether it took effect. Running it again could do it twice.")
	} else if c.Level > 0 {
		warn("Escalated: " + strings.ToLower(whyEscalated(c.Request)) + ", so more people may now decide.")
	}
	c.drawRouting(to, budget)
	if len(c.Gate.Causes) > 0 {
		c.drawCauses(to, budget)
	}
	for _, reason := range c.Gate.NoRoom[:min(len(c.Gate.NoRoom), 2)] {
		warn(mask.Line(reason))
	}
	if len(c.Gate.NoRoom) > 0 && approvable(c.Request) && budget > 0 {
		to.Line(kit.Text("It can still be approved."))
	}
	if c.Gate.Doubt != "" {
		warn(mask.Line(c.Gate.Doubt) + " So every rule that might match applies.")
	}
	if c.Gate.TwoPeople {
		warn("The requester is unknown, so two different people must approve.")
	}
}

// drawCauses says which parts of a command made it ask, as far as they fit the budget.
func (c *call) drawCauses(to *kit.Rich, budget int) {
	for i, cause := range c.Gate.Causes {
		part, does := kit.Clip(mask.OneLine(c.prose(cause.Part)), shortNameBytes), " "+cause.Does+"."
		budget -= kit.Cost(part + does)
		last := budget < shortNameBytes
		if left := len(c.Gate.Causes) - i - 1; last && left > 0 {
			does += " " + figures.Count(left, "more cause") + " not listed."
		}
		if cause.Part == "" {
			to.Line(kit.Text("⚠️ " + cause.Subject() + does))
		} else {
			to.Line(kit.Text("⚠️ ").Code(part).Text(does))
		}
		if last {
			return
		}
	}
}

// grantMarkup is mrkdwn for the grant that came with the decision, or "".
func grantMarkup(r *request.Request) string {
	if r.Decision == nil || r.Decision.GrantsUntil.IsZero() {
		return ""
	}
	return "Similar calls were also allowed until " + kit.Date(r.Decision.GrantsUntil) + ", unless revoked."
}

// lastCheck says what a precondition asks, in its title's words if it has one.
func lastCheck(check policy.Precondition, budget int) kit.Line {
	if check.Title != "" {
		return kit.Text("After approval, Gatepost goes ahead only if ").Bold(kit.Clip(check.Title, budget))
	}
	return kit.Text("After approval, Gatepost checks with “" + toolInWords(check.Tool) + "”, and goes ahead only if ").Code(kit.Clip(mask.Line(check.Condition), budget))
}
