package policy

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a minimal container has no zone files

	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
)

// Action is what a rule does with a call.
type Action string

// The actions of a rule.
const (
	Allow Action = "allow"
	// Review lets the call run at once, and then offers its Undo.
	Review Action = "review"
	Ask    Action = "ask"
	Deny   Action = "deny"
)

// RunsAtOnce reports whether the action lets a call run without asking anyone first.
func (a Action) RunsAtOnce() bool { return a == Allow || a == Review }

// Risk is how much harm a call can do.
type Risk string

// The risks of a rule. Unclassified ranks as Irreversible.
const (
	Unclassified Risk = ""
	ReadOnly     Risk = "read_only"
	SoftWrite    Risk = "soft_write"
	Irreversible Risk = "irreversible"
	HighStakes   Risk = "high_stakes"
)

// Decision is a way in which a person may answer a request.
type Decision string

// The decisions that a rule can offer.
const (
	Approve Decision = "approve"
	Edit    Decision = "edit"
	Reject  Decision = "reject"
	Respond Decision = "respond"
)

// Notify is how a new card reaches its approvers.
type Notify string

// The ways to notify.
const (
	NotifyMention Notify = "mention"
	NotifyDM      Notify = "dm"
	NotifyNone    Notify = "none"
)

// OnTimeout is what happens when nobody decides in time.
type OnTimeout string

// The answers to a timeout. None of them approves.
const (
	TimeoutReject   OnTimeout = "reject"
	TimeoutEscalate OnTimeout = "escalate"
	TimeoutHold     OnTimeout = "hold"
)

// Gate is a rule with its defaults applied and its groups expanded. Every gate
// is complete, even one that allows or denies: it has a channel and at least
// one stage, because a person must settle any call whose outcome is unknown.
//
// A request stores its gate, so the JSON form is part of the stored format.
// Gates share their slices; treat them as read-only.
type Gate struct {
	Rule   string `json:"rule"`
	Action Action `json:"action"`
	Risk   Risk   `json:"risk,omitempty"`
	// Scope is a digest of what the rule matches, so that a grant ends when that changes.
	Scope string `json:"scope,omitempty"`
	// Doubt says why the call got this gate without certainly matching its
	// rule. It names fields and types, never a value.
	Doubt string `json:"doubt,omitempty"`
	// Causes are the parts of the call whose effects brought it to this gate. As Match returns
	// them, they quote its arguments unmasked; a request keeps only the quotes that people may see.
	Causes []shell.Finding `json:"causes,omitempty"`
	// Message is what the agent is told if the gate denies.
	Message string `json:"message,omitempty"`

	// Within names the budgets that must have room for a call, and Shares are what this call takes from them.
	Within []string `json:"within,omitempty"`
	Shares []Share  `json:"shares,omitempty"`
	// NoRoom has a sentence for each budget that kept the call from an earlier rule. It quotes nothing of the call.
	NoRoom []string `json:"no_room,omitempty"`

	// Also are the other rules that the call meets, or might. The stages of each
	// must be filled too, side by side with these.
	Also []Gate `json:"also,omitempty"`
	// TwoPeople is set where self-approval is forbidden and no requester is named.
	// Any one approver might be the requester, so Stages ask for two at least.
	TwoPeople bool `json:"two_people,omitempty"`

	Stages        []Stage    `json:"stages"`
	SelfApproval  bool       `json:"self_approval,omitempty"`
	Decisions     []Decision `json:"decisions"`
	Editable      []string   `json:"editable,omitempty"` // empty: every argument
	RequireReason bool       `json:"require_reason,omitempty"`

	// RequesterDecides lets a verified requester decide without SelfApproval, since the rule itself asks them.
	RequesterDecides bool `json:"requester_decides,omitempty"`
	// ApproversFrom finds the approvers of the first stage. Those in Stages are asked where it finds nobody.
	ApproversFrom *ApproversFrom `json:"approvers_from,omitempty"`
	// Answer is what ApproversFrom said of one call. No rule sets it.
	Answer *Answer `json:"answer,omitempty"`
	// Personal is set once the approvers are those of one call, and no longer the rule's own lists.
	Personal bool `json:"personal,omitempty"`
	// Fallback says why the people whom the rule would rather ask are not asked. It quotes nothing of the call.
	Fallback string `json:"fallback,omitempty"`
	// Deputies may stand in for an approver who is away.
	Deputies []Member `json:"deputies,omitempty"`

	Channel string   `json:"channel"` // an id, or "#name"
	Title   string   `json:"title,omitempty"`
	Redact  []string `json:"redact,omitempty"`
	Notify  Notify   `json:"notify"`

	Hours     *Hours          `json:"hours,omitempty"` // nil: always
	Timeout   time.Duration   `json:"timeout"`
	OnTimeout OnTimeout       `json:"on_timeout"`
	Escalate  []Level         `json:"escalate,omitempty"`
	Remind    []time.Duration `json:"remind,omitempty"` // ascending

	ValidFor   time.Duration `json:"valid_for"`
	Lease      time.Duration `json:"lease"`
	GrantFor   time.Duration `json:"grant_for,omitempty"`
	Idempotent bool          `json:"idempotent,omitempty"`

	// Queued lets a hosted agent go on with other work while the call waits.
	Queued bool `json:"queued,omitempty"`
	// Preconditions must all hold when the call is claimed.
	Preconditions []Precondition `json:"preconditions,omitempty"`
	// Previews are made for the card. They are used only where the action is Ask.
	Previews []Preview `json:"previews,omitempty"`
	// Undo takes the call back. It is used only where the action is Review.
	Undo *Template `json:"undo,omitempty"`
	// Addressee is a person who may answer one request beside the approvers. No rule sets it.
	Addressee Member `json:"addressee,omitempty"`
}

// Offers reports whether the gate lets a person answer with d.
func (g Gate) Offers(d Decision) bool { return slices.Contains(g.Decisions, d) }

// MayEdit reports whether an edit may change the top-level argument name.
func (g Gate) MayEdit(name string) bool {
	return g.Offers(Edit) && (len(g.Editable) == 0 || slices.Contains(g.Editable, name))
}

// Rules lists the gates whose approvers must agree: this one, and then those of Also.
func (g Gate) Rules() []Gate { return append([]Gate{g}, g.Also...) }

// Grantable reports whether one approver may allow similar calls for a while. A
// grant never replaces a quorum, and never covers a condition in doubt.
func (g Gate) Grantable() bool {
	return g.GrantFor > 0 && g.Action == Ask && g.Risk != HighStakes && g.Doubt == "" &&
		g.Offers(Approve) && len(g.Stages) == 1 && g.Stages[0].Quorum == 1
}

var (
	actionRank = map[Action]int{Allow: 1, Review: 2, Ask: 3, Deny: 4}
	riskRank   = map[Risk]int{ReadOnly: 1, SoftWrite: 2, Unclassified: 3, Irreversible: 3, HighStakes: 4}
)

// combine makes the gate for a call that meets, or might meet, all of candidates.
// It is the strictest of them, or the first of equals, with the safeguards of the
// others, and the approvers of those that have a condition: a catch-all adds nobody.
func combine(candidates []Rule, doubt string) Gate {
	gate := slices.MaxFunc(candidates, func(a, b Rule) int {
		return cmp.Or(
			cmp.Compare(actionRank[a.Gate.Action], actionRank[b.Gate.Action]),
			cmp.Compare(riskRank[a.Gate.Risk], riskRank[b.Gate.Risk]),
			cmp.Compare(a.Gate.votes(), b.Gate.votes()),
		)
	}).Gate
	if gate.Action.RunsAtOnce() && doubt != "" {
		gate.Action, gate.Undo = Ask, nil
	}
	gate.Doubt, gate.GrantFor, gate.Preconditions, gate.Shares = doubt, 0, nil, nil
	for _, rule := range candidates {
		other := rule.Gate
		gate.Redact = set(slices.Concat(gate.Redact, other.Redact))
		for _, check := range other.Preconditions {
			if !slices.ContainsFunc(gate.Preconditions, check.Equal) {
				gate.Preconditions = append(gate.Preconditions, check)
			}
		}
		for _, preview := range other.Previews {
			if !slices.ContainsFunc(gate.Previews, preview.Equal) {
				gate.Previews = append(slices.Clip(gate.Previews), preview)
			}
		}
		for _, share := range other.Shares {
			// A budget that stands in for people is not spent on a call that they decide.
			if (gate.Action.RunsAtOnce() || gate.Action == other.Action) && !slices.ContainsFunc(gate.Shares, share.Equal) {
				gate.Shares = append(gate.Shares, share)
			}
		}
		if gate.Action != Ask || other.Action != Ask {
			continue
		}
		gate.addSafeguards(other)
		if rule.When != nil && !slices.ContainsFunc(gate.Rules(), other.samePeople) {
			other.Shares = nil // the gate has them
			gate.Also, gate.TwoPeople = append(gate.Also, other), gate.TwoPeople || other.TwoPeople
			if gate.Notify == NotifyNone {
				gate.Notify = other.Notify
			}
		}
	}
	return gate
}

// addSafeguards tightens the gate wherever other is stricter.
func (g *Gate) addSafeguards(other Gate) {
	g.RequesterDecides = (g.RequesterDecides || other.RequesterDecides) &&
		(g.SelfApproval || g.RequesterDecides) && (other.SelfApproval || other.RequesterDecides)
	g.Deputies = slices.DeleteFunc(slices.Clone(g.Deputies), func(m Member) bool { return !slices.Contains(other.Deputies, m) })
	g.SelfApproval, g.Idempotent = g.SelfApproval && other.SelfApproval, g.Idempotent && other.Idempotent
	g.RequireReason, g.Queued = g.RequireReason || other.RequireReason, g.Queued && other.Queued
	g.ValidFor = min(g.ValidFor, other.ValidFor)

	if len(g.Editable) == 0 {
		g.Editable = other.Editable
	}
	limited := len(g.Editable) > 0
	g.Editable = slices.DeleteFunc(slices.Clone(g.Editable), func(name string) bool { return !other.MayEdit(name) })
	both := slices.DeleteFunc([]Decision{Approve, Edit, Reject, Respond}, func(d Decision) bool {
		if d == Reject { // saying no is always safe
			return !g.Offers(d) && !other.Offers(d)
		}
		return !g.Offers(d) || !other.Offers(d) || d == Edit && limited && len(g.Editable) == 0
	})
	if g.Decisions = both; len(both) == 0 {
		g.Decisions = []Decision{Reject}
	}
}

// check refuses an incomplete gate, which might let a call through or leave it with nobody to decide.
func (g Gate) check() error {
	switch {
	case actionRank[g.Action] == 0:
		return errors.New("its action is not allow, review, ask or deny")
	case riskRank[g.Risk] == 0:
		return errors.New("its risk is unknown")
	case g.Action.RunsAtOnce() && (g.Risk == HighStakes || g.Risk == Irreversible && (g.Action == Review || g.Within == nil)):
		return errors.New("an irreversible or high-stakes call cannot be allowed, nor reviewed afterwards; only a budget can allow an irreversible one")
	case (g.Action == Review) != (g.Undo != nil):
		return errors.New("the action review needs an Undo, and no other action has one")
	case len(g.Stages) == 0 || slices.ContainsFunc(g.Stages, func(s Stage) bool { return len(s.Approvers) == 0 || s.Quorum < 1 }):
		return errors.New("it needs a stage, and each stage needs approvers and a quorum")
	case g.Channel == "" || len(g.Decisions) == 0:
		return errors.New("it needs a channel and decisions")
	case g.Timeout <= 0 || g.ValidFor <= 0 || g.Lease <= 0:
		return errors.New("its Timeout, ValidFor and Lease must be positive")
	}
	problems := []error{CheckTitle(g.Title)}
	for _, check := range g.Preconditions {
		problems = append(problems, check.Check())
	}
	for _, preview := range g.Previews {
		problems = append(problems, preview.Check("args"))
	}
	if g.ApproversFrom != nil {
		problems = append(problems, g.ApproversFrom.Check())
	}
	if g.Undo != nil {
		problems = append(problems, g.Undo.Check("args", "result"))
	}
	return errors.Join(problems...)
}

// Member is one entry of an allowlist: a Slack user id, a lower-case email or
// a Slack user group id.
type Member string

// IsEmail reports whether the member is an email address.
func (m Member) IsEmail() bool { return strings.Contains(string(m), "@") }

// IsUserGroup reports whether the member is a Slack user group id.
func (m Member) IsUserGroup() bool { return !m.IsEmail() && strings.HasPrefix(string(m), "S") }

// Stage is one round of approval.
type Stage struct {
	Approvers []Member `json:"approvers"`
	Quorum    int      `json:"quorum"`
}

// Level is one step of escalation: who is added, and how long they have.
type Level struct {
	Approvers []Member      `json:"approvers"`
	Timeout   time.Duration `json:"timeout"`
}

// Approvers lists who may vote in a stage once the request has escalated level
// times. People added by escalation join every stage.
func (g Gate) Approvers(stage, level int) []Member {
	members := slices.Clone(g.Stages[min(stage, len(g.Stages)-1)].Approvers)
	for _, reached := range g.Escalate[:min(level, len(g.Escalate))] {
		for _, m := range reached.Approvers {
			if !slices.Contains(members, m) {
				members = append(members, m)
			}
		}
	}
	if g.Addressee != "" && !slices.Contains(members, g.Addressee) {
		members = append(members, g.Addressee)
	}
	return members
}

// Everyone lists who may vote at any stage of the gate's own rule, after level escalations.
func (g Gate) Everyone(level int) (members []Member) {
	for stage := range g.Stages {
		members = append(members, g.Approvers(stage, level)...)
	}
	return members
}

// votes counts the approvals that all stages need together.
func (g Gate) votes() int {
	total := 0
	for _, stage := range g.Stages {
		total += stage.Quorum
	}
	return total
}

func (g Gate) samePeople(other Gate) bool {
	return g.Channel == other.Channel && reflect.DeepEqual(g.Stages, other.Stages) && reflect.DeepEqual(g.Escalate, other.Escalate) &&
		reflect.DeepEqual(g.ApproversFrom, other.ApproversFrom)
}

// ShortStage returns the first stage whose quorum cannot be met along with those
// before it, or -1. A person counts once across stages, so this is bipartite matching.
// A stage with a Slack user group, whose size is not known here, is taken to have enough.
func ShortStage(stages []Stage) int {
	stageOf := map[Member]int{}
	// fill finds one more person for a stage. It may take them from another that can replace them.
	var fill func(stage int, tried map[Member]bool) bool
	fill = func(stage int, tried map[Member]bool) bool {
		for _, person := range stages[stage].Approvers {
			current, taken := stageOf[person]
			if tried[person] || taken && current == stage {
				continue
			}
			if tried[person] = true; !taken || fill(current, tried) {
				stageOf[person] = stage
				return true
			}
		}
		return false
	}
	for i, stage := range stages {
		if slices.ContainsFunc(stage.Approvers, Member.IsUserGroup) {
			continue
		}
		for range stage.Quorum {
			if !fill(i, map[Member]bool{}) {
				return i
			}
		}
	}
	return -1
}

// Hours are a team's working hours. A nil *Hours means always.
type Hours struct {
	Zone string         `json:"zone"`
	Days []time.Weekday `json:"days"`
	// From and To are minutes after local midnight. A shift whose To is not
	// after its From ends on the next day.
	From int `json:"from"`
	To   int `json:"to"`
}

// Add returns the moment at which d of working time has passed since t. With a
// zero d, that is t itself or the start of the next shift.
func (h *Hours) Add(t time.Time, d time.Duration) time.Time {
	if h == nil || len(h.Days) == 0 {
		return t.Add(d)
	}
	zone := h.location()
	year, month, day := t.In(zone).Date()
	// Yesterday's shift may still be running.
	for offset := -1; ; offset++ {
		if !slices.Contains(h.Days, time.Date(year, month, day+offset, 12, 0, 0, 0, zone).Weekday()) {
			continue
		}
		lastDay := day + offset
		if h.To <= h.From {
			lastDay++
		}
		start := time.Date(year, month, day+offset, 0, h.From, 0, 0, zone)
		end := time.Date(year, month, lastDay, 0, h.To, 0, 0, zone)
		if start.Before(t) {
			start = t
		}
		if left := end.Sub(start); left > d {
			return start.Add(d).UTC()
		} else if left > 0 {
			d -= left
		}
	}
}

func (h *Hours) location() *time.Location {
	zone, _ := time.LoadLocation(h.Zone) // the name was checked when the policy loaded
	return cmp.Or(zone, time.UTC)
}
