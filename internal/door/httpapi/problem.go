package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// How many seconds a caller should let pass before it tries again.
const (
	retryOutage = 1
	retryFrozen = 2
	retryFull   = 5
)

// problem is an error as RFC 9457 has it. It holds no secret and no argument's value.
type problem struct {
	Title         string         `json:"title"`
	Status        int            `json:"status"`
	Code          string         `json:"code"`
	Detail        string         `json:"detail"`
	Field         string         `json:"field,omitempty"`
	RequestStatus request.Status `json:"request_status,omitempty"`
	RequestID     string         `json:"request_id,omitempty"`

	retryAfter int
}

func newProblem(status int, code, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func invalid(field, format string, args ...any) *problem {
	return newProblem(http.StatusBadRequest, string(request.Invalid), format, args...).about(field)
}

func unavailable(detail string) *problem {
	return newProblem(http.StatusServiceUnavailable, string(request.Unavailable), "%s", detail).retryIn(retryOutage)
}

func (p *problem) retryIn(seconds int) *problem {
	p.retryAfter = seconds
	return p
}

func (p *problem) about(field string) *problem {
	p.Field = field
	return p
}

func (p *problem) Error() string { return p.Detail }

func (p *problem) write(w http.ResponseWriter) {
	if p.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(p.retryAfter))
	}
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="gatepost"`)
	}
	body, _ := jsonarg.Marshal(p) // strings and numbers always encode
	send(w, p.Status, "application/problem+json", body)
}

// problemFor words an error for the caller. Only a refusal keeps its text, since any other error could hold a secret.
func problemFor(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*request.Error](err); ok {
		return refusalProblem(refusal)
	}
	if fault, ok := store.FaultOf(err); ok {
		return unavailable(fault.Detail + " This may or may not have taken effect. Send it again unchanged; that is safe.")
	}
	if errors.Is(err, store.ErrUnavailable) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return unavailable("Gatepost cannot reach its store, so this may or may not have taken effect. Send it again unchanged; that is safe.")
	}
	if errors.Is(err, store.ErrUnreadable) {
		return newProblem(http.StatusInternalServerError, "unreadable", "%v. Do not run the call.", err) // it names only ids
	}
	return newProblem(http.StatusInternalServerError, "internal",
		"Gatepost failed to answer. Do not run the call; the service's log has the cause.")
}

// refusals says how the service's refusals are answered. Any other is a 409.
var refusals = map[request.Code]struct{ status, retryAfter int }{
	request.Invalid:      {status: http.StatusBadRequest},
	request.Unauthorized: {status: http.StatusUnauthorized},
	request.LoginPending: {status: http.StatusUnauthorized},
	request.Forbidden:    {status: http.StatusForbidden},
	request.NotFound:     {status: http.StatusNotFound},
	request.TooLarge:     {status: http.StatusRequestEntityTooLarge},
	request.KeyReused:    {status: http.StatusUnprocessableEntity},
	request.TooMany:      {http.StatusTooManyRequests, retryFull},
	request.Unavailable:  {http.StatusServiceUnavailable, retryOutage},
	request.Frozen:       {http.StatusConflict, retryFrozen},
}

func refusalProblem(refusal *request.Error) *problem {
	answer, code := refusals[refusal.Code], string(refusal.Code)
	if refusal.Code == request.Forbidden && refusal.Status != "" {
		answer.status, code = http.StatusConflict, "lease_lost" // the request could be claimed, but not by this claimant
	}
	p := newProblem(cmp.Or(answer.status, http.StatusConflict), code, "%s", refusal.Message).about(refusal.Field)
	p.RequestStatus, p.RequestID, p.retryAfter = refusal.Status, refusal.RequestID, answer.retryAfter
	if !strings.Contains(p.Detail, string(refusal.Status)) {
		p.Detail = fmt.Sprintf("The request is %s. %s", refusal.Status, p.Detail)
	}
	return p
}
