package subject

import (
	"context"
	"encoding/json"
	"net/http"
	"os/exec"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
)

type floor struct {
	*rig.Redis
	url string
}

// Floor starts the command in bench/floor, on a Redis that is set as Gatepost's is.
func (s *Setup) Floor(ctx context.Context, r *rig.Rig) (Subject, error) {
	binary, err := s.build(ctx, "floor", "bench/floor")
	if err != nil {
		return nil, err
	}
	store, err := r.StartRedis(ctx, s.appendfsync())
	if err != nil {
		return nil, err
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return nil, err
	}
	if _, err := r.Start(rig.Service, exec.Command(binary, addr, store.Addr)); err != nil {
		return nil, err
	}
	return floor{store, "http://" + addr}, rig.Listening(ctx, addr)
}

func (f floor) step(ctx context.Context, name, id string, body []byte) ([]byte, error) {
	answer, _, err := send(ctx, http.MethodPost, f.url+"/"+name+"/"+id, body)
	return answer, err
}

func (f floor) Cycles(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	return load.Repeat(ctx, plan, func(ctx context.Context, n int) (time.Duration, error) {
		return f.cycle(ctx, load.NewRefund(n), plan.Think)
	})
}

func (f floor) cycle(ctx context.Context, refund load.Refund, think time.Duration) (time.Duration, error) {
	if _, err := f.step(ctx, "create", refund.Order, refund.JSON()); err != nil {
		return 0, err
	}
	time.Sleep(think)
	decided := time.Now()
	if _, err := f.step(ctx, "decide", refund.Order, []byte(standin.Approver)); err != nil {
		return 0, err
	}
	var approved load.Refund
	args, err := f.step(ctx, "claim", refund.Order, nil)
	if err == nil {
		err = json.Unmarshal(args, &approved)
	}
	if err != nil {
		return 0, err
	}
	resume, receipt := time.Since(decided), approved.Pay()
	if _, err := f.step(ctx, "result", refund.Order, []byte(`{"paid":"`+receipt.Paid+`"}`)); err != nil {
		return 0, err
	}
	return resume, refund.Check(receipt)
}

func (f floor) Pend(ctx context.Context, count int) error {
	return load.Times(ctx, count, AtOnce, func(ctx context.Context, n int) error {
		refund := load.NewRefund(n)
		_, err := f.step(ctx, "create", refund.Order, refund.JSON())
		return err
	})
}
