package blocks_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

var (
	noon   = time.Date(2031, 3, 4, 12, 0, 0, 0, time.UTC)
	ada    = request.Person{ID: "U01ADA", Name: "Ada Example", Email: "ada@example.com"}
	bo     = request.Person{ID: "U02BO", Name: "Bo Example", Email: "bo@example.com"}
	posted = request.Message{Channel: "C01APPROVALS", TS: "1.000100"}
	known  = blocks.Mentions{"bo@example.com": bo.ID, "rae@example.com": "U09RAE"}
)

const (
	permalink = "https://example.slack.com/archives/C01APPROVALS/p1000100"
	refund    = `{"order":"A-1001","amount":42.50}`
)

var noticeKinds = []request.NoticeKind{
	request.NoticeInvite, request.NoticeStage, request.NoticeRemind, request.NoticeNudge, request.NoticeEscalated,
	request.NoticeHeld, request.NoticeUnknown, request.NoticeOutcome, request.NoticeLink, request.NoticeUndoFailed,
}

// statuses lists every status, or under -short an open and a closed one.
func statuses() []request.Status {
	if testing.Short() {
		return []request.Status{request.Pending, request.Failed}
	}
	return request.Statuses()
}

type change = func(*request.Request)

func newRequest(args string, changes ...change) *request.Request {
	r := &request.Request{
		Call: request.Call{
			Agent: "refund-bot", Server: "shop", Tool: "refund", Args: json.RawMessage(args),
			Reason: "The parcel arrived broken.", Requester: "U09RAE",
		},
		ID: "req_0123456789abcdefghjkmnpqrs", Status: request.Pending, Revision: 1, CreatedAt: noon, Deadline: noon.Add(time.Hour),
		Gate: policy.Gate{
			Rule: "refunds", Action: policy.Ask, Risk: policy.Irreversible, SelfApproval: true,
			Stages:    []policy.Stage{{Approvers: []policy.Member{"U01ADA", "bo@example.com", "S01FINANCE"}, Quorum: 1}},
			Decisions: []policy.Decision{policy.Approve, policy.Edit, policy.Reject},
			Notify:    policy.NotifyMention, OnTimeout: policy.TimeoutReject,
		},
		Cards: []request.Card{{Message: posted, Permalink: permalink}},
	}
	for _, apply := range changes {
		apply(r)
	}
	return r
}

// in moves a request to a status, with what the state machine would have set.
func in(status request.Status) change {
	return func(r *request.Request) {
		r.Status = status
		decision := request.Decision{Type: request.DecisionApprove, By: []request.Person{ada}, At: noon}
		switch status {
		case request.Pending:
			return
		case request.Rejected:
			decision.Type, decision.Message = request.DecisionReject, "Too much."
		case request.Responded:
			decision.Type, decision.Message = request.DecisionRespond, "Send a voucher."
		case request.Expired:
			decision.Type, decision.By = request.DecisionExpire, nil
		case request.Cancelled:
			decision.Type, decision.By = request.DecisionCancel, nil
		case request.Approved, request.Lapsed:
			r.ValidUntil = noon.Add(time.Hour)
		case request.Succeeded, request.Failed:
			r.Attempts, r.Result = 1, &request.Result{OK: status == request.Succeeded, At: noon}
		default:
			r.Attempts = 1
		}
		r.Decision = &decision
	}
}

func highStakes(r *request.Request)  { r.Gate.Risk = policy.HighStakes }
func needsReason(r *request.Request) { r.Gate.RequireReason = true }
func grantable(r *request.Request)   { r.Gate.GrantFor = time.Hour }
func asking(r *request.Request) {
	r.Tool, r.Server, r.Gate.Decisions = request.AskHuman, "", []policy.Decision{policy.Respond, policy.Reject}
}

// reserved makes the request one for a reserved tool, under the gate that the service would give it.
func reserved(tool string) change {
	return func(r *request.Request) {
		if r.Server = ""; tool == request.AskHuman || tool == request.RequestTask {
			asking(r)
		}
		r.Tool = tool
	}
}

// undoing makes the request the undo of a call to add_label.
func undoing(args, output string) change {
	return func(r *request.Request) {
		r.Gate.Decisions, r.Gate.GrantFor = []policy.Decision{policy.Approve, policy.Reject}, 0
		r.Undoes = &request.Reviewed{Server: "shop", Tool: "add_label", Args: json.RawMessage(args), Output: json.RawMessage(output)}
	}
}

func titled(title string) change { return func(r *request.Request) { r.Gate.Title = title } }

func withSchema(schema string) change {
	return func(r *request.Request) { r.Schema = json.RawMessage(schema) }
}

func redacting(paths ...string) change { return func(r *request.Request) { r.Gate.Redact = paths } }

func editedTo(args string) change {
	return func(r *request.Request) {
		r.Edited, r.Revision, r.Editors = json.RawMessage(args), 2, []request.Person{bo}
	}
}

func batchOf(requests ...*request.Request) []*request.Request {
	var ids []string
	for i, r := range requests {
		r.ID += string(rune('a' + i))
		ids = append(ids, r.ID)
	}
	for _, r := range requests {
		r.SharedCardIDs = ids
	}
	return requests
}

// rowsOf is a freshly opened inbox's rows.
func rowsOf(requests ...*request.Request) (rows []blocks.Row) {
	for _, r := range requests {
		rows = append(rows, blocks.Row{Item: blocks.Item{RequestID: r.ID, Revision: r.Revision}, Request: r, Waits: r.Open()})
	}
	return rows
}

func encode(t tester, v any) json.RawMessage {
	t.Helper()
	encoded, err := json.Marshal(v)
	if err != nil {
		t.Fatalf("encoding: %v", err)
	}
	return encoded
}

// screen is a message or a view that Slack would take, as the checker reads it.
type screen struct {
	push   string
	blocks json.RawMessage
	text   string
}

func message(t tester, m blocks.Message) screen {
	t.Helper()
	raw := encode(t, m.Blocks)
	if err := blockkit.CheckMessage(m.Text, raw); err != nil {
		t.Fatalf("Slack would refuse the message: %v\n%s", err, raw)
	}
	if len(raw) > 10_000 || m.Text == "" || !utf8.ValidString(m.Text) {
		t.Fatalf("%d bytes of blocks, with the text %q", len(raw), m.Text)
	}
	return screen{m.Text, raw, blockkit.Text(raw)}
}

func view(t tester, v any) screen {
	t.Helper()
	raw := encode(t, v)
	var parts struct{ Blocks json.RawMessage }
	if err := blockkit.CheckView(raw); err != nil || json.Unmarshal(raw, &parts) != nil {
		t.Fatalf("Slack would refuse the view: %v\n%s", err, raw)
	}
	return screen{blocks: parts.Blocks, text: blockkit.Text(parts.Blocks)}
}

func card(t tester, r *request.Request) screen {
	t.Helper()
	return message(t, blocks.Card(r, known))
}

// screens draws a request in every way that there is.
func screens(t tester, r *request.Request) []screen {
	t.Helper()
	one, mate := []*request.Request{r}, *r
	mate.SharedCardIDs = []string{r.ID}
	grants := []request.Grant{{ID: "grant_1", Agent: r.Agent, Server: r.Server, Tool: r.Tool, Rule: r.Gate.Rule, By: ada, Until: noon}}
	all := []screen{
		card(t, r), message(t, blocks.MovedCard(r)), message(t, blocks.FallbackCard(r)), message(t, blocks.Show(r, known)),
		message(t, blocks.BatchCard([]*request.Request{&mate}, posted, known)),
		message(t, blocks.Nudge(one)), message(t, blocks.Digest(one, 3)), message(t, blocks.Pending(one, 1)), message(t, blocks.Grants(grants)),
		view(t, blocks.ReviewModal(r, 0)), view(t, blocks.EditModal(r)), view(t, blocks.RejectModal(r)), view(t, blocks.RespondModal(r)),
		view(t, blocks.ReadingModal(r, 0)), view(t, blocks.EvidenceModal(r, 0)),
		view(t, blocks.Home(blocks.Inbox{Rows: rowsOf(r), Recent: one, Grants: grants, Frozen: []string{r.Agent}})),
	}
	for _, kind := range noticeKinds {
		all = append(all, message(t, blocks.Notice(r, kind, known)))
	}
	return all
}

func (s screen) labels() string {
	var labels []string
	for _, button := range blockkit.Buttons(s.blocks) {
		labels = append(labels, button.Label)
	}
	return strings.Join(labels, ", ")
}

func (s screen) controls(t tester) []blocks.Control {
	t.Helper()
	var controls []blocks.Control
	for _, button := range blockkit.Buttons(s.blocks) {
		if _, aboutPerson := blocks.ParseAwayControl(button.ActionID); aboutPerson || button.ActionID == blocks.UnfoldAction || button.Value == "" {
			continue // it decides nothing, or only holds a place
		}
		control, err := blocks.ParseButton(button.ActionID, button.Value)
		if err != nil {
			t.Fatalf("the button %+v: %v", button, err)
		}
		controls = append(controls, control)
	}
	return controls
}

// approves reports whether one click on the screen can let a call run.
func (s screen) approves(t tester) bool {
	t.Helper()
	return slices.ContainsFunc(s.controls(t), func(c blocks.Control) bool {
		return slices.Contains([]blocks.Verb{blocks.Approve, blocks.ApproveAndGrant, blocks.ApproveAll, blocks.Retry}, c.Verb)
	})
}

func (s screen) pings() string {
	return strings.Join(slices.Sorted(slices.Values(blockkit.Mentions(s.push, s.blocks))), " ")
}

func (s screen) shows(t tester, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(s.text, text) {
			t.Fatalf("%q is missing from:\n%s", text, s.text)
		}
	}
}

func (s screen) hides(t tester, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(s.push+s.text+string(s.blocks), text) {
			t.Fatalf("%q is in:\n%s\n%s", text, s.push, s.text)
		}
	}
}

func (s screen) input(t tester, label string) blockkit.Input {
	t.Helper()
	for _, input := range blockkit.Inputs(s.blocks) {
		if input.Label == label {
			return input
		}
	}
	t.Fatalf("no input %q in:\n%s", label, s.text)
	return blockkit.Input{}
}

// submit fills in a form. Entries are texts or options, by label; the other inputs
// are left alone. Every text passes through transit on its way back.
func (s screen) submit(t tester, entries map[string]string, transit func(string) string) *slack.ViewState {
	t.Helper()
	for label := range entries {
		s.input(t, label)
	}
	state := &slack.ViewState{Values: map[string]map[string]slack.BlockAction{}}
	for _, input := range blockkit.Inputs(s.blocks) {
		value, entered := entries[input.Label]
		if !entered {
			value = strings.Join(input.Initial, "")
		}
		if i := slices.IndexFunc(input.Options, func(o blockkit.Option) bool { return o.Label == value }); entered && i >= 0 {
			value = input.Options[i].Value
		}
		var action slack.BlockAction
		switch {
		case input.Type == "checkboxes" && value != "":
			action.SelectedOptions = []slack.OptionBlockObject{{Value: value}}
		case len(input.Options) > 0:
			action.SelectedOption.Value = value
		default:
			action.Value = transit(value)
		}
		state.Values[input.BlockID] = map[string]slack.BlockAction{input.ActionID: action}
	}
	return state
}

func intact(text string) string { return text }

// mangled is the worst that Slack is reported to do to a text input.
func mangled(text string) string {
	return strings.NewReplacer("\n", "\r\n", "👍", ":+1:", "👎", ":-1:", "❤", ":heart:", "©", ":copyright:").Replace(strings.TrimSpace(text))
}

func equal[T comparable](t tester, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
