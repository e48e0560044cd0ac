package blocks_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

var longComment = `{"body":"` + strings.Repeat("x", 4000) + `","ticket":7}`

func TestCardSaysWhoWantsWhatAndWhy(t *testing.T) {
	s := card(t, newRequest(refund, func(r *request.Request) { r.Gate.Title = "Refund {{args.amount}} on {{args.order}}" }))
	equal(t, s.text, `Refund 42.50 on A-1001
order: A-1001
amount: 42.50
The agent's reason:
The parcel arrived broken.
⏳ Waiting for approval: this cannot be undone
Asked by refund-bot for @U09RAE (unverified: only the agent says so)
Waiting for @U01ADA, @U02BO, @S01FINANCE
Expires 4 Mar 13:00 UTC
[Approve]
[Edit]
[Reject]
Tool: refund on shop · Rule: refunds · req_0123456789abcdefghjkmnpqrs`)
	equal(t, s.push, "Refund 42.50 on A-1001 · Waiting for approval · Cannot be undone · refund-bot · refund <@U01ADA> <@U02BO> <!subteam^S01FINANCE>")
	// Slack counts the time down by itself.
	equal(t, strings.Contains(string(s.blocks), "^{ago} ({time})|"), true)
}

func TestCardSaysThatTheAgentHasGoneOnlyWhileThatMatters(t *testing.T) {
	gone := func(r *request.Request) { r.StoppedWaiting = true }
	card(t, newRequest(refund)).hides(t, "stopped waiting")
	card(t, newRequest(refund, gone)).shows(t, "stopped waiting")
	card(t, newRequest(refund, gone, in(request.Approved))).shows(t, "stopped waiting")
	card(t, newRequest(refund, gone, in(request.Rejected))).hides(t, "stopped waiting")
}

func TestButtonsFollowTheGateAndTheStatus(t *testing.T) {
	respondOnly := func(r *request.Request) { r.Gate.Decisions = []policy.Decision{policy.Reject, policy.Respond} }
	longReason := func(r *request.Request) { r.Reason = strings.Repeat("because ", 400) }
	longTool := func(r *request.Request) { r.Tool = strings.Repeat("get_", 100) + "and_delete" }
	for name, c := range map[string]struct {
		r        *request.Request
		labels   string
		approves bool
	}{
		"plain":            {newRequest(refund), "Approve, Edit, Reject", true},
		"no arguments":     {newRequest(`{}`), "Approve, Edit, Reject", true},
		"grant":            {newRequest(refund, grantable), "Approve, Edit, Reject, Allow similar for 1 hour", true},
		"reason":           {newRequest(refund, grantable, needsReason), "Approve, Edit, Reject, Allow similar for 1 hour", false},
		"respond only":     {newRequest(refund, respondOnly), "Reject, Respond", false},
		"long argument":    {newRequest(longComment, grantable), "Review, Edit, Reject", false},
		"blank lines":      {newRequest(`{"cmd":"ls` + strings.Repeat(`\n`, 80) + `reboot"}`), "Review, Edit, Reject", false},
		"long reason":      {newRequest(refund, longReason), "Review, Edit, Reject", false},
		"long tool":        {newRequest(refund, longTool), "Review, Edit, Reject", false},
		"question":         {newRequest(`{"question":"Which?"}`, asking), "Respond, Reject", false},
		"unknown":          {newRequest(refund, in(request.Unknown)), "It ran, It failed, Run it again", true},
		"unknown and long": {newRequest(longComment, in(request.Unknown)), "It ran, It failed, Review", false},
		"unknown, reason":  {newRequest(refund, in(request.Unknown), needsReason), "It ran, It failed, Run it again", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := card(t, c.r)
			equal(t, s.labels(), c.labels)
			equal(t, s.approves(t), c.approves)
			for _, control := range s.controls(t) {
				equal(t, fmt.Sprint(control.RequestID, control.Revision, control.Attempts), fmt.Sprint(c.r.ID, c.r.Revision, c.r.Attempts))
			}
		})
	}
}

func TestHighStakesAsksForConfirmation(t *testing.T) {
	for status, button := range map[request.Status]int{request.Pending: 0, request.Unknown: 2} {
		confirm := blockkit.Buttons(card(t, newRequest(refund, highStakes, in(status))).blocks)[button].Confirm
		equal(t, strings.Contains(confirm, "refund-bot run refund"), true)
	}
	equal(t, blockkit.Buttons(card(t, newRequest(refund)).blocks)[0].Confirm, "")
}

func TestALongArgumentFitsInEveryStateAndLeavesNoStaleButtons(t *testing.T) {
	for _, status := range request.Statuses() {
		r := newRequest(longComment, editedTo(strings.Replace(longComment, `x"`, `y"`, 1)), in(status))
		r.Output = json.RawMessage(longComment)
		s := card(t, r)
		s.shows(t, "ticket 7", "xxy")
		equal(t, s.labels() != "", status == request.Pending || status == request.Unknown)
		shown := message(t, blocks.Show(r, nil))
		shown.shows(t, "more characters⟧", "ticket: 7", "Not everything fits", "xxy")
		equal(t, strings.Contains(shown.labels(), "Review"), true)
	}
}

func TestValuesThatDifferLookDifferent(t *testing.T) {
	values := []string{
		`5000`, `"5000"`, `"\"5000\""`, `5000.0`, `9007199254740993`, `9007199254740992`, `""`, `" "`, `null`, `"null"`, `true`, `"true"`,
		`"a"`, `"a "`, `"a\n"`, `"a\r\n"`, `"a\u200b"`, `"a\tb"`, `"a\\tb"`, `[]`, `"[]"`, `["a"]`, `{}`, `{"a":1}`, `{"a":"1"}`, `"a: 1"`,
		`{"a":1,"b":2}`, `"a: 1\nb: 2"`, `{"a":"1\nb: 2"}`, `[{"a":1},{"b":2}]`, `[{"a":1,"b":2}]`, `[{"a":1},"b: 2"]`,
		`"xoxb-1-FAKE"`, `"⟦secret⟧"`,
	}
	seen := map[string]string{}
	for _, value := range values {
		r := newRequest(`{"v":` + value + `}`)
		for _, s := range []screen{card(t, r), message(t, blocks.BatchCard(batchOf(r), posted, nil))} {
			if other, taken := seen[s.text]; taken {
				t.Errorf("%s looks like %s:\n%s", value, other, s.text)
			}
			seen[s.text] = value
		}
	}
}

func TestCardFollowsTheRequest(t *testing.T) {
	twoStages := func(r *request.Request) {
		r.Gate.Stages = append(r.Gate.Stages, policy.Stage{Approvers: []policy.Member{"U02BO", "U03CY"}, Quorum: 2})
		r.Stage, r.Votes = 1, []request.Vote{{By: ada}, {By: bo, Stage: 1, Reason: "Checked the photo."}}
	}
	for want, changes := range map[string][]change{
		"Stage 2 of 2: 1 of 2 approvals (Bo Example), after Ada Example": {twoStages},
		"Checked the photo.":                              {twoStages},
		"Edited by Bo Example\namount: 42.50 → 10":        {editedTo(`{"order":"A-1001","amount":10}`)},
		"note: ⟦not set⟧ → hi\namount: 42.50 → ⟦removed⟧": {editedTo(`{"order":"A-1001","note":"hi"}`)},
		"Rejected by Ada Example\nToo much.":              {in(request.Rejected)},
		"nobody decided in time":                          {in(request.Expired)},
		"Lapses 4 Mar 13:00 UTC if not used":              {in(request.Approved)},
		"held until someone decides":                      {func(r *request.Request) { r.Deadline = time.Time{} }},
		"Escalated":                                       {func(r *request.Request) { r.Level = 1 }},
		"amount is text.":                                 {func(r *request.Request) { r.Gate.Doubt = "amount is text." }},
		"The requester is unknown":                        {func(r *request.Request) { r.Gate.TwoPeople, r.Requester = true, "" }},
		"The policy changed.":                             {in(request.Cancelled), func(r *request.Request) { r.Note = "The policy changed." }},
		"also allowed until 4 Mar 12:00":                  {in(request.Running), func(r *request.Request) { r.Decision.GrantsUntil = noon }},
		"under grant grant_1":                             {in(request.Running), func(r *request.Request) { r.Decision.Grant = "grant_1" }},
		"Bo Example says that it failed":                  {in(request.Failed), func(r *request.Request) { r.Result.SettledBy = &bo }},
		"id: 9007199254740993":                            {in(request.Succeeded), func(r *request.Request) { r.Output = []byte(`{"id":9007199254740993}`) }},
	} {
		card(t, newRequest(refund, changes...)).shows(t, want)
	}
}

func TestCardSaysWhichPartMadeItAskAndMasksIt(t *testing.T) {
	draw := func(command string, redact ...string) screen {
		file, err := config.Parse("gatepost.yaml", fmt.Appendf(nil, `
defaults: {channel: C0APPROVALS, approvers: [U0ANY], redact: %v}
rules: [{when: 'effects(args.command) == ["read"]', action: allow}]`, redact), nil)
		if err != nil {
			t.Fatal(err)
		}
		return card(t, newRequest(fmt.Sprintf(`{"command":%q}`, command), func(r *request.Request) {
			r.Gate = r.Match(file.Policy)
			if stored, _ := json.Marshal(r); strings.Contains(string(stored), "Sloe4Tree") {
				t.Errorf("the gate keeps a secret: %s", stored)
			}
		}))
	}
	draw("git -C app push origin").shows(t, "git push", " publishes.")
	draw("./ship-acme", "command").hides(t, "ship-acme")
	draw("./ship-acme", "command").shows(t, "A part of this call is not a program that Gatepost knows.")
	draw("curl -u sam:Sloe4Tree https://example.com").hides(t, "Sloe4Tree")
	draw("PASSWORD=Sloe4Tree; touch /etc/$PASSWORD").hides(t, "Sloe4Tree")
}

func TestOnlyThoseWhoCanStillDecideArePinged(t *testing.T) {
	anonymous := func(r *request.Request) { r.Requester = "" }
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"everyone":  {func(*request.Request) {}, "S01FINANCE U01ADA U02BO"},
		"voted":     {func(r *request.Request) { r.Votes = []request.Vote{{By: request.Person{ID: bo.ID}}} }, "S01FINANCE U01ADA"},
		"requester": {func(r *request.Request) { r.Gate.SelfApproval, r.Requester = false, "Bo@Example.com" }, "S01FINANCE U01ADA"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRequest(refund, anonymous, c.change)
			equal(t, message(t, blocks.Notice(r, request.NoticeRemind, known)).pings(), c.want)
			equal(t, screen{push: card(t, r).push}.pings(), c.want)
		})
	}
	quiet := card(t, newRequest(refund, anonymous, func(r *request.Request) { r.Gate.Notify = policy.NotifyDM }))
	equal(t, quiet.pings(), "")
	quiet.shows(t, "Waiting for bo@example.com, 1 approver, 1 user group")
	equal(t, card(t, newRequest(refund, anonymous, in(request.Succeeded))).pings(), "")
	message(t, blocks.Card(newRequest(refund), nil)).shows(t, "bo@example.com")
}

func TestTheRequesterNamesOnePersonAtMost(t *testing.T) {
	for requester, want := range map[string]string{
		"U09RAE": "U09RAE", "RAE@example.com": "U09RAE", "nobody@example.com": "", "S01FINANCE": "",
		"U09RAE> <!channel": "", "U09RAE\n": "", "<!here>": "", "@everyone": "",
	} {
		equal(t, message(t, blocks.Show(newRequest(refund, in(request.Rejected), func(r *request.Request) { r.Requester = requester }), known)).pings(), want)
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	for _, status := range request.Statuses() {
		r := newRequest(`{"cmd":"echo TOKEN=xapp-1-FAKE >> .env","card":{"number":"4242-0000"}}`,
			editedTo(`{"cmd":"echo xoxb-2-FAKE","card":{"number":"5555-0000"}}`), redacting("card.number"), in(status))
		r.Gate.Title = `{{args.cmd}} {{args.card.number}} {{args.card.number.substring(0, 4)}} {{[args.card].map(c, c.number + args.cmd)}}`
		r.Reason, r.Output = "Use xoxp-3-FAKE and 4242-0000.", []byte(`"charged 5555-0000 with xoxp-4-FAKE"`)
		for _, s := range screens(t, r) {
			s.hides(t, "FAKE", "4242", "5555")
		}
		card(t, r).shows(t, "echo TOKEN=⟦secret⟧ >> .env")
	}
}

func TestARedactedArgumentCannotHideAnother(t *testing.T) {
	card(t, newRequest(`{"pin":"rm -rf /","cmd":"rm -rf /"}`, redacting("pin"))).shows(t, "cmd: rm -rf /", "pin: ⟦redacted⟧")
}

func TestFallbackCardIsDecidedThroughReview(t *testing.T) {
	equal(t, message(t, blocks.FallbackCard(newRequest(refund))).labels(), "Review, Edit, Reject")
	equal(t, message(t, blocks.FallbackCard(newRequest(refund, in(request.Unknown)))).labels(), "It ran, It failed, Review")
	moved := message(t, blocks.MovedCard(newRequest(refund)))
	equal(t, moved.labels(), "")
	moved.hides(t, "A-1001")
}
