package limits

import (
	"bufio"
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

// begin sends a request's head, and waits until the service asks for its body.
func begin(s *stack.Stack, path, body string) (finish func() stack.Reply) {
	w := dial(s, head(s, "POST "+path, length(len(body)), "Expect: 100-continue"))
	response, err := http.ReadResponse(bufio.NewReader(w), nil)
	s.Check(err)
	defer response.Body.Close()
	equal(s.T, "the answer to the head", response.StatusCode, http.StatusContinue)
	return func() stack.Reply {
		_, _ = io.WriteString(w, body)
		return w.reply()
	}
}

func TestShutdownFinishesWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := serve(t, "", stack.Options{Config: w.config()})
	pending := r.Ask("refund", "{}").ID
	r.Card(pending)
	const polls = 50
	replies := poll(r.Stack, pending, polls)

	// Under way are a hosted agent's tool, a call through the gateway, and a body.
	release, helper := w.hold(), as(r.Stack, stack.HelperKey)
	var run struct{ ID, Status string }
	helper.Call(http.MethodPost, "/v1/runs", `{"input": "call get_order {}"}`, &run)
	gateway := make(chan stack.Reply, 1)
	go func() { gateway <- throughGateway(r.Stack, "get_order", "{}") }()
	r.Eventually("both tools to run", func() bool { return w.holding.Load() == 2 })
	finishBody := begin(r.Stack, "/v1/requests", `{"tool": "late", "args": {}}`)
	equal(t, "/readyz before", r.Send(http.MethodGet, "/readyz", "").Status, http.StatusOK)

	r.Check(r.process.Signal(syscall.SIGTERM))
	for range polls {
		r.Contains((<-replies).Body, `"status":"pending"`)
	}
	if ready := r.Send(http.MethodGet, "/readyz", ""); ready.Status == http.StatusOK {
		t.Error("a replica that is shutting down says that it is ready")
	}
	equal(t, "exits while the tools run", len(r.exit), 0)
	equal(t, "the late body's answer", finishBody().Status, http.StatusCreated)
	release()
	r.Contains((<-gateway).Body, "canary-output")
	equal(t, "the exit status", <-r.exit, 0)

	// The next replica finds both results stored, and does what was left.
	r.Use(r.AddReplica())
	helper = as(r.Stack, stack.HelperKey)
	equal(t, "the hosted agent's results", len(helper.List("status=succeeded")), 1)
	equal(t, "the gateway's results", len(r.List("status=succeeded")), 1)
	r.Message("C0APPROVALS", slacksim.Says("late"))
	r.Eventually("the run to succeed", func() bool {
		helper.Call(http.MethodGet, "/v1/runs/"+run.ID, "", &run)
		return run.Status == "succeeded"
	})
}
