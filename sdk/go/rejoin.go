package gatepost

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Rejoin is [Client.Ask] for a caller with no stable id for its call, and so no
// [Call.Key]. The same run, server, tool and arguments find the same request,
// until [Client.Ack].
func (c *Client) Rejoin(ctx context.Context, call Call, args any) (*Request, error) {
	if call.Key != "" {
		return nil, errors.New("gatepost: Rejoin takes no Call.Key; remove it, or use Ask")
	}
	encoded, err := encodeArgs(args)
	if err != nil {
		return nil, err
	}
	body, err := c.askBody(call, encoded, "", true)
	if err != nil {
		return nil, err
	}
	return c.request(ctx, message{method: http.MethodPost, path: "/v1/requests", body: body})
}

// Ack says that a rejoined request's answer has been had, so that the same call
// makes a new request from now on. If a person rejected the call, each such
// request is rejected too for the next ten minutes.
func (c *Client) Ack(ctx context.Context, id string) (*Request, error) {
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/ack"})
}

// LiftRejection is [Client.Ack] for when a person has spoken to the agent since
// the request was rejected. The same call is put to people again at once.
func (c *Client) LiftRejection(ctx context.Context, id string) (*Request, error) {
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/ack", body: []byte(`{"lift":true}`)})
}

// Release is [Client.Claim] for a caller that ends before the tool runs, and so
// cannot renew a lease. It returns the arguments to run. [Client.Report] may follow.
func (c *Client) Release(ctx context.Context, id, claimant string) (json.RawMessage, error) {
	body, err := encode(map[string]any{"claimant": claimant, "release": true})
	if err != nil {
		return nil, err
	}
	var answer releaseAnswer
	if _, err := c.send(ctx, message{method: http.MethodPost, path: requestPath(id) + "/claim", body: body}, &answer); err != nil {
		return nil, err
	}
	return answer.Args, nil
}

type releaseAnswer claimAnswer

func (a *releaseAnswer) whole() bool {
	return len(a.Args) > 0 && a.Args[0] == '{' && a.IdempotencyKey != ""
}
