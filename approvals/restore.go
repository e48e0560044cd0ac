package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// DecisionSettle is the decision of a request that was pending in a restored
// backup, once a person has said that it ran or failed. It approves nothing.
const DecisionSettle DecisionType = "settle"

const (
	restoredNote = "Gatepost was restored from a backup, and has lost what happened to this call after that was taken."
	// undecidedNote is for a request that has no approval on record.
	undecidedNote = restoredNote + " It was still pending then, so running it takes a full approval."
	answerLost    = "Gatepost was restored from a backup, and has lost any answer that came after that was taken. Ask again if it is still needed."
)

// FreezeForRestore is the operator's Freeze of every agent, with the audit row of a restore.
func (s *Service) FreezeForRestore(ctx context.Context) error {
	if err := s.store.RaiseGuard(ctx, freezeGuard("")); err != nil {
		return err
	}
	return errors.Join(
		s.recordEvent(ctx, audit.Row{Type: "restored", Actor: byOperator}),
		s.recordEvent(ctx, audit.Row{Type: "frozen", Actor: byOperator, Message: "every agent"}))
}

// Restore takes from a record of an old backup whatever it could still allow,
// since that may have been used or withdrawn in the time that is lost. It marks
// an unfinished request unknown and revokes a grant, and ignores other records.
// It returns the status that it gave, "revoked", or "" if nothing changed.
func (s *Service) Restore(ctx context.Context, id string) (outcome string, err error) {
	switch {
	case store.IsKind(id, requestKind):
		outcome, err = s.restoreRequest(ctx, id)
	case store.IsKind(id, grantKind):
		outcome, err = s.restoreGrant(ctx, id)
	}
	return outcome, unlessGone(err)
}

// restoreRequest is apply without the tick: "expired" and "lapsed" say that the
// call never ran, which nobody knows.
func (s *Service) restoreRequest(ctx context.Context, id string) (outcome string, err error) {
	for {
		r, record, err := s.load(ctx, id)
		if err != nil {
			return "", err
		}
		if err := s.revokePromisedGrant(ctx, r, record.Now); err != nil || r.Status.Final() {
			return "", err
		}
		t := begin(r, record, s.settings().Policy, newRoster(ctx, s.directory))
		if outcome = ""; t.restore() {
			outcome = string(r.Status)
		}
		// Slack still shows what the request became after the backup.
		for _, card := range r.Cards {
			t.commit.Jobs = append(t.commit.Jobs, store.Job{Kind: jobs.Update, Subject: cardSubject(r.ID, card.Mates)})
		}
		// No rule has a say in a restore, so the config in the backup does not matter.
		if err := s.write(ctx, t, s.settings()); errors.Is(err, errUnchanged) {
			return "", nil
		} else if !errors.Is(err, store.ErrConflict) {
			return outcome, err
		}
	}
}

// restore reports whether it changed the request, which must be unfinished.
func (t *transition) restore() (changed bool) {
	r := t.r
	note := restoredNote
	if r.Decision == nil {
		note = undecidedNote
	}
	switch {
	case r.Status == Unknown && r.Note == note && len(r.Votes) == 0:
		return false
	case r.Status == Released && r.AskedAt.IsZero() && r.Attempts == 1 && len(r.Decision.By) == 0:
		// Policy alone let it go, and it cannot be claimed again. Such calls
		// often never report, and each would now ask a person about its past.
		return false
	case r.Reserved() != "" && r.Attempts == 0:
		// Nothing runs here, and one person's "it ran" would pass for a plan's approval.
		t.withdraw(byOperator, answerLost)
		return true
	case r.Status == Pending || r.Status == Approved:
		// The execution that may have happened counts, which also outdates the old controls.
		r.Attempts++
	}
	r.Deadline, r.ValidUntil = time.Time{}, time.Time{}
	t.loseTrack(byOperator, note)
	return true
}

// checkFirstApproval refuses a retry that would stand in for an approval which the rule does not offer.
func (t *transition) checkFirstApproval(person Person) error {
	if gate := t.r.Gate; t.r.Decision == nil && !gate.Offers(policy.Approve) {
		return t.turnAway(person, refuse(Forbidden,
			"The rule %q does not offer approve, so this call cannot run as it is. Say whether it ran; the agent can ask again.", gate.Rule))
	}
	return nil
}

// revokePromisedGrant forestalls the job that would issue a grant after the restore.
func (s *Service) revokePromisedGrant(ctx context.Context, r *Request, now time.Time) error {
	if r.Decision == nil || !r.Decision.GrantsUntil.After(now) {
		return nil
	}
	id := r.grantID()
	if _, _, err := s.loadGrant(ctx, id); CodeOf(err) != NotFound {
		return err
	}
	if err := s.issueGrant(ctx, r); err != nil {
		return err
	}
	_, err := s.restoreGrant(ctx, id)
	return err
}

func (s *Service) restoreGrant(ctx context.Context, id string) (outcome string, err error) {
	head, record, err := s.loadGrant(ctx, id)
	if err != nil || head.Revoked || !record.Now.Before(head.Until) {
		return "", err
	}
	return "revoked", s.revoke(ctx, id, Person{ID: byOperator.ID}, "Gatepost was restored from a backup, and cannot tell whether the grant still stood.")
}
