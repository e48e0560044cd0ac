//go:build linux

package faults

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// view is a request as the API gives it.
type view struct {
	ID, Status, Permalink string
	Revision              int
	Args                  refund
	Decision              struct {
		By   []string
		Args *refund
	}
	Result struct {
		SettledBy string `json:"settled_by"`
	}
	Claim *struct{ Args refund }
}

// history is every exchange with the service, as operations on requests.
type history struct {
	mu sync.Mutex
	// operations are by request id or, for an ask, by its key.
	operations map[string][]operation
}

func (h *history) of(c *call) []operation {
	h.mu.Lock()
	defer h.mu.Unlock()
	operations := slices.Clone(h.operations[c.args.Order])
	for _, id := range c.ids {
		operations = append(operations, h.operations[id]...)
	}
	return operations
}

func (h *history) record(x exchange, sent, answered time.Time) {
	add := func(subject string, op operation) {
		op.subject, op.sent, op.answered = subject, sent, answered
		h.mu.Lock()
		defer h.mu.Unlock()
		h.operations[subject] = append(h.operations[subject], op)
	}
	path, _, _ := strings.Cut(x.target, "?")
	id, action, _ := strings.Cut(strings.TrimPrefix(path, "/v1/requests/"), "/")
	switch {
	case path == "/slack/interactions":
		recordInteraction(x, add)
	case path == "/v1/requests":
		recordAsk(x, answered.Sub(sent), add)
	case action == "claim" || action == "result":
		add(id, execution(x, verb(action)))
	case action == "" && (x.succeeded() || x.status == http.StatusNotFound):
		op := operation{command: command{verb: reading}, outcome: accepted}
		_ = json.Unmarshal(x.reply, &op.seen)
		add(id, op)
	}
}

func recordAsk(x exchange, took time.Duration, add func(string, operation)) {
	var answer view
	key, claim := x.header.Get("Idempotency-Key"), execution(x, claiming)
	if x.succeeded() && json.Unmarshal(x.reply, &answer) == nil {
		add(key, operation{command: command{verb: naming}, outcome: accepted, seen: view{ID: answer.ID}})
		switch {
		case answer.Claim != nil:
			claim.seen.Args = answer.Claim.Args
		case took > lease: // a paused replica may have granted the claim, and then found its lease gone
			claim.outcome = uncertain
		default:
			return
		}
	}
	asksFor := func(r rule) bool { return strings.Contains(string(x.body), `"tool":"`+r.name) }
	if claim.who != "" && (asksFor(lookup) || asksFor(note)) {
		add(key, claim)
	}
}

func execution(x exchange, v verb) operation {
	var body struct {
		Claimant string
		OK       bool
	}
	_ = json.Unmarshal(x.body, &body)
	op := operation{command: command{verb: v, who: body.Claimant, ok: body.OK}}
	switch {
	case x.succeeded():
		op.outcome = accepted
		var answer struct{ Args refund }
		_ = json.Unmarshal(x.reply, &answer)
		op.seen.Args = answer.Args
	case x.status == http.StatusConflict:
		var problem struct{ Code string }
		_ = json.Unmarshal(x.reply, &problem)
		op.outcome, op.frozen = refused, problem.Code == "frozen"
	}
	return op
}

// interaction is what the suite reads of a click or a submission.
type interaction struct {
	User    struct{ ID string }
	Actions []struct {
		ActionID string `json:"action_id"`
		Value    string
	}
	View struct {
		CallbackID string `json:"callback_id"`
		Metadata   string `json:"private_metadata"`
		Blocks     []struct {
			BlockID string `json:"block_id"`
			Label   struct{ Text string }
		}
		State struct {
			Values map[string]map[string]struct{ Value string }
		}
	}
}

var controls = map[string]command{
	"gp1.approve": {verb: approving}, "gp1.approve_all": {verb: approving},
	"gp1.submit_edit": {verb: editing}, "gp1.submit_reject": {verb: rejecting},
	"gp1.ran": {verb: settling, ok: true}, "gp1.failed": {verb: settling},
}

// recordInteraction knows the outcome only of a form that closed. Slack's
// acknowledgement of a click is the same whether or not the click counted.
func recordInteraction(x exchange, add func(string, operation)) {
	var in interaction
	form, _ := url.ParseQuery(string(x.body))
	_ = json.Unmarshal([]byte(form.Get("payload")), &in)
	var op operation
	name, targets := in.View.CallbackID, in.View.Metadata
	if len(in.Actions) > 0 {
		name, targets = in.Actions[0].ActionID, in.Actions[0].Value
	} else if x.succeeded() && len(x.reply) == 0 {
		op.outcome = accepted
	}
	if op.command = controls[name]; op.verb == "" {
		return
	}
	op.who, op.amount = in.User.ID, in.amount()
	for target := range strings.SplitSeq(targets, ",") {
		parts := strings.Split(target, "/")
		op.revision, _ = strconv.Atoi(parts[1])
		add(parts[0], op)
	}
}

func (in interaction) amount() (amount int) {
	for _, block := range in.View.Blocks {
		for _, input := range in.View.State.Values[block.BlockID] {
			if block.Label.Text == "amount" {
				amount, _ = strconv.Atoi(input.Value)
			}
		}
	}
	return amount
}
