package approvals

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Execution is one attempt to run a request.
type Execution struct {
	RequestID string
	// Agent must be the request's, and Hosted and Gateway must match how it was made.
	Agent   string
	Hosted  bool
	Gateway bool
	// Claimant is random for each execution.
	Claimant string
	// Recheck, if set, is called after the preconditions, which take time. Its error refuses the claim.
	Recheck func() error
	// Ack has a Report that is accepted do what Service.Ack does, in the same commit.
	Ack bool

	// undo marks Gatepost's own execution of an undo, which no other package can make.
	undo bool
}

// Claim takes an approved request for one execution, or renews that
// execution's lease. Only after it succeeds may the tool run, with the
// request's CurrentArgs. With release there is no lease. Taking a request
// checks its preconditions, and is Unavailable while their server is.
func (s *Service) Claim(ctx context.Context, e Execution, release bool) (*Request, error) {
	var checked verdict
	claim := func(t *transition) error {
		if err := s.prepareClaim(ctx, t); err != nil {
			return err
		}
		t.verdict = checked
		return t.claim(e.Claimant, release)
	}
	r, err := s.execute(ctx, e, claim)
	for errors.Is(err, errUnchecked) {
		if checked, err = s.checkPreconditions(ctx, r); err == nil && e.Recheck != nil {
			err = e.Recheck()
		}
		if err != nil {
			return nil, err
		}
		r, err = s.execute(ctx, e, claim)
	}
	if guarded, ok := errors.AsType[store.GuardedError](err); ok {
		if guarded.Guard != freezeGuard("") && guarded.Guard != freezeGuard(e.Agent) {
			return s.execute(ctx, e, func(t *transition) error { return t.voidApproval(revokedNote) })
		}
		return nil, frozenRefusal()
	}
	return r, err
}

func frozenRefusal() *Error {
	return &Error{
		Code: Frozen, Status: Approved,
		Message: "An admin has frozen this agent, so nothing runs. Claim again after /gatepost unfreeze.",
	}
}

// prepareClaim applies what other records have to say about an approved request.
func (s *Service) prepareClaim(ctx context.Context, t *transition) error {
	r := t.r
	if r.Status == Approved && r.ValidUntil.IsZero() {
		last, err := s.lastDecision(ctx, r.BatchID)
		if err != nil {
			return err
		}
		t.startValidity(last)
	}
	if r.Status == Approved && r.Decision.Grant != "" && r.Attempts == 0 {
		grant, _, err := s.loadGrant(ctx, r.Decision.Grant)
		if err != nil {
			return err
		}
		if grant.Revoked {
			return t.voidApproval(revokedNote)
		}
		t.commit.Unless = append(t.commit.Unless, revokedGuard(grant.ID))
	}
	return nil
}

func (s *Service) execute(ctx context.Context, e Execution, command func(*transition) error) (*Request, error) {
	if err := checkName("claimant", e.Claimant); err != nil {
		return nil, err
	}
	return s.apply(ctx, e.RequestID, func(t *transition) error {
		if t.r.Agent != e.Agent {
			return notFound("request", e.RequestID)
		}
		if (t.r.Undoes != nil) != e.undo {
			return refuse(Forbidden, "This request is an undo, which Gatepost runs itself.")
		}
		if t.r.Hosted != e.Hosted || t.r.Gateway != e.Gateway {
			return refuse(Forbidden, "Only whoever made this request can run it. Gatepost runs a hosted agent's calls, and those made through /mcp, itself.")
		}
		return command(t)
	})
}

// HeldBy reports whether claimant's execution may run the call.
func (r *Request) HeldBy(claimant string) bool {
	return (r.Status == Running || r.Status == Released) && r.Claim.Claimant == claimant
}

// LeaseUntil is when a running request's lease ends. It is zero for any other.
func (r *Request) LeaseUntil() time.Time {
	if r.Status != Running {
		return time.Time{}
	}
	return r.Claim.LeaseUntil
}

func (t *transition) claim(claimant string, release bool) error {
	r := t.r
	if r.HeldBy(claimant) {
		if r.Status == Running {
			r.Claim.LeaseUntil = t.now.Add(r.Gate.Lease)
		}
		return nil
	}
	if r.Status != Approved {
		return wrongStatus(r, "it cannot be claimed and must not run")
	}
	// A heartbeat of the execution that went missing must not take the retry.
	if _, spent := r.Ledger.Spent[claimant]; spent {
		refusal := refuse(Forbidden, "This claimant's lease ran out. Report its result, or claim with a new random claimant to run the call again.")
		refusal.Status = r.Status
		return refusal
	}
	if flaw := t.flawInApproval(); flaw != "" {
		return t.voidApproval(flaw)
	}
	if err := t.applyVerdict(); err != nil {
		return err
	}
	r.Attempts++
	r.Claim = &Claim{Claimant: claimant, At: t.now}
	if release {
		t.become(Released)
	} else {
		t.become(Running)
		r.Claim.LeaseUntil = t.now.Add(r.Gate.Lease)
	}
	t.commit.Unless = append(t.commit.Unless, freezeGuard(""), freezeGuard(r.Agent))
	row := audit.Row{Claimant: claimant, Digest: audit.Hash(r.CurrentArgs())}
	if len(r.Gate.Preconditions) > 0 {
		row.Message = "Its precondition held."
	}
	t.record("claimed", t.agent(), row)
	return nil
}

// flawInApproval says why the approval would not be given today.
func (t *transition) flawInApproval() string {
	r := t.r
	rule, scope := r.Gate.Rule, r.Gate.Scope
	action := t.consultPolicy()
	byPeople := r.Attempts > 0 || !r.AskedAt.IsZero()
	switch {
	case action == policy.Deny:
		return deniedNote
	case byPeople:
		if votes := r.Votes; !t.tally() {
			r.Votes = votes // the card still says who had approved
			return "Those who approved this call are no longer enough under today's policy. Ask again."
		}
	case action.RunsAtOnce():
	case r.Decision.Grant == "" || r.Gate.Rule != rule || r.Gate.Scope != scope || !t.honours(r.Decision.By[0]):
		return "The policy has changed, and now needs a person to approve this call. Ask again."
	}
	return ""
}

const revokedNote = "The grant that allowed this call was revoked. Ask again."

// voidApproval takes back an approval that has not been used, and refuses the claim.
func (t *transition) voidApproval(why string) error {
	if t.r.Status == Approved {
		t.commit.Unless = nil
		t.withdraw(byPolicy, why)
	}
	return wrongStatus(t.r, "it cannot be claimed and must not run")
}

// Report records how an execution ended. output may be nil.
func (s *Service) Report(ctx context.Context, e Execution, ok bool, output json.RawMessage) (*Request, error) {
	output, err := cleanOptional("output", output, jsonarg.CleanValue, jsonarg.MaxBytes)
	if err != nil {
		return nil, err
	}
	return s.execute(ctx, e, func(t *transition) error {
		err := t.report(e.Claimant, ok, output)
		if err == nil && e.Ack {
			t.ack()
		}
		return err
	})
}

func (t *transition) report(claimant string, ok bool, output json.RawMessage) error {
	r := t.r
	latest := r.Claim != nil && r.Claim.Claimant == claimant
	reported, spent := r.Ledger.Spent[claimant]
	row := audit.Row{Claimant: claimant}
	switch {
	case latest && !r.Status.Final():
		r.Output, r.Ledger.Output = output, t.keepOutput(output, &row)
		t.end(Result{OK: ok})
		t.record("finished", t.agent(), row)
		return nil
	case latest && r.Result != nil && r.Result.SettledBy == nil:
		if r.Result.OK != ok {
			return wrongStatus(r, "its result cannot change")
		}
		return nil
	case spent:
		if !reported {
			r.Ledger.Spent[claimant] = true
			t.keepOutput(output, &row)
			row.Message = "The execution reported that it " + string(outcome(ok)) + "."
			t.record("late_result", t.agent(), row)
		}
		return wrongStatus(r, "this late result is only kept in the audit record")
	default:
		return wrongStatus(r, "it takes no result from this claimant. Send the claimant that claimed it")
	}
}

// keepOutput stores an output beside the row that is about to be added, and returns the part's name.
func (t *transition) keepOutput(output json.RawMessage, row *audit.Row) string {
	if output == nil {
		return ""
	}
	name := "output:" + strconv.Itoa(t.r.Ledger.Rows+len(t.rows)+1)
	t.commit.Parts[name], row.Digest = output, audit.Hash(output)
	return name
}

func outcome(ok bool) Status {
	if ok {
		return Succeeded
	}
	return Failed
}

func (t *transition) end(result Result) {
	result.At = t.now
	t.r.Result = &result
	t.become(outcome(result.OK))
	if !result.OK {
		t.tellRequester()
	}
}

// Abandon says that an execution cannot tell whether the tool ran, so that a
// person is asked at once and not when the lease ends. why must hold no argument.
func (s *Service) Abandon(ctx context.Context, e Execution, why string) (*Request, error) {
	return s.execute(ctx, e, func(t *transition) error {
		_, spent := t.r.Ledger.Spent[e.Claimant]
		switch {
		case t.r.HeldBy(e.Claimant):
			t.loseTrack(t.agent(), why)
		case !spent && (t.r.Claim == nil || t.r.Claim.Claimant != e.Claimant):
			return wrongStatus(t.r, "this claimant cannot abandon it. Send the claimant that claimed it")
		}
		return nil
	})
}
