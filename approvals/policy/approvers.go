package policy

import (
	"errors"
	"slices"
	"strings"
)

// Requester stands, among a rule's approvers, for the call's verified requester. It admits nobody itself.
const Requester Member = "requester"

// NamesRequester reports whether Requester is among the approvers of the gate's own rule.
func (g Gate) NamesRequester() bool {
	return slices.ContainsFunc(g.Stages, func(s Stage) bool { return slices.Contains(s.Approvers, Requester) }) ||
		slices.ContainsFunc(g.Escalate, func(l Level) bool { return slices.Contains(l.Approvers, Requester) })
}

// People lists every person and user group that the gate's own rule names, in any part.
func (g Gate) People() []Member {
	members := slices.Concat(g.Everyone(len(g.Escalate)), g.Deputies)
	if g.ApproversFrom != nil {
		members = append(members, g.ApproversFrom.Among...)
	}
	return slices.DeleteFunc(members, func(m Member) bool { return m == Requester })
}

// nameRequester puts the verified requester in the place of Requester, or else the approvers of the
// defaults. Where those are nobody, a list with nobody else keeps Requester, and so cannot be satisfied.
func (p *Policy) nameRequester(gate Gate, call Call) Gate {
	if !gate.NamesRequester() && !slices.ContainsFunc(gate.Also, Gate.NamesRequester) {
		return gate
	}
	people := slices.DeleteFunc(slices.Clone(p.Default().Stages[0].Approvers), func(m Member) bool { return m == Requester })
	switch requester := Member(call.VerifiedRequester); {
	case requester == "":
		gate.Fallback = "There is no verified requester to ask, so the default approvers are asked instead."
	case !gate.SelfApproval && !gate.RequesterDecides:
		gate.Fallback = "The requester may not decide this call, so the default approvers are asked instead."
	case requester.IsEmail():
		people, gate.SelfApproval = []Member{Member(strings.ToLower(call.VerifiedRequester))}, true
	default:
		people, gate.SelfApproval = []Member{requester}, true
	}
	gate = gate.replaceRequester(people)
	gate.Also = slices.Clone(gate.Also)
	for i, other := range gate.Also {
		gate.Also[i] = other.replaceRequester(people)
	}
	return gate
}

func (g Gate) replaceRequester(people []Member) Gate {
	replace := func(members []Member) []Member {
		i := slices.Index(members, Requester)
		if i < 0 || len(members) == 1 && len(people) == 0 {
			return members
		}
		others := slices.DeleteFunc(slices.Clone(people), func(m Member) bool { return slices.Contains(members, m) })
		return slices.Concat(members[:i], others, members[i+1:])
	}
	g.Personal, g.Stages, g.Escalate = g.Personal || g.NamesRequester(), slices.Clone(g.Stages), slices.Clone(g.Escalate)
	for i := range g.Stages {
		g.Stages[i].Approvers = replace(g.Stages[i].Approvers)
	}
	for i := range g.Escalate {
		g.Escalate[i].Approvers = replace(g.Escalate[i].Approvers)
	}
	return g
}

// ApproversFrom is a query whose result names the approvers of a rule's first stage:
// a user id or an email, or a list of them. Its {{requester}} is the verified one.
type ApproversFrom struct {
	Query
	// Among, if set, are the only people whom it may name.
	Among []Member `json:"among,omitempty"`
}

// Check reports what is wrong with the look-up. An agent writes the arguments, so
// it could steer one that reads them to anyone, were it not for Among.
func (a ApproversFrom) Check() error {
	if err := a.Query.Check("args", "requester"); err != nil {
		return err
	}
	pick, err := compileAny(resultEnvironment, a.Pick)
	switch {
	case err != nil:
		return err
	case !pick.Reads("result") ||
		slices.ContainsFunc([]string{"context", "annotations", "tool", "agent", "server", "requester", "run_id", personVariable, idVariable}, pick.Reads):
		return errors.New("pick must read result, and beside it only args; write it like result.email")
	case len(a.Among) == 0 && (pick.Reads("args") || a.Template.Check("requester") != nil):
		return errors.New("it uses args, through which an agent could choose its approver; add among: [the groups or people whom it may name]")
	default:
		return nil
	}
}

// UsesRequester reports whether the call names the requester.
func (a ApproversFrom) UsesRequester() bool { return a.Template.Check("args") != nil }

// Answer is the result of an ApproversFrom.
type Answer struct {
	// Subject is a digest of the query and of the revision for which it was made.
	Subject string `json:"subject"`
	// Names are the user ids and emails that it gave, whether or not they may decide.
	Names []Member `json:"names,omitempty"`
	// Failure says why there are none. It quotes nothing of the call.
	Failure string `json:"failure,omitempty"`
}

// LooksUp reports whether the gate asks people whom an ApproversFrom is to name.
func (g Gate) LooksUp() bool {
	return g.Action == Ask && (g.ApproversFrom != nil || slices.ContainsFunc(g.Also, Gate.LooksUp))
}
