// Command temporal is the benchmark's worker and client for Temporal. It takes
// a load.Order on each line of its input, and answers with a load.Outcome.
//
//	temporal ADDRESS
package main

import (
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"os"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
)

const queue = "refunds"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: temporal ADDRESS")
	}
	log.Fatal(serve(context.Background(), os.Args[1]))
}

func serve(ctx context.Context, address string) error {
	engine, err := connect(ctx, address)
	if err != nil {
		return err
	}
	r := &refunds{engine: engine}
	// The default of two pollers of each kind could leave tasks waiting.
	w := worker.New(engine, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 4})
	w.RegisterWorkflow(r.Refund)
	w.RegisterActivity(r.Pay)
	if err := w.Start(); err != nil {
		return err
	}
	for orders := json.NewDecoder(os.Stdin); ; {
		var order load.Order
		if err := orders.Decode(&order); err != nil {
			return err
		}
		outcome, err := r.obey(ctx, order)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(outcome); err != nil {
			return err
		}
	}
}

// connect waits for the namespace, which a new server makes a moment after it listens.
func connect(ctx context.Context, address string) (client.Client, error) {
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	engine, err := client.NewLazyClient(client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(quiet)})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return engine, rig.Until(ctx, "Temporal's namespace", func() bool {
		_, err := engine.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		return err == nil
	})
}
