package subject

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// AllowedBySDK makes calls that policy allows, with the Go SDK. Its latencies are of the whole call.
func (g *Gatepost) AllowedBySDK(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	return g.allowed(ctx, plan, g.allowedCall)
}

// Finish makes so many of those calls.
func (g *Gatepost) Finish(ctx context.Context, count int) error {
	return load.Times(ctx, count, AtOnce, func(ctx context.Context, n int) error { return g.allowedCall(ctx, load.NewRefund(n)) })
}

func (g *Gatepost) allowedCall(ctx context.Context, refund load.Refund) error {
	receipt, err := sdk.Do(ctx, g.Replicas[0].agent, sdk.Call{Tool: standin.AllowedTool}, refund,
		func(_ context.Context, allowed load.Refund) (load.Receipt, error) { return allowed.Pay(), nil })
	if err != nil {
		return err
	}
	return refund.Check(receipt)
}

// AllowedByGateway makes the same calls to the shop's MCP server, through /mcp.
func (g *Gatepost) AllowedByGateway(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	session, err := openMCP(ctx, g.Replicas[0].url+"/mcp")
	if err != nil {
		return load.Outcome{}, err
	}
	outcome, err := g.allowed(ctx, plan, session.call)
	return outcome, errors.Join(err, session.close(ctx))
}

// Ungated makes them straight to the shop.
func (g *Gatepost) Ungated(ctx context.Context, plan load.Plan) (load.Outcome, error) {
	session, err := openMCP(ctx, g.standIns+"/shop")
	if err != nil {
		return load.Outcome{}, err
	}
	return load.Repeat(ctx, plan, timed(session.call))
}

// allowed stops its clock only when Gatepost has recorded every result.
func (g *Gatepost) allowed(ctx context.Context, plan load.Plan, call func(context.Context, load.Refund) error) (load.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, plan.For+waitLimit)
	defer cancel()
	start := time.Now()
	outcome, err := load.Repeat(ctx, plan, timed(call))
	if err == nil {
		err = g.awaitResults(ctx, start)
	}
	outcome.Elapsed = time.Since(start)
	return outcome, err
}

func timed(call func(context.Context, load.Refund) error) load.Work {
	return func(ctx context.Context, n int) (time.Duration, error) {
		start := time.Now()
		err := call(ctx, load.NewRefund(n))
		return time.Since(start), err
	}
}

// awaitResults waits until no call is running, and checks that calls have succeeded since a time.
func (g *Gatepost) awaitResults(ctx context.Context, since time.Time) error {
	for {
		running, err := g.newest(ctx, sdk.Running)
		if err != nil {
			return err
		}
		if running == nil {
			break
		}
	}
	last, err := g.newest(ctx, sdk.Succeeded)
	if err == nil && (last == nil || last.CreatedAt.Before(since.Truncate(time.Millisecond))) {
		err = errors.New("the calls left no record")
	}
	return err
}

// mcpSession is a client that costs as little as the protocol allows.
type mcpSession struct {
	url     string
	headers []string
	lastID  atomic.Int64
}

func openMCP(ctx context.Context, url string) (*mcpSession, error) {
	s := &mcpSession{url: url, headers: []string{
		"Authorization", "Bearer " + billingKey, "Content-Type", "application/json",
		"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", standin.MCPVersion,
	}}
	_, header, err := send(ctx, http.MethodPost, url, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":0,"method":"initialize",`+
		`"params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`, standin.MCPVersion), s.headers...)
	if err != nil {
		return nil, err
	}
	s.headers = append(s.headers, "Mcp-Session-Id", header.Get("Mcp-Session-Id"))
	_, _, err = send(ctx, http.MethodPost, url, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`), s.headers...)
	return s, err
}

func (s *mcpSession) call(ctx context.Context, refund load.Refund) error {
	body := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
		s.lastID.Add(1), standin.AllowedTool, refund.JSON())
	answer, _, err := send(ctx, http.MethodPost, s.url, body, s.headers...)
	if err == nil && !bytes.Contains(answer, []byte("paid "+refund.Order)) {
		err = fmt.Errorf("order %s got the answer %s", refund.Order, answer)
	}
	return err
}

func (s *mcpSession) close(ctx context.Context) error {
	_, _, err := send(ctx, http.MethodDelete, s.url, nil, s.headers...)
	return err
}
