package httpapi

import (
	"encoding/json"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// RequestView is a request as its agent sees it. No view names a claimant,
// since whoever knows one could run the call a second time.
type RequestView struct {
	ID            string             `json:"id"`
	Status        request.Status     `json:"status"`
	Agent         string             `json:"agent"`
	Server        *string            `json:"server"`
	Tool          string             `json:"tool"`
	Args          json.RawMessage    `json:"args"`
	Meta          json.RawMessage    `json:"meta"`
	Reason        *string            `json:"reason"`
	Rule          string             `json:"rule"`
	Risk          *policy.Risk       `json:"risk"`
	Requester     *string            `json:"requester"`
	RunID         *string            `json:"run_id"`
	BatchID       *string            `json:"batch_id"`
	Context       json.RawMessage    `json:"context"`
	Revision      int                `json:"revision"`
	Decision      *gatepost.Decision `json:"decision"`
	Result        *gatepost.Result   `json:"result"`
	Comments      []gatepost.Comment `json:"comments"`
	Note          *string            `json:"note"`
	DeliveryError *string            `json:"delivery_error"`
	CreatedAt     time.Time          `json:"created_at"`
	ExpiresAt     *time.Time         `json:"expires_at"`
	ValidUntil    *time.Time         `json:"valid_until"`
	Permalink     *string            `json:"permalink"`
	Claim         *ClaimView         `json:"claim,omitempty"`

	RequesterVerified bool       `json:"requester_verified"`
	StoppedWaiting    bool       `json:"stopped_waiting"`
	LeaseExpiresAt    *time.Time `json:"lease_expires_at"`

	PolicyHash string      `json:"policy_hash"`
	Origin     *originView `json:"origin"`
	Undoes     *string     `json:"undoes"`
	UndoID     *string     `json:"undo_id"`
	ErasedAt   *time.Time  `json:"erased_at,omitempty"`
}

// briefView is all that an execution needs of its own request.
type briefView struct {
	ID     string         `json:"id"`
	Status request.Status `json:"status"`
	Claim  *ClaimView     `json:"claim,omitempty"`
}

// originView leaves out what the agent had read, which is for approvers alone.
type originView struct {
	Model            string   `json:"model"`
	InstructionsHash string   `json:"instructions_hash"`
	Chain            []string `json:"chain"`
}

func viewOrigin(r *request.Request) *originView {
	if r.Origin.Model == "" {
		return nil
	}
	view := &originView{Model: r.Origin.Model, InstructionsHash: r.Origin.InstructionsHash, Chain: r.Origin.Chain}
	if len(view.Chain) == 0 {
		view.Chain = []string{r.Agent}
	}
	return view
}

// show answers with the request that a method of the service returned.
func show(r *request.Request, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return View(r), nil
}

// View is a request in the form that the API gives.
func View(r *request.Request) RequestView {
	card, _ := r.Card()
	var undoes *string
	if r.Undoes != nil {
		undoes = &r.Undoes.RequestID
	}
	return RequestView{
		ID: r.ID, Status: r.Status, Agent: r.Agent, Server: orNull(r.Server), Tool: r.Tool, Args: shownArgs(r, r.Args), Meta: r.Meta,
		Reason: orNull(r.Reason), Rule: r.Gate.Rule, Risk: orNull(r.Gate.Risk),
		Requester: orNull(r.Requester), RequesterVerified: r.VerifiedRequester() != "", RunID: orNull(r.RunID), BatchID: orNull(r.BatchID), Context: r.Context,
		Revision: r.Revision, Decision: viewDecision(r), Result: viewResult(r), Comments: mapSlice(r.Comments, viewComment),
		Note: orNull(r.Note), DeliveryError: orNull(r.DeliveryError),
		CreatedAt: r.CreatedAt.UTC(), ExpiresAt: timeOrNull(r.ExpiresAt()), ValidUntil: timeOrNull(r.ValidUntil),
		Permalink: orNull(card.Permalink), StoppedWaiting: r.StoppedWaiting, LeaseExpiresAt: timeOrNull(r.LeaseUntil()),
		PolicyHash: r.PolicyHash, Origin: viewOrigin(r), Undoes: undoes, UndoID: orNull(r.UndoID), ErasedAt: timeOrNull(r.ErasedAt),
	}
}

// holdsAnswer reports whether a request's arguments are a hosted agent's answer
// under review. The API gives only the approved text, as its run's output.
func holdsAnswer(r *request.Request) bool {
	return r.Hosted && r.Reserved() == request.ReviewOutput
}

// shownArgs is args, unless they are a held answer.
func shownArgs(r *request.Request, args json.RawMessage) json.RawMessage {
	if holdsAnswer(r) {
		return json.RawMessage("{}")
	}
	return args
}

func viewDecision(r *request.Request) *gatepost.Decision {
	d := r.Decision
	if d == nil {
		return nil
	}
	view := &gatepost.Decision{Type: string(d.Type), At: d.At.UTC(), Message: d.Message}
	view.By = mapSlice(d.By, func(person request.Person) string { return person.ID })
	// A cancellation by policy has a message, and one by the agent has none.
	byAgent := d.Type == request.DecisionCancel && d.Message == ""
	if len(d.By) == 0 && d.Type != request.DecisionExpire && !byAgent {
		view.By = []string{"policy"}
	}
	if d.Type == request.DecisionEdit {
		view.Args = shownArgs(r, r.Edited)
	}
	return view
}

func viewComment(c request.Comment) gatepost.Comment {
	return gatepost.Comment{By: c.By, At: c.At.UTC(), Text: c.Text, Question: string(c.Question)}
}

func viewResult(r *request.Request) *gatepost.Result {
	if r.Result == nil {
		return nil
	}
	view := &gatepost.Result{OK: r.Result.OK, Output: r.Output, At: r.Result.At.UTC()}
	if r.Result.SettledBy != nil {
		view.SettledBy = r.Result.SettledBy.ID
	}
	return view
}

// ClaimView permits one execution of a call.
type ClaimView struct {
	Args           json.RawMessage `json:"args"`
	IdempotencyKey string          `json:"idempotency_key"`
	LeaseExpiresAt *time.Time      `json:"lease_expires_at"`
	LeaseSeconds   *float64        `json:"lease_seconds"`
}

// ViewClaim is only for the claimant that holds the request.
func ViewClaim(r *request.Request) *ClaimView {
	view := &ClaimView{Args: r.CurrentArgs(), IdempotencyKey: r.ID}
	if r.Status == request.Running {
		view.LeaseExpiresAt, view.LeaseSeconds = timeOrNull(r.LeaseUntil()), new(r.Gate.Lease.Seconds())
	}
	return view
}

type eventView struct {
	Seq  int       `json:"seq"`
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	audit.Actor
	Status           string         `json:"status,omitempty"`
	Rule             string         `json:"rule,omitempty"`
	Revision         int            `json:"revision,omitempty"`
	Decision         string         `json:"decision,omitempty"`
	By               []string       `json:"by,omitempty"`
	Message          string         `json:"message,omitempty"`
	Changes          []audit.Change `json:"changes,omitempty"`
	Approvers        []string       `json:"approvers,omitempty"`
	RequesterUnknown bool           `json:"requester_unknown,omitempty"`
	Grant            string         `json:"grant,omitempty"`
	PolicyHash       string         `json:"policy_hash,omitempty"`
	Model            string         `json:"model,omitempty"`
	InstructionsHash string         `json:"instructions_hash,omitempty"`
	Linked           string         `json:"linked,omitempty"`
}

func showEvents(rows []audit.Row, err error) (any, error) {
	return map[string][]eventView{"events": mapSlice(rows, viewEvent)}, err
}

func viewEvent(row audit.Row) eventView {
	return eventView{
		Seq: row.Seq, Type: row.Type, At: row.At.UTC(), Actor: row.Actor,
		Status: row.Status, Rule: row.Rule, Revision: row.Revision, Decision: row.Decision, Message: row.Message,
		Changes: row.Changes, Approvers: row.Approvers, RequesterUnknown: row.RequesterUnknown, Grant: row.Grant,
		PolicyHash: row.PolicyHash, Model: row.Model, InstructionsHash: row.InstructionsHash, Linked: row.Linked,
		By: mapSlice(row.By, func(actor audit.Actor) string { return actor.ID }),
	}
}

// mapSlice never returns nil, so that an empty list is [] in JSON and not null.
func mapSlice[A, B any](items []A, convert func(A) B) []B {
	converted := make([]B, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orNull[T ~string](text T) *T {
	if text == "" {
		return nil
	}
	return &text
}

func timeOrNull(moment time.Time) *time.Time {
	if moment.IsZero() {
		return nil
	}
	return new(moment.UTC())
}
