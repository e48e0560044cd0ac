package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/rig"
)

// peer is a subject on SQLite that drives and times itself, in a process that takes a load.Order a line.
type peer struct {
	orders   *json.Encoder
	outcomes *json.Decoder
	database string
}

// LangGraphInstalled says what LangGraph needs, if it is missing.
func LangGraphInstalled() error {
	if _, err := os.Stat(inCheckout("bench/langgraph/node_modules/better-sqlite3")); err != nil {
		return errors.New("LangGraph is not installed; with Node.js 20, run `npm ci --prefix bench/langgraph`")
	}
	return nil
}

// LangGraph starts the program in bench/langgraph.
func (s *Setup) LangGraph(ctx context.Context, r *rig.Rig) (Subject, error) {
	database := filepath.Join(r.Dir, "langgraph.db")
	command := exec.Command("node", inCheckout("bench/langgraph/peer.js"), database, s.synchronous(), string(load.NewRefund(0).JSON()))
	return startPeer(ctx, r, rig.Service, command, database)
}

// TemporalInstalled says what Temporal needs, if it is missing.
func TemporalInstalled() error {
	if _, err := exec.LookPath("temporal"); err != nil {
		return errors.New("temporal is not on the path; install Temporal's CLI")
	}
	return nil
}

// Temporal starts Temporal's development server, and the worker in bench/temporal.
func (s *Setup) Temporal(ctx context.Context, r *rig.Rig) (Subject, error) {
	worker, err := s.build(ctx, "temporal-worker", "bench/temporal")
	if err != nil {
		return nil, err
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	database := filepath.Join(r.Dir, "temporal.db")
	server := exec.Command("temporal", "server", "start-dev", "--headless", "--log-level", "error", "--ip", host, "--port", port,
		"--db-filename", database, "--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous="+s.synchronous())
	server.Env = []string{"TEMPORAL_VERSION_CHECK_DISABLED=1"}
	if _, err := r.Start(rig.Service, server); err != nil {
		return nil, err
	}
	if err := rig.Listening(ctx, addr); err != nil {
		return nil, err
	}
	return startPeer(ctx, r, rig.Driver, exec.Command(worker, addr), database)
}

func startPeer(ctx context.Context, r *rig.Rig, role rig.Role, command *exec.Cmd, database string) (Subject, error) {
	orders, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	outcomes, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if _, err := r.Start(role, command); err != nil {
		return nil, err
	}
	p := &peer{json.NewEncoder(orders), json.NewDecoder(outcomes), database}
	// The first cycle waits for the start, and makes the tables.
	_, err = p.Cycles(ctx, load.Plan{Workers: 1})
	return p, err
}

func (p *peer) order(ctx context.Context, order load.Order) (load.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, order.For+waitLimit)
	defer cancel()
	if err := p.orders.Encode(order); err != nil {
		return load.Outcome{}, err
	}
	var outcome load.Outcome
	answered := make(chan error, 1)
	go func() { answered <- p.outcomes.Decode(&outcome) }()
	select {
	case err := <-answered:
		return outcome, err
	case <-ctx.Done():
		return load.Outcome{}, fmt.Errorf("waiting for the peer: %w", ctx.Err())
	}
}

func (p *peer) Cycles(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	return p.order(ctx, load.Order{Plan: plan})
}

func (p *peer) Pend(ctx context.Context, count int) error {
	_, err := p.order(ctx, load.Order{Plan: load.Plan{Workers: AtOnce}, Pend: count})
	return err
}

func (p *peer) Stored(context.Context) (float64, error) { return databaseSize(p.database) }
