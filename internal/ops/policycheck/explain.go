package policycheck

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

// Explain writes what matters about a gate, under the keys of the config file.
func Explain(out io.Writer, gate policy.Gate) error {
	settings := []setting{
		{"rule", gate.Rule},
		{"action", string(gate.Action)},
		{"risk", OutcomeOf(gate).Risk},
		{"doubt", gate.Doubt},
	}
	for _, check := range gate.Preconditions {
		settings = append(settings, setting{"precondition", check.Condition + ", of " + ownCall(check.Template)})
	}
	if gate.Undo != nil {
		settings = append(settings, setting{"undo", ownCall(*gate.Undo)})
	}
	if gate.Queued {
		settings = append(settings, setting{"checkpoint", "queued"})
	}
	if gate.Action == policy.Ask || gate.Action == policy.Review {
		settings = append(settings, askSettings(gate)...)
	}
	return terminal.Fields(out, 0, lists.Map(settings, func(s setting) terminal.Field { return terminal.Field{Name: s.key, Value: s.value} }))
}

// setting is one key of a gate, in words. One without a value is left out.
type setting struct{ key, value string }

func askSettings(gate policy.Gate) []setting {
	var grant, twoPeople string
	if gate.TwoPeople {
		twoPeople = "no requester is named, so two different people must approve"
	}
	if gate.Grantable() {
		grant = short(gate.GrantFor)
	}
	return []setting{
		{"approvers", stages(gate)},
		{"also", lists.Join(gate.Also, "; and ", func(other policy.Gate) string { return fmt.Sprintf("%s, for rule %q", stages(other), other.Rule) })},
		{"two_people", twoPeople},
		{"self_approval", fmt.Sprint(gate.SelfApproval)},
		{"decisions", words(gate.Decisions)},
		{"editable", words(gate.Editable)},
		{"require_reason", fmt.Sprint(gate.RequireReason)},
		{"channel", gate.Channel},
		{"redact", words(gate.Redact)},
		{"notify", string(gate.Notify)},
		{"working_hours", hours(gate.Hours)},
		{"timeout", short(gate.Timeout)},
		{"on_timeout", string(gate.OnTimeout)},
		{"escalate", lists.Join(gate.Escalate, "; then ", func(l policy.Level) string {
			return words(l.Approvers) + " for " + short(l.Timeout)
		})},
		{"remind", lists.Join(gate.Remind, ", ", short)},
		{"valid_for", short(gate.ValidFor)},
		{"grant_for", grant},
	}
}

func stages(gate policy.Gate) string {
	return lists.Join(gate.Stages, "; then ", func(s policy.Stage) string { return fmt.Sprintf("%d of %s", s.Quorum, words(s.Approvers)) })
}

func ownCall(t policy.Template) string { return fmt.Sprintf("%s %s on %s", t.Tool, t.Args, t.Server) }

func hours(h *policy.Hours) string {
	if h == nil {
		return ""
	}
	days := lists.Join(h.Days, ", ", func(day time.Weekday) string { return day.String()[:3] })
	return fmt.Sprintf("%02d:%02d to %02d:%02d on %s (%s)", h.From/60, h.From%60, h.To/60, h.To%60, days, h.Zone)
}

// short writes 4h for 4h0m0s.
func short(d time.Duration) string {
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func words[T ~string](items []T) string {
	return lists.Join(items, ", ", func(item T) string { return string(item) })
}
