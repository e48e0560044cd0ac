package server

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const (
	common = `
defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
servers: {shop: {command: [shop]}}
`
	lax    = common + "agents: {billing: {servers: [shop]}}\nrules: [{tools: [drop, note], action: allow}]"
	strict = common + "rules: [{tools: drop, action: deny}, {tools: note, action: allow}]"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *config.File {
	file, err := config.Parse("gatepost.yaml", []byte(text), nil)
	must(t, err)
	return file
}

// start gives a replica that is never Run, and so misses every wake-up.
func start(t *testing.T, redisURL, text string) *Service {
	t.Chdir(t.TempDir()) // where it keeps its own gatepost.db
	s, err := New(t.Context(), Options{
		Env: environ.Env{RedisURL: redisURL, EncryptionKeys: [][]byte{make([]byte, 32)}}, Config: parse(t, text), Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(func() { _ = s.store.Close() })
	return s
}

func drop(t *testing.T, s *Service, key string) (*request.Request, error) {
	r, _, err := s.gate.Ask(t.Context(), approvals.Ask{Key: key, Call: request.Call{Agent: "billing", Tool: "drop", Args: []byte("{}")}})
	return r, err
}

func denies(t *testing.T, s *Service) {
	t.Helper()
	for range 64 {
		if r, err := drop(t, s, rand.Text()); err != nil || r.Status != request.Rejected {
			t.Fatalf("the call is not denied: %+v, %v", r, err)
		}
	}
}

func TestEveryPartitionStopsACommitUnderAnOldConfig(t *testing.T) {
	url := testenv.RealRedis(t)
	old := start(t, url, lax)
	start(t, url, strict)
	for p := range store.Partition(store.Partitions) {
		commit := store.Commit{ID: store.NewID("req", p), Config: old.settings().ConfigID}
		if err := old.store.Commit(t.Context(), commit); err != store.ErrOtherConfig { //nolint:errorlint // it is never wrapped
			t.Errorf("partition %d: %v", p, err)
		}
	}
	denies(t, old)
}

func TestAClaimOnAStaleReplicaMeetsTheConfigInForce(t *testing.T) {
	url := testenv.RealRedis(t)
	old := start(t, url, lax)
	r, err := drop(t, old, "allowed before")
	must(t, err)
	start(t, url, strict)
	if _, err := old.gate.Claim(t.Context(), approvals.Execution{RequestID: r.ID, Agent: "billing", Claimant: "one"}, false); request.CodeOf(err) != request.WrongStatus {
		t.Errorf("the claim of a call that is now denied: %v", err)
	}
}

func TestAStaleReplicaCallsNoServerThatTheAgentHasLost(t *testing.T) {
	url := testenv.RealRedis(t)
	old := start(t, url, lax)
	start(t, url, strict)
	call := request.Call{Agent: "billing", Gateway: true, Server: "shop", Tool: "note", Args: []byte("{}")}
	if _, _, err := old.gate.Ask(t.Context(), approvals.Ask{Rejoin: true, Claimant: "one", Call: call}); request.CodeOf(err) != request.Forbidden {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestALoadThatWasCutShortIsFinishedAndAuditedOnce(t *testing.T) {
	url := testenv.RealRedis(t)
	first, second := start(t, url, lax), start(t, url, lax)
	before, err := first.store.Count(t.Context(), audit.Index)
	must(t, err)
	source := parse(t, strict).Source
	must(t, store.Update(t.Context(), first.store, configID, func(record *configRecord) []store.Job {
		record.ID, record.Since, record.Source = source.ID(), record.Since+1, source
		return nil
	}))
	must(t, first.config.refresh(t.Context()))
	must(t, second.store.SetStamp(t.Context(), second.config.latest.Stamp)) // the old stamp comes late
	if id, err := first.store.ConfigID(t.Context(), 7); err != nil || id != source.ID() {
		t.Errorf("an earlier stamp replaced a later one: %v", err)
	}
	must(t, storetest.Client(t, url).HDel(t.Context(), guardKeys(t, url)[0], "config", "config:since").Err())
	must(t, first.config.refresh(t.Context()))
	if after, err := first.store.Count(t.Context(), audit.Index); err != nil || after != before+1 {
		t.Errorf("%d new audit records, want 1: %v", after-before, err)
	}
	denies(t, second)
}

func guardKeys(t *testing.T, url string) []string {
	keys, err := storetest.Client(t, url).Keys(t.Context(), "*:guards:all").Result()
	must(t, err)
	return keys
}

func TestALostRecordIsPutBackOnlyByAReplicaThatHasSeenIt(t *testing.T) {
	url := testenv.RealRedis(t)
	old, loader := start(t, url, lax), start(t, url, strict)
	client := storetest.Client(t, url)
	must(t, client.Del(t.Context(), client.Keys(t.Context(), "*:r:config_*").Val()...).Err())
	if _, err := drop(t, old, "early"); request.CodeOf(err) != request.Unavailable || old.ready(t.Context()) == nil {
		t.Errorf("a replica without the config in force still serves: %v", err)
	}
	must(t, loader.config.refresh(t.Context()))
	must(t, old.config.refresh(t.Context()))
	denies(t, old)
}

func TestTheStoredConfigHoldsNoSecretFromTheEnvironment(t *testing.T) {
	lookup := func(name string) (string, bool) {
		return map[string]string{"TOKEN": "hunter2", "ADMIN": "U0DOT"}[name], true
	}
	text := strings.Replace(strict, "[shop]", `[shop, "${TOKEN}"]`, 1) + "\nadmins: ${ADMIN}"
	file, err := config.Parse("gatepost.yaml", []byte(text), lookup)
	must(t, err)
	if variables := file.Source.Variables; len(variables) != 1 || variables["ADMIN"] != "U0DOT" || !file.Source.Secrets["TOKEN"] {
		t.Errorf("got %+v", file.Source)
	}
}

func TestAStaleReplicaSendsNoWebhookByItsOldConfig(t *testing.T) {
	url := testenv.RealRedis(t)
	old := start(t, url, lax)
	inForce := start(t, url, strict).settings().ConfigID
	handler := old.underConfig(jobs.Handler{Kind: jobs.Webhook, Do: func(context.Context, string) (time.Time, error) {
		if old.settings().ConfigID != inForce {
			t.Error("the job ran by the old config")
		}
		return time.Time{}, nil
	}})
	_, err := handler.Do(t.Context(), store.NewID("req", 3))
	must(t, err)
}
