package agent_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

var firstMessage = agent.Heard{Agent: "clerk", Thread: thread, TS: "1.000", From: "UASKER", Text: "Go"}

// crashScenario is a run that a process is killed in.
type crashScenario struct {
	keys   []string
	script func() modelsim.Script
	// act does what people would do next, judging only by what is stored. It
	// returns the run whose success ends the scenario.
	act func(r *replica, id string) string
	// requests and replies are how many there are in the end, and calls how many of the requests ran on the shop.
	requests, calls, replies int
	// stride is 1 to kill before and after each commit, and 2 for only after.
	stride int
}

var crashScenarios = map[string]crashScenario{
	"calls": {
		requests: 2, calls: 2, replies: 2, stride: 1, act: approveAll,
		script: func() modelsim.Script {
			var asked atomic.Int32
			return func(r modelsim.Request) modelsim.Turn {
				n := asked.Add(1) // a model that is asked again answers differently
				return calling(call("lookup", n), call("refund", n))(r)
			}
		},
	},
	"plan, queue, delegate and review": {
		keys:     []string{"plan_first: true", "subagents: deputy", "review_output: true"},
		requests: 5, calls: 2, replies: 1, stride: 2,
		script: func() modelsim.Script { return playing(calls(proposal), calls(queuedCall, delegation)) },
		act: func(r *replica, id string) string {
			reviews := slices.DeleteFunc(r.requests(id, ""), func(r *request.Request) bool { return r.Tool != request.ReviewOutput })
			if len(reviews) == 1 && reviews[0].Status == request.Pending {
				must(r.gate.Reject(context.Background(), click(reviews[0], "Again.")))
			}
			for _, asked := range r.everyRequest(request.Pending) {
				if asked.Tool != request.ReviewOutput || len(reviews) == 2 {
					must(r.gate.Approve(context.Background(), click(asked, "")))
				}
			}
			return id
		},
	},
	"take turns and rewind": {
		keys:     []string{"turn_taking: true"},
		requests: 3, calls: 2, replies: 2, stride: 2,
		script: func() modelsim.Script { return playing(calls(call("lookup", 1)), calls(call("refund", 1))) },
		act: func(r *replica, id string) string {
			ctx := context.Background()
			if run := must(r.host.Get(ctx, id)); run.Status == agent.Waiting && run.Steps == 2 || run.Status == agent.Stopped {
				fork, _, err := r.host.Rewind(ctx, agent.Rewind{RunID: id, By: asker, Key: "k", Step: 2, Correction: "Again."})
				id = must(fork, err).ID
				check(r.host.StatusPosted(ctx, id, request.Message{Channel: "CTEAM", TS: "9.000"}))
				for _, asked := range r.requests(id, request.Pending) {
					must(r.gate.Approve(ctx, click(asked, "")))
				}
			}
			if must(r.host.Get(ctx, id)).Status == agent.Paused {
				must(r.host.Resume(ctx, id, asker))
			}
			return id
		},
	},
}

func TestMain(m *testing.M) {
	if moment, err := strconv.Atoi(os.Getenv("DIE_AT")); err == nil {
		runUntilKilled(crashScenarios[os.Getenv("SCENARIO")], moment)
		return
	}
	m.Run()
}

// Between two commits a process changes nothing but the world outside, so a
// kill just before and just after each one stands for a kill at any line.
func TestAKillAtAnyMomentLosesNothingAndRunsNothingTwice(t *testing.T) {
	testenv.SkipIfShort(t, "a process for each commit")
	for name, scenario := range crashScenarios {
		t.Run(name, func(t *testing.T) {
			// A process that is never killed says how many moments there are.
			output, err := scenario.world(t).doom(name, 0)
			moments := must(strconv.Atoi(must(output, err)))
			for moment := scenario.stride; moment <= moments; moment += scenario.stride {
				t.Run(strconv.Itoa(moment), func(t *testing.T) {
					w := scenario.world(t)
					// The count varies by a few commits, with the order of the jobs.
					if output, err := w.doom(name, moment); err != nil && output != "" || err == nil && moment < moments/2 {
						t.Fatalf("the process ended with %v: %s", err, output)
					}
					scenario.finish(w)
				})
			}
		})
	}
}

func (s crashScenario) world(t *testing.T) *world {
	return newIdleWorld(t, s.script(), append(with(s.keys...), "lease: 30s", "lease: 1s")...)
}

func (w *world) doom(scenario string, moment int) (output string, err error) {
	doomed := exec.Command(os.Args[0])
	doomed.Env = []string{"SCENARIO=" + scenario, fmt.Sprint("DIE_AT=", moment), "REDIS=" + w.redis, "CONFIG=" + w.yaml, "GOCOVERDIR=" + w.t.TempDir()}
	written, err := doomed.CombinedOutput()
	return string(written), err
}

// finish takes the scenario to its end on another replica.
func (s crashScenario) finish(w *world) {
	ctx := w.t.Context()
	w.reload("lease: 1s", "lease: 30s")
	id := must(w.host.Hear(ctx, firstMessage)).ID // Slack delivers it again
	w.schedule(w.replica)
	var run *agent.Run
	testenv.Eventually(w.t, "the run to succeed", func() bool {
		for _, lost := range w.everyRequest(request.Unknown) {
			if lost.Server == "" {
				continue // the host knows what became of a plan or an answer
			}
			if slices.Contains(w.calls(), lost.Tool+" "+string(lost.Args)) {
				_, _ = w.gate.Settle(ctx, click(lost, ""), true) // a late result may come first
			} else {
				_, _ = w.gate.Retry(ctx, click(lost, ""))
			}
		}
		run = must(w.host.Get(ctx, s.act(w.replica, id)))
		return run.Status == agent.Succeeded
	})

	var succeeded []string
	requests := w.everyRequest("")
	for _, r := range requests {
		if r.Server != "" && r.Status == request.Succeeded {
			succeeded = append(succeeded, r.Tool+" "+string(r.Args))
		}
	}
	w.wantCalls(succeeded...)
	if len(requests) != s.requests || len(succeeded) != s.calls || len(run.Replies) != s.replies {
		w.t.Errorf("made %d requests, ran %q, and replied %+v", len(requests), succeeded, run.Replies)
	}
}

func approveAll(r *replica, id string) string {
	for _, asked := range r.everyRequest(request.Pending) {
		must(r.gate.Approve(context.Background(), click(asked, "")))
	}
	return id
}

// runUntilKilled plays a scenario, and dies just before commit n if moment is
// 2n-1, or just after it if moment is 2n. If it lives, it prints its count of moments.
func runUntilKilled(s crashScenario, moment int) {
	ctx := context.Background()
	today := must(config.Parse("gatepost.yaml", []byte(os.Getenv("CONFIG")), nil))
	var moments atomic.Int32
	redis := deadlyProxy(strings.TrimPrefix(os.Getenv("REDIS"), "redis://"), &moments, int32(moment))
	r := must(openReplica("redis://"+redis, func() *config.File { return today }, slog.Default()))
	id := must(r.host.Hear(ctx, firstMessage)).ID
	for last := id; must(r.host.Get(ctx, last)).Status != agent.Succeeded; last = s.act(r, id) {
		for _, handler := range r.host.Jobs() {
			for _, run := range slices.Compact([]string{id, last}) {
				// Leases last no time, so that the next replica need not wait for a dead one's.
				for _, lease := range must(r.store.LeaseJobs(ctx, must(store.PartitionOf(run)), handler.Kind, 10, 0)) {
					must(r.store.FinishJob(ctx, lease, must(handler.Do(ctx, lease.Subject)), false))
				}
			}
		}
	}
	fmt.Print(moments.Load())
}

func deadlyProxy(redis string, moments *atomic.Int32, moment int32) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	pass := func() {
		if moments.Add(1) == moment {
			check(must(os.FindProcess(os.Getpid())).Kill())
			select {}
		}
	}
	go func() {
		for {
			client, server := must(listener.Accept()), must(net.Dial("tcp", redis))
			var committing atomic.Bool
			go relay(server, client, func(command []byte) {
				if bytes.Contains(command, []byte("\r\nHSET\r\n")) {
					pass()
					committing.Store(true)
				}
			})
			go relay(client, server, func([]byte) {
				if committing.Swap(false) {
					pass()
				}
			})
		}
	}()
	return listener.Addr().String()
}

func relay(to io.Writer, from io.Reader, see func([]byte)) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		see(buffer[:n])
		_, _ = to.Write(buffer[:n])
	}
}
