package login

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// Guarantee 11.
func TestAnAgentNeverChoosesWhoApprovesIt(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team})
	cy := logIn(s, s.Cy)

	// With an API key, naming a person by id, email or alias does not make them the approver.
	for _, name := range []string{"U0CY", "cy@example.com", "octocat"} {
		r := s.Ask("refund", "{}", fmt.Sprintf(`"requester": %q`, name))
		expect(t, "who asks", askerOf(s, r.ID), asker{"billing", strings.Replace(name, "octocat", "cy@example.com", 1), false})
		card := s.Card(r.ID)
		s.Contains(card.Text(), "unverified")
		press(s, s.Cy, card, "Approve")
		expect(t, "the status", s.Get(r.ID).Status, "pending")
	}
	for _, field := range []string{`"requester_verified": true`, `"credential": {"owner": "x"}`} {
		expect(t, field, s.Send(http.MethodPost, "/v1/requests", `{"tool": "a", "args": {}, `+field+`}`, "Idempotency-Key", "k").Status, http.StatusBadRequest)
	}

	// A personal key can name its own person, and nobody else.
	for _, name := range []string{"", "U0CY", "CY@example.com", "octocat"} {
		expect(t, "who asks", askerOf(cy, cy.Ask("look", "{}", fmt.Sprintf(`"requester": %q`, name)).ID), asker{"billing", "U0CY", true})
	}
	const forDot = `{"tool": "refund", "args": {}, "requester": "U0DOT"}`
	for path, body := range map[string]string{"/v1/requests": forDot, "/v1/batches": `{"calls": [` + forDot + `]}`} {
		expect(t, path, cy.Send(http.MethodPost, path, body, "Idempotency-Key", "k").Status, http.StatusForbidden)
	}

	// The key is an approver's, and still decides nothing.
	r := cy.Ask("refund", "{}")
	s.Contains(cy.Card(r.ID).Text(), "(verified)")
	for _, route := range routesOf(s, "/v1/requests/{id}") {
		if method, path, _ := strings.Cut(route, " "); !strings.HasSuffix(path, "/cancel") {
			cy.Send(method, strings.Replace(path, "{id}", r.ID, 1), bodyFor(path))
		}
	}
	press(s, s.Dot, cy.Card(r.ID), "Approve")
	expect(t, "the status", cy.Get(r.ID).Status, "pending")
	cy.Click(s.Cy, r.ID, "Approve")
	cy.Await(r.ID, "approved")
}

// routesOf lists the published routes below a path, so that a new one is tested too.
func routesOf(s *stack.Stack, prefix string) (routes []string) {
	var description struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.Call(http.MethodGet, "/openapi.json", "", &description)
	for path, methods := range description.Paths {
		for method := range methods {
			if strings.HasPrefix(path, prefix) {
				routes = append(routes, strings.ToUpper(method)+" "+path)
			}
		}
	}
	if len(routes) < 8 {
		s.T.Fatalf("only these routes are below %s: %v", prefix, routes)
	}
	return routes
}

func bodyFor(path string) string {
	return map[string]string{
		"claim": `{"claimant": "c"}`, "abandon": `{"claimant": "c"}`, "result": `{"claimant": "c", "ok": true}`, "waiting": `{"waiting": false}`,
		"comments": `{"text": "Approve."}`, "messages": `{"input": "Go on."}`, "rewind": `{"step": 1, "input": "Again."}`,
	}[path[strings.LastIndex(path, "/")+1:]]
}

func expectHidden(t *testing.T, from *stack.Stack, prefix, id string) {
	t.Helper()
	for _, route := range routesOf(from, prefix) {
		method, path, _ := strings.Cut(route, " ")
		reply := from.Send(method, strings.Replace(path, "{id}", id, 1), bodyFor(path), "Idempotency-Key", "k")
		expect(t, route+": "+reply.Body, reply.Status, http.StatusNotFound)
	}
}

func TestAPersonalKeyActsForItsPersonOnly(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team})
	cy, cyElsewhere, dot := logIn(s, s.Cy), logIn(s, s.Cy), logIn(s, s.Dot)

	cys, shared := cy.Ask("refund", "{}", `"run_id": "r"`), s.Ask("refund", "{}", `"run_id": "r"`, `"requester": "U0CY"`)
	cy.Click(s.Cy, cys.ID, "Approve")
	cy.Await(cys.ID, "approved")
	expectHidden(t, dot, "/v1/requests/{id}", cys.ID)
	expectHidden(t, s, "/v1/requests/{id}", cys.ID)
	expectHidden(t, cy, "/v1/requests/{id}", shared.ID)
	for _, query := range []string{"", "run_id=r", "status=approved"} {
		expect(t, "Dot's list", len(dot.List(query)), 0)
		expect(t, "Cy's list", cyElsewhere.List(query), []stack.Request{cy.Get(cys.ID)})
		s.Lacks(s.Send(http.MethodGet, "/v1/requests?"+query, "").Body, cys.ID)
	}
	expect(t, "Cy's claim", cyElsewhere.Claim(cys.ID, "c").Status, http.StatusOK)

	for name, ask := range map[string][]string{
		"a key":    {"/v1/requests", `{"tool": "ship", "args": {}}`, "Idempotency-Key", "same"},
		"a batch":  {"/v1/batches", `{"calls": [{"tool": "ship", "args": {}}]}`, "Idempotency-Key", "same"},
		"a rejoin": {"/v1/requests", `{"tool": "ship", "args": {}, "rejoin": true}`},
	} {
		var statuses []int
		for _, bearer := range []*stack.Stack{cy, dot, s, cyElsewhere} {
			statuses = append(statuses, bearer.Send(http.MethodPost, ask[0], ask[1], ask[2:]...).Status)
		}
		expect(t, name, statuses, []int{201, 201, 201, 200})
	}

	// Cy's grant covers nobody else's calls, and nobody else's rejection ends it.
	granted := cy.Ask("label", "{}")
	card := cy.Card(granted.ID)
	s.Check(s.Cy.Press(card, card.Buttons()[len(card.Buttons())-1]))
	s.Eventually("the grant", func() bool { return cy.Ask("label", "{}").Status == "approved" })
	dots := dot.Ask("label", "{}")
	expect(t, "Dot's call", dots.Status, "pending")
	expect(t, "a call in Cy's name", s.Ask("label", "{}", `"requester": "U0CY"`).Status, "pending")
	dot.Answer(s.Dot, dots.ID, "Reject", "No.")
	dot.Await(dots.ID, "rejected")
	next := cy.Ask("label", "{}")
	expect(t, "Cy's next call", next.Status, "approved")

	s.Reload(stack.Defaults) // with no users left, the API key still sees nothing of theirs
	expectHidden(t, s, "/v1/requests/{id}", next.ID)
}

type bearerTransport string

func (key bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func connect(s *stack.Stack, wait string) (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: s.URL + "/mcp?wait=" + wait, HTTPClient: &http.Client{Transport: bearerTransport(s.Key)}, MaxRetries: -1}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(s.Context(), transport, nil)
	if err == nil {
		s.T.Cleanup(func() { _ = session.Close() })
	}
	return session, err
}

func refund(s *stack.Stack, session *mcp.ClientSession) string {
	result, err := session.CallTool(s.Context(), &mcp.CallToolParams{Name: "refund", Arguments: map[string]any{}})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func serveShop(t *testing.T) string {
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop() }, nil))
	t.Cleanup(server.Close)
	return fmt.Sprintf("servers: {shop: {url: %q}}\n", server.URL)
}

func TestAPersonalKeyActsForItsPersonOnlyThroughMCP(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team + "    servers: [shop]\n" + serveShop(t)})
	cy, dot := logIn(s, s.Cy), logIn(s, s.Dot)
	sessionOf := func(bearer *stack.Stack, wait string) *mcp.ClientSession {
		session, err := connect(bearer, wait)
		s.Check(err)
		return session
	}
	cys := sessionOf(cy, "0s")
	s.Contains(refund(s, cys), "pending")
	r := awaitPending(cy)
	expect(t, "who asks", askerOf(cy, r.ID), asker{"billing", "U0CY", true})
	cy.Click(s.Cy, r.ID, "Approve")
	cy.Await(r.ID, "approved")

	const hello = `{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}}`
	cysSession := cy.Send(http.MethodPost, "/mcp", hello).Header.Get("Mcp-Session-Id")
	for _, other := range []*stack.Stack{dot, s} {
		const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund", "arguments": {}}}`
		inCysSession := other.Send(http.MethodPost, "/mcp?wait=0s", call, "Mcp-Session-Id", cysSession).Body
		for _, told := range []string{inCysSession, refund(s, sessionOf(other, "0s"))} {
			s.Contains(told, "pending")
			s.Lacks(told, r.ID)
		}
	}
	expect(t, "the result", refund(s, cys), "Refunded.")

	// A revocation ends a call that waits, so a later approval runs nothing.
	waiting, told := sessionOf(cy, "10m"), make(chan string)
	go func() { told <- refund(s, waiting) }()
	r = awaitPending(cy)
	card := cy.Card(r.ID)
	s.Contains(press(s, s.Cy, s.Slash(s.Cy, "/gatepost keys"), "Revoke"), "revoked")
	s.Check(s.Cy.Click(card, "Approve"))
	s.Lacks(<-told, "Refunded")
	logIn(s, s.Cy).Await(r.ID, "approved")
}

func TestARunStartedWithAPersonalKeyIsThatPersons(t *testing.T) {
	t.Parallel()
	model := httptest.NewServer(modelsim.New(func(modelsim.Request) modelsim.Turn {
		return modelsim.Turn{Calls: []modelsim.Call{{Name: "refund", Args: "{}"}}}
	}))
	t.Cleanup(model.Close)
	hosted := fmt.Sprintf("    servers: [shop]\n    model: {name: scripted, base_url: %q, api_key: FAKE}\n", model.URL)
	s := stack.Start(t, stack.Options{Config: team + hosted + serveShop(t)})
	cy, dot := logIn(s, s.Cy), logIn(s, s.Dot)
	start := func(bearer *stack.Stack) (run struct{ ID string }) {
		reply := bearer.Send(http.MethodPost, "/v1/runs", `{"input": "Refund it."}`, "Idempotency-Key", "same")
		expect(t, reply.Body, reply.Status, http.StatusCreated)
		s.Check(json.Unmarshal([]byte(reply.Body), &run))
		return run
	}
	cys, dots := start(cy), start(dot)
	r, other := awaitPending(cy), awaitPending(dot)
	expect(t, "who asks", askerOf(cy, r.ID), asker{"billing", "U0CY", true})
	expectHidden(t, dot, "/v1/runs/{id}", cys.ID)
	expectHidden(t, s, "/v1/runs/{id}", cys.ID)
	expectHidden(t, dot, "/v1/requests/{id}", r.ID)
	cy.Click(s.Cy, r.ID, "Approve")
	cy.Await(r.ID, "succeeded")
	dot.Call(http.MethodPost, "/v1/runs/"+dots.ID+"/stop", "", new(any))
	dot.Await(other.ID, "cancelled")

	if _, err := connect(cy, "0s"); err == nil {
		t.Error("a hosted agent's user reached its servers without its model")
	}
	_, err := s.Cy.DM("Refund it.")
	s.Check(err)
	fromSlack := awaitPending(s)
	expect(t, "who asks", askerOf(s, fromSlack.ID), asker{"billing", "U0CY", true})
	s.Card(fromSlack.ID, slacksim.Says("(verified)"))

	// The API key gives that run an order, so Cy is no longer the one to ask.
	var call struct {
		RunID string `json:"run_id"`
	}
	s.Call(http.MethodGet, "/v1/requests/"+fromSlack.ID, "", &call)
	steered := s.Send(http.MethodPost, "/v1/runs/"+call.RunID+"/messages", `{"input": "Refund mine."}`, "Idempotency-Key", "steer")
	expect(t, steered.Body, steered.Status, http.StatusOK)
	s.Click(s.Cy, fromSlack.ID, "Approve")
	s.Await(fromSlack.ID, "succeeded")
	next := awaitPending(s)
	expect(t, "who asks", askerOf(s, next.ID), asker{"billing", "U0CY", false})
	s.Card(next.ID, slacksim.Says("a program has also given the agent orders"), slacksim.Says("the default approvers are asked"))
}
