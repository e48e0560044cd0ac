//go:build linux

package faults

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// workerVariable makes the test binary a worker, and gives it the service's address.
const workerVariable = "GATEPOST_TEST_WORKER"

// task tells a worker to run a call, if Gatepost lets it.
type task struct {
	Serial      int
	Agent, Tool string
	Args        refund
	// ID is set for a request of a batch, which its own key cannot find.
	ID string
	// The tool takes this long both before and after it acts, unless it fails at once.
	Takes time.Duration
	Fails bool
}

// news is a line that a worker prints: the tool has begun, has acted, or the task is over.
// The lines with an Effect are the ledger, and a pipe keeps them through a kill.
type news struct {
	Serial int
	Effect *refund `json:",omitempty"`
	Over   bool    `json:",omitempty"`
}

// work is a worker's main function. It runs tasks through the Go SDK until its input ends.
func work(url string) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	clients, web := map[string]*gatepost.Client{}, newHTTPClient()
	for input := json.NewDecoder(os.Stdin); ; {
		var t task
		if input.Decode(&t) != nil {
			return
		}
		if clients[t.Agent] == nil {
			clients[t.Agent], _ = gatepost.New(gatepost.Options{URL: url, APIKey: secretOf(t.Agent), HTTPClient: web})
		}
		client := clients[t.Agent]
		tasks.Go(func() {
			defer tell(news{Serial: t.Serial, Over: true})
			if t.ID != "" {
				t.claimAndRun(ctx, client)
				return
			}
			_, _ = gatepost.Do(ctx, client, gatepost.Call{Tool: t.Tool, Key: t.Args.Order}, t.Args, t.tool)
		})
	}
}

func tell(n news) { _ = json.NewEncoder(os.Stdout).Encode(n) }

// tool ignores the end of its lease, as a careless one would.
func (t task) tool(_ context.Context, args refund) (string, error) {
	if t.Fails {
		return "", errors.New("the bank said no")
	}
	tell(news{Serial: t.Serial})
	time.Sleep(t.Takes)
	tell(news{Serial: t.Serial, Effect: &args})
	time.Sleep(t.Takes)
	return "refunded", nil
}

func (t task) claimAndRun(ctx context.Context, client *gatepost.Client) {
	if _, err := client.Wait(ctx, t.ID); err != nil {
		return
	}
	// It claims whatever the decision was: refusing is the service's job.
	claimant := rand.Text()
	claim, err := client.Claim(ctx, t.ID, claimant)
	if err != nil {
		return
	}
	var args refund
	if err = json.Unmarshal(claim.Args, &args); err == nil {
		_, err = t.tool(ctx, args)
	}
	_, _ = client.Report(ctx, t.ID, claimant, err == nil, nil)
}
