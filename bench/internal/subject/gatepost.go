package subject

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// The API keys of the agent that runs elsewhere, and of the hosted one.
const (
	billingKey = "k7qm2xw9fz4hb8vd-bench-secret"
	helperKey  = "p3zr8lc5ny1gj6tw-bench-secret"
)

const config = `
limits: {pending_per_agent: 1000000}
defaults: {channel: ` + standin.Channel + `, approvers: [` + standin.Approver + `], timeout: 4h}
servers:
  shop: {url: "${STAND_INS}/shop"}
agents:
  billing: {servers: [shop]}
  helper:
    model: {provider: openai, name: stand-in, base_url: "${STAND_INS}/model"}
    instructions: You make refunds.
    servers: [shop]
    max_steps: 1000
rules:
  - {name: refunds, tools: [` + standin.GatedTool + `], risk: irreversible}
  - {name: quotes, tools: [` + standin.AllowedTool + `], risk: read_only}
`

const databaseFile = "gatepost.db"

// Gatepost is an installation of the real binary, with its stand-ins.
type Gatepost struct {
	Slack    *standin.Slack
	Shop     *standin.Shop
	Replicas []*Replica

	setup    *Setup
	rig      *rig.Rig
	standIns string
	binary   string
	released bool
	env      []string // of the last replica
}

// Replica is one `gatepost serve`.
type Replica struct {
	*rig.Process
	// SlackPath is the base of its calls to Slack.
	SlackPath string

	url, profiler string
	agent         *sdk.Client
}

// Layout says how an installation differs from one replica on one Redis.
type Layout struct {
	// Cluster, if set, is the number of replicas, and of Redis Cluster nodes.
	Cluster int
	// Rules are further entries of the config's rules.
	Rules string
	// Released runs the last release, which has no database, in place of the checkout.
	Released bool
	// NoDatabase runs the checkout as where it can write none, which shows what the database costs.
	NoDatabase bool
}

// Gatepost starts an installation.
func (s *Setup) Gatepost(ctx context.Context, r *rig.Rig, layout Layout) (*Gatepost, error) {
	build, database := s.gatepost, []string{"GATEPOST_DATABASE_URL=sqlite:" + databaseFile}
	switch {
	case layout.Released:
		build, database = s.released, nil
	case layout.NoDatabase:
		database = nil
		if err := os.Mkdir(filepath.Join(r.Dir, databaseFile), 0o700); err != nil { // in the way of the unnamed file
			return nil, err
		}
	case !s.Fsync:
		database[0] += "?synchronous=normal"
	}
	binary, err := build(ctx, r.Dir)
	if err != nil {
		return nil, err
	}
	g := &Gatepost{Slack: standin.NewSlack(), Shop: &standin.Shop{}, setup: s, rig: r, binary: binary, released: layout.Released}
	g.serveStandIns()
	if err := os.WriteFile(filepath.Join(r.Dir, "gatepost.yaml"), []byte(config+layout.Rules), 0o600); err != nil {
		return nil, err
	}
	mode := "single"
	if layout.Cluster > 0 {
		mode, err = "cluster", r.StartCluster(ctx, s.appendfsync(), layout.Cluster)
	} else {
		_, err = r.StartRedis(ctx, s.appendfsync())
	}
	if err != nil {
		return nil, err
	}
	key := make([]byte, 32)
	rand.Read(key)
	for _, node := range r.Redis {
		err := g.addReplica(ctx, append(database,
			"GATEPOST_REDIS_URL=redis://"+node.Addr, "GATEPOST_REDIS_MODE="+mode, "GATEPOST_ENCRYPTION_KEYS="+base64.StdEncoding.EncodeToString(key))...)
		if err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *Gatepost) serveStandIns() {
	mux := http.NewServeMux()
	mux.Handle("/slack/", g.Slack)
	mux.Handle("/shop", g.Shop)
	mux.HandleFunc("/model/", standin.Model)
	server := httptest.NewServer(mux)
	g.rig.Cleanup(server.Close)
	g.standIns = server.URL
}

func (g *Gatepost) addReplica(ctx context.Context, env ...string) error {
	addr, err := rig.FreeAddr()
	if err != nil {
		return err
	}
	replica := &Replica{url: "http://" + addr, SlackPath: fmt.Sprintf("/slack/%d/", len(g.Replicas))}
	if g.setup.Profiles != "" {
		if replica.profiler, err = rig.FreeAddr(); err != nil {
			return err
		}
	}
	if replica.agent, err = sdk.New(sdk.Options{URL: replica.url, APIKey: billingKey, HTTPClient: client}); err != nil {
		return err
	}
	command := exec.Command(g.binary, "serve")
	g.env = env
	command.Env = append([]string{
		"GATEPOST_LISTEN=" + addr, "GATEPOST_API_KEYS=billing:" + billingKey + ",helper:" + helperKey,
		"GATEPOST_SLACK_BOT_TOKEN=xoxb-bench", "GATEPOST_SLACK_SIGNING_SECRET=" + standin.SigningSecret,
		"GATEPOST_SLACK_API_URL=" + g.standIns + replica.SlackPath, "STAND_INS=" + g.standIns, "BENCH_PROFILER=" + replica.profiler,
	}, env...)
	if replica.Process, err = g.rig.Start(rig.Service, command); err != nil {
		return err
	}
	g.Replicas = append(g.Replicas, replica)
	return rig.Until(ctx, "Gatepost to be ready", func() bool {
		_, _, err := send(ctx, http.MethodGet, replica.url+"/readyz", nil)
		return err == nil
	})
}

// replica spreads the work in turn, as a load balancer would.
func (g *Gatepost) replica(n int) *Replica { return g.Replicas[n%len(g.Replicas)] }

// Stored is the bytes in the first Redis, once every audit row is in a checkpoint.
func (g *Gatepost) Stored(ctx context.Context) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	node := g.rig.Redis[0]
	logs, err := node.Names(ctx, "*:audit:log")
	if err == nil && len(logs) > 0 {
		err = rig.Until(ctx, "the audit log to be folded", func() bool { return node.Exists(ctx, logs...).Val() == 0 })
	}
	if err != nil {
		return 0, err
	}
	return node.Stored(ctx)
}
