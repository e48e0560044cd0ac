package hook

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// testCommand is no program, so nothing could come of it, and no sensible rule allows it.
const testCommand = "gatepost-hook-test"

const (
	proofTime = time.Minute
	// cardTime is how long the test call waits for its card before it is withdrawn.
	cardTime = 10 * time.Second
)

// Reach checks that the service takes the credential which the hook would send.
func Reach(ctx context.Context, lookup func(string) (string, bool)) error {
	client, err := connect(lookup)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_, err = client.Get(ctx, "req_"+strings.Repeat("0", 20))
	if refusal, ok := errors.AsType[*gatepost.APIError](err); ok && refusal.StatusCode == http.StatusNotFound && refusal.Code != "" {
		return nil
	}
	return err
}

// Prove hands a test call to a hook's command line, as the agent would. It
// withdraws the request once that waits, and says in a sentence how it was held.
func Prove(ctx context.Context, agent *Agent, commandLine string, lookup func(string) (string, bool)) (string, error) {
	if err := Reach(ctx, lookup); err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	input := rpc.Object{}.WithText("command", testCommand).WithText("description", "A test of the hook in "+agent.Title+". It needs no answer.")
	sent, _ := json.Marshal(message{
		Name: agent.Events[0], Session: "hook-test-" + rand.Text(), ToolUse: rand.Text(), Dir: dir, Tool: agent.shell, Input: input.JSON(),
	})
	e, err := agent.readEvent(bytes.NewReader(sent))
	if err != nil {
		return "", err
	}
	h, err := newHook(agent, e, lookup)
	if err != nil {
		return "", err
	}

	ctx, cancel := context.WithTimeout(ctx, proofTime)
	defer cancel()
	ended, withdrawn := make(chan struct{}), make(chan *gatepost.Request)
	go func() { withdrawn <- h.withdrawOnceHeld(ctx, ended) }()
	command := exec.CommandContext(ctx, "sh", "-c", commandLine)
	command.Stdin, command.WaitDelay = bytes.NewReader(sent), time.Second
	output, err := command.CombinedOutput()
	close(ended)

	switch r, output := <-withdrawn, strings.TrimSpace(string(output)); {
	case err != nil:
		return "", fmt.Errorf("the hook failed (%w): %s", err, output)
	case !strings.Contains(output, `"deny"`):
		return "", fmt.Errorf("the test command %s was allowed; if a rule allows every command, narrow it", testCommand)
	case r == nil && strings.Contains(output, cannotCheck):
		return "", fmt.Errorf("the hook answered %s", output)
	case r == nil:
		return "A test call was held, and refused.", nil
	case r.DeliveryError != "":
		return "", fmt.Errorf("the test call was held, but its card was not posted: %s", r.DeliveryError)
	default:
		return strings.TrimSpace("A test call was held for approval, and then withdrawn. " + r.Permalink), nil
	}
}

// withdrawOnceHeld waits for another process to make this call's request and for its card, and cancels it.
// It returns the request as it was, or nil if it saw none waiting.
func (h *hook) withdrawOnceHeld(ctx context.Context, hookEnded <-chan struct{}) (held *gatepost.Request) {
	call, args, _ := h.call() // the test call is valid
	call.Create = "never"
	for done := false; !done && pause.For(ctx, 100*time.Millisecond); {
		select {
		case <-hookEnded: // with a short wait, it leaves its request pending
			done = true
		default:
		}
		if r, err := h.client.Rejoin(ctx, call, args); err == nil && r.Status == gatepost.Pending {
			held, done = r, r.Permalink != "" || r.DeliveryError != "" || time.Since(r.CreatedAt) > cardTime
		}
	}
	if held != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		_, _ = h.client.Cancel(ctx, held.ID) // failing that, it expires
	}
	return held
}
