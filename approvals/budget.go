package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Budgets live in the database alone. A transition is judged by what was used when it began.
// Its shares are then reserved, which checks that again under a lock, and only then is it committed.
// So a crash can leave a share without a request, but never a request without its share.

const (
	// reservedFor is how long after it began a transition that reserves may still be committed.
	reservedFor = 10 * time.Second
	// checkShareAfter is when a share whose request is not stored can be given back.
	checkShareAfter   = reservedFor + 5*time.Second
	readBudgetTimeout = 3 * time.Second
)

var (
	// errRoomTaken means that another call took the room by which a transition was judged.
	errRoomTaken       = fmt.Errorf("a budget no longer has room: %w", store.ErrConflict)
	errReservedTooLong = request.Refuse(request.Unavailable, "Gatepost took too long to store this call. Try again.")
)

// withRoom is withFacts for a question that may also need to know what requests other than id have used of budgets,
// or whom a rule's approvers_from names.
func (s *Service) withRoom(ctx context.Context, id string, today *policy.Policy, facts *request.Facts, question func()) {
	for {
		withFacts(ctx, s.directory, facts, func() {
			facts.MissingQuery = nil // a run that lacked other facts may have met the wrong rule
			question()
		})
		switch {
		case facts.MissingShare != nil:
			facts.AddUsage(s.used(ctx, id, s.rowOf(today, *facts.MissingShare)))
		case facts.MissingQuery != nil:
			s.lookUpApprovers(ctx, facts)
		default:
			return
		}
	}
}

// rowOf is a share as the database has it. The value of its budget's By is blinded.
func (s *Service) rowOf(today *policy.Policy, share policy.Share) database.Share {
	budget, _ := today.Budget(share.Budget)
	return database.Share{Budget: share.Budget, Account: s.accountOf(share), Amount: share.Amount, Limit: budget.Limit, Window: budget.Window}
}

func (s *Service) accountOf(share policy.Share) string {
	return cmp.Or(share.Account, s.store.Blind("budget", share.Budget, share.By))
}

// used answers as a policy.Room does.
func (s *Service) used(ctx context.Context, id string, share database.Share) (*big.Rat, error) {
	ctx, cancel := context.WithTimeout(ctx, readBudgetTimeout)
	defer cancel()
	unread := func(cause error) error {
		s.log.Debug("cannot read a budget", "budget", share.Budget, "error", cause)
		return request.ErrBudgetUnread
	}
	if err := s.store.Trouble(); err != nil {
		return nil, unread(err)
	}
	if _, err := s.store.ReadUpgrade(ctx); err != nil { // another replica may have finished it just now
		return nil, unread(err)
	}
	if !s.store.Archiving() {
		return nil, errors.New("has no room until every copy of Gatepost runs this release with the same database")
	}
	db, _ := s.store.Database()
	lost, err := db.LostBefore(ctx, share.Budget)
	if err != nil {
		return nil, unread(err)
	}
	now := s.store.Now()
	if until := lost.Add(share.Window); now.Before(until) {
		return nil, fmt.Errorf("counts as spent until %s, since Gatepost was restored from a backup", until.Format("2 Jan 15:04 UTC"))
	}
	used, err := db.Used(ctx, id, share, now)
	if err != nil {
		return nil, unread(err)
	}
	return used, nil
}

// reserve takes the shares of a transition's request, and gives its commit a deadline.
func (s *Service) reserve(ctx context.Context, today *policy.Policy, t *request.Transition, commit *store.Commit) error {
	r, deadline := t.After(), t.Now().Add(reservedFor)
	if commit.Before.IsZero() || deadline.Before(commit.Before) {
		commit.Before = deadline
	}
	db, _ := s.store.Database()
	rows := lists.Map(r.Gate.Shares, func(share policy.Share) database.Share { return s.rowOf(today, share) })
	switch fits, err := db.Reserve(ctx, r.ID, rows, t.Now(), t.Now().Add(checkShareAfter)); {
	case err != nil:
		return &request.Error{Code: request.Unavailable, Cause: err, Message: "Gatepost cannot reach the database that keeps this call's budgets. Try again in a moment."}
	case !fits:
		return errRoomTaken
	default:
		return nil
	}
}

// plannedRoom is the Room for a batch's next call, after those before it have taken their shares.
func plannedRoom(facts *request.Facts, earlier *policy.Ledger) policy.Room {
	return func(share policy.Share) (*big.Rat, error) {
		used, err := facts.Used(share)
		if err != nil {
			return nil, err
		}
		planned, _ := earlier.Used(share)
		return planned.Add(planned, used), nil
	}
}

// takeTurn makes asks with one name wait for each other, if they depend on a budget or a look-up, and reports a name
// that is taken. Otherwise a repeat could find its budget spent by the call that it repeats, or look up in vain.
func (s *Service) takeTurn(ctx context.Context, id, name string) (done func(), err error) {
	p, err := store.PartitionOf(id)
	if err != nil || name == "" {
		return func() {}, err
	}
	done = s.store.TakeTurn(ctx, p, name)
	if owner, err := s.store.Owner(ctx, p, name); err == nil {
		return done, store.TakenError{ID: owner}
	}
	return done, nil // the commit checks the name in any case
}

// BudgetLeft is how a budget stands.
type BudgetLeft struct {
	policy.Budget
	// Left is what calls may still take. Of a budget with a By, it is that of the value that has used most.
	Left *big.Rat
	// Problem, if set, says why it has no room, and continues a sentence about the budget.
	Problem string
}

// Budgets says how each of today's budgets stands.
func (s *Service) Budgets(ctx context.Context) []BudgetLeft {
	today := s.settings().Policy
	return lists.Map(today.Budgets(), func(budget policy.Budget) BudgetLeft {
		row := s.rowOf(today, policy.Share{Budget: budget.Name})
		used, err := s.used(ctx, "", row)
		if db, _ := s.store.Database(); err == nil && budget.By != nil {
			if row.Account, err = db.Fullest(ctx, budget.Name); err != nil {
				err = request.ErrBudgetUnread
			} else {
				used, err = s.used(ctx, "", row)
			}
		}
		standing := BudgetLeft{Budget: budget, Left: new(big.Rat)}
		if err != nil {
			standing.Problem = err.Error()
		} else if used.Cmp(budget.Limit) < 0 {
			standing.Left.Sub(budget.Limit, used)
		}
		return standing
	})
}

// BudgetsFor is Budgets for a person, who must be an admin or one of any rule's approvers.
func (s *Service) BudgetsFor(ctx context.Context, person request.Person) ([]BudgetLeft, error) {
	settings := s.settings()
	readers := slices.Clone(settings.Admins)
	for _, gate := range settings.Policy.Gates() {
		readers = append(readers, gate.Everyone(len(gate.Escalate))...)
	}
	if admitted, err := s.Admits(ctx, person, lists.Distinct(readers)); !admitted {
		return nil, cmp.Or(err, error(request.Refuse(request.Forbidden, "Only approvers and admins may see the budgets.")))
	}
	return s.Budgets(ctx), nil
}

// RestoreBudgets follows a restore, after which the database may lack what was spent since its backup.
// Each of the policy's budgets then counts as spent for one window, unless the operator trusts it.
func (s *Service) RestoreBudgets(ctx context.Context, today *policy.Policy, trusted bool) error {
	db, named := s.store.Database()
	if !named {
		return nil
	}
	var before time.Time
	if !trusted {
		before = s.store.Now()
	}
	return db.SetLost(ctx, lists.Map(today.Budgets(), func(b policy.Budget) string { return b.Name }), before)
}
