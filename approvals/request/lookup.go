package request

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// maxLookedUp is the most people whom one approvers_from may name.
const maxLookedUp = 25

// Query is a look-up of approvers that a transition needs to have made.
type Query struct {
	policy.Query
	// Call has the arguments in question, and only a verified requester.
	Call    policy.Call
	subject string
}

// AddAnswer supplies the result of the MissingQuery. failure must quote nothing of the call.
func (f *Facts) AddAnswer(picked json.RawMessage, failure error, aliases policy.Aliases) {
	answer := policy.Answer{Subject: f.MissingQuery.subject}
	if failure == nil {
		answer.Names, failure = peopleIn(picked, aliases)
	}
	if failure != nil {
		answer.Failure = failure.Error()
	}
	f.answers, f.MissingQuery = append(f.answers, answer), nil
}

// peopleIn reads a user id, an email or an alias, or a list of them. It passes over any other text, which may be anything at all.
func peopleIn(picked json.RawMessage, aliases policy.Aliases) (members []policy.Member, err error) {
	names := []string{""}
	if json.Unmarshal(picked, &names[0]) != nil && json.Unmarshal(picked, &names) != nil {
		return nil, errors.New("its answer is not a Slack user id, an email or a list of them")
	}
	if len(names) > maxLookedUp {
		return nil, fmt.Errorf("it names more than %d people", maxLookedUp)
	}
	for _, name := range names {
		if name = aliases.Resolve(strings.TrimSpace(name)); policy.Member(name).IsEmail() {
			name = strings.ToLower(name)
		}
		if requesterPattern.MatchString(name) {
			members = append(members, policy.Member(name))
		}
	}
	return lists.Distinct(members), nil
}

// lookUpApprovers gives each of a gate's rules that has an ApproversFrom the approvers for this revision.
func (t *Transition) lookUpApprovers(gate policy.Gate, args json.RawMessage, revision int) policy.Gate {
	if !gate.LooksUp() || t.r.Erased() {
		return gate
	}
	if t.r.Undoes != nil {
		args = t.r.Undoes.Args // the rule was written for the call that ran
	}
	rules := gate.Rules()
	var fallbacks []string
	for i := range rules {
		if rule := &rules[i]; rule.ApproversFrom != nil {
			rule.Answer = new(t.answer(*rule.ApproversFrom, args, revision))
			if why := t.askLookedUp(rule, gate.SelfApproval); why != "" {
				fallbacks = append(fallbacks, why)
			}
		}
	}
	gate, gate.Also = rules[0], append([]policy.Gate(nil), rules[1:]...)
	if fallbacks == nil && len(rules) == 1 && len(gate.Stages) == 1 {
		gate.Fallback = "" // it was about the people whom the look-up has replaced
	}
	gate.Fallback = sentences(strings.Join(fallbacks, " "), gate.Fallback)
	return gate
}

// answer is what the look-up says of a revision. It is asked once, so that a reload or a claim finds the people who were asked.
func (t *Transition) answer(from policy.ApproversFrom, args json.RawMessage, revision int) policy.Answer {
	subject := fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %d", from.Query, revision)))
	for _, rule := range t.r.Gate.Rules() {
		if rule.Answer != nil && rule.Answer.Subject == subject {
			return *rule.Answer
		}
	}
	facts := t.people.facts
	if i := slices.IndexFunc(facts.answers, func(a policy.Answer) bool { return a.Subject == subject }); i >= 0 {
		return facts.answers[i]
	}
	failed := func(why string) policy.Answer { return policy.Answer{Subject: subject, Failure: why} }
	call := policy.Call{Args: args, Requester: t.r.VerifiedRequester()}
	if from.UsesRequester() {
		if call.Requester == "" {
			return failed("there is no verified requester")
		}
		if !policy.Member(call.Requester).IsEmail() {
			requester := facts.get(Lookup{Person: call.Requester})
			if requester.Err != nil {
				return failed("Slack did not give the requester's email")
			}
			if requester.Person.Membership != Outsider { // an email that another workspace reports proves nothing
				call.Requester = cmp.Or(requester.Person.Email, call.Requester)
			}
		}
	}
	facts.MissingQuery = cmp.Or(facts.MissingQuery, &Query{Query: from.Query, Call: call, subject: subject})
	return failed("it has not been made")
}

// askLookedUp puts those of the rule's Answer who may decide in its first stage. Where
// the rule's own approvers must stay, it returns a sentence that says why.
func (t *Transition) askLookedUp(rule *policy.Gate, selfApproval bool) (fallback string) {
	// A new request is not held up by Slack, but an open one does not change its approvers for want of an answer.
	p := &t.people
	if t.before.Status == "" {
		p = &people{facts: t.people.facts}
	}
	var found []policy.Member
	for _, name := range rule.Answer.Names {
		person, known := p.find(name)
		among := rule.ApproversFrom.Among
		if known && (person.Membership == Member || slices.Contains(among, name) && !name.IsEmail() && person.Membership == Guest) &&
			(len(among) == 0 || p.admits(person, among)) && (selfApproval || !p.asked(person, t.r.Call)) {
			found = append(found, policy.Member(person.ID))
		}
	}
	const usual = "the usual approvers are asked"
	lookUp := "The look-up of who should decide (" + rule.ApproversFrom.Tool + ")"
	switch {
	case rule.Answer.Failure != "":
		return fmt.Sprintf("%s failed: %s. So %s.", lookUp, rule.Answer.Failure, usual)
	case found == nil && p.err != nil:
		return fmt.Sprintf("%s named someone whom Slack could not confirm, so %s.", lookUp, usual)
	case found == nil:
		return fmt.Sprintf("%s named nobody who may decide this call, so %s.", lookUp, usual)
	}
	own := rule.Stages[0].Approvers
	rule.Personal, rule.Stages = true, slices.Clone(rule.Stages)
	rule.Stages[0].Approvers = lists.Distinct(found)
	if !p.canFill(rule.Stages) {
		rule.Stages[0].Approvers = lists.Distinct(slices.Concat(found, slices.DeleteFunc(slices.Clone(own), func(m policy.Member) bool { return m == policy.Requester })))
		return fmt.Sprintf("%s named too few people, so %s too.", lookUp, usual)
	}
	return ""
}

// canFill reports whether enough different people are left for the first stage, once the later ones have theirs.
func (p *people) canFill(stages []policy.Stage) bool {
	stages = slices.Clone(stages)
	for i := range stages {
		stages[i].Approvers = lists.Map(p.expand(stages[i].Approvers), func(member policy.Member) policy.Member {
			if member.IsEmail() {
				person, _ := p.find(member)
				return cmp.Or(policy.Member(person.ID), member)
			}
			return member
		})
	}
	return policy.ShortStage(stages) < 0
}

// recordLookUps audits each answer that the request's gate has, and old did not.
func (t *Transition) recordLookUps(old policy.Gate) {
	for _, rule := range t.r.Gate.Rules() {
		answer := rule.Answer
		if answer == nil || slices.ContainsFunc(old.Rules(), func(was policy.Gate) bool { return was.Answer != nil && was.Answer.Subject == answer.Subject }) {
			continue
		}
		said := "named " + cmp.Or(strings.Join(names(answer.Names), ", "), "nobody")
		if answer.Failure != "" {
			said = "gave no approver"
		}
		message := fmt.Sprintf("%s on %s %s.", rule.ApproversFrom.Tool, rule.ApproversFrom.Server, said)
		t.record("looked_up", byGatepost, Event{Message: sentences(message, t.r.Gate.Fallback), Approvers: names(rule.Stages[0].Approvers)})
	}
}
