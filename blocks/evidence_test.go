package blocks_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
)

func awaitingPreviews(r *request.Request) { r.Ledger.PreviewsDue = true }

func previewed(r *request.Request) {
	r.Previews = []request.Evidence{{Name: "The order", Query: &policy.Query{}, Value: json.RawMessage(`"One teapot"`), Pinned: true}}
}

// onScreen is what Slack reports of a modal with a click in it.
func onScreen(t *testing.T, modal slack.ModalViewRequest) (state blocks.ModalState) {
	t.Helper()
	if err := json.Unmarshal(encode(t, modal), &state); err != nil {
		t.Fatal(err)
	}
	return state
}

func TestNothingThatWasDrawnBeforeTheEvidenceCameApproves(t *testing.T) {
	for _, status := range []request.Status{request.Pending, request.Unknown} {
		early := newRequest(refund, grantable, in(status), awaitingPreviews)
		for _, s := range screens(t, early) {
			equal(t, s.approves(t), false)
		}
		equal(t, blocks.ReviewModal(early, 0).Submit == nil, true)
		equal(t, onScreen(t, blocks.EditModal(early)).OffersApproval(), false)
	}
	arrived := newRequest(refund, previewed)
	equal(t, card(t, arrived).approves(t), true)
	equal(t, onScreen(t, blocks.EditModal(arrived)).OffersApproval(), true)
	view(t, blocks.EditModal(arrived)).shows(t, "One teapot")
}

func TestReviewStartsAgainOnceTheEvidenceHasCome(t *testing.T) {
	long := `{"body":"` + strings.Repeat("word ", 4000) + `"}`
	early, arrived := newRequest(long, awaitingPreviews), newRequest(long, previewed)
	equal(t, onScreen(t, blocks.ReviewModal(early, 0)).TurnTo(arrived, 1), 0)
	equal(t, onScreen(t, blocks.ReviewModal(arrived, 0)).TurnTo(arrived, 1), 1)
}

func TestACardIsRedrawnWhenNoPreviewIsLeftToAwait(t *testing.T) {
	equal(t, newRequest(refund, awaitingPreviews).LooksLike(newRequest(refund)), false)
}
