package gatepost

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
)

// Call describes a tool call to the policy and to its approvers. Only Tool is required.
type Call struct {
	// Tool is the name that rules match.
	Tool string `json:"tool"`
	// Key identifies the call across retries and restarts: the same key finds
	// the same request, so it is approved once and runs once. A model's id for
	// its tool call makes a good one. Without a key, each call is a new request.
	Key string `json:"-"`
	// Reason tells the approvers why the agent wants this.
	Reason string `json:"reason,omitempty"`
	// Requester is the Slack user id or email of the person for whom the agent acts.
	Requester string `json:"requester,omitempty"`
	// RunID groups the requests of one run of the agent.
	RunID string `json:"run_id,omitempty"`
	// Server is the server that the tool belongs to, for rules to match.
	Server string `json:"server,omitempty"`
	// Schema encodes as the arguments' JSON Schema. It types the Edit form and checks edits.
	Schema any `json:"schema,omitempty"`
	// Context encodes as any JSON, for rules to read.
	Context any `json:"context,omitempty"`
	// Annotations encodes as the tool's MCP annotations, for rules to read.
	Annotations any `json:"annotations,omitempty"`
	// Create is "unless_pending" to make no request that would wait for a person,
	// or "never" to only find the one that Key names. Where that leaves no
	// request, the error is an [APIError] with the code not_created.
	Create string `json:"create,omitempty"`

	// OnChange is called by [Do], on its goroutine and before the function runs,
	// with the request as first seen and whenever its Status, Revision,
	// Permalink or DeliveryError is seen to differ. A decision is seen at once,
	// and other changes within about 30 seconds.
	OnChange func(*Request) `json:"-"`
}

// Ask makes a request, or finds the one that call.Key made before, and does not
// wait for its decision. args must encode as a JSON object.
func (c *Client) Ask(ctx context.Context, call Call, args any) (*Request, error) {
	r, _, err := c.ask(ctx, askBody{Call: call, Args: args})
	return r, err
}

// ask also returns a claim, if policy allowed the call and its claimant got it.
// Unless OnChange wants it whole, the request then has only its ID and Status.
func (c *Client) ask(ctx context.Context, body askBody) (_ *Request, _ *Claim, err error) {
	if body.Args, err = encodeArgs(body.Args); err != nil {
		return nil, nil, err
	}
	if !fitsHeader(body.Key) {
		return nil, nil, errors.New("gatepost: Call.Key has a control character or a space at one end; remove it")
	}
	body.Requester = cmp.Or(body.Requester, c.requester)
	m := message{method: http.MethodPost, path: "/v1/requests", body: body}
	if !body.Rejoin {
		m.key, m.minimal = cmp.Or(body.Key, rand.Text()), body.OnChange == nil
	}
	var answer askAnswer
	sent, err := c.send(ctx, m, &answer)
	if err != nil {
		return nil, nil, err
	}
	return &answer.Request, answer.Claim.since(sent), nil
}

type askBody struct {
	Call
	Args     any    `json:"args"`
	Claimant string `json:"claimant,omitempty"`
	Rejoin   bool   `json:"rejoin,omitempty"`
}

type askAnswer struct {
	Request
	Claim *claimAnswer `json:"claim"`
}

func (a *askAnswer) valid() bool {
	return a.Request.valid() && (a.Claim == nil || (a.Status == Running && a.Claim.valid()))
}

// Rejoin is [Client.Ask] for a caller with no stable id for its call, and so no
// [Call.Key]. The same run, server, tool and arguments find the same request,
// until [Client.Ack].
func (c *Client) Rejoin(ctx context.Context, call Call, args any) (*Request, error) {
	if call.Key != "" {
		return nil, errors.New("gatepost: Rejoin takes no Call.Key; remove it, or use Ask")
	}
	r, _, err := c.ask(ctx, askBody{Call: call, Args: args, Rejoin: true})
	return r, err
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
	return c.request(ctx, message{method: http.MethodPost, path: requestPath(id) + "/ack", body: map[string]bool{"lift": true}})
}
