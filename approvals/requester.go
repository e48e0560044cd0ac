package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

// FindAliases returns the call's Aliases, with those that it lacks looked up.
// With an error, it returns those that it found.
func FindAliases(ctx context.Context, directory Directory, call policy.Call) (aliases map[string]string, failures error) {
	aliases = map[string]string{}
	maps.Copy(aliases, call.Aliases)
	for _, name := range call.Requesters() {
		if name == "" || aliases[name] != "" {
			continue
		}
		switch person, err := directory.Person(ctx, name); {
		case err != nil:
			failures = errors.Join(failures, err)
		case person.Standing == Member && person.Email == "" && !policy.Member(name).IsEmail():
			failures = errors.Join(failures, errNoEmails)
		case person.Standing == Outsider || !person.is(name): // another workspace's word for an email proves nothing
			aliases[name] = name
		case name == person.ID:
			aliases[name] = cmp.Or(person.Email, name)
		default:
			aliases[name] = person.ID
		}
	}
	return aliases, failures
}

// findAliases gives the call its Aliases, if the policy needs them.
func (c *Call) findAliases(ctx context.Context, directory Directory, p *policy.Policy) (err error) {
	if call := c.ForPolicy(nil); p.NeedsAliases(call) {
		c.Aliases, err = FindAliases(ctx, directory, call)
	}
	return err
}

// sameRequesters reports whether names are the very people who asked for the call.
func sameRequesters(call policy.Call, names []string) bool {
	own := call.Requesters()
	return len(own) == len(names) && !slices.ContainsFunc(own, func(requester string) bool {
		alias := cmp.Or(call.Aliases[requester], requester)
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, requester) || strings.EqualFold(name, alias) })
	})
}

const tooFewNote = "This call names no requester, so two different people must approve it, but "

// tooFew says, with the fix, that a gate needs two people of a rule that has only one. Otherwise it returns "".
func (t *transition) tooFew(gate policy.Gate) string {
	if !gate.TwoPeople || !gate.Offers(policy.Approve) && !gate.Offers(policy.Edit) {
		return ""
	}
	for _, rule := range gate.Rules() {
		ro := newRoster(t.roster.ctx, t.roster.directory) // where Slack cannot say, the request waits
		if rule.TwoPeople && !ro.several(rule.Everyone(len(gate.Escalate))) && ro.err == nil {
			return tooFewNote + fmt.Sprintf("the rule %q has only one approver. Send a requester, add an approver, "+
				"or set `unattended: true` for the agent if it acts for no person.", rule.Rule)
		}
	}
	return ""
}

// cancelIfTooFew ends a request that could only wait for its timeout.
func (t *transition) cancelIfTooFew() {
	if t.r.Status == Pending {
		if problem := t.tooFew(t.r.Gate); problem != "" {
			t.withdraw(byPolicy, problem)
		}
	}
}

func (r *Request) cancelledForTooFew() bool {
	return r.Status == Cancelled && strings.HasPrefix(r.Note, tooFewNote)
}

// several reports whether an allowlist holds more than one person.
func (ro *roster) several(members []policy.Member) bool {
	people := addNew(nil, ro.expand(members))
	if len(people) != 2 || people[0].IsEmail() == people[1].IsEmail() {
		return len(people) > 1
	}
	if people[0].IsEmail() {
		slices.Reverse(people)
	}
	person, _ := ro.current(Person{ID: string(people[0])})
	return !person.is(string(people[1]))
}
