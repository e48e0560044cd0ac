package gatepost

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"time"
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
	// Attachments are evidence for the approvers, such as a plan or a diff: 1 MiB in all.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Create is "unless_pending" to make no request that would wait for a person,
	// or "never" to only find the one that Key names. Where that leaves no
	// request, the error is an [APIError] with the code not_created.
	Create string `json:"create,omitempty"`

	// OnChange is called by [Do], on its goroutine and before the function runs,
	// with the request as first seen and whenever its Status, Revision,
	// Permalink, DeliveryError or number of Comments is seen to differ. A decision
	// or a question is seen at once, and other changes within about 30 seconds.
	OnChange func(*Request) `json:"-"`
	// OnQuestion is called by [Do], on its goroutine, for each question that an approver
	// asks under the card. What it returns, unless that is empty, is posted there as the
	// answer. Without it, the approver is told that the agent takes no questions.
	OnQuestion func(ctx context.Context, r *Request, question Comment) string `json:"-"`
	// Recheck is called by [Do] just before it claims an approved request, and returns
	// the pinned attachments as they are now. If one differs, the request is cancelled.
	Recheck func(context.Context) ([]Attachment, error) `json:"-"`
}

// Attachment is evidence that the card shows as the caller's word. The tool does not receive it.
type Attachment struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// Pinned lets the call run only if [Call.Recheck] gives the same text under the same name.
	Pinned bool `json:"pinned,omitempty"`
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

// encode leaves <, > and & as they are.
func encode(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(out.Bytes()), err
}

// decoder keeps a number's digits, even in an interface value.
func decoder(data []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d
}

func encodeArgs(args any) (json.RawMessage, error) {
	encoded, err := encode(args)
	switch {
	case err != nil:
		return nil, fmt.Errorf("gatepost: cannot encode the arguments: %w", err)
	case string(encoded) == "null":
		return json.RawMessage("{}"), nil
	case encoded[0] != '{':
		return nil, errors.New("gatepost: the arguments must encode as a JSON object; use a struct or a map")
	default:
		return encoded, nil
	}
}

// decodeArgs fails unless an A holds all that was approved. Decoding alone would
// quietly round a number, shorten an array, skip a null or ignore a name's case,
// so the result is encoded again and compared.
func decodeArgs[A any](approved json.RawMessage) (args A, err error) {
	strict := decoder(approved)
	strict.DisallowUnknownFields()
	if err := strict.Decode(&args); err != nil {
		return args, err
	}
	again, err := encode(&args)
	if err != nil || bytes.Equal(again, approved) {
		return args, err
	}
	var want, got any
	if err := errors.Join(decoder(approved).Decode(&want), decoder(again).Decode(&got)); err != nil {
		return args, err
	}
	return args, checkValue("args", want, got)
}

// checkValue checks that got has every value of want, but for empty ones that it omits.
func checkValue(path string, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return checkMembers(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			return checkElements(path, want, got)
		}
	default:
		if sameScalar(want, got) {
			return nil
		}
	}
	return fmt.Errorf("%s would be changed or dropped", path)
}

func checkMembers(path string, want, got map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value, present := got[name]
		if !present && isEmpty(want[name]) {
			continue
		}
		if err := checkValue(path+"."+name, want[name], value); err != nil {
			return err
		}
	}
	return nil
}

func checkElements(path string, want, got []any) error {
	for i := range want {
		if err := checkValue(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]); err != nil {
			return err
		}
	}
	return nil
}

// sameScalar allows for the several spellings of a number, and of a time.
func sameScalar(want, got any) bool {
	if want == got {
		return true
	}
	switch want := want.(type) {
	case json.Number:
		got, _ := got.(json.Number)
		a, okA := new(big.Rat).SetString(want.String())
		b, okB := new(big.Rat).SetString(got.String())
		return okA && okB && a.Cmp(b) == 0
	case string:
		got, _ := got.(string)
		a, errA := time.Parse(time.RFC3339, want)
		b, errB := time.Parse(time.RFC3339, got)
		return errA == nil && errB == nil && a.Equal(b)
	default:
		return false
	}
}

// isEmpty reports whether omitempty or omitzero could have left a value out.
func isEmpty(value any) bool {
	notEmpty := func(inner any) bool { return !isEmpty(inner) }
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), notEmpty)
	case []any:
		return !slices.ContainsFunc(value, notEmpty)
	default:
		return value == nil || value == false || value == "" ||
			sameScalar(value, json.Number("0")) || sameScalar(value, time.Time{}.Format(time.RFC3339))
	}
}
