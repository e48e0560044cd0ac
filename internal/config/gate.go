package config

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

var (
	stageKeys = []string{"approvers", "quorum"}
	levelKeys = []string{"approvers", "timeout"}
	gateKeys  = []string{
		"risk", "action", "approvers", "quorum", "then", "deputies", "self_approval", "decisions", "editable", "require_reason",
		"channel", "title", "redact", "notify", "working_hours", "timeout", "on_timeout", "escalate", "remind",
		"valid_for", "lease", "grant_for", "idempotent", "checkpoint",
	}
)

func readDefaults(v value) policy.Gate {
	m := v.fields(gateKeys)
	m.need("channel", `say where cards go, like channel: "#approvals"`)
	m.need("approvers", "name the groups or people who may decide")
	gate := readGate(m, policy.Gate{
		Stages:       []policy.Stage{{Quorum: 1}},
		SelfApproval: true,
		Decisions:    []policy.Decision{policy.Approve, policy.Edit, policy.Reject},
		Notify:       policy.NotifyMention,
		Timeout:      4 * time.Hour,
		OnTimeout:    policy.TimeoutReject,
		ValidFor:     time.Hour,
		Lease:        30 * time.Second,
	})
	if gate.Action == policy.Review {
		m.get("action").fail("review needs an undo, which only a rule can have; use ask here")
	}
	if gate.Action == policy.Allow {
		v.warn("any tool that no rule names will run without approval; set action: ask, and allow tools by rule")
	}
	return gate
}

// readGate starts from base and applies the keys of m. What describes a tool (its risk,
// its action, whether it is idempotent) is never inherited. Nor are self_approval and
// grant_for, where the gate's own risk or quorum rules them out.
func readGate(m mapping, base policy.Gate) policy.Gate {
	gate := base
	gate.Risk = choose(m.get("risk"), policy.Unclassified, policy.ReadOnly, policy.SoftWrite, policy.Irreversible, policy.HighStakes)
	gate.Action = readAction(m, gate.Risk)
	gate.Idempotent = m.get("idempotent").boolean(false)

	if m.has("checkpoint") {
		gate.Queued = choose(m.get("checkpoint"), "blocking", "blocking", "queued") == "queued"
	}

	gate.Stages = readStages(m, base.Stages)
	readSelfApproval(m, &gate)
	if m.has("deputies") {
		gate.Deputies = m.get("deputies").members()
	}
	gate.RequireReason = m.get("require_reason").boolean(base.RequireReason)
	readDecisions(m, &gate)

	gate.Channel = m.get("channel").channel(base.Channel, policy.ToApprovers)
	gate.Title = m.get("title").title(base.Title)
	gate.Redact = lists.Distinct(slices.Concat(base.Redact, m.get("redact").redactions()))
	gate.Notify = choose(m.get("notify"), base.Notify, policy.NotifyMention, policy.NotifyDM, policy.NotifyNone)

	readTiming(m, &gate)
	checkEscalationToRequester(m, gate)
	readGrant(m.get("grant_for"), &gate)
	return gate
}

func readAction(m mapping, risk policy.Risk) policy.Action {
	v := m.get("action")
	if v.absent() && risk == policy.ReadOnly {
		if slices.ContainsFunc([]string{"approvers", "approvers_from", "quorum", "then"}, m.has) {
			m.get("risk").warn("read_only calls run without asking the approvers; say action: ask or action: allow")
		}
		return policy.Allow
	}
	action := choose(v, policy.Ask, policy.Ask, policy.Allow, policy.Deny, policy.Review)
	switch dangerous := risk == policy.Irreversible || risk == policy.HighStakes; {
	case risk == policy.Irreversible && action == policy.Allow:
		if !m.has("within") {
			v.fail("a call whose risk is irreversible cannot be allowed; use action: ask, or name a budget under within")
		}
	case dangerous && action == policy.Allow:
		v.fail("a call whose risk is %s cannot be allowed; use action: ask", risk)
	case dangerous && action == policy.Review:
		v.fail("a call whose risk is %s cannot be reviewed afterwards; use action: ask", risk)
	}
	return action
}

func readDecisions(m mapping, gate *policy.Gate) {
	if v := m.get("decisions"); !v.absent() {
		all := []policy.Decision{policy.Approve, policy.Edit, policy.Reject, policy.Respond}
		chosen := lists.Map(v.list(), func(item value) policy.Decision { return choose(item, policy.Approve, all...) })
		gate.Decisions = slices.DeleteFunc(all, func(d policy.Decision) bool { return !slices.Contains(chosen, d) })
		if !gate.Offers(policy.Approve) && !gate.Offers(policy.Edit) && !gate.Offers(policy.Respond) {
			v.fail("this leaves no way to say yes; add approve, edit or respond, or use action: deny")
		}
	}
	if v := m.get("editable"); !v.absent() {
		v.nonEmptyList("to forbid edits, leave edit out of `decisions`")
		if gate.Editable = v.argumentNames(); !gate.Offers(policy.Edit) {
			v.fail("has no effect without edit in `decisions`; add that, or remove this")
		}
	}
	if !gate.Offers(policy.Edit) {
		gate.Editable = nil
	}
}

func readGrant(v value, gate *policy.Gate) {
	if !v.absent() && slices.Contains([]string{"0", "0s", "never"}, v.node.Value) {
		gate.GrantFor = 0
		return
	}
	gate.GrantFor = v.duration(gate.GrantFor)
	if gate.GrantFor == 0 || gate.Risk != policy.HighStakes && len(gate.Stages) == 1 && gate.Stages[0].Quorum == 1 {
		return
	}
	if gate.GrantFor = 0; !v.absent() {
		v.fail("a grant never covers a high_stakes call, nor stands in for a quorum or a second stage; remove it")
	}
}

var notAName = lazy.Regexp(`[*\[\]{},;|"\pC\p{Pi}\p{Pf}、。\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff20}\x{ff5c}]|^\.|\.\.|\.$`)

func (v value) argumentNames() []string {
	var names []string
	for _, item := range v.list() {
		name, _ := item.text()
		switch usual := mask.Spelling(name); {
		case !notAName.MatchString(name) && name != "$" && name != "/":
		case usual != "" && !notAName.MatchString(usual):
			item.fail("%s is not an argument's name; write %s", item.written(), usual)
		default:
			item.fail("%s is not an argument's name; list each in full, like [password, card.number]", item.written())
		}
		names = append(names, name)
		// Conditions and titles say args.password, so people write that here too.
		if bare, ok := strings.CutPrefix(name, "args."); ok {
			names = append(names, bare)
		}
	}
	return lists.Distinct(names)
}

// redactions refuses a list whose commas were left out, which would mask nothing.
func (v value) redactions() []string {
	for _, item := range v.list() {
		if words := strings.Fields(item.node.Value); len(words) > 1 && item.node.Style == 0 && !notAName.MatchString(item.node.Value) {
			item.fail("%s is several words; write [%s], or put it in quotes if it is one name", item.written(), strings.Join(words, ", "))
		}
	}
	return v.argumentNames()
}

var runOnComment = lazy.Regexp(`^#\S`)

func (v value) title(fallback string) string {
	title, ok := v.verbatim()
	if !ok {
		return fallback
	}
	if v.node.Style == 0 && runOnComment.MatchString(v.node.LineComment) {
		v.fail("YAML takes the # for a comment and drops the rest; put the title in quotes")
	} else if err := policy.CheckTitle(title); err != nil {
		v.fail("%s", err)
	}
	return oneLine(title)
}

func readStages(m mapping, base []policy.Stage) []policy.Stage {
	before := len(m.parser.problems)
	stages := slices.Clone(base)
	if m.has("approvers") {
		stages[0].Approvers = m.get("approvers").approvers()
	}
	stages[0].Quorum = m.get("quorum").count(stages[0].Quorum)
	if m.has("then") {
		stages = stages[:1]
		for _, item := range m.get("then").list() {
			stage := item.fields(stageKeys)
			stages = append(stages, policy.Stage{
				Approvers: stage.need("approvers", "name who decides in this stage").approvers(),
				Quorum:    stage.get("quorum").count(1),
			})
		}
	}
	if len(m.parser.problems) > before || len(stages[0].Approvers) == 0 {
		return stages
	}

	short := policy.ShortStage(stages)
	causes := []string{"quorum", "approvers", "then"}
	if short > 0 {
		slices.Reverse(causes)
	}
	// With none of these keys, the fault is in the defaults and is reported there.
	if i := slices.IndexFunc(causes, m.has); short >= 0 && i >= 0 {
		m.get(causes[i]).fail("stage %d needs %d different people, and too few are listed (one person counts once across all stages); "+
			"list more people", short+1, stages[short].Quorum)
	}
	return stages
}

func readTiming(m mapping, gate *policy.Gate) {
	if m.has("working_hours") {
		gate.Hours = m.get("working_hours").hours()
	}
	gate.Timeout = m.get("timeout").duration(gate.Timeout)
	gate.ValidFor = m.get("valid_for").duration(gate.ValidFor)
	gate.Lease = m.get("lease").duration(gate.Lease)
	readEscalation(m, gate)

	if m.has("remind") {
		gate.Remind = nil
		for _, item := range m.get("remind").list() {
			after := item.duration(0)
			if gate.Remind = append(gate.Remind, after); expiresBy(*gate, after) {
				item.warn("the request expires before the reminder at %s; remind sooner, or raise the timeout", item.written())
			}
		}
		gate.Remind = slices.Compact(slices.Sorted(slices.Values(gate.Remind)))
	}
}

func readEscalation(m mapping, gate *policy.Gate) {
	levels, onTimeout := m.get("escalate"), m.get("on_timeout")
	if !levels.absent() {
		gate.OnTimeout, gate.Escalate = policy.TimeoutEscalate, nil
		for _, item := range levels.nonEmptyList("to turn escalation off, say on_timeout: reject") {
			level := item.fields(levelKeys)
			gate.Escalate = append(gate.Escalate, policy.Level{
				Approvers: level.need("approvers", "name who is added at this level").approvers(),
				Timeout:   level.get("timeout").duration(gate.Timeout),
			})
		}
	}
	gate.OnTimeout = choose(onTimeout, gate.OnTimeout, policy.TimeoutReject, policy.TimeoutEscalate, policy.TimeoutHold)
	switch {
	case gate.OnTimeout != policy.TimeoutEscalate:
		if gate.Escalate = nil; !levels.absent() {
			levels.fail("has no effect with on_timeout: %s; remove one of the two", gate.OnTimeout)
		}
	case len(gate.Escalate) == 0 && levels.absent() && !onTimeout.absent():
		onTimeout.fail("there is nobody to escalate to; add escalate: [{approvers: [GROUP], timeout: 2h}]")
	}
}

func expiresBy(gate policy.Gate, after time.Duration) bool {
	life := gate.Timeout
	for _, level := range gate.Escalate {
		life += level.Timeout
	}
	return gate.OnTimeout != policy.TimeoutHold && after >= life
}

const maxChannelName = 80

var (
	memberID = lazy.Regexp(`^[UWS][A-Z0-9]+$`)
	// personID is longer than a channel's name in capitals such as SUPPORT, or has a digit.
	personID    = lazy.Regexp(`^[UWS](?:[A-Z]*\d[A-Z0-9]*|[A-Z]{8,})$`)
	email       = lazy.Regexp(`^[\pL\pN._%+'=&/-]+@[\pL\pN-]+(\.[\pL\pN-]+)+$`)
	channelID   = lazy.Regexp(`^[CGD][A-Z0-9]+$`)
	channelName = lazy.Regexp(`^#?[\pL\pN_][\pL\pM\pN_.-]*$`) // a counted repeat would compile to megabytes
	// commentedChannel is what follows the colon in an unquoted `channel: #approvals`.
	commentedChannel = lazy.Regexp(`^\s+(#[\pL\pN_][\pL\pM\pN_.-]*)(\s+#.*|\s*)$`)
)

func (p *parser) readGroups(v value) {
	all := v.mapping()
	p.groups = map[string][]policy.Member{}
	for _, group := range all.entries {
		p.groups[group.key] = nil // known by name, for suggestions
	}
	for _, group := range all.entries {
		expandGroup(group, all, nil)
	}
}

// expandGroup lists a group's members, and those of the groups that it names.
func expandGroup(group value, all mapping, within []string) []policy.Member {
	if known := group.parser.groups[group.key]; known != nil {
		return known
	}
	within = append(within, group.key)
	members := []policy.Member{}
	for _, item := range group.nonEmptyList("name at least one person") {
		switch inner := all.get(item.node.Value); {
		case inner.absent():
			members = append(members, item.member()...)
		case slices.Contains(within, inner.key):
			item.fail("the group %s would contain itself; list people instead", item.written())
		default:
			members = append(members, expandGroup(inner, all, within)...)
		}
	}
	group.parser.groups[group.key] = lists.Distinct(members)
	return group.parser.groups[group.key]
}

// members reads an allowlist, with its groups expanded.
func (v value) members() []policy.Member {
	return lists.Distinct(slices.Concat(lists.Map(v.list(), value.member)...))
}

func (v value) member() []policy.Member {
	text, ok := v.text()
	if group, isGroup := v.parser.groups[text]; isGroup || !ok {
		return group
	}
	similar := check.Closest(text, slices.Sorted(maps.Keys(v.parser.groups)))
	switch {
	case email.MatchString(text):
		return []policy.Member{policy.Member(strings.ToLower(text))}
	case memberID.MatchString(text) && !strings.EqualFold(text, similar):
		if text[0] == 'S' && !strings.ContainsAny(text, "0123456789") {
			v.warn("%s is not under `groups`, so it is taken for a Slack user group's id; define it if it is a name", v.written())
		}
		return []policy.Member{policy.Member(text)}
	case text == string(policy.Requester):
		v.fail("the requester can be named only directly under approvers; name a group or a person here")
	case strings.ContainsAny(text, ",; "):
		v.fail("%s is not one group or person; write several as a list, like [support, sam@example.com]", v.written())
	case similar != "":
		v.fail("there is no group %s; did you mean %q?", v.written(), similar)
	default:
		v.fail("%s is not a name under `groups`, an email, a Slack user id (U0123ABCD) or a user group id (S0123ABCD)", v.written())
	}
	return nil
}

// channel reads a channel, or one of the words that may stand in its place.
func (v value) channel(fallback string, words ...string) string {
	if v.null() {
		if found := commentedChannel.FindStringSubmatch(v.source()); found != nil {
			return strings.ToLower(found[1])
		}
	}
	switch text, ok := v.text(); {
	case !ok:
	case channelID.MatchString(text):
		return text
	case slices.Contains(words, strings.ToLower(text)):
		return strings.ToLower(text)
	case strings.HasPrefix(text, "@") && len(words) > 0:
		v.fail(`%s names people, not a channel; use a channel's id (C0123ABCD), its name ("#approvals"), or "@approvers" for their DMs`, v.written())
	case personID.MatchString(text), email.MatchString(text), strings.HasPrefix(text, "@"):
		v.fail(`%s names people, not a channel; use a channel's id (C0123ABCD) or its name ("#approvals")`, v.written())
	case channelName.MatchString(text) && utf8.RuneCountInString(strings.TrimPrefix(text, "#")) <= maxChannelName:
		return "#" + strings.ToLower(strings.TrimPrefix(text, "#"))
	default:
		v.fail(`%s is not a channel; use its id (C0123ABCD) or its name ("#approvals")`, v.written())
	}
	return fallback
}
