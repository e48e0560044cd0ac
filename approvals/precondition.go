package approvals

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// checkWithin bounds a claim's preconditions, so that it answers before its caller gives up.
const checkWithin = 8 * time.Second

// errUnchecked is how a transition, which calls no tool, asks for a verdict.
var errUnchecked = errors.New("the call's preconditions have yet to be checked")

// verdict is what became of a request's preconditions, within one call of Claim.
type verdict struct {
	// subject is what was checked. A verdict says nothing of any other.
	subject string
	// failure says why the call must not run, or is "".
	failure string
}

func (r *Request) checkSubject() string {
	return string(mustJSON([]any{r.Gate.Preconditions, r.Revision, r.Attempts}))
}

// applyVerdict stops a claim whose preconditions are not known to hold.
func (t *transition) applyVerdict() error {
	switch {
	case len(t.r.Gate.Preconditions) == 0:
		return nil
	case t.verdict.subject != t.r.checkSubject():
		return errUnchecked
	case t.verdict.failure != "":
		return t.voidApproval(t.verdict.failure)
	default:
		return nil
	}
}

// checkPreconditions makes the read-only calls. An error means that nobody can tell now.
func (s *Service) checkPreconditions(ctx context.Context, r *Request) (verdict, error) {
	// A frozen call is not about to run, and the world may change before it is.
	if frozen, err := s.FrozenAgents(ctx); err != nil {
		return verdict{}, err
	} else if slices.Contains(frozen, "") || slices.Contains(frozen, r.Agent) {
		return verdict{}, frozenRefusal()
	}
	resume := admit.StepAside(ctx)
	v, err := s.askServers(ctx, r)
	return v, cmp.Or(err, resume())
}

func (s *Service) askServers(ctx context.Context, r *Request) (verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, checkWithin)
	defer cancel()
	for _, check := range r.Gate.Preconditions {
		failure, err := s.checkPrecondition(ctx, r, check)
		if err != nil {
			s.log.Error("cannot check a precondition", "request", r.ID, "server", check.Server, "error", err)
			return verdict{}, &Error{Code: Unavailable, cause: err, Message: fmt.Sprintf(
				"Gatepost could not reach the server %q to check this call's precondition, so it must not run yet. Claim again in a moment.", check.Server)}
		}
		if failure != "" {
			return verdict{r.checkSubject(), failure}, nil
		}
	}
	return verdict{subject: r.checkSubject()}, nil
}

func (s *Service) checkPrecondition(ctx context.Context, r *Request, check policy.Precondition) (failure string, err error) {
	unevaluable := func(why any) string { return fmt.Sprintf("Its precondition could not be evaluated: %v.", why) }
	args, err := check.Fill(r.CurrentArgs(), nil)
	if err != nil {
		return unevaluable(err), nil
	}
	call, err := s.servers.Connect(ctx, check.Server)
	if err != nil {
		return "", err
	}
	// A key of its own each time, or a server might answer with what it said before.
	answer := call(ctx, check.Tool, args, "check_"+rand.Text())
	if answer.Status == Failed {
		return unevaluable(check.Tool + " answered with an error"), nil
	}
	if answer.Status != Succeeded {
		return "", errors.New(answer.Text)
	}
	gated := r.ForPolicy(r.CurrentArgs())
	if strings.Contains(check.Condition, "requester") {
		gated.Aliases, _ = FindAliases(ctx, s.directory, gated) // without them it cannot be evaluated
	}
	switch holds, err := check.Holds(gated, answer.Text); {
	case err != nil:
		return unevaluable(err), nil
	case !holds:
		return fmt.Sprintf("Its precondition does not hold: by the answer of %s, it is not true that %s.", check.Tool, check.Condition), nil
	default:
		return "", nil
	}
}
