package doors

import (
	"context"
	"errors"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

const response = "I sent a voucher."

func startResponding(t *testing.T) *stack.Stack {
	t.Parallel()
	return stack.Start(t, stack.Options{Config: stack.Defaults + `rules: [{tools: ["*"], decisions: [approve, respond]}]`})
}

func TestExecPrintsAResponseAndRunsNothing(t *testing.T) {
	s := startResponding(t)
	p := start(s, gatepostExec(s, "--", "echo", "ran"))
	s.Answer(s.Ana, pending(s).ID, "Respond", response)
	equal(t, "the status", p.status(), 77)
	equal(t, "the output", p.stdout.String(), "")
	s.Contains(p.stderr.String(), "responded", response)
}

func TestHookDeniesWithAResponse(t *testing.T) {
	s := startResponding(t)
	hook := startHook(s, toolUse("make", "/a", "p1"), "claude-code")
	s.Answer(s.Ana, pending(s).ID, "Respond", response)
	s.Contains(hook.verdict(), "deny: ", "answered instead", response)
}

func TestGoSDKReturnsAResponseAndRunsNothing(t *testing.T) {
	s := startResponding(t)
	client, err := gatepost.New(gatepost.Options{URL: s.URL, APIKey: s.Key})
	s.Check(err)
	ended := make(chan error, 1)
	go func() {
		_, err := gatepost.Do(t.Context(), client, gatepost.Call{Tool: "refund"}, refund{"A-1042", 80},
			func(context.Context, refund) (any, error) { return nil, errors.New("it ran") })
		ended <- err
	}()
	s.Answer(s.Ana, pending(s).ID, "Respond", response)
	s.Eventually("Do to return", func() bool { return len(ended) > 0 })
	err = <-ended
	if refusal, _ := errors.AsType[*gatepost.StatusError](err); !errors.Is(err, gatepost.ErrResponded) || refusal.Message != response {
		t.Errorf("got %v, want the response", err)
	}
}
