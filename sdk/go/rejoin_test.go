package gatepost_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func TestRejoinFindsARequestUntilItsAck(t *testing.T) {
	h := start(t)
	rejoin := func() string {
		r, err := h.client.Rejoin(t.Context(), gatepost.Call{Tool: "refund"}, order{ID: 7, Amount: 40})
		if err != nil {
			t.Fatal(err)
		}
		return r.ID
	}
	id := rejoin()
	if rejoin() != id {
		t.Fatal("the same call made a second request")
	}
	h.Must(h.Approve(t.Context(), apitest.Click(id, "")))
	if args, err := h.client.Release(t.Context(), id, "first"); err != nil || string(args) != `{"id":7,"amount":40}` {
		t.Fatalf("released %s, %v", args, err)
	}
	_, err := h.client.Release(t.Context(), id, "second")
	wantError(t, err, nil, "409")
	h.ended(request.Released, 0)

	if _, err := h.client.Ack(t.Context(), id); err != nil || rejoin() == id {
		t.Fatalf("the request was found after its ack: %v", err)
	}
}
