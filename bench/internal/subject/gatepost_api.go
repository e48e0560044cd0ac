package subject

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/bench/internal/rig"
	"github.com/gatepost-bot/gatepost/bench/internal/standin"
	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// call is for the routes, and the ways of using them, that the SDK lacks.
func (g *Gatepost) call(ctx context.Context, key, method, path string, body []byte, into any) error {
	headers := []string{"Authorization", "Bearer " + key}
	if body != nil {
		headers = append(headers, "Content-Type", "application/json", "Idempotency-Key", rand.Text())
	}
	answer, _, err := send(ctx, method, g.Replicas[0].url+path, body, headers...)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

// newest returns the latest request that has a status, or nil.
func (g *Gatepost) newest(ctx context.Context, status sdk.Status) (*sdk.Request, error) {
	var page struct{ Requests []*sdk.Request }
	if err := g.call(ctx, billingKey, http.MethodGet, "/v1/requests?limit=1&status="+string(status), nil, &page); err != nil || len(page.Requests) == 0 {
		return nil, err
	}
	return page.Requests[0], nil
}

// LongPoll waits as an agent does that has been waiting for a while. It calls sent once its first poll is on the wire.
func (g *Gatepost) LongPoll(ctx context.Context, id string, sent func()) (sdk.Status, error) {
	once := sync.OnceFunc(sent)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { once() }})
	for {
		var r struct{ Status sdk.Status }
		if err := g.call(ctx, billingKey, http.MethodGet, "/v1/requests/"+id+"?wait=30s", nil, &r); err != nil || r.Status != sdk.Pending {
			return r.Status, err
		}
	}
}

// Inbox times the approver's `/gatepost pending`.
func (g *Gatepost) Inbox(ctx context.Context) (time.Duration, error) {
	command, start := standin.Command("pending"), time.Now()
	answer, err := g.Replicas[0].deliver(ctx, command)
	took := time.Since(start)
	if err == nil && !bytes.Contains(answer, []byte("req_")) {
		err = fmt.Errorf("the inbox lists no request: %s", answer)
	}
	return took, err
}

// StartRun starts the hosted agent on an input, and returns the run's id.
func (g *Gatepost) StartRun(ctx context.Context, input string) (string, error) {
	var run struct{ ID string }
	err := g.call(ctx, helperKey, http.MethodPost, "/v1/runs", fmt.Appendf(nil, `{"input":%q}`, input), &run)
	return run.ID, err
}

// AwaitRun waits until a run is no longer running, and checks its status then.
func (g *Gatepost) AwaitRun(ctx context.Context, id, status string) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	var run struct{ Status, Error string }
	var failure error
	err := rig.Until(ctx, id+" to be "+status, func() bool {
		failure = g.call(ctx, helperKey, http.MethodGet, "/v1/runs/"+id, nil, &run)
		return failure != nil || run.Status != "running"
	})
	if err = errors.Join(err, failure); err == nil && run.Status != status {
		err = fmt.Errorf("%s is %s, not %s. %s", id, run.Status, status, run.Error)
	}
	return err
}
