package recovery

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// listed returns the ids that `requests list` finds, with spaces between.
func (w world) listed(flags ...string) string {
	w.T.Helper()
	var requests []stack.Request
	w.Check(json.Unmarshal([]byte(w.operate(append([]string{"requests", "list", "--json"}, flags...)...)), &requests))
	var ids []string
	for _, r := range requests {
		ids = append(ids, r.ID)
	}
	return strings.Join(ids, " ")
}

func TestListingCancellingAndCompletingRequests(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Defaults+`rules: [{name: mail, tools: send_email}]`)
	running := w.approved("refund", `{}`)
	w.Claim(running, "worker")
	others := w.as(stack.OtherKey).Ask("$(danger)", `{}`, `"run_id": "nightly"`).ID
	w.as(stack.OtherKey).Card(others) // so that no two are made in one millisecond
	mail := w.Ask("send_email", `{}`).ID

	for flags, want := range map[string][]string{
		"":                                 {mail, others, running},
		"--status pending --limit 1":       {mail},
		"--status running,failed":          {running},
		"--agent billing --since 1h":       {mail, running},
		"--tool refund":                    {running},
		"--rule mail --until 2999-01-01":   {mail},
		"--run nightly":                    {others},
		"--agent other --until 2020-01-01": nil,
	} {
		equal(t, "list "+flags, w.listed(strings.Fields(flags)...), strings.Join(want, " "))
	}
	w.Contains(w.refused("requests", "list", "--status", "open", "--since", "soon"), `no status "open"`, "pending", `--since "soon"`)
	w.Contains(w.refused("requests", "show", "nonsense"), `no request "nonsense"`)

	complete := func(words ...string) string {
		return w.operate(append([]string{"__complete", "requests"}, words...)...)
	}
	w.Contains(complete("show", "req_"), mail+"\tpending send_email", running+"\trunning refund", others+"\tpending\n")
	w.Lacks(complete("cancel", mail, ""), running, mail)
	w.Contains(complete("list", "--status", "pending,r"), "pending,running\npending,released\npending,rejected\npending,responded\n:")
	w.Contains(complete("list", "--tool", ""), "refund\nsend_email\n:")
	w.Lacks(complete("list", "--tool", ""), "danger")
	w.Contains(complete("list", "--agent", "o")+complete("list", "--rule", "m"), "other\n", "mail\n")

	stdout, stderr, status := w.Run("requests", "cancel", running, mail, "--reason", "Sent by hand.")
	equal(t, "the status when one of two fails", status, 1)
	w.Contains(stderr, running, "cannot be cancelled")
	w.Contains(stdout, mail+" is cancelled")
	w.Card(mail, stack.Closed, slacksim.Says("An operator cancelled it. Sent by hand."))
	w.operate("requests", "cancel", mail)
	decided := w.Events(mail, "decided")
	equal(t, "decided rows", len(decided), 1)
	equal(t, "who decided", decided[0].Actor, "operator")
}

func TestARequestIsShownMaskedAndInertInAnyTerminal(t *testing.T) {
	t.Parallel()
	const hostile = `\u001b]0;title\u0007\u009b2J\r\u202e`
	w := start(t, stack.Defaults+`rules: [{tools: charge, redact: [card, payer.pin]}]`)
	id := w.Ask("charge", `{"`+hostile+`": {"`+hostile+`": "`+hostile+`"}, "amount": 9007199254740993, "card": "4000-0000-0000-0002",
		"payer": {"pin": "pin-8642"}, "cmd": "echo TOKEN=xapp-1-FAKEFAKEFAKE", "memo": "`+strings.Repeat("漢字 ", 60)+`"}`,
		`"reason": "Card 4000-0000-0000-0002`+hostile+`\nStatus  approved"`, `"context": {"`+hostile+`": "pin-8642"}`).ID
	w.Edit(w.Ana, id, "amount", "12")
	equal(t, "the claim", w.Claim(id, "secret-claimant").Status, http.StatusOK)
	w.Call(http.MethodPost, "/v1/requests/"+id+"/result",
		`{"claimant": "secret-claimant", "ok": true, "output": "{\"card\": \"another-card\", \"said\": \"pin-8642\"}"}`, new(any))

	for _, args := range [][]string{{"list"}, {"show", id}, {"list", "--json"}, {"show", id, "--json"}} {
		for width, setting := range map[int]string{0: "", 30: "30", 80: "80"} {
			if width > 0 && args[len(args)-1] == "--json" {
				continue
			}
			command := w.Command(append([]string{"requests"}, args...)...)
			command.Env = append(command.Env, "COLUMNS="+setting)
			output, err := command.Output()
			w.Check(err)
			w.Contains(string(output), id, "succeeded")
			w.Lacks(string(output), "4000-0000", "pin-8642", "FAKEFAKE", "another-card", "secret-claimant", "\nStatus  approved", "\ufffd")
			for line := range strings.SplitSeq(string(output), "\n") {
				overflows := width > 0 && terminal.Cells(line) > width && !strings.Contains(line, "https://")
				if overflows || strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
					t.Errorf("%v in %d columns prints %q", args, width, line)
				}
			}
		}
	}
	w.Contains(w.operate("requests", "show", id), `"amount": 12`, `"amount": 9007199254740993`, "⟦redacted⟧", "decided (edit) by")
	w.Contains(w.operate("requests", "show", id, "--json"), `"current_args"`, `"events"`, "9007199254740993")
}
