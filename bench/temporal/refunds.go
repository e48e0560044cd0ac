package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
)

const approval = "approval"

// refunds is both sides of a cycle. They share a process, so the approver learns for free that a workflow waits.
type refunds struct {
	engine client.Client
	// waiting and resumed hold, by order, a chan time.Time that the worker sends on.
	waiting, resumed sync.Map
	retries          atomic.Int64
}

func expect(events *sync.Map, order string) <-chan time.Time {
	happened := make(chan time.Time, 1)
	events.Store(order, happened)
	return happened
}

// announce tells only the first time, so a replay changes nothing.
func announce(events *sync.Map, order string) {
	if happened, ok := events.LoadAndDelete(order); ok {
		happened.(chan time.Time) <- time.Now()
	}
}

// Refund is the workflow: a signal, and then one activity. It sets no timer for a deadline.
func (r *refunds) Refund(ctx workflow.Context, refund load.Refund) (receipt load.Receipt, err error) {
	announce(&r.waiting, refund.Order)
	workflow.GetSignalChannel(ctx, approval).Receive(ctx, nil)
	err = workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, 3*time.Second), r.Pay, refund).Get(ctx, &receipt)
	return receipt, err
}

// Pay is the activity.
func (r *refunds) Pay(ctx context.Context, refund load.Refund) (load.Receipt, error) {
	announce(&r.resumed, refund.Order)
	r.retries.Add(int64(activity.GetInfo(ctx).Attempt - 1))
	return refund.Pay(), nil
}

func (r *refunds) obey(ctx context.Context, order load.Order) (load.Outcome, error) {
	if order.Pend > 0 {
		return load.Outcome{}, load.Times(ctx, order.Pend, order.Workers, func(ctx context.Context, n int) error {
			_, err := r.ask(ctx, load.NewRefund(n))
			return err
		})
	}
	outcome, err := load.Repeat(ctx, order.Plan, func(ctx context.Context, n int) (time.Duration, error) {
		return r.cycle(ctx, load.NewRefund(n), order.Think)
	})
	outcome.Retries = int(r.retries.Swap(0))
	return outcome, err
}

// ask starts a workflow, eagerly as that saves it a trip through the queue, and waits until it waits.
func (r *refunds) ask(ctx context.Context, refund load.Refund) (client.WorkflowRun, error) {
	waiting := expect(&r.waiting, refund.Order)
	run, err := r.engine.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: refund.Order, TaskQueue: queue, EnableEagerStart: true}, r.Refund, refund)
	if err == nil {
		<-waiting
	}
	return run, err
}

func (r *refunds) cycle(ctx context.Context, refund load.Refund, think time.Duration) (time.Duration, error) {
	run, err := r.ask(ctx, refund)
	if err != nil {
		return 0, err
	}
	time.Sleep(think)
	resumed, decided := expect(&r.resumed, refund.Order), time.Now()
	if err := r.engine.SignalWorkflow(ctx, run.GetID(), run.GetRunID(), approval, "U0ANA"); err != nil {
		return 0, err
	}
	var receipt load.Receipt
	if err := run.Get(ctx, &receipt); err != nil {
		return 0, err
	}
	return (<-resumed).Sub(decided), refund.Check(receipt)
}
