package subject

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// Cycles stops its clock only when every card says that its call has succeeded.
func (g *Gatepost) Cycles(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, plan.For+waitLimit)
	defer cancel()
	start := time.Now()
	outcome, err := load.Repeat(ctx, plan, func(ctx context.Context, n int) (time.Duration, error) {
		return g.cycle(ctx, n, plan.Think)
	})
	if err == nil {
		err = g.AwaitUpdates(ctx)
	}
	outcome.Elapsed = time.Since(start)
	return outcome, err
}

func (g *Gatepost) cycle(ctx context.Context, n int, think time.Duration) (time.Duration, error) {
	var clicked, resumed time.Time
	sides, ctx := errgroup.WithContext(ctx)
	approve := func(id string) error {
		card, err := g.Slack.Take(ctx, id)
		if err != nil {
			return err
		}
		g.Slack.Watch(card, "Succeeded")
		click := card.Click()
		time.Sleep(think)
		clicked = time.Now()
		_, err = g.replica(n+1).deliver(ctx, click)
		return err
	}
	var asked sync.Once
	call := sdk.Call{Tool: standin.GatedTool, OnChange: func(r *sdk.Request) {
		asked.Do(func() { sides.Go(func() error { return approve(r.ID) }) })
	}}
	sides.Go(func() error {
		refund := load.NewRefund(n)
		receipt, err := sdk.Do(ctx, g.replica(n).agent, call, refund, func(_ context.Context, approved load.Refund) (load.Receipt, error) {
			resumed = time.Now()
			return approved.Pay(), nil
		})
		if err != nil {
			return err
		}
		return refund.Check(receipt)
	})
	if err := sides.Wait(); err != nil {
		return 0, err
	}
	if resumed.Before(clicked) {
		return 0, fmt.Errorf("call %d ran before it was approved", n)
	}
	return resumed.Sub(clicked), nil
}

func (r *Replica) deliver(ctx context.Context, d standin.Delivery) ([]byte, error) {
	answer, _, err := send(ctx, http.MethodPost, r.url+d.Path, d.Body, d.Headers...)
	return answer, err
}

// AwaitUpdates waits for every update to a card that Slack was told to watch for.
func (g *Gatepost) AwaitUpdates(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	if err := rig.Until(ctx, "cards to be updated", func() bool { return g.Slack.Watching() == 0 }); err != nil {
		return fmt.Errorf("%w; %d are left", err, g.Slack.Watching())
	}
	return nil
}

// Pending is a request that waits, and its card.
type Pending struct {
	ID      string
	Expires time.Time
	Card    standin.Card
	// Took is how long the API took to make it.
	Took time.Duration
}

// Ask makes the nth request, and waits for its card.
func (g *Gatepost) Ask(ctx context.Context, tool string, n int) (Pending, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	start := time.Now()
	r, err := g.replica(n).agent.Ask(ctx, sdk.Call{Tool: tool}, load.NewRefund(n))
	if err != nil {
		return Pending{}, err
	}
	p := Pending{ID: r.ID, Expires: r.ExpiresAt, Took: time.Since(start)}
	p.Card, err = g.Slack.Take(ctx, r.ID)
	return p, err
}

// Pend waits for each request's card.
func (g *Gatepost) Pend(ctx context.Context, count int) error {
	return load.Times(ctx, count, AtOnce, func(ctx context.Context, n int) error {
		_, err := g.Ask(ctx, standin.GatedTool, n)
		return err
	})
}

// Approve clicks on a card, and returns the time to the acknowledgement. AwaitUpdates shows that the click counted.
func (g *Gatepost) Approve(ctx context.Context, card standin.Card) (time.Duration, error) {
	g.Slack.Watch(card, "Approved")
	click, start := card.Click(), time.Now()
	_, err := g.Replicas[0].deliver(ctx, click)
	return time.Since(start), err
}
