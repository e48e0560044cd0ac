package request

import (
	"cmp"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// Absence is a person's word that they are away.
type Absence struct {
	Person Person    `json:"person"`
	Until  time.Time `json:"until"`
	// Deputy, if there is one, stands in for them where a rule's deputies allow it.
	Deputy Person `json:"deputy,omitzero"`
}

// Absent names the person for whom a deputy acts.
type Absent struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

// Person is the absent person.
func (a Absent) Person() Person { return Person{ID: a.ID, Name: a.Name, Email: a.Email} }

// standingIn is the person as the deputy of another.
func (p Person) standingIn(absent Person) Person {
	p.For = Absent{ID: absent.ID, Name: absent.Name, Email: absent.Email}
	return p
}

// withAbsent lists the people whose one vote this person's is: their own, and that of whom they stand in for.
func (p Person) withAbsent() []Person {
	if p.For.ID == "" {
		return []Person{p}
	}
	return []Person{p, p.For.Person()}
}

// SetAbsences says who is away. Without it, a request keeps what it knew, and no deputy can act.
func (f *Facts) SetAbsences(absences []Absence) { f.absences, f.knowsAbsences = absences, true }

// KnowsAbsences reports whether SetAbsences has been called.
func (f *Facts) KnowsAbsences() bool { return f.knowsAbsences }

// absenceOf finds the absence of a person, by user id or email.
func (t *Transition) absenceOf(name string) (Absence, bool) {
	for _, absence := range t.people.facts.absences {
		if absence.Person.is(name) && t.now.Before(absence.Until) {
			return absence, true
		}
	}
	return Absence{}, false
}

// absentApprovers lists who is away of those whose vote the request could use now.
// Each has their Deputy only if that person could cast it.
func (t *Transition) absentApprovers() (away []Absence) {
	if len(t.people.facts.absences) == 0 {
		return nil
	}
	r := t.r
	approvers := r.ownApprovers()
	for _, member := range t.people.expand(approvers) {
		absence, isAway := t.absenceOf(string(member))
		if !isAway || r.votedBy(absence.Person) || !t.eligible(absence.Person, approvers) ||
			slices.ContainsFunc(away, func(known Absence) bool { return known.Person.ID == absence.Person.ID }) {
			continue
		}
		deputy := absence.Deputy.standingIn(absence.Person)
		if _, awayToo := t.absenceOf(deputy.ID); deputy.ID == "" || awayToo || r.votedBy(deputy) || !t.eligible(deputy, approvers) ||
			t.people.admits(absence.Deputy, approvers) || t.neededLater(deputy) {
			absence.Deputy = Person{}
		}
		away = append(away, absence)
	}
	return away
}

// anyonePresent reports whether an approver who is not away could vote now.
func (t *Transition) anyonePresent() bool {
	approvers := t.r.ownApprovers()
	return slices.ContainsFunc(t.people.expand(approvers), func(member policy.Member) bool {
		if _, away := t.absenceOf(string(member)); away {
			return false
		}
		person, known := t.people.find(member)
		return known && person.Membership != Deactivated && !t.r.votedBy(person) && t.eligible(person, approvers) && !t.neededLater(person)
	})
}

// FollowAbsences brings an open request into line with who is away: it asks their deputies, and escalates for as
// long as nobody who can decide is present. It comes after any command. Where Slack cannot say, it changes nothing.
func (t *Transition) FollowAbsences() {
	r := t.r
	for r.Open() && t.people.facts.knowsAbsences {
		probe := Transition{r: r, now: t.now, people: people{facts: t.people.facts}}
		away := probe.absentApprovers()
		allAway := away != nil && !slices.ContainsFunc(away, func(a Absence) bool { return a.Deputy.ID != "" }) && !probe.anyonePresent()
		if probe.Err() != nil {
			return
		}
		asked := r.Deputies()
		r.Away, r.AllAway = away, allAway
		for _, absence := range away {
			if deputy := policy.Member(absence.Deputy.ID); deputy != "" && !slices.Contains(asked, deputy) {
				t.askDeputy(absence)
				asked = append(asked, deputy)
			}
		}
		if !allAway || r.Status != Pending || !r.canEscalate() {
			return
		}
		t.escalate(true)
	}
}

// askDeputy tells a deputy by DM, since they may not be in the card's channel.
func (t *Transition) askDeputy(absence Absence) {
	who := cmp.Or(absence.Person.Name, absence.Person.ID)
	t.record("deputy_asked", byGatepost, Event{Approvers: []string{absence.Deputy.ID}, Message: who + " is away until " + absence.Until.Format(time.RFC3339) + "."})
	if _, hasCard := t.r.Card(); hasCard || !t.r.invitesByDM() { // otherwise its new card invites everyone
		t.queueNoticeFor(NoticeInvite, absence.Deputy.ID)
	}
}

// Deputies lists those who may vote now for someone who is away.
func (r *Request) Deputies() (members []policy.Member) {
	for _, absence := range r.Away {
		if deputy := policy.Member(absence.Deputy.ID); deputy != "" && !slices.Contains(members, deputy) {
			members = append(members, deputy)
		}
	}
	return members
}

func (r *Request) isAway(member policy.Member) bool {
	return slices.ContainsFunc(r.Away, func(a Absence) bool { return a.Person.is(string(member)) })
}

// inRole is an identified person as they may act on the request: as someone's deputy, or else as themselves.
func (t *Transition) inRole(person Person) Person {
	r := t.r
	if len(r.Gate.Deputies) == 0 {
		return person
	}
	if !t.people.facts.knowsAbsences && slices.Contains(r.Deputies(), policy.Member(person.ID)) {
		t.failure = Refuse(Unavailable, "Gatepost could not check for whom you stand in, so nothing has changed. Try again in a moment.")
	}
	if !t.isDeputy(person) {
		return person
	}
	for _, vote := range r.Votes {
		if absence, _ := t.absenceOf(vote.By.For.ID); vote.By.ID == person.ID && absence.Deputy.ID == person.ID {
			return vote.By
		}
	}
	for _, absence := range t.absentApprovers() {
		if absence.Deputy.ID == person.ID {
			return person.standingIn(absence.Person)
		}
	}
	return person
}

// isDeputy reports whether anyone who is away has named the person, whatever this request's rule says.
func (t *Transition) isDeputy(person Person) bool {
	return slices.ContainsFunc(t.people.facts.absences, func(a Absence) bool { return a.Deputy.ID == person.ID && t.now.Before(a.Until) })
}

// notAsDeputy says why someone's deputy has no say in this request.
func (t *Transition) notAsDeputy(person Person) *Error {
	if gate := t.r.Gate; !t.people.admits(person, gate.Deputies) {
		return Refuse(Forbidden, "You are not an approver under the rule %q, nor among its deputies. Ask one of the people on the card.", gate.Rule)
	}
	return Refuse(Forbidden, "You stand in only where the person who is away could decide now, and you count once. Ask one of the people on the card.")
}
