package requests

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// previewed is a config that ends within the preview of the rule for refund.
func previewed(sh *shop) string {
	return stack.Defaults + sh.config + `rules:
  - {tools: get_order, risk: read_only}
  - name: refunds
    tools: [refund, Bash]
    grant_for: 1h
    redact: [customer.ssn]
    preview:
      server: shop
      tool: get_order
      args: {id: "{{args.order}}"}
      title: The order
`
}

const (
	orderArgs  = `{"order": "A-1", "amount": 40}`
	twoRefunds = `{"calls": [{"tool": "refund", "args": {"order": 1}}, {"tool": "refund", "args": {"order": 2}}]}`
	asShipped  = `{"status": "shipped-q7", "item": "Teapot"}`
	asRepaid   = `{"status": "repaid-z9", "item": "Teapot"}`
)

// wantCancelledForChange checks the card of a request whose order went from asShipped to asRepaid, and all that its agent can read.
func wantCancelledForChange(s *stack.Stack, id, told string) {
	s.T.Helper()
	s.Contains(told, "evidence for this call has changed", "may ask again")
	card := s.Card(id, slacksim.Says("What changed"), slacksim.Says("status: shipped-q7"), slacksim.Says("status: repaid-z9"))
	s.Lacks(card.Text(), "Teapot")
	if claims := s.Events(id, "claimed"); s.Get(id).Status != "cancelled" || len(claims) > 0 {
		s.T.Errorf("it is %s, and was claimed %d times", s.Get(id).Status, len(claims))
	}
	for _, path := range []string{"", "/" + id, "/" + id + "/events"} {
		told += s.Send(http.MethodGet, "/v1/requests"+path, "").Body
	}
	s.Lacks(told+s.Replicas[0].Log(), "shipped-q7", "repaid-z9", "Teapot")
}

func approveAfterAChange(s *stack.Stack, sh *shop, id string) {
	s.T.Helper()
	s.Card(id, slacksim.Says("Looked up by Gatepost"), slacksim.Says("shipped-q7"))
	sh.says("get_order", asRepaid)
	s.Click(s.Ana, id, "Approve")
}

// This is the test of the guarantee that pinned evidence is checked again as the call starts.
func TestChangedEvidenceStopsACallAtEveryDoor(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	config := strings.Replace(previewed(sh), "{{args.order}}", "A-1", 1)
	s := host(t, config)
	for _, door := range []struct {
		name string
		// call makes a call that has to wait, and returns what its agent is told in the end.
		call func(decide func()) (told string)
	}{
		{"api", func(decide func()) string {
			id := s.Ask("refund", orderArgs).ID
			decide()
			s.Await(id, "approved")
			return s.Claim(id, "worker").Body
		}},
		{"hosted agent", func(decide func()) string {
			thread := tell(s, "call refund "+orderArgs)
			decide()
			return s.Message("C0GENERAL", thread, slacksim.Says("Heard:")).Text()
		}},
		{"gateway", func(decide func()) string { return callThroughGateway(s, decide) }},
		{"hook", func(decide func()) string {
			hook := asAgent(s, "hook", "claude-code")
			hook.Stdin = strings.NewReader(`{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/a","tool_name":"Bash","tool_use_id":"1","tool_input":{"command":"make"}}`)
			finish := s.Spawn(hook)
			decide()
			told := finish()
			s.Contains(told, `"deny"`)
			return told
		}},
	} {
		t.Log(door.name)
		sh.says("get_order", asShipped)
		var id string
		told := door.call(func() {
			s.Eventually("a request", func() bool { return len(s.List("status=pending")) > 0 })
			id = s.List("status=pending")[0].ID
			approveAfterAChange(s, sh, id)
		})
		wantCancelledForChange(s, id, told)
	}
	equal(t, "refunds", len(sh.called("refund")), 0)
}

func asAgent(s *stack.Stack, args ...string) *exec.Cmd {
	command := s.Command(args...)
	command.Env = append(command.Env, "GATEPOST_URL="+s.URL, "GATEPOST_API_KEY="+s.Key)
	return command
}

type withKey string

func (key withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func callThroughGateway(s *stack.Stack, decide func()) string {
	transport := &mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: withKey(s.Key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(s.Context(), transport, nil)
	s.Check(err)
	defer session.Close()
	told := make(chan string, 1)
	go func() {
		result, err := session.CallTool(s.Context(), &mcp.CallToolParams{Name: "refund", Arguments: json.RawMessage(orderArgs)})
		answer, _ := json.Marshal(result)
		told <- fmt.Sprint(string(answer), err)
	}()
	decide()
	return <-told
}

func TestAPreviewIsMadeOnceAndCheckedAtTheClaim(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh)})
	sh.says("get_order", asShipped)
	ask := func(more string) stack.Reply {
		return s.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "args": `+orderArgs+more+`}`, "Idempotency-Key", "k")
	}
	s.Contains(ask(`, "create": "unless_pending"`).Body, "not_created")
	s.Lacks(ask("").Body+ask("").Body, "Teapot")
	equal(t, "previews", len(sh.called("get_order")), 1)
	equal(t, "the preview's arguments", sh.called("get_order")[0].args, `{"id":"A-1"}`)
	id := pending(s, "refund").ID
	s.Card(id, slacksim.Says("The order"), slacksim.Says("item: Teapot"), slacksim.Says("If this changes"))
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")

	sh.down.Store(true)
	equal(t, "a claim without the server", s.Claim(id, "worker").Status, http.StatusServiceUnavailable)
	sh.down.Store(false)
	s.Replicas[0].Restart()
	sh.says("get_order", `{"item":"Teapot", "status":"shipped-q7"}`)
	equal(t, "the claim", s.Claim(id, "worker").Status, http.StatusOK)
	sh.says("get_order", asRepaid)
	equal(t, "a heartbeat", s.Claim(id, "worker").Status, http.StatusOK)

	gone := approved(s, orderArgs)
	sh.fails("get_order", "Order A-1 was deleted.")
	s.Lacks(s.Claim(gone, "worker").Body, "deleted")
	s.Card(gone, slacksim.Says("Now it fails"), slacksim.Says("Order A-1 was deleted."))

	sh.says("get_order", asShipped)
	unchecked := approved(s, orderArgs)
	s.Reload(strings.Replace(previewed(sh), "      tool: get_order", "      tool: add_label\n      read_only: true", 1))
	s.Contains(s.Claim(unchecked, "worker").Body, "can no longer be checked")

	s.Reload(previewed(sh) + "      pin: false\n")
	loose := approved(s, orderArgs)
	sh.says("get_order", asRepaid)
	equal(t, "the claim after an unpinned change", s.Claim(loose, "worker").Status, http.StatusOK)
}

func TestARequesterCannotLookThingsUpThroughAPreview(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh)})
	sh.says("get_order", asShipped)
	id := s.Ask("refund", orderArgs, `"requester": "U0CY"`, `"attachments": [{"name": "notes", "text": "Wombat"}]`).ID
	onlyApproversRead := func(text string) {
		t.Helper()
		s.Contains(s.Slash(s.Ana, "/gatepost show "+id).Text(), text)
		s.Contains(s.Slash(s.Ana, "/gatepost find "+text).Text(), "Found 1 request")
		shown := s.Slash(s.Cy, "/gatepost show "+id).Text()
		s.Contains(shown, "A-1", "Wombat")
		s.Lacks(shown, text)
		s.Lacks(s.Slash(s.Cy, "/gatepost find "+text).Text(), "Found 1 request")
	}
	onlyApproversRead("shipped-q7")
	approveAfterAChange(s, sh, id)
	s.Await(id, "approved")
	s.Contains(s.Claim(id, "worker").Body, "may ask again")
	onlyApproversRead("repaid-z9")
}

func TestAFailedPreviewIsSaidPlainly(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh) + "      show: result.item\n"})
	says := func(args, words string) string {
		t.Helper()
		id := s.Ask("refund", args).ID
		s.Card(id, slacksim.Says("Preview failed"), slacksim.Says(words))
		return id
	}
	sh.fails("get_order", "No such order.")
	says(orderArgs, "No such order.")
	sh.says("get_order", `{}`)
	says(orderArgs, "result.item is missing")
	says(`{"amount": 40}`, "{{args.order}} is missing")
	sh.says("get_order", `{"item": "`+strings.Repeat("x", 1<<20)+`"}`)
	says(orderArgs, "larger than 1 MiB")
	sh.says("get_order", `{"item": ""}`)
	s.Card(s.Ask("refund", orderArgs).ID, slacksim.Says("Looked up"), slacksim.Says("empty"))

	sh.down.Store(true)
	id := says(orderArgs, "gave no answer")
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	equal(t, "the claim of what a person approved without it", s.Claim(id, "worker").Status, http.StatusOK)
}

func TestAnEditIsPreviewedAgain(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh)})
	sh.says("get_order", asShipped)
	other := s.Ask("refund", orderArgs).ID
	sh.says("get_order", `{"item": "Kettle"}`)
	s.Edit(s.Ana, other, "order", "B-2")
	s.Modal(s.Ana, "not your approval", "evidence")
	s.Lacks(s.Card(other, slacksim.Says("Kettle"), slacksim.HasButton("Approve")).Text(), "Teapot")
	s.Click(s.Ana, other, "Approve")
	s.Await(other, "approved")
	equal(t, "the claim", s.Claim(other, "worker").Status, http.StatusOK)
	equal(t, "the check's arguments", sh.called("get_order")[2].args, `{"id":"B-2"}`)

	// Slack does not wait for a slow preview, so a job fetches it, and nobody approves until then.
	slow := s.Ask("refund", orderArgs).ID
	before := len(sh.called("get_order"))
	sh.stalled.Store(true)
	s.Edit(s.Ana, slow, "order", "C-3")
	s.Eventually("the job's call", func() bool { return len(sh.called("get_order")) == before+2 })
	s.Check(s.Ben.Click(s.Card(slow, slacksim.Says("fetching the evidence")), "Review"))
	s.Card(slow, slacksim.Says("Preview failed"), slacksim.HasButton("Approve"))
	equal(t, "the status", s.Get(slow).Status, "pending")
}

func TestABatchAndAGrantAreCheckedToo(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh)})
	sh.says("get_order", asShipped)
	var batch struct{ Requests []stack.Request }
	s.Call(http.MethodPost, "/v1/batches", twoRefunds, &batch)
	first, second := batch.Requests[0].ID, batch.Requests[1].ID
	s.Check(s.Ana.Click(s.Card(first, slacksim.Says("Looked up: status: shipped-q7")), "Approve all"))
	s.Await(second, "approved")
	equal(t, "the first claim", s.Claim(first, "worker").Status, http.StatusOK)
	sh.says("get_order", asRepaid)
	s.Contains(s.Claim(second, "worker").Body, "may ask again")
	s.Card(second, slacksim.Says("What changed"), slacksim.Says("repaid-z9"))

	sh.says("get_order", asShipped)
	giver := s.Ask("refund", orderArgs).ID
	s.Click(s.Ana, giver, "Allow similar for 1 hour")
	s.Await(giver, "approved")
	var granted stack.Request
	s.Eventually("the grant", func() bool { granted = s.Ask("refund", orderArgs); return granted.Status == "approved" })
	equal(t, "a call that is claimed as it is asked", s.Ask("refund", orderArgs, `"claimant": "worker"`).Status, "running")
	sh.says("get_order", asRepaid)
	s.Contains(s.Claim(granted.ID, "worker").Body, "may ask again")
	sh.fails("get_order", "No.")
	equal(t, "a call whose preview fails", s.Ask("refund", orderArgs, `"claimant": "worker"`).Status, "pending")
}

func TestABatchDoesNotWaitForEachSlowPreview(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh)})
	sh.says("get_order", asShipped)
	sh.stalled.Store(true)
	go s.Send(http.MethodPost, "/v1/batches", twoRefunds, "Idempotency-Key", "k")
	s.Eventually("the first preview", func() bool { return len(sh.called("get_order")) == 1 })
	sh.stalled.Store(false)
	s.Card(pending(s, "refund").ID, slacksim.Says("Preview failed"), slacksim.Says("shipped-q7"), slacksim.Says("leaves out 1"))
}

func TestEvidenceIsMaskedAuditedFoundAndErased(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	s := stack.Start(t, stack.Options{Config: previewed(sh) + `      show: '{"Name": result.customer.name, "Number": result.customer.ssn}'` + "\n"})
	run := func(args ...string) string {
		t.Helper()
		stdout, stderr, status := s.Run(args...)
		if status != 0 {
			t.Fatalf("%v: %d %s%s", args, status, stdout, stderr)
		}
		return stdout
	}
	const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
	sh.says("get_order", `{"customer": {"name": "Quillon", "ssn": "078-05-1120"}}`)
	id := s.Ask("refund", orderArgs, `"attachments": [{"name": "notes", "text": "Wombat <!channel> `+token+`"}]`).ID
	card := s.Card(id, slacksim.Says("Name: Quillon\nNumber:"), slacksim.Says("From the caller"), slacksim.Says("Wombat <!channel>"))
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	sh.says("get_order", `{"customer": {"name": "Quillon", "ssn": "219-09-9999"}}`)
	equal(t, "the claim after a masked change", s.Claim(id, "worker").Status, http.StatusConflict)
	closed := s.Card(id, slacksim.Says("only in what is masked"))

	secrets := []string{"078-05-1120", "219-09-9999", token}
	for _, shown := range []string{card.Text() + closed.Text(), run("audit", "export"), run("audit", "export", "--format", "csv"), run("requests", "show", id)} {
		s.Contains(shown, "Quillon", "Wombat")
		s.Lacks(shown, secrets...)
	}
	s.Contains(run("audit", "export", "--reveal"), append(secrets, "previewed", "evidence_changed")...)
	run("audit", "verify")
	s.Contains(run("requests", "list", "--find", "quillon"), id)
	s.Lacks(run("requests", "list", "--find", "078-05-1120"), id)
	for _, text := range []string{"Wombat", "219-09-9999"} {
		s.Contains(run("erase", "--find", text), id, "evidence")
	}

	run("erase", "--find", "Quillon", "--yes")
	s.Lacks(run("audit", "export", "--reveal")+run("audit", "export")+run("requests", "show", id), append(secrets, "Quillon", "Wombat")...)
	run("audit", "verify")
	s.Lacks(s.Card(id, slacksim.Says("erased")).Text(), "What changed")
}

func TestAttachments(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	attach := func(name, text string, pinned bool) string {
		return fmt.Sprintf(`"attachments": [{"name": %q, "text": %q, "pinned": %v}]`, name, text, pinned)
	}
	for attachments, problem := range map[string]string{
		attach("", "x", false):                            "attachments[0].name",
		attach("a", strings.Repeat("x", 1<<20+1), false):  "too_large",
		`"attachments": [{"name": "a"}, {"name": "a"}]`:   "attachments[1].name",
		`"attachments": [{"name": "a", "content": "x"}]`:  "attachments[0].content",
		`"attachments": {"name": "a", "text": "no list"}`: "an array",
	} {
		s.Contains(s.Send(http.MethodPost, "/v1/requests", `{"tool": "a", "args": {}, `+attachments+`}`, "Idempotency-Key", "k").Body, problem)
	}

	log := strings.Repeat("a line of the log\n", 1000) + "the last line"
	id := s.Ask("deploy", `{}`, attach("log", log, true)).ID
	s.Lacks(s.Card(id, slacksim.Says("993 other lines"), slacksim.HasButton("Approve")).Text(), "the last line")
	s.Click(s.Cy, id, "See all the evidence")
	s.Told(s.Cy, "not an approver")
	s.Check(s.Ana.Click(s.Open(s.Ana, id, "See all the evidence"), "Next"))
	s.Modal(s.Ana, "Page 2 of 2", "the last line")
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	s.Contains(s.Claim(id, "worker").Body, "which is pinned")
	claim := s.Send(http.MethodPost, "/v1/requests/"+id+"/claim", `{"claimant": "worker", `+attach("log", log, false)+`}`)
	equal(t, "the claim", claim.Status, http.StatusOK)
	equal(t, "a heartbeat", s.Claim(id, "worker").Status, http.StatusOK)
}

func TestAPreviewOfAnUnknownToolIsCaught(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: strings.ReplaceAll(previewed(newShop(t)), "get_order", "get_ordr")})
	for _, args := range [][]string{{"policy", "check", "--servers"}, {"doctor"}} {
		stdout, stderr, status := s.Run(args...)
		s.Contains(stdout+stderr, `has no tool "get_ordr"`, `did you mean "get_order"`)
		equal(t, "the status of "+args[0], status, 1)
	}
}
