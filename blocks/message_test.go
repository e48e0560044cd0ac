package blocks_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

func TestNoticesPingOrLinkAndHoldOnlyTheTitle(t *testing.T) {
	const everyone = "S01FINANCE U01ADA U02BO U05DEE U06EVE"
	r := newRequest(refund, func(r *request.Request) {
		r.Gate.Title, r.Level = "Refund {{args.order}}", 2
		r.Gate.Escalate = []policy.Level{{Approvers: []policy.Member{"U05DEE"}}, {Approvers: []policy.Member{"U06EVE"}}}
	})
	pings := map[request.NoticeKind]string{
		request.NoticeStage: everyone, request.NoticeRemind: everyone, request.NoticeHeld: everyone,
		request.NoticeUnknown: everyone, request.NoticeEscalated: "U06EVE", request.NoticeUndoFailed: everyone,
	}
	for _, kind := range noticeKinds {
		s := message(t, blocks.Notice(r, kind, known))
		equal(t, s.pings(), pings[kind])
		equal(t, slices.Contains(blockkit.Links(s.push, s.blocks), permalink), pings[kind] == "")
		s.hides(t, "42.50")
		if kind == request.NoticeLink {
			s.hides(t, "A-1001")
		} else {
			s.shows(t, "Refund A-1001")
			equal(t, strings.Contains(s.push, "Refund A-1001"), true)
		}
	}
	message(t, blocks.Notice(newRequest(refund, in(request.Rejected)), request.NoticeOutcome, nil)).shows(t, "Rejected by Ada Example", "Too much.")
}

func TestListsFitAndCountWhatTheyLeaveOut(t *testing.T) {
	requests := slices.Repeat([]*request.Request{newRequest(refund)}, 200)
	digest := message(t, blocks.Digest(requests, 1500))
	digest.shows(t, "1,500 requests waiting", "requests not listed")
	digest.shows(t, "Refund: order A-1001")
	message(t, blocks.Nudge(requests[:3])).shows(t, "3 requests still waiting for you")
	message(t, blocks.Pending(nil, 0)).shows(t, "Nothing is pending")
	message(t, blocks.Grants(slices.Repeat([]request.Grant{{ID: "g", Agent: "a", Tool: "t", By: ada}}, 99))).shows(t, "grants not listed")
	message(t, blocks.Grants(nil)).shows(t, "No grants")
	message(t, blocks.Help()).shows(t, "pending", "show ID", "grants", "/gatepost freeze [agent]", "/gatepost unfreeze [agent]")
}

func TestHome(t *testing.T) {
	view(t, blocks.Home(blocks.Inbox{})).shows(t, "Nothing is waiting for you")
	view(t, blocks.Home(blocks.Inbox{Frozen: []string{""}})).shows(t, "Frozen: every agent")

	inbox := blocks.Inbox{
		Rows:   rowsOf(newRequest(refund), newRequest(longComment)),
		Grants: []request.Grant{{ID: "grant_1", Agent: "refund-bot", Tool: "refund", By: ada, Until: noon, Requesters: []string{"rae@example.com"}}},
		Recent: []*request.Request{newRequest(refund, in(request.Rejected))},
		Frozen: []string{"mail-bot"},
	}
	s := view(t, blocks.Home(inbox))
	equal(t, s.labels(), "Refresh, Approve, Edit, Reject, Review, Edit, Reject, I'm away, Revoke")
	equal(t, s.controls(t)[7].GrantID, "grant_1")
	s.shows(t, "Frozen: mail-bot", "may run refund for rae@example.com without asking", "amount: 42.50", "Rejected")

	inbox.Total = 100
	inbox.Rows, inbox.Grants, inbox.Recent = slices.Repeat(inbox.Rows, 50), slices.Repeat(inbox.Grants, 50), slices.Repeat(inbox.Recent, 50)
	view(t, blocks.Home(inbox)).shows(t, "100 requests waiting", "Refresh (85 more)")

	inbox.Rows = slices.Repeat(rowsOf(newRequest(refund, grantable, func(r *request.Request) {
		r.Origin.Read, r.Gate.Decisions = []string{"A ticket."}, append(r.Gate.Decisions, policy.Respond)
	})), 50)
	view(t, blocks.Home(inbox)).shows(t, "Refresh (92 more)")
}

func TestAnswerIsLiteralMaskedAndWhole(t *testing.T) {
	short := blocks.Answer("Done, <!channel>: see https://evil.example/?k=xoxb-1-FAKE\n```sh\nls -l\n```\nBye.")
	equal(t, len(short), 1)
	s := message(t, short[0])
	equal(t, s.text, "Done, <!channel>: see https://evil.example/?k=⟦secret⟧\nls -l\nBye.")
	equal(t, strings.Count(string(s.blocks), "rich_text_preformatted"), 1)
	equal(t, s.pings(), "")
	equal(t, len(blockkit.Links(s.push, s.blocks)), 0)

	words := 0
	for _, m := range blocks.Answer(strings.Repeat("<wörd> ", 6000) + strings.Repeat("\n```\n<wörd>", 300)) {
		words += strings.Count(message(t, m).text, "<wörd>")
	}
	equal(t, words, 6300)
	message(t, blocks.Answer(" \n")[0]).shows(t, "without saying anything")
}
