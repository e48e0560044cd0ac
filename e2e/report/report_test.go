// Package report tests the report, its summary in Slack and the replay of a policy through the real binary.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/report/replay"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
	"github.com/gatepost-bot/gatepost/internal/testkit/gatetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestMain(m *testing.M) { stack.Main(m) }

const policy = stack.Defaults + `rules:
  - {name: tags, tools: tag, risk: soft_write}
  - {name: refunds, tools: refund, risk: irreversible, redact: card}
`

// run runs a command that must end with a status, and returns all that it printed.
func run(s *stack.Stack, status int, args ...string) string {
	s.T.Helper()
	stdout, stderr, got := s.Run(args...)
	if got != status {
		s.T.Fatalf("%q ended with %d, want %d:\n%s%s", args, got, status, stdout, stderr)
	}
	return stdout + stderr
}

func write(s *stack.Stack, name, text string) {
	s.Check(os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
}

func TestFromClicksToAReportAPastedRuleAndItsReplay(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Config: policy})
	// Slack takes one card a second, so most of the approvals are made without it.
	gatetest.Open(t, s.RedisURL, policy).ApproveMany(suggest.Needed-1, gatetest.Call("tag", `{}`))
	s.Use(s.AddReplica())
	tag, edited, rejected := s.Ask("tag", `{}`), s.Ask("refund", `{"amount":900}`), s.Ask("refund", `{"amount":5,"card":"4242-4242"}`)
	s.Click(s.Ana, tag.ID, "Approve")
	s.Edit(s.Ben, edited.ID, "amount", "90")
	s.Answer(s.Ben, rejected.ID, "Reject", "Refunded already.")
	s.Await(rejected.ID, "rejected")

	var r report.Report
	s.Check(json.Unmarshal([]byte(run(s, 0, "report", "--json")), &r))
	if got := fmt.Sprint(r.Total.Asked, r.Total.Approved, r.Total.Edited, r.Total.Rejected, len(r.Approvers), len(r.Suggestions)); got != "61 59 1 1 2 1" {
		t.Fatalf("got %s in %+v", got, r)
	}
	suggestion := r.Suggestions[0]
	s.Contains(run(s, 0, "report", "--since", "1h"), "Ben Example", "59 of 59 calls of tag", suggestion.YAML)
	run(s, 0, "report", "--html", "report.html")
	page, err := os.ReadFile(filepath.Join(s.Dir, "report.html"))
	s.Check(err)
	s.Contains(string(page), "<!doctype html>", "59 of 59 calls of tag")
	s.Contains(run(s, 0, "report", "--until", "1h"), "No calls were made.")
	s.Lacks(string(page), "retention")
	s.Contains(run(s, 0, "report", "--since", "31d"), "further back than the config's retention")
	s.Contains(run(s, 1, "report", "--since", "yesterday"), "--since", "30d")

	write(s, "new.yaml", strings.Join(slices.Insert(strings.SplitAfter(policy, "\n"), suggestion.Line-1, suggestion.YAML), ""))
	s.Lacks(run(s, 0, "policy", "check", "new.yaml"), "unreachable")
	var result replay.Result
	s.Check(json.Unmarshal([]byte(run(s, 0, "policy", "replay", "new.yaml", "--json")), &result))
	if want := (replay.Cards{Before: 61, After: 2, Fewer: suggestion.FewerCards}); result.Cards != want {
		t.Errorf("got %+v, want %+v", result.Cards, want)
	}

	write(s, "lax.yaml", stack.Defaults+`rules: [{tools: refund, when: args.amount < 100, action: allow}]`)
	out := run(s, 2, "policy", "replay", "lax.yaml")
	s.Contains(out, "would let through 1 call", rejected.ID, "Ben Example: Refunded already.")
	s.Lacks(out, edited.ID, "4242-4242")
	s.Contains(run(s, 1, "policy", "replay", "absent.yaml"), "absent.yaml")

	s.Replicas[0].Stop()
	options, err := redis.ParseURL(s.RedisURL)
	s.Check(err)
	client := redis.NewClient(options)
	defer client.Close()
	keyOf := func(id string) string { return client.Keys(t.Context(), "*:r:"+id).Val()[0] }
	s.Check(client.HSet(t.Context(), keyOf(rejected.ID), "head", "scribble").Err())
	s.Check(client.Del(t.Context(), keyOf(edited.ID)).Err())
	s.Contains(run(s, 0, "report"), "asked about 59 of 59 calls", "1 damaged, 1 purged")
	s.Check(os.Remove(filepath.Join(s.Dir, "gatepost.yaml"))) // a CI job has only the new file
	s.Contains(run(s, 3, "policy", "replay", "lax.yaml"), "1 damaged")
}

func TestTwoReplicasPostEachSummaryOnce(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: policy})
	s.AddReplica()
	s.Click(s.Ana, s.Ask("<!channel>", `{"note":"private words"}`).ID, "Approve")
	start := time.Now()
	s.Reload(policy + `report: {cron: "@every 2s", channel: "#general"}`)
	s.Eventually("three summaries", func() bool { return len(s.Sim.Messages("#general")) >= 3 })
	// The schedule's first time is at least a second off, and a slow machine only posts fewer.
	if posted, times := len(s.Sim.Messages("#general")), int((time.Since(start)+time.Second)/(2*time.Second)); posted > times {
		t.Errorf("%d summaries were posted for %d times of the schedule", posted, times)
	}

	summary := s.Message("#general", slacksim.Says("Ana Example"))
	s.Contains(summary.Text(), "People were asked about 1 of 1 call.", "<!channel>", "100% approved")
	s.Lacks(summary.Text(), "private words")
	if mentions := summary.Mentions(); len(mentions) > 0 {
		t.Errorf("it mentions %q", mentions)
	}
}
