package policy

import (
	"slices"
	"time"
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

// Rules lists the gates whose approvers must agree: this one, and then those of Also.
func (g Gate) Rules() []Gate { return append([]Gate{g}, g.Also...) }

// Everyone lists who may vote at any stage of the gate's own rule, after level escalations.
func (g Gate) Everyone(level int) (members []Member) {
	for stage := range g.Stages {
		members = append(members, g.Approvers(stage, level)...)
	}
	return members
}

// Grantable reports whether one approver may allow the like for a while. A
// grant never stands in for a quorum, nor for a condition in doubt.
func (g Gate) Grantable() bool {
	return g.GrantFor > 0 && g.Action == Ask && g.Risk != HighStakes && g.Doubt == "" &&
		g.Offers(Approve) && len(g.Stages) == 1 && g.Stages[0].Quorum == 1
}
