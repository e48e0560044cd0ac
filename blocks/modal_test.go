package blocks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// socketAck is the most that a Socket Mode acknowledgement may hold.
const socketAck = 20_000

// reviewPages follows Next from the first page of Review to the last.
func reviewPages(t tester, r *request.Request) []screen {
	t.Helper()
	var pages []screen
	for page := 0; ; page++ {
		modal := blocks.ReviewModal(r, page)
		if size := len(encode(t, modal)); size > socketAck {
			t.Fatalf("page %d has %d bytes", page, size)
		}
		pages = append(pages, view(t, modal))
		if !slices.ContainsFunc(pages[page].controls(t), func(c blocks.Control) bool { return c.Verb == blocks.TurnPage && c.Page == page+1 }) {
			return pages
		}
	}
}

func TestReviewPagesHoldEveryCharacterOnce(t *testing.T) {
	r := newRequest(`{"` + strings.Repeat("ж", 5000) + `":1,"body":"` + strings.Repeat(`語<\n😀`, 5000) + `"}`)
	pages := reviewPages(t, r)
	var all string
	for _, page := range pages {
		all += page.text
	}
	for _, character := range []string{"語", "<", "😀"} {
		equal(t, strings.Count(all, character), 5000)
	}
	equal(t, strings.Count(all, "ж") >= 5000, true)
	equal(t, pages[0].labels()+"; "+pages[1].labels()+"; "+pages[len(pages)-1].labels(), "Next; Previous, Next; Previous")
	equal(t, view(t, blocks.ReviewModal(r, -1)).text, pages[0].text)
}

func TestTheLargestArgumentsCanBeReviewedToTheEnd(t *testing.T) {
	r := newRequest(`{"body":"` + strings.Repeat("x", jsonarg.MaxBytes-30) + `the end"}`)
	equal(t, card(t, r).labels(), "Review, Edit, Reject")
	view(t, blocks.ReviewModal(r, 1<<30)).shows(t, "the end")
}

func TestReviewSubmitsOnlyWhatTheRequestAllows(t *testing.T) {
	for _, status := range request.Statuses() {
		modal := blocks.ReviewModal(newRequest(refund, in(status)), 0)
		control, _ := blocks.ParseModal(modal.CallbackID, modal.PrivateMetadata)
		want := map[request.Status]blocks.Verb{request.Pending: blocks.SubmitReview, request.Unknown: blocks.SubmitRetry}[status]
		equal(t, control.Verb, want)
		equal(t, modal.Submit != nil, want != "")
	}
	equal(t, blocks.ReviewModal(newRequest(`{"question":"?"}`, asking), 0).Submit, nil)
}

func TestReviewOffersTheGrant(t *testing.T) {
	r := newRequest(longComment, grantable)
	s := view(t, blocks.ReviewModal(r, 0))
	for ticked, entries := range map[bool]map[string]string{false: nil, true: {"From now on": "Allow similar for 1 hour"}} {
		got, _ := blocks.ReadReason(r, s.submit(t, entries, intact))
		equal(t, got.Grant, ticked)
	}
	equal(t, len(blockkit.Inputs(view(t, blocks.ReviewModal(newRequest(refund, grantable, highStakes), 0)).blocks)), 1)
}

func TestAReasonIsRequiredWhereTheRuleSaysSo(t *testing.T) {
	type reader = func(*request.Request, *slack.ViewState) (blocks.Submission, map[string]string)
	for _, required := range []bool{false, true} {
		r := newRequest(refund, func(r *request.Request) { r.Gate.RequireReason = required })
		modals := []slack.ModalViewRequest{blocks.ReviewModal(r, 0), blocks.EditModal(r), blocks.RejectModal(r)}
		for i, read := range []reader{blocks.ReadReason, blocks.ReadEdit, blocks.ReadReason} {
			s := view(t, modals[i])
			input := s.input(t, "Your reason")
			equal(t, input.Optional, !required)
			_, problems := read(r, s.submit(t, map[string]string{input.Label: " \n"}, intact))
			equal(t, problems[input.BlockID] != "", required)
			_, problems = read(r, nil)
			equal(t, problems != nil, required)
			got, _ := read(r, s.submit(t, map[string]string{input.Label: " Checked. "}, intact))
			equal(t, got.Message, "Checked.")
		}
	}
}

func TestAQuestionIsAnsweredByChoiceOrInWords(t *testing.T) {
	long := strings.Repeat("very ", 30) + "long"
	r := newRequest(`{"question":"Which carrier?","choices":["Post","`+long+`"]}`, asking)
	card(t, r).shows(t, "Question: Which carrier?", "Which carrier?", "• Post")
	s := view(t, blocks.RespondModal(r))
	for want, entries := range map[string]map[string]string{
		long:            {"Your choice": s.input(t, "Your choice").Options[1].Label},
		"Neither.":      {"Your answer": "Neither."},
		"Post\nInsure.": {"Your choice": "Post", "Your answer": "Insure."},
		"":              nil,
	} {
		got, problems := blocks.ReadRespond(r, s.submit(t, entries, intact))
		equal(t, got.Message, want)
		equal(t, problems[s.input(t, "Your answer").BlockID] != "", want == "")
	}
	_, problems := blocks.ReadRespond(r, s.submit(t, map[string]string{"Your choice": "7"}, intact))
	equal(t, len(problems), 1)

	for choices, want := range map[int]string{10: "Your choice=radio_buttons ", 11: "Your choice=static_select ", 101: ""} {
		r := newRequest(fmt.Sprintf(`{"question":"?","choices":[%s"z"]}`, strings.Repeat(`"a",`, choices-1)), asking)
		equal(t, inputTypes(view(t, blocks.RespondModal(r))), want+"Your answer=plain_text")
	}
}
