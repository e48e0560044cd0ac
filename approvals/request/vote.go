package request

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Click is a person's use of a control in Slack.
type Click struct {
	// By is the person as Slack's own payload names them.
	By        Person
	RequestID string
	// Revision and Attempt are the request's Revision and Attempts as the control showed them.
	Revision, Attempt int
	// Text is what they typed: a reason, or a response.
	Text string
	// On is the card that holds the control, if it is on one.
	On Card
	// Fits is set for a card's button that approves, and reports whether a card can show the whole request. The
	// button is no proof that one did: an earlier release may have drawn it, and a client can send any button.
	Fits func(*Request) bool
}

// Approve counts a person's vote.
func (t *Transition) Approve(click Click) error { return t.approve(click, false) }

// ApproveAlike also allows similar calls, for as long as the rule says.
func (t *Transition) ApproveAlike(click Click) error { return t.approve(click, true) }

func (t *Transition) approve(click Click, grant bool) error {
	person, err := t.authorize(click, approve, policy.Approve)
	if err != nil {
		return err
	}
	if grant && person.For.ID != "" {
		return Refuse(Forbidden, "A deputy cannot allow similar calls. Approve this call alone.")
	}
	if grant && !t.r.Gate.Grantable() {
		return Refuse(Forbidden, "The rule %q does not let you allow similar calls. Approve this call alone.", t.r.Gate.Rule)
	}
	if complete, err := t.vote(person, click.Text); err != nil || !complete {
		return err
	}
	var grantsUntil time.Time
	if grant {
		grantsUntil = t.now.Add(t.r.Gate.GrantFor)
	}
	t.pass(approve, person, grantsUntil)
	return nil
}

// ApproveInBulk is Approve for one of several calls that a single click covers.
func (t *Transition) ApproveInBulk(click Click) error {
	if _, err := t.admit(click, approve); err != nil {
		return err
	}
	if t.r.Gate.Risk == policy.HighStakes {
		return Refuse(Forbidden, "A high-stakes call must be approved on its own.")
	}
	return t.Approve(click)
}

// Reject ends a pending request. One rejection outweighs any number of votes.
func (t *Transition) Reject(click Click) error {
	person, err := t.authorize(click, reject, policy.Reject)
	if err == nil {
		t.decide(reject, Rejected, person, Decision{Type: DecisionReject, By: []Person{person}, Message: click.Text})
	}
	return err
}

// Respond ends a pending request with a person's words in place of the tool's result.
func (t *Transition) Respond(click Click) error {
	person, err := t.authorize(click, respond, policy.Respond)
	if err == nil {
		t.decide(respond, Responded, person, Decision{Type: DecisionRespond, By: []Person{person}, Message: click.Text})
	}
	return err
}

// Check refuses, and audits, a click as a decision would, but decides nothing.
func (t *Transition) Check(click Click) error {
	command := approve
	if click.Attempt > 0 {
		command = settle
	}
	_, err := t.admit(click, command)
	return err
}

// pass approves a request whose last stage is complete.
func (t *Transition) pass(command Command, last Person, grantsUntil time.Time) {
	decision := Decision{Type: DecisionApprove, By: t.r.voters(), GrantsUntil: grantsUntil}
	if t.r.Revision > 1 {
		decision.Type = DecisionEdit
	}
	reasons := lists.Map(t.r.Votes, func(vote Vote) string { return vote.Reason })
	decision.Message = strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "\n")
	t.decide(command, Approved, last, decision)
}

// authorize checks that a person may make this kind of decision on a pending request.
func (t *Transition) authorize(click Click, command Command, decision policy.Decision) (Person, error) {
	person, err := t.admit(click, command)
	if err != nil {
		return person, err
	}
	gate := t.r.Gate
	if !gate.Offers(decision) {
		return person, t.refuseAndAudit(person, Refuse(Forbidden, "The rule %q does not offer %s.", gate.Rule, decision))
	}
	if err := t.r.checkText(decision, click.Text); err != nil {
		return person, err
	}
	return person, t.checkReason(click)
}

func (t *Transition) checkReason(click Click) error {
	if t.r.Gate.RequireReason && strings.TrimSpace(click.Text) == "" {
		return &Error{Code: Invalid, Field: "reason", Message: "This rule needs a reason with each decision."}
	}
	return nil
}

// admit checks a click against the request's status, today's policy and the
// revision that was shown. Every decision of every kind passes through here.
func (t *Transition) admit(click Click, command Command) (Person, error) {
	r := t.r
	if r.Status.takes(command) {
		t.applyPolicy()
	}
	if !r.Status.takes(command) {
		return click.By, wrongStatus(r, "your click changed nothing")
	}
	person := t.people.identify(click.By)
	t.tally()
	person = t.inRole(person)
	if refusal := t.objection(person); refusal != nil {
		return person, t.refuseAndAudit(person, refusal)
	}
	if click.Revision != r.Revision {
		return person, Refuse(Stale, "The arguments were edited after you saw them, so your click changed nothing. Read the card again.")
	}
	if click.Attempt != r.Attempts {
		return person, Refuse(Stale, "The call has run again since you saw this, so your click changed nothing. Read the card again.")
	}
	return person, nil
}

// objection says why a person has no say in the request now.
func (t *Transition) objection(person Person) *Error {
	r := t.r
	switch {
	case !r.Gate.SelfApproval && t.people.asked(person, r.Call):
		return Refuse(Forbidden, "The agent asked on your behalf, and the rule %q needs someone else to decide.", r.Gate.Rule)
	case person.For.ID != "" || r.hasOwnVote(person) || t.people.admits(person, r.ownApprovers()):
		return nil
	case t.isDeputy(person) && !t.people.admits(person, allApprovers(r.Gate, r.Level)):
		return t.notAsDeputy(person)
	case !t.people.admits(person, allApprovers(r.Gate, r.Level)):
		return Refuse(Forbidden, "You are not an approver under the rule %q%s. Ask one of the people on the card.",
			r.Gate.Rule, standingClause[person.Membership])
	case r.Status == Pending && len(r.Gate.Also) > 0:
		return Refuse(Forbidden, "This request needs no decision from you now. It waits for the people on the card.")
	case r.Status == Pending:
		return Refuse(Forbidden, "You approve at another stage of this request. It is now at stage %d of %d.", r.Stage+1, len(r.Gate.Stages))
	default:
		return nil // an approver of any stage may know whether the call ran
	}
}

var standingClause = map[Membership]string{
	Outsider:    ", which admits people from another workspace only by their id",
	Guest:       ", which admits guests only by their id",
	Bot:         ", which admits bots only by their id",
	Deactivated: ", which admits deactivated accounts only by their id",
}

func (r *Request) voters() []Person {
	return lists.Map(r.Votes, func(vote Vote) Person { return vote.By })
}

// votedBy reports whether the person has no vote left. A deputy's uses up their own and the absent person's.
func (r *Request) votedBy(person Person) bool {
	return slices.ContainsFunc(r.Votes, func(vote Vote) bool { return vote.By.ID == person.ID || vote.By.For.ID == person.ID })
}

// hasOwnVote reports whether a vote rests on the person's own right, whoever cast it.
func (r *Request) hasOwnVote(person Person) bool {
	return slices.ContainsFunc(r.Votes, func(vote Vote) bool { return cmp.Or(vote.By.For.ID, vote.By.ID) == person.ID })
}

// Grant allows calls that are similar to an approved one for a while: those of the same agent,
// requester, server, tool, schema, meta and rule, with any arguments that meet that rule.
type Grant struct {
	ID        string    `json:"id"`
	RequestID string    `json:"request_id"`
	Agent     string    `json:"agent"`
	Server    string    `json:"server,omitempty"`
	Tool      string    `json:"tool"`
	Rule      string    `json:"rule"`
	By        Person    `json:"by"`
	Since     time.Time `json:"since"`
	Until     time.Time `json:"until"`
	Revoked   bool      `json:"revoked,omitempty"`
	// Requesters are those of the approved call; see [policy.Call.Requesters].
	Requesters []string `json:"requesters,omitempty"`
}

// ChangesGrants reports whether the request's decision makes a grant, or revokes
// those for similar calls, as a person's rejection does.
func (r *Request) ChangesGrants() bool {
	d := r.Decision
	return d != nil && !r.Erased() && (!d.GrantsUntil.IsZero() || d.Type == DecisionReject && len(d.By) > 0 && r.Gate.GrantFor > 0)
}

// ForgoGrant takes back an approval's promise of a grant, so that none is issued from now on.
func (t *Transition) ForgoGrant() {
	if d := t.r.Decision; d != nil && d.GrantsUntil.After(t.now) {
		d.GrantsUntil = time.Time{}
	}
}

// Covers reports whether a grant for similar calls approves this new request. When
// the directory cannot confirm that its giver is an approver, a person is asked instead.
func (g Grant) Covers(r *Request, now time.Time, facts *Facts) bool {
	call := r.ForPolicy(nil)
	call.Aliases, _ = facts.Aliases(call) // without them, only the same names are the same people
	t := Transition{before: r, r: r.Clone(), people: people{facts: facts}}
	t.r.Gate = t.lookUpApprovers(r.Gate, r.Args, 1)
	return sameRequesters(call, g.Requesters) && now.Before(g.Since.Add(r.Gate.GrantFor)) && t.acceptsGrantFrom(g.By) && t.Err() == nil
}

// acceptsGrantFrom reports whether a grant from this person can approve the request today.
func (t *Transition) acceptsGrantFrom(giver Person) bool {
	return t.r.Gate.Grantable() && t.eligible(giver, t.r.Gate.Stages[0].Approvers)
}

// sameRequesters reports whether names are the very people who asked for the call.
func sameRequesters(call policy.Call, names []string) bool {
	own := call.Requesters()
	return len(own) == len(names) && !slices.ContainsFunc(own, func(requester string) bool {
		alias := cmp.Or(call.Aliases[requester], requester)
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, requester) || strings.EqualFold(name, alias) })
	})
}
