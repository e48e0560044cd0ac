package blocks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	maxMentioned = request.MaxMentioned
	maxNamed     = 4
)

var slackID = lazy.Regexp(`^[UWS][A-Z0-9_]{1,24}$`)

// Mentions maps lower-case emails, of approvers and requesters, to Slack user
// ids. An email that it lacks is shown as text. It may be nil.
type Mentions map[policy.Member]string

// id returns the user or group that a member stands for, or "".
func (m Mentions) id(member policy.Member) string {
	id := string(member)
	if member.IsEmail() {
		id = m[policy.Member(strings.ToLower(id))]
	}
	if !slackID.MatchString(id) {
		return ""
	}
	return id
}

// requesterID is the one person whom the agent says that it acts for, or "".
func (m Mentions) requesterID(r *request.Request) string {
	if id := m.id(policy.Member(r.Requester)); !policy.Member(id).IsUserGroup() {
		return id
	}
	return ""
}

// requester says " for" and whom the agent acts for, or nothing.
func (m Mentions) requester(r *request.Request) kit.Line {
	switch askers := r.Askers(); {
	case len(askers) == 0:
		return nil
	case len(r.Directors) > 0 && !policy.Member(r.Requester).IsEmail():
		people := lists.Map(askers, func(id string) request.Person { return request.Person{ID: id} })
		return kit.Text(" for ").Then(namePeople(people...))
	case m.requesterID(r) != "":
		return kit.Text(" for ").User(m.requesterID(r))
	default:
		return requesterAsText(r)
	}
}

// requesterAsText names the requester as the agent wrote it, without a ping.
func requesterAsText(r *request.Request) kit.Line {
	return kit.Text(" for ").Code(kit.Clip(mask.Line(r.Requester), shortNameBytes))
}

// undecided leaves out the members who have voted, or who may not approve their own request.
func (m Mentions) undecided(r *request.Request, members []policy.Member) []policy.Member {
	var barred []string
	for _, vote := range r.Votes {
		barred = append(barred, vote.By.ID, strings.ToLower(vote.By.Email), vote.By.For.ID, vote.By.For.Email)
	}
	if !r.Gate.SelfApproval {
		barred = slices.Concat(barred, r.Askers(), []string{m.requesterID(r), strings.ToLower(r.Requester)})
	}
	return slices.DeleteFunc(slices.Clone(members), func(member policy.Member) bool {
		return slices.Contains(barred, string(member)) || slices.Contains(barred, string(m.resolve(member)))
	})
}

// resolve returns the member as an id if one is known, or else as it is.
func (m Mentions) resolve(member policy.Member) policy.Member {
	return cmp.Or(policy.Member(m.id(member)), member)
}

// distinct resolves the members, and lists each once.
func (m Mentions) distinct(members []policy.Member) (resolved []policy.Member) {
	for _, member := range members {
		if known := m.resolve(member); !slices.Contains(resolved, known) {
			resolved = append(resolved, known)
		}
	}
	return resolved
}

// ping mentions the members twice: as rich text, and as mrkdwn for the end of a push notification.
func (m Mentions) ping(members []policy.Member) (line kit.Line, push string) {
	members = m.distinct(members)
	for i, member := range members[:min(len(members), maxMentioned)] {
		if i > 0 {
			line = line.Text(", ")
		}
		switch id := string(member); {
		case !slackID.MatchString(id):
			line = line.Text(shortName(id))
		case member.IsUserGroup():
			line, push = line.Group(id), push+" <!subteam^"+id+">"
		default:
			line, push = line.User(id), push+" <@"+id+">"
		}
	}
	return line.Text(andMore(len(members) - maxMentioned)), push
}

// withoutPing describes the members but notifies none. Slack shows the name behind an id only
// in a mention, so ids are counted.
func withoutPing(members []policy.Member) string {
	var names []string
	var users, groups int
	for _, member := range Mentions(nil).distinct(members) {
		switch {
		case member.IsUserGroup():
			groups++
		case member.IsEmail() && len(names) < maxNamed:
			names = append(names, shortName(string(member)))
		default:
			users++
		}
	}
	if users > 0 {
		names = append(names, figures.Count(users, "approver"))
	}
	if groups > 0 {
		names = append(names, figures.Count(groups, "user group"))
	}
	return strings.Join(names, ", ")
}

// waitingFor names who can still decide any of the requests, and pings those whose
// gate says so.
func (m Mentions) waitingFor(requests ...*request.Request) (line kit.Line, push string) {
	var pinged, quiet []policy.Member
	for _, r := range requests {
		switch {
		case !r.Open():
		case r.Gate.Notify == policy.NotifyMention:
			pinged = append(pinged, m.undecided(r, r.Called())...)
		default:
			quiet = append(quiet, m.undecided(r, r.Called())...)
		}
	}
	switch {
	case len(pinged) > 0:
		line, push = m.ping(pinged)
		return kit.Text("Waiting for ").Then(line), push
	case len(quiet) > 0:
		return kit.Text("Waiting for " + withoutPing(quiet)), ""
	default:
		return nil, ""
	}
}

// namePeople names people who have acted. They need no ping, so it mentions only
// those whose name is not known.
func namePeople(people ...request.Person) kit.Line {
	var distinct []request.Person
	for _, person := range people {
		if !slices.ContainsFunc(distinct, func(p request.Person) bool { return p.ID == person.ID }) {
			distinct = append(distinct, person)
		}
	}
	var line kit.Line
	for i, person := range distinct[:min(len(distinct), maxNamed)] {
		if i > 0 {
			line = line.Text(", ")
		}
		switch {
		case person.Name != "":
			line = line.Text(shortName(person.Name))
		case slackID.MatchString(person.ID):
			line = line.User(person.ID)
		default:
			line = line.Text(shortName(person.ID))
		}
		line = line.Text(forAbsent(person))
	}
	return line.Text(andMore(len(distinct) - maxNamed))
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return " and " + strconv.Itoa(n) + " more"
}
