package approvals

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// Standing is a person's relation to the workspace.
type Standing string

// Only a Member is matched by email or user group; the others must be named by id.
const (
	Member      Standing = ""
	Outsider    Standing = "outsider"
	Guest       Standing = "guest"
	Bot         Standing = "bot"
	Deactivated Standing = "deactivated"
)

// Person is someone in Slack, as the directory knew them at the time.
type Person struct {
	ID       string   `json:"id"`
	Name     string   `json:"name,omitempty"`
	Email    string   `json:"email,omitempty"`
	Standing Standing `json:"standing,omitempty"`
}

// Directory knows the workspace's people. An error means "cannot tell now",
// and never lets anyone decide.
type Directory interface {
	// Person looks up a user id or an email. One that Slack does not know is an Outsider.
	Person(ctx context.Context, name string) (Person, error)
	// GroupMembers lists the user ids of a Slack user group.
	GroupMembers(ctx context.Context, groupID string) ([]string, error)
}

// is reports whether name, a user id or an email, means this person.
func (p Person) is(name string) bool {
	return name != "" && (name == p.ID || strings.EqualFold(name, p.Email))
}

func (p Person) actor() audit.Actor { return audit.Actor{ID: p.ID, Name: p.Name, Email: p.Email} }

// roster answers one transition's questions about people. When a look-up that
// matters fails it says no and keeps the error, and the transition is dropped.
type roster struct {
	ctx       context.Context
	directory Directory
	people    map[string]lookup
	err       error
}

type lookup struct {
	person Person
	err    error
}

func newRoster(ctx context.Context, directory Directory) *roster {
	return &roster{ctx: ctx, directory: directory, people: map[string]lookup{}}
}

// identify completes what Slack's payload said of a person. If the directory
// cannot, the payload's word stands, which is enough for someone named by id.
func (ro *roster) identify(claimed Person) Person {
	found, known := ro.people[claimed.ID]
	if !known {
		if found.person, found.err = ro.directory.Person(ro.ctx, claimed.ID); found.err != nil {
			found.person = claimed
		}
		if claimed.Standing == Outsider {
			found.person.Standing = Outsider
		}
		if found.person.Name == "" {
			found.person.Name = claimed.Name
		}
		ro.people[claimed.ID] = found
	}
	return found.person
}

// current is identify for a question that only today's directory can answer.
func (ro *roster) current(claimed Person) (Person, bool) {
	person := ro.identify(claimed)
	err := ro.people[claimed.ID].err
	if err != nil {
		ro.err = err
	}
	return person, err == nil
}

// admits reports whether an allowlist includes the person.
func (ro *roster) admits(claimed Person, members []policy.Member) bool {
	if slices.Contains(members, policy.Member(claimed.ID)) {
		return true
	}
	if !slices.ContainsFunc(members, func(m policy.Member) bool { return m.IsEmail() || m.IsUserGroup() }) {
		return false
	}
	person, ok := ro.current(claimed)
	if !ok || person.Standing != Member {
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
		ids, err := ro.directory.GroupMembers(ro.ctx, string(member))
		if err != nil {
			failure = err
		} else if slices.Contains(ids, person.ID) {
			return true
		}
	}
	if failure != nil {
		ro.err = failure
	}
	return false
}

// expand puts the members of each user group in its place.
func (ro *roster) expand(members []policy.Member) (people []policy.Member) {
	for _, member := range members {
		if !member.IsUserGroup() {
			people = append(people, member)
			continue
		}
		ids, err := ro.directory.GroupMembers(ro.ctx, string(member))
		if err != nil {
			ro.err = err
		}
		for _, id := range ids {
			people = append(people, policy.Member(id))
		}
	}
	return people
}

// asked reports whether the person counts as having asked for the call.
func (ro *roster) asked(person Person, call Call) bool {
	if person.Email == "" && policy.Member(call.Requester).IsEmail() {
		var ok bool
		if person, ok = ro.current(person); ok && person.Email == "" && person.Standing == Member {
			ro.err = errNoEmails
		}
	}
	return slices.ContainsFunc(call.Askers(), person.is)
}

var errNoEmails = errors.New("Slack shows no email addresses: add the scope users:read.email") //nolint:staticcheck // a proper noun

// Admits reports whether an allowlist includes a person, as Slack's payload named them.
func (s *Service) Admits(ctx context.Context, person Person, members []policy.Member) (bool, error) {
	ro := newRoster(ctx, s.directory)
	admitted := ro.admits(person, members)
	return admitted, ro.failure()
}

func (ro *roster) failure() error {
	if ro.err == nil {
		return nil
	}
	return &Error{
		Code: Unavailable, cause: ro.err,
		Message: "Gatepost could not check with Slack who may decide, so nothing has changed. Try again in a moment.",
	}
}
