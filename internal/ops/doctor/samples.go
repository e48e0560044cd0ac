package doctor

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// A sample is one kind of card, with what the person is to do on it. Its requests are never stored.
type sample struct {
	kind     string
	requests []*request.Request
	// verb is that of the button to tap.
	verb blocks.Verb
	// form is what that button opens, if anything.
	form *form
}

type form struct {
	draw func(*request.Request) slack.ModalViewRequest
	// task says what to do in it.
	task string
	// check returns what is wrong with a submission, or "".
	check func(*request.Request, bot.Interaction) string
}

// awkward holds what a chat program is most likely to change on the way.
const awkward = "  *a* _b_ `c` <@U0> <!here> &amp; <d> :smile: https://example.com/?x=1&y=2 \"e\" \\n\n\tnaïve 語 1.50  "

func samples(user string, newID func() string) []sample {
	ask := func(tool string, args map[string]any, changes ...func(*request.Request)) []*request.Request {
		encoded, _ := jsonarg.Marshal(args) // plain values
		now := time.Now()
		r := &request.Request{
			Call: request.Call{Agent: "doctor", Tool: tool, Args: encoded, Reason: "This is a test, and nothing will run."},
			ID:   newID(), Status: request.Pending, Revision: 1, CreatedAt: now, AskedAt: now, Deadline: now.Add(tapWithin),
			Gate: policy.Gate{
				Rule: "test", Action: policy.Ask, Risk: policy.SoftWrite, SelfApproval: true, Notify: policy.NotifyMention, OnTimeout: policy.TimeoutReject,
				Stages:    []policy.Stage{{Approvers: []policy.Member{policy.Member(user)}, Quorum: 1}},
				Decisions: []policy.Decision{policy.Approve, policy.Edit, policy.Reject},
			},
		}
		for _, change := range changes {
			change(r)
		}
		return []*request.Request{r}
	}
	risky := func(r *request.Request) {
		r.Gate.Risk = policy.HighStakes
		r.Previews = []request.Evidence{{Name: "The order", Query: &policy.Query{}, Value: json.RawMessage(`{"item":"teapot","paid":"$80.00"}`)}}
		r.Attachments = []request.Attachment{{Name: "note", Text: "It arrived broken."}}
	}
	answered := func(r *request.Request) { r.Gate.Decisions = []policy.Decision{policy.Respond, policy.Reject} }
	undo := func(r *request.Request) {
		r.Undoes = &request.Reviewed{RequestID: r.ID, Tool: "add_label", Args: r.Args}
		r.Gate.Decisions = []policy.Decision{policy.Approve, policy.Reject}
	}
	unknown := func(r *request.Request) {
		r.Status, r.Attempts = request.Unknown, 1
		r.Decision = &request.Decision{Type: request.DecisionApprove, At: r.CreatedAt}
	}
	batch := append(ask("refund", map[string]any{"order": "TEST-1"}), ask("refund", map[string]any{"order": "TEST-2"})...)
	for _, r := range batch {
		r.SharedCardIDs = lists.Map(batch, func(r *request.Request) string { return r.ID })
	}
	prose := func(lines int) string {
		return strings.TrimSpace(strings.Repeat("One more line of a long text, for the test.\n", lines))
	}
	review := func(r *request.Request) slack.ModalViewRequest { return blocks.ReviewModal(r, 0) }

	return []sample{
		{"call", ask("refund", map[string]any{"order": "TEST-1", "note": awkward}, risky), blocks.Approve, nil},
		{"edit", ask("order_cups", map[string]any{"cups": 2, "note": awkward + "🎉", "terms": prose(65), "serial": json.Number("12345678901234567890")}),
			blocks.OpenEdit, &form{blocks.EditModal, "change the cups from 2 to 3, touch nothing else, and save", checkEdit}},
		{"long text", ask(request.ReviewOutput, map[string]any{"output": prose(180)}), blocks.OpenReview, &form{review, "submit the form", checkReview}},
		{"batch", batch, blocks.ApproveAll, nil},
		{"plan", ask(request.ProposePlan, map[string]any{"steps": []string{"Boil water", "Make tea"}}),
			blocks.OpenReject, &form{blocks.RejectModal, "type a word, and submit", checkWords(blocks.ReadReason)}},
		{"question", ask(request.AskHuman, map[string]any{"question": "Tea or coffee?", "choices": []string{"Tea", "Coffee"}}, answered), blocks.Choose, nil},
		{"task", ask(request.RequestTask, map[string]any{"task": "Put the kettle on."}, answered),
			blocks.OpenRespond, &form{blocks.RespondModal, "type a word, and submit", checkWords(blocks.ReadRespond)}},
		{"undo", ask("remove_label", map[string]any{"label": "test"}, undo), blocks.Keep, nil},
		{"unknown", ask("refund", map[string]any{"order": "TEST-3"}, unknown), blocks.SettleRan, nil},
	}
}

func (s sample) draw() blocks.Message {
	if len(s.requests) > 1 {
		return blocks.BatchCard(s.requests, request.Message{}, nil)
	}
	return blocks.Card(s.requests[0], nil)
}

// close ends the sample's requests, so that it is drawn without buttons.
func (s sample) close() {
	for _, r := range s.requests {
		r.Status, r.Note = request.Cancelled, "The test of this card is over."
		r.Decision = &request.Decision{Type: request.DecisionCancel, At: time.Now()}
	}
}

func checkEdit(r *request.Request, in bot.Interaction) string {
	edit, problems := blocks.ReadEdit(r, in.View.State)
	if len(problems) > 0 {
		return fmt.Sprintf("the service would refuse the form: %v", problems)
	}
	return difference("the edited arguments", strings.Replace(string(r.Args), `"cups":2`, `"cups":3`, 1), string(edit.Args))
}

func checkReview(r *request.Request, in bot.Interaction) string {
	if !in.View.EndsReview(r) {
		return "the form's blocks came back changed, so the service would not count it as read"
	}
	return ""
}

func checkWords(read func(*request.Request, *slack.ViewState) (blocks.Submission, map[string]string)) func(*request.Request, bot.Interaction) string {
	return func(r *request.Request, in bot.Interaction) string {
		if typed, problems := read(r, in.View.State); len(problems) > 0 || typed.Message == "" {
			return "no typed word came back"
		}
		return ""
	}
}
