package request

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// Change is one argument before and after an edit. A missing side means that the argument was added or removed.
type Change struct {
	Name          string
	Before, After json.RawMessage
}

// CleanEdit checks that the result of an edit is valid as arguments, and compacts it.
func CleanEdit(args json.RawMessage) (json.RawMessage, error) {
	args, err := jsonarg.Clean(args)
	if err != nil {
		return nil, badEdit(map[string]string{"": fmt.Sprintf("The result %v.", err)})
	}
	return args, nil
}

// Edit replaces a pending request's arguments. The new revision passes schema
// and policy again, and voids earlier votes. If the editor saw all of the
// arguments and previews, and may decide the result, the edit is their vote.
func (t *Transition) Edit(click Click, args json.RawMessage, sawAll bool) error {
	r := t.r
	person, err := t.authorize(click, edit, policy.Edit)
	if err != nil {
		return err
	}
	changes := changesBetween(r.CurrentArgs(), args)
	if len(changes) == 0 {
		if !sawAll {
			return nil
		}
		return t.Approve(click)
	}
	if problems := r.problemsWith(args, changes); len(problems) > 0 {
		return badEdit(problems)
	}
	gate := t.match(args)
	switch gate.Action {
	case policy.Deny:
		problem := fmt.Sprintf("The rule %q denies the call with these values. Change them, or reject the call.", gate.Rule)
		t.record("refused", person, Event{Message: problem, Changes: changes})
		return badEdit(map[string]string{changes[0].Name: problem})
	case policy.Allow, policy.Review:
		gate = t.ownRuleGateFor(gate)
	case policy.Ask:
	}
	gate = t.lookUpApprovers(gate, args, r.Revision+1)
	if problem := t.tooFew(gate); problem != "" {
		return badEdit(map[string]string{changes[0].Name: problem})
	}
	if err := t.checkFetched(gate, args); err != nil {
		return err
	}

	old, stage := r.Gate, r.Stage
	// Nobody approves a high-stakes call without having been shown that it is one.
	unwarned := gate.Risk == policy.HighStakes && r.Gate.Risk != policy.HighStakes
	r.Revision++
	r.Edited, r.Editors, r.Votes, r.Stage = args, append(r.Editors, person), nil, 0
	t.adopt(gate)
	if gate.Rule != old.Rule || gate.LooksUp() && !slices.Equal(gate.Stages[0].Approvers, old.Stages[0].Approvers) {
		t.startClock()
	} else if stage > 0 {
		t.queueNotice(NoticeStage) // it is the first stage's turn again
	}
	t.record("edited", person, Event{Changes: changes, Data: args, Message: click.Text, Approvers: names(r.ownApprovers())})
	t.recordLookUps(old)

	if sawEvidence := t.renewPreviews(); !sawAll || !sawEvidence || unwarned || !t.editIsVote(person, click) {
		return nil
	}
	complete, err := t.vote(person, click.Text)
	if complete {
		t.pass(approve, person, time.Time{})
	}
	return err
}

func badEdit(problems map[string]string) *Error {
	return &Error{Code: Invalid, Field: "args", Message: "The edit was not saved.", Problems: problems}
}

// editIsVote reports whether the editor could have approved the result with this click.
func (t *Transition) editIsVote(person Person, click Click) bool {
	gate := t.r.Gate
	return (gate.Offers(policy.Approve) || gate.Offers(policy.Edit)) &&
		t.checkReason(click) == nil && t.eligible(person, t.r.ownApprovers()) && !t.neededLater(person)
}

func (r *Request) problemsWith(args json.RawMessage, changes []Change) map[string]string {
	problems := map[string]string{}
	for _, change := range changes {
		if !r.Gate.MayEdit(change.Name) {
			problems[change.Name] = fmt.Sprintf("The rule %q does not let this argument be edited.", r.Gate.Rule)
		}
	}
	if name, problem := r.reservedProblem(args); problem != "" {
		problems[name] = "This " + problem + "."
	}
	if len(problems) > 0 || r.Schema == nil {
		return problems
	}
	return schemaProblems("tool", r.Schema, args)
}

// schemaProblems checks a value against the schema of a tool or a question.
func schemaProblems(owner string, text, value json.RawMessage) map[string]string {
	compiled, err := schema.Compile(text)
	if err != nil {
		return map[string]string{"": fmt.Sprintf("The %s's schema %v.", owner, err)}
	}
	return compiled.Problems(value)
}

func changesBetween(before, after json.RawMessage) []Change {
	var changes []Change
	at := map[string]int{}
	for i, field := range jsonarg.Fields(before) {
		at[field.Name] = i
		changes = append(changes, Change{Name: field.Name, Before: field.Value})
	}
	for _, field := range jsonarg.Fields(after) {
		if i, existed := at[field.Name]; existed {
			changes[i].After = field.Value
		} else {
			changes = append(changes, Change{Name: field.Name, After: field.Value})
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return jsonarg.Equal(c.Before, c.After) })
}
