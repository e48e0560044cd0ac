package gatepost_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/testkit/apitest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func TestAnAllowedCallTakesTwoRoundTrips(t *testing.T) {
	h := start(t)
	key, err := gatepost.Do(t.Context(), h.client, gatepost.Call{Tool: "get_order", Reason: "why"}, map[string]any{"q": "<&>"},
		func(ctx context.Context, _ map[string]any) (string, error) { return gatepost.IdempotencyKey(ctx), nil })
	r := h.ended(request.Succeeded, 0)
	if err != nil || key != r.ID || h.trips.Load() != 2 {
		t.Errorf("got %q, %v in %d trips", key, err, h.trips.Load())
	}
	if string(r.Args) != `{"q":"<&>"}` || r.Reason != "why" || r.Requester != "sam@example.com" || string(r.Output) != `"`+r.ID+`"` {
		t.Errorf("stored %s for %s, with the output %s", r.Args, r.Requester, r.Output)
	}
}

func TestTheEditRunsWithItsDigits(t *testing.T) {
	h := start(t)
	const edit = `{"id":9007199254740993,"rate":0.10}`
	got, err := gatepost.Do(t.Context(), h.client, h.edited(edit), any(nil), func(_ context.Context, args any) (any, error) { return args, nil })
	if err != nil || got.(map[string]any)["id"] != json.Number("9007199254740993") {
		t.Errorf("got %v, %v", got, err)
	}
	if output := h.ended(request.Succeeded, 0).Output; string(output) != edit {
		t.Errorf("reported %s", output)
	}
}

func TestAnEditThatDoesNotFitNeverRuns(t *testing.T) {
	h := start(t)
	_, err := h.do(h.edited(`{"id":7,"amount":40,"dry_run":true}`))
	wantError(t, err, nil, "dry_run")
	if output := h.ended(request.Failed, 0).Output; !strings.Contains(string(output), "did not run") {
		t.Errorf("reported %s", output)
	}
}

func TestOnChangeTellsOfDeliveryAndTheEdit(t *testing.T) {
	testenv.SkipIfShort(t, "a wait of a second or more")
	h := start(t)
	var heard []string
	got, err := h.do(gatepost.Call{Tool: "refund", OnChange: func(r *gatepost.Request) {
		switch {
		case r.Decision != nil:
			heard = append(heard, string(r.Decision.Args))
		case r.DeliveryError != "":
			heard = append(heard, r.DeliveryError)
			h.Must(h.Edit(t.Context(), apitest.Click(r.ID, ""), []byte(`{"id":7,"amount":4}`), true))
		default:
			heard = append(heard, string(r.Status))
			h.Must(nil, h.SetDeliveryError(t.Context(), r.ID, "channel_not_found"))
		}
	}})
	if err != nil || got.Amount != 4 || !slices.Equal(heard, []string{"pending", "channel_not_found", `{"id":7,"amount":4}`}) {
		t.Errorf("got %v, %v after %q", got, err, heard)
	}
}

func TestRefusalsAreTypedAndRunNothing(t *testing.T) {
	for want, prepare := range map[error]func(*harness) (call gatepost.Call, message string){
		gatepost.ErrRejected:  func(h *harness) (gatepost.Call, string) { return h.gated(h.Reject, "too much"), "too much" },
		gatepost.ErrResponded: func(h *harness) (gatepost.Call, string) { return h.gated(h.Respond, "use credit"), "use credit" },
		gatepost.ErrExpired:   func(*harness) (gatepost.Call, string) { return gatepost.Call{Tool: "expiring"}, "" },
		gatepost.ErrCancelled: func(h *harness) (gatepost.Call, string) {
			return h.gated(func(ctx context.Context, click request.Click) (*request.Request, error) {
				_, err := h.client.Cancel(ctx, click.RequestID)
				return nil, err
			}, ""), ""
		},
		gatepost.ErrLapsed: func(h *harness) (gatepost.Call, string) {
			h.Must(nil, h.Freeze(h.t.Context(), apitest.Approver, ""))
			call := h.gated(h.Approve, "")
			call.Tool = "lapsing"
			return call, ""
		},
	} {
		t.Run(want.Error(), func(t *testing.T) {
			if errors.Is(want, gatepost.ErrExpired) || errors.Is(want, gatepost.ErrLapsed) {
				testenv.SkipIfShort(t, "a wait of a second or more")
			}
			h := start(t)
			call, message := prepare(h)
			_, err := h.do(call)
			wantError(t, err, want, message)
			refusal, _ := errors.AsType[*gatepost.StatusError](err)
			if h.ended(request.Status(refusal.Request.Status), 0); refusal.Message != message {
				t.Errorf("the message is %q", refusal.Message)
			}
		})
	}
}

func TestOneKeyRunsOnce(t *testing.T) {
	h := start(t)
	call := gatepost.Call{Tool: "get_order", Key: "k"}
	var racers sync.WaitGroup
	for range 20 {
		racers.Go(func() {
			if got, err := h.do(call); got.Amount != 40 && !errors.Is(err, gatepost.ErrClaimed) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	racers.Wait()
	if got, err := h.do(call); err != nil || got.Amount != 40 {
		t.Errorf("the stored result is %v, %v", got, err)
	}
	_, err := gatepost.Do(t.Context(), h.client, call, order{Amount: 41}, h.echo)
	if refusal, ok := errors.AsType[*gatepost.APIError](err); !ok || refusal.Code != "key_reused" {
		t.Errorf("other arguments gave %v", err)
	}
	h.ended(request.Succeeded, 1)
}

func TestAFailureIsReportedAndNotRepeated(t *testing.T) {
	h := start(t)
	call, declined := gatepost.Call{Tool: "get_order", Key: "k"}, errors.New("card declined")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := gatepost.Do(ctx, h.client, call, order{ID: 7, Amount: 40}, func(ctx context.Context, _ order) (order, error) {
		cancel()
		<-ctx.Done()
		return order{}, declined
	})
	wantError(t, err, declined, "")
	_, err = h.do(call)
	wantError(t, err, gatepost.ErrFailed, "card declined")
	h.ended(request.Failed, 0)
}

func TestAPanicIsReportedAndGoesOn(t *testing.T) {
	h := start(t)
	defer func() {
		if cause := recover(); cause != "boom" {
			t.Errorf("recovered %v", cause)
		}
		h.ended(request.Failed, 0)
	}()
	_, _ = gatepost.Do(t.Context(), h.client, gatepost.Call{Tool: "get_order"}, order{}, func(context.Context, order) (int, error) { panic("boom") })
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }

func TestSuccessIsReportedWhateverTheOutput(t *testing.T) {
	for name, output := range map[string]any{
		"too large": strings.Repeat("x", 5<<20), "a channel": make(chan int), "panics": explosive{},
		"refused": json.RawMessage(`{"a":1,"a":2}`),
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			do := func() (any, error) {
				return gatepost.Do(t.Context(), h.client, gatepost.Call{Tool: "get_order", Key: "k"}, order{},
					func(context.Context, order) (any, error) { h.runs.Add(1); return output, nil })
			}
			if got, err := do(); got == nil || err != nil {
				t.Fatalf("got a %T, %v", got, err)
			}
			_, err := do()
			wantError(t, err, gatepost.ErrNoOutput, "")
			h.ended(request.Succeeded, 1)
		})
	}
}

func TestAFunctionThatCannotTellLeavesItToAPerson(t *testing.T) {
	h := start(t)
	call := gatepost.Call{Tool: "slow", Key: "k"}
	var id string
	_, err := gatepost.Do(t.Context(), h.client, call, order{ID: 7, Amount: 40}, func(ctx context.Context, _ order) (order, error) {
		id = gatepost.IdempotencyKey(ctx)
		return order{}, fmt.Errorf("the bank timed out: %w", gatepost.ErrUnknown)
	})
	wantError(t, err, gatepost.ErrUnknown, "the bank")
	_, err = h.do(call)
	wantError(t, err, gatepost.ErrUnknown, "cannot tell how it ended")

	click := apitest.Click(id, "")
	click.Attempt = 1
	h.Must(h.Settle(t.Context(), click, true))
	_, err = h.do(call)
	wantError(t, err, gatepost.ErrNoOutput, "")
	h.ended(request.Succeeded, 0)
}

func TestGivingUpWithdrawsOnlyWhatCannotBeResumed(t *testing.T) {
	for key, want := range map[string]request.Status{"": request.Cancelled, "k": request.Pending} {
		t.Run(string(want), func(t *testing.T) {
			h := start(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := gatepost.Do(ctx, h.client, gatepost.Call{Tool: "refund", Key: key, OnChange: func(*gatepost.Request) { cancel() }}, order{}, h.echo)
			wantError(t, err, context.Canceled, "")
			h.ended(want, 0)
		})
	}
}

func TestTheStepsOneByOne(t *testing.T) {
	h := start(t)
	ctx := t.Context()
	r, err := h.client.Ask(ctx, gatepost.Call{Tool: "refund"}, order{ID: 7})
	if err != nil {
		t.Fatal(err)
	}
	_, err = h.client.Claim(ctx, r.ID, "first")
	if refusal, ok := errors.AsType[*gatepost.APIError](err); !ok || refusal.RequestStatus != gatepost.Pending {
		t.Fatalf("an early claim gave %v", err)
	}
	h.Must(h.Approve(ctx, apitest.Click(r.ID, "")))
	if r, err = h.client.Wait(ctx, r.ID); err != nil || !slices.Equal(r.Decision.By, []string{apitest.Approver.ID}) {
		t.Fatalf("got %+v, %v", r, err)
	}
	if claim, err := h.client.Claim(ctx, r.ID, "first"); err != nil || string(claim.Args) != `{"id":7,"amount":0}` {
		t.Fatalf("got %+v, %v", claim, err)
	}
	if r, err = h.client.Report(ctx, r.ID, "first", true, "done"); err != nil || string(r.Result.Output) != `"done"` {
		t.Fatalf("got %+v, %v", r, err)
	}
}
