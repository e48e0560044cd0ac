package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	awayKind = "away"
	// maxAbsence is the longest that anyone can say they are away.
	maxAbsence = 366 * 24 * time.Hour
	// readAbsencesTimeout keeps a store that hangs from holding up a request that does not need it.
	readAbsencesTimeout = time.Second
	// recheckAfter outlasts the making of a request that began before an absence changed, and so was not yet there to be told.
	recheckAfter = 30 * time.Second
)

var awayID = store.DerivedID(awayKind, 0)

// awayHead is the one record of everyone who is away. An absence leaves it when it ends.
type awayHead struct {
	Absences  []request.Absence `json:"absences,omitempty"`
	ChangedAt time.Time         `json:"changed_at"`
}

// absenceCache spares most requests a read. It holds for as long as no wake-up has said that the record may have changed.
type absenceCache struct {
	changes atomic.Int64
	last    atomic.Pointer[cachedAbsences]
}

type cachedAbsences struct {
	changes  int64
	absences []request.Absence
}

func (c *absenceCache) forget(wake store.Wake) {
	if wake.Subject == awayID || wake.Subject == "" {
		c.changes.Add(1)
	}
}

func (s *Service) loadAbsences(ctx context.Context) (head awayHead, err error) {
	changes := s.away.changes.Load()
	if _, err = s.loadHead(ctx, awayID, &head); err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrUnreadable) {
		return head, err
	}
	s.away.last.Store(&cachedAbsences{changes, head.Absences})
	return head, nil
}

// addAbsences tells a question about r who is away. A deputy's right to decide never rests on the cache.
func (s *Service) addAbsences(ctx context.Context, facts *request.Facts, r *request.Request) {
	if isNew := r.Status == ""; isNew && r.Gate.Action.RunsAtOnce() || !isNew && !r.Open() {
		return
	}
	if cached := s.away.last.Load(); cached != nil && cached.changes == s.away.changes.Load() && len(r.Gate.Deputies) == 0 {
		facts.SetAbsences(cached.absences)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, readAbsencesTimeout)
	defer cancel()
	if head, err := s.loadAbsences(ctx); err == nil {
		facts.SetAbsences(head.Absences)
	}
}

// AbsenceOf returns a person's absence, or nil if they are not away.
func (s *Service) AbsenceOf(ctx context.Context, person request.Person) (*request.Absence, error) {
	head, err := s.loadAbsences(ctx)
	for _, absence := range head.Absences {
		if absence.Person.ID == person.ID && s.store.Now().Before(absence.Until) {
			return &absence, nil
		}
	}
	return nil, err
}

// Cover is an absence, and how far its deputy covers for it.
type Cover struct {
	request.Absence
	// Rules are those under which the deputy may stand in, and Uncovered the others that may ask the absent person.
	Rules, Uncovered []string
	// DeputyAway is until when the deputy is away too, or zero.
	DeputyAway time.Time
}

// Away records that a person is away, in place of any absence that they had. deputy is a user id or an email, or "".
func (s *Service) Away(ctx context.Context, person request.Person, until time.Time, deputy string) (Cover, error) {
	switch now := s.store.Now(); {
	case !until.After(now):
		return Cover{}, refuseAbsence("until", "That time has passed. Give the day on which you are back.")
	case until.After(now.Add(maxAbsence)):
		return Cover{}, refuseAbsence("until", "That is more than a year away. Give an earlier day, or ask to be taken off the lists of approvers.")
	}
	cover := Cover{Absence: request.Absence{Until: until.UTC()}}
	var err error
	if cover.Person, err = s.directory.Person(ctx, person.ID); err == nil && deputy != "" {
		cover.Deputy, err = s.directory.Person(ctx, deputy)
	}
	if err != nil {
		return Cover{}, &request.Error{Code: request.Unavailable, Cause: err, Message: "Gatepost could not reach Slack's directory, so nothing has changed. Try again in a moment."}
	}
	if person.Membership == request.Outsider || cover.Person.Membership == request.Outsider {
		cover.Person.Membership, cover.Person.Email = request.Outsider, "" // an email that another workspace reports proves nothing
	}
	row := audit.Row{Type: "away", Actor: actorOf(cover.Person), Message: "Until " + cover.Until.Format(time.RFC3339) + "."}
	if deputy != "" {
		if err := s.checkDeputy(ctx, &cover); err != nil {
			return Cover{}, err
		}
		row.Approvers = []string{cover.Deputy.ID}
		if theirs, _ := s.AbsenceOf(ctx, cover.Deputy); theirs != nil { // it is only a warning
			cover.DeputyAway = theirs.Until
		}
	}
	// The row comes first, so that nobody has a deputy's rights without one.
	if err := s.recordEvent(ctx, row); err != nil {
		return Cover{}, err
	}
	return cover, s.changeAbsences(ctx, func(absences []request.Absence) []request.Absence {
		return append(withoutAbsenceOf(absences, person), cover.Absence)
	})
}

// rulesAsking lists the rules under which a person may be asked to decide.
func (s *Service) rulesAsking(ctx context.Context, facts *request.Facts, person request.Person) (gates []policy.Gate, err error) {
	for _, gate := range s.settings().Policy.Gates() {
		if gate.Action == policy.Allow || gate.Action == policy.Deny {
			continue
		}
		if listed, err := s.admits(ctx, facts, person, gate.Everyone(len(gate.Escalate))); err != nil {
			return nil, err
		} else if listed || gate.NamesRequester() || gate.ApproversFrom != nil {
			gates = append(gates, gate)
		}
	}
	return gates, nil
}

// DeputiesOf lists who may stand in for a person under at least one rule.
func (s *Service) DeputiesOf(ctx context.Context, person request.Person) (deputies []policy.Member, err error) {
	gates, err := s.rulesAsking(ctx, &request.Facts{}, person)
	for _, gate := range gates {
		deputies = append(deputies, gate.Deputies...)
	}
	return lists.Distinct(deputies), err
}

// checkDeputy refuses a deputy who could stand in nowhere, and fills in the rules under which they can.
func (s *Service) checkDeputy(ctx context.Context, cover *Cover) error {
	facts := &request.Facts{}
	gates, err := s.rulesAsking(ctx, facts, cover.Person)
	if err != nil {
		return err
	}
	for _, gate := range gates {
		switch covered, err := s.admits(ctx, facts, cover.Deputy, gate.Deputies); {
		case err != nil:
			return err
		case covered:
			cover.Rules = append(cover.Rules, gate.Rule)
		default:
			cover.Uncovered = append(cover.Uncovered, gate.Rule)
		}
	}
	switch deputy := cover.Deputy; {
	case deputy.ID == "" || deputy.Membership == request.Deactivated || deputy.Membership == request.Bot:
		return refuseAbsence("deputy", "That deputy is not a person with an account here. Choose someone else.")
	case deputy.ID == cover.Person.ID:
		return refuseAbsence("deputy", "You cannot be your own deputy. Choose someone else, or name nobody.")
	case cover.Rules == nil:
		return refuseAbsence("deputy", cmp.Or(deputy.Name, deputy.ID)+" is not among the deputies of any rule that asks you. "+
			"Choose someone who is, or name nobody. Whoever runs Gatepost can add people to a rule's deputies.")
	default:
		return nil
	}
}

func refuseAbsence(field, why string) error {
	return &request.Error{Code: request.Invalid, Field: field, Message: why}
}

// Back ends a person's absence, and reports whether they had one. Once it returns, their deputy's clicks are refused.
func (s *Service) Back(ctx context.Context, person request.Person) (wasAway bool, err error) {
	absence, err := s.AbsenceOf(ctx, person)
	if absence == nil {
		return false, err
	}
	if err := s.changeAbsences(ctx, func(absences []request.Absence) []request.Absence { return withoutAbsenceOf(absences, person) }); err != nil {
		return false, err
	}
	return true, s.recordEvent(ctx, audit.Row{Type: "back", Actor: actorOf(absence.Person)})
}

func withoutAbsenceOf(absences []request.Absence, person request.Person) []request.Absence {
	return slices.DeleteFunc(absences, func(a request.Absence) bool { return a.Person.ID == person.ID })
}

func (s *Service) changeAbsences(ctx context.Context, change func([]request.Absence) []request.Absence) error {
	defer s.away.changes.Add(1)
	return store.UpdateWitnessed(ctx, s.store, awayID, store.First, func(head *awayHead) []store.Job {
		head.Absences, head.ChangedAt = change(head.Absences), s.store.Now()
		return jobsOf(awayID, jobs.Regate)
	})
}

// endAllAbsences follows a restore, since the backup may hold a deputy whose rights were taken back afterwards.
func (s *Service) endAllAbsences(ctx context.Context) error {
	return s.changeAbsences(ctx, func([]request.Absence) []request.Absence { return nil })
}

// followAbsences is the job that brings each open request into line with who is away. It runs again when an absence ends.
func (s *Service) followAbsences(ctx context.Context) (again time.Time, err error) {
	head, err := s.loadAbsences(ctx)
	if err != nil {
		return again, err
	}
	now := s.store.Now()
	ended := func(a request.Absence) bool { return !now.Before(a.Until) }
	if slices.ContainsFunc(head.Absences, ended) {
		return now, s.changeAbsences(ctx, func(absences []request.Absence) []request.Absence { return slices.DeleteFunc(absences, ended) })
	}
	if recheck := head.ChangedAt.Add(recheckAfter); now.Before(recheck) {
		again = recheck
	}
	for _, absence := range head.Absences {
		if again.IsZero() || absence.Until.Before(again) {
			again = absence.Until
		}
	}
	if err := s.updateOpen(ctx, func(*request.Transition) {}); err != nil { // every transition follows the absences
		return time.Time{}, err
	}
	return again, nil
}

// Snooze spares a person a request's reminders for a while.
func (s *Service) Snooze(ctx context.Context, person request.Person, id string) (*request.Request, error) {
	return s.apply(ctx, id, func(t *request.Transition) error { return t.Snooze(person) })
}
