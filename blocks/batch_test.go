package blocks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

func covered(t tester, s screen) []blocks.Item {
	t.Helper()
	controls := s.controls(t)
	if i := slices.IndexFunc(controls, func(c blocks.Control) bool { return c.Verb == blocks.ApproveAll }); i >= 0 {
		return controls[i].Items
	}
	return nil
}

func TestEightOrdinaryCallsAreAllShownAndCovered(t *testing.T) {
	var requests []*request.Request
	for i := range 8 {
		args := fmt.Sprintf(`{"order":"A-%d","amount":42.50,"to":"customer@example.com","note":"Refunded in full after the delay."}`, i)
		requests = append(requests, newRequest(args, grantable, func(r *request.Request) { r.Reason = fmt.Sprintf("Parcel %d arrived late and broken.", i) }))
	}
	s := message(t, blocks.BatchCard(batchOf(requests...), posted, known))
	equal(t, len(covered(t, s)), 8)
	equal(t, strings.Count(s.labels(), "Approve, Edit, Reject"), 8)
	s.shows(t, "order: A-0", "order: A-7", "Parcel 7 arrived")
	equal(t, s.pings(), "S01FINANCE U01ADA U02BO U09RAE")
}

func TestApproveAllLeavesOutWhatNeedsMoreThanAClick(t *testing.T) {
	requests := batchOf(
		newRequest(refund), newRequest(refund, highStakes), newRequest(refund, needsReason), newRequest(longComment),
		newRequest(refund, in(request.Rejected)), newRequest(`{"order":"gone"}`), newRequest(`{"order":"gone"}`),
		newRequest(refund, editedTo(`{"order":"A-1001","amount":1}`)),
	)
	requests[5].SharedCardIDs, requests[6].Cards[0].Moved = nil, true
	s := message(t, blocks.BatchCard(requests, posted, known))
	equal(t, fmt.Sprint(covered(t, s)), fmt.Sprint([]blocks.Item{{requests[0].ID, 1}}))
	s.shows(t, "leaves out 2, 3, 4, 8.", "Rejected by Ada Example", "6. ------- ----- ----", "7. ------- ----- ----", "↪️ Moved")
	s.hides(t, "gone", requests[5].ID+"/", requests[6].ID+"/")
}

func TestADecidedBatchHasNoButtons(t *testing.T) {
	requests := batchOf(newRequest(refund, in(request.Succeeded)), newRequest(longComment, in(request.Expired)))
	s := message(t, blocks.BatchCard(requests, posted, known))
	equal(t, s.labels(), "")
	s.shows(t, "✅ 1 succeeded, 🚫 1 expired", "Succeeded", "Expired")
}

func TestTheBulkiestRequestsStillFit(t *testing.T) {
	bulk := strings.Repeat("<", 900)
	bulky := func(r *request.Request) {
		r.Agent, r.Server, r.Tool, r.Reason, r.Requester, r.Note = bulk, bulk, bulk, bulk, bulk, bulk
		r.Gate.Rule, r.Gate.Title, r.Gate.Doubt, r.Gate.SelfApproval, r.Level = bulk, bulk, bulk, false, 1
		r.Gate.Decisions = append(r.Gate.Decisions, policy.Respond)
		r.Gate.Stages[0].Quorum, r.Gate.Causes = 50, slices.Repeat([]shell.Finding{{Part: bulk, Does: strings.Repeat("a", 90)}}, 7)
		for i := range 40 {
			voter := request.Person{ID: fmt.Sprintf("U%010d", i), Name: bulk}
			r.Votes, r.Editors = append(r.Votes, request.Vote{By: voter, Stage: i % 2, Reason: bulk}), append(r.Editors, voter)
			r.Gate.Stages[0].Approvers = append(r.Gate.Stages[0].Approvers, policy.Member(fmt.Sprintf("W%010d", i)))
		}
	}
	for _, status := range statuses() {
		var requests []*request.Request
		for range 8 {
			requests = append(requests, newRequest(longComment, editedTo(refund), in(status), highStakes, bulky))
		}
		screens(t, requests[0])
		s := message(t, blocks.BatchCard(batchOf(requests...), posted, known))
		equal(t, strings.Count(s.labels(), "Review") == 8, status == request.Pending || status == request.Unknown)
	}
}

// A full card says less of each request, and must go on saying just as much.
func TestADecisionChangesOneLineOfAFullBatch(t *testing.T) {
	draw := func(first change) []string {
		requests := []*request.Request{newRequest(refund, grantable, first)}
		for i := range 7 {
			requests = append(requests, newRequest(fmt.Sprintf(`{"note":%q}`, strings.Repeat("word ", 25*i)), grantable))
		}
		lines := strings.Split(message(t, blocks.BatchCard(batchOf(requests...), posted, known)).text, "\n")
		// Left out: the count and the deadline, the first row's state, each button, and what follows the last.
		state := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[") }) - 1
		lines = slices.Delete(lines[:slices.Index(lines, "[Approve all]")], state, state+1)
		count := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "of 8 waiting") })
		lines = slices.Delete(lines, count, count+3)
		return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[") })
	}
	for _, status := range statuses() {
		equal(t, strings.Join(draw(in(status)), "\n"), strings.Join(draw(in(request.Pending)), "\n"))
	}
}

func TestAnEditedRowIsApprovedOnlyThroughReviewAndEndsAsItRan(t *testing.T) {
	draw := func(first, second request.Status) screen {
		edited := newRequest(`{"amount":42}`, editedTo(`{"amount":7}`), in(first))
		return message(t, blocks.BatchCard(batchOf(edited, newRequest(longComment, in(second))), posted, known))
	}
	open := draw(request.Pending, request.Pending)
	open.shows(t, "amount: 42\n✏️ Edited (original shown)", "1. ⏳ Waiting for approval\nEdited by Bo Example\namount: 42 → 7")
	equal(t, open.approves(t), false)
	closed := draw(request.Succeeded, request.Rejected)
	closed.shows(t, "1. Refund: amount 7", "amount: 7\n", "✅ Succeeded", "amount: 42 → 7")
	closed.hides(t, "original shown")
}
