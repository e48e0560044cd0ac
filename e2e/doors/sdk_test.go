package doors

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

type refund struct {
	Order  string `json:"order"`
	Amount int    `json:"amount"`
}

// TestGoSDKRefund is also its own agent: the scenario starts this test again, with a ledger.
func TestGoSDKRefund(t *testing.T) {
	if ledger := os.Getenv("LEDGER"); ledger != "" {
		fmt.Println(refundThroughSDK(t.Context(), ledger))
		return
	}
	doortest.Run(t, doortest.Door{Command: func(*stack.Stack) *exec.Cmd { return exec.Command(os.Args[0], "-test.run=^TestGoSDKRefund$") }})
}

func refundThroughSDK(ctx context.Context, ledger string) (refund, error) {
	client, err := gatepost.New(gatepost.Options{})
	if err != nil {
		return refund{}, err
	}
	call := gatepost.Call{Tool: "refund", Key: os.Getenv("CALL_ID")}
	return gatepost.Do(ctx, client, call, refund{"A-1042", 80}, func(_ context.Context, r refund) (refund, error) {
		file, err := os.OpenFile(ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return r, err
		}
		defer file.Close()
		_, err = fmt.Fprintln(file, r.Order, r.Amount)
		return r, err
	})
}
