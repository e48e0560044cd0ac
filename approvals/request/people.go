package request

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Membership is a person's relation to the workspace.
type Membership string

// Only a Member is matched by email or user group; the others must be named by id.
const (
	Member      Membership = ""
	Outsider    Membership = "outsider"
	Guest       Membership = "guest"
	Bot         Membership = "bot"
	Deactivated Membership = "deactivated"
)

// Person is someone in Slack, as the directory knew them at the time.
type Person struct {
	ID         string     `json:"id"`
	Name       string     `json:"name,omitempty"`
	Email      string     `json:"email,omitempty"`
	Membership Membership `json:"standing,omitempty"`
	// For is set where the person has acted as the deputy of someone who was away.
	For Absent `json:"for,omitzero"`
}

// is reports whether name, a user id or an email, means this person.
func (p Person) is(name string) bool {
	return name != "" && (name == p.ID || strings.EqualFold(name, p.Email))
}

// Facts are the answers of Slack's directory that have been fetched so far.
//
// Which facts a question needs depends on its course, so they are fetched on demand.
// A question that lacks one notes it in Missing and goes on as if the look-up had
// failed. Its caller then discards the answer, adds the fact and asks again.
type Facts struct {
	// Missing is the first fact that a question needed and did not find.
	Missing Lookup
	found   map[Lookup]Fact
	// MissingShare is the same for what is used of budgets, which comes from the database.
	MissingShare *policy.Share
	usage        []Usage
	// MissingQuery is the same for a look-up of approvers, which comes from a tool.
	MissingQuery *Query
	answers      []policy.Answer

	absences      []Absence
	knowsAbsences bool
}

// Lookup names a person, by user id or email, or else a user group.
type Lookup struct{ Person, Group string }

// Fact is the answer to a Lookup. Err means "cannot tell now", and never lets anyone decide.
type Fact struct {
	Person  Person
	Members []string // user ids
	Err     error
}

// Add supplies the fact that is Missing.
func (f *Facts) Add(fact Fact) {
	if f.found == nil {
		f.found = map[Lookup]Fact{}
	}
	f.found[f.Missing], f.Missing = fact, Lookup{}
}

var errNotFetched = errors.New("the directory has not been asked")

func (f *Facts) get(lookup Lookup) Fact {
	fact, ok := f.found[lookup]
	if !ok {
		f.Missing, fact.Err = cmp.Or(f.Missing, lookup), errNotFetched
	}
	return fact
}

// Identify completes what Slack's payload said of a person, as far as the directory can.
func (f *Facts) Identify(claimed Person) Person { return (&people{facts: f}).identify(claimed) }

// Admits reports whether an allowlist includes a person, as Slack's payload named them.
func (f *Facts) Admits(claimed Person, members []policy.Member) (bool, error) {
	p := people{facts: f}
	admitted := p.admits(claimed, members)
	return admitted, p.failure()
}

// Aliases returns the call's Aliases, with those that it lacks added. With an error, it returns those that it found.
func (f *Facts) Aliases(call policy.Call) (aliases map[string]string, failures error) {
	aliases = map[string]string{}
	maps.Copy(aliases, call.Aliases)
	for _, name := range call.Requesters() {
		if name == "" || aliases[name] != "" {
			continue
		}
		fact := f.get(Lookup{Person: name})
		switch person := fact.Person; {
		case fact.Err != nil:
			failures = errors.Join(failures, fact.Err)
		case person.Membership == Member && person.Email == "" && !policy.Member(name).IsEmail():
			failures = errors.Join(failures, errNoEmails)
		case person.Membership == Outsider || !person.is(name): // an email that another workspace reports proves nothing
			aliases[name] = name
		case name == person.ID:
			aliases[name] = cmp.Or(person.Email, name)
		default:
			aliases[name] = person.ID
		}
	}
	return aliases, failures
}

var errNoEmails = errors.New("Slack shows no email addresses: add the scope users:read.email") //nolint:staticcheck // a proper noun

// people answers one transition's questions about people. When a look-up that
// matters has failed it says no and keeps the error, and the transition is dropped.
type people struct {
	facts *Facts
	// identified keeps each person as they were first identified, so that a stored vote cannot override a click's payload.
	identified map[string]Person
	err        error
}

// identify completes what Slack's payload said of a person. If the directory
// cannot, the payload is taken as it is, which is enough for someone named by id.
func (p *people) identify(claimed Person) Person {
	if person, ok := p.identified[claimed.ID]; ok {
		return person
	}
	person := claimed
	if fact := p.facts.get(Lookup{Person: claimed.ID}); fact.Err == nil {
		person = fact.Person
		person.Name = cmp.Or(person.Name, claimed.Name)
	}
	if claimed.Membership == Outsider {
		person.Membership = Outsider
	}
	if p.identified == nil {
		p.identified = map[string]Person{}
	}
	p.identified[claimed.ID] = person
	return person
}

// current is identify for a question that only today's directory can answer.
func (p *people) current(claimed Person) (Person, bool) {
	err := p.facts.get(Lookup{Person: claimed.ID}).Err
	p.err = cmp.Or(err, p.err)
	return p.identify(claimed), err == nil
}

// find is current for a user id or an email. It reports false for one that no account has.
func (p *people) find(name policy.Member) (Person, bool) {
	if name == policy.Requester {
		return Person{}, false
	}
	fact := p.facts.get(Lookup{Person: string(name)})
	p.err = cmp.Or(fact.Err, p.err)
	return fact.Person, fact.Err == nil && fact.Person.ID != ""
}

// admits reports whether an allowlist includes the person.
func (p *people) admits(claimed Person, members []policy.Member) bool {
	if slices.Contains(members, policy.Member(claimed.ID)) {
		return true
	}
	if !slices.ContainsFunc(members, func(m policy.Member) bool { return m.IsEmail() || m.IsUserGroup() }) {
		return false
	}
	person, ok := p.current(claimed)
	if !ok || person.Membership != Member {
		return false
	}
	if slices.ContainsFunc(members, func(m policy.Member) bool { return person.is(string(m)) }) {
		return true
	}
	// One group that cannot be read must not hide membership of another.
	var failure error
	for _, member := range members {
		if !member.IsUserGroup() {
			continue
		}
		group := p.facts.get(Lookup{Group: string(member)})
		if group.Err == nil && slices.Contains(group.Members, person.ID) {
			return true
		}
		failure = cmp.Or(group.Err, failure)
	}
	p.err = cmp.Or(failure, p.err)
	return false
}

// expand puts the members of each user group in its place.
func (p *people) expand(members []policy.Member) (expanded []policy.Member) {
	for _, member := range members {
		if !member.IsUserGroup() {
			expanded = append(expanded, member)
			continue
		}
		group := p.facts.get(Lookup{Group: string(member)})
		p.err = cmp.Or(group.Err, p.err)
		for _, id := range group.Members {
			expanded = append(expanded, policy.Member(id))
		}
	}
	return expanded
}

// several reports whether an allowlist holds more than one person.
func (p *people) several(members []policy.Member) bool {
	list := lists.Distinct(p.expand(members))
	if len(list) != 2 || list[0].IsEmail() == list[1].IsEmail() {
		return len(list) > 1
	}
	if list[0].IsEmail() {
		slices.Reverse(list)
	}
	person, _ := p.current(Person{ID: string(list[0])})
	return !person.is(string(list[1]))
}

// asked reports whether the person counts as having asked for the call.
func (p *people) asked(person Person, call Call) bool {
	if person.Email == "" && policy.Member(call.Requester).IsEmail() {
		var ok bool
		if person, ok = p.current(person); ok && person.Email == "" && person.Membership == Member {
			p.err = errNoEmails
		}
	}
	return slices.ContainsFunc(call.Askers(), person.is)
}

func (p *people) failure() error {
	if p.err == nil {
		return nil
	}
	return &Error{
		Code: Unavailable, Cause: p.err,
		Message: "Gatepost could not check with Slack who may decide, so nothing has changed. Try again in a moment.",
	}
}

// AwaitsDecisionOf reports whether the request waits for a decision that this person can make.
func (t *Transition) AwaitsDecisionOf(person Person) bool {
	if t.r.Open() {
		t.applyPolicy()
	}
	return t.r.Open() && !t.r.votedBy(person) && t.objection(t.inRole(t.people.identify(person))) == nil
}

// VisibleTo reports whether a person asked for the call, or is one of its approvers. An answer
// under review is held back from the very person who asked for it.
func (t *Transition) VisibleTo(person Person) bool {
	return slices.ContainsFunc(t.r.Askers(), t.people.identify(person).is) && t.r.Reserved() != ReviewOutput || t.HasApprover(person)
}

// HasApprover reports whether a person has decided the request, or is one of its approvers today.
func (t *Transition) HasApprover(person Person) bool {
	r := t.r
	person = t.people.identify(person)
	if r.Decision != nil && slices.ContainsFunc(r.Decision.By, func(by Person) bool { return by.ID == person.ID }) {
		return true
	}
	gate, level := r.Gate, r.Level
	if today, named := t.policy.Named(gate.Rule); r.Open() {
		t.applyPolicy()
		gate = r.Gate
	} else if named { // otherwise its rule is gone, and no other rule's approvers ever saw it
		for _, other := range gate.Also {
			if other, named := t.policy.Named(other.Rule); named {
				today.Also = append(today.Also, other)
			}
		}
		gate = fit(t.policy, today, r.Call)
	}
	return t.people.admits(person, allApprovers(gate, level)) || t.askedInPerson(person, r.Gate.Rules()...)
}

// askedInPerson reports whether one of the rules has asked the person in a way that its lists
// do not show: as the requester, by a look-up, or as a deputy.
func (t *Transition) askedInPerson(person Person, rules ...policy.Gate) bool {
	return slices.Contains(t.r.Deputies(), policy.Member(person.ID)) || slices.ContainsFunc(rules, func(rule policy.Gate) bool {
		rule.Addressee = ""
		return rule.Personal && t.people.admits(person, rule.Everyone(t.r.Level))
	})
}

// ShowOrigin refuses, and audits, anyone but the approvers of the request's rule. What an
// agent had read is not for a requester's eyes, nor for everyone who sees the card.
func (t *Transition) ShowOrigin(person Person) error {
	if t.r.Open() {
		t.applyPolicy()
	}
	gate := t.ownRuleGate()
	gate.Addressee = ""
	if person = t.people.identify(person); t.people.admits(person, allApprovers(gate, t.r.Level)) || t.askedInPerson(person, t.r.Gate) {
		return nil
	}
	return t.refuseAndAudit(person, Refuse(Forbidden, "Only the approvers under the rule %q may see what the agent had read.", gate.Rule))
}
