package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// The indexes, beside audit.Index. Each can be rebuilt from the records.
const (
	openIndex   = "open"   // the requests that wait for a person, by creation
	grantsIndex = "grants" // the grants in force, by their end
	eventsIndex = "events" // the service's own events, by time
)

func statusIndex(agent string, status request.Status) string {
	return "status:" + string(status) + ":" + agent
}

func statusIndexes(agent string, statuses []request.Status) []string {
	return lists.Map(statuses, func(status request.Status) string { return statusIndex(agent, status) })
}

func runIndex(agent, run string) string { return "run:" + store.Name(agent, run) }

// cardIndex holds the requests that share a batch's card with its first one.
func cardIndex(first string) string { return "card:" + first }

func deciderIndex(user string) string { return "decider:" + user }

// memberIndex holds, by urgency, the open requests that wait for a person or a user group in a way
// that the rules' lists do not show: as an addressee, the requester, a deputy, or by a look-up.
func memberIndex(member policy.Member) string { return "member:" + store.Name(string(member)) }

// waitingIndex holds the open requests that one set of approvers can decide, by urgency.
func waitingIndex(rule string, stage, level int) string {
	return fmt.Sprintf("waiting:%s:%d:%d", store.Name(rule), stage, level)
}

// indexesOf gives the indexes that hold a request, with its score in each.
func indexesOf(r *request.Request) map[string]time.Time {
	if r.Status == "" {
		return nil // it is not stored yet
	}
	indexes := map[string]time.Time{audit.Index: r.CreatedAt, statusIndex(r.Agent, r.Status): r.CreatedAt}
	if owner := r.Credential.Owner; owner != "" {
		indexes[ownedIndex(r.Agent, owner, r.Status)] = r.CreatedAt
	}
	if r.RunID != "" {
		indexes[runIndex(r.Agent, r.RunID)] = r.CreatedAt
	}
	if ids := r.Ledger.BatchCardIDs; len(ids) > 0 && ids[0] != r.ID {
		indexes[cardIndex(ids[0])] = r.CreatedAt
	}
	if r.Ledger.SetAside != "" {
		indexes[setAsideIndex(r.Ledger.SetAside)] = r.CreatedAt
	}
	if r.Open() {
		urgency := r.Deadline
		if r.Status == request.Unknown || urgency.IsZero() {
			urgency = r.CreatedAt
		}
		indexes[openIndex] = r.CreatedAt
		members := r.Deputies()
		for rule, stage := range r.WaitingStages {
			if rule.Personal {
				members = append(members, rule.Approvers(stage, r.Level)...)
			} else {
				indexes[waitingIndex(rule.Rule, stage, min(r.Level, len(rule.Escalate)))] = urgency
			}
		}
		for _, member := range append(members, r.Gate.Addressee) {
			if member != "" {
				indexes[memberIndex(member)] = urgency
			}
		}
	}
	if r.Decision != nil && r.Decision.Grant == "" {
		for _, person := range r.Decision.By {
			indexes[deciderIndex(person.ID)] = r.Decision.At
		}
	}
	return indexes
}

// Filter selects a page of one agent's requests, newest first.
type Filter struct {
	Agent string
	// Owner is as in a request.Credential. Only the requests with the same one are listed.
	Owner  string
	Status request.Status // optional
	RunID  string         // optional
	Cursor string         // from the previous page
	Limit  int
}

// List returns a page, and the cursor of the next one unless this is the last.
func (s *Service) List(ctx context.Context, filter Filter) (requests []*request.Request, next string, err error) {
	statuses := slices.DeleteFunc(request.Statuses(), func(status request.Status) bool { return filter.Status != "" && status != filter.Status })
	if len(statuses) == 0 {
		return nil, "", request.InvalidField("status", fmt.Sprintf("must be one of %v", request.Statuses()))
	}
	query := store.Query{Indexes: statusIndexes(filter.Agent, statuses), Descending: true, Limit: filter.Limit + 1, Archived: mayBeArchived(statuses)}
	if filter.Owner != "" {
		query.Indexes = lists.Map(statuses, func(status request.Status) string { return ownedIndex(filter.Agent, filter.Owner, status) })
	}
	if filter.RunID != "" {
		query.Indexes = []string{runIndex(filter.Agent, filter.RunID)}
	}
	if query.After, err = parseCursor(filter.Cursor); err != nil {
		return nil, "", err
	}
	entries, err := s.store.List(ctx, query)
	if err != nil {
		return nil, "", err
	}
	more := len(entries) > filter.Limit
	entries = slices.Compact(entries[:min(len(entries), filter.Limit)]) // a request that changed status between two of the reads is in both
	size := 0
	for i, entry := range entries {
		found, err := s.loadAll(ctx, []store.Entry{entry})
		if err != nil {
			return nil, "", err
		}
		for _, r := range found {
			if r.Credential.Owner == filter.Owner && (filter.Status == "" || r.Status == filter.Status) {
				requests, size = append(requests, r), size+r.Size()
			}
		}
		if last := i == len(entries)-1; last && more || !last && size > maxPageBytes {
			return requests, fmt.Sprintf("%d.%s", entry.Score.UnixMilli(), entry.ID), nil
		}
	}
	return requests, "", nil
}

// HostedRequests returns all that a hosted run has asked for, as GetStored does, oldest first. It reads only the run's partition.
func (s *Service) HostedRequests(ctx context.Context, agent, run string) (requests []*request.Request, err error) {
	p, err := store.PartitionOf(run)
	if err != nil {
		return nil, err
	}
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{runIndex(agent, run)}, Within: []store.Partition{p}, Archived: true, Limit: 100}) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			if r, err := s.GetStored(ctx, entry.ID); err != nil && !skippable(err) {
				return nil, err
			} else if err == nil && r.Hosted && r.Undoes == nil {
				requests = append(requests, r)
			}
		}
	}
	return requests, nil
}

func mayBeArchived(statuses []request.Status) bool {
	return slices.ContainsFunc(statuses, func(status request.Status) bool { return status.Final() || status == request.Released })
}

// A page of large requests ends early.
const maxPageBytes = 4 << 20

func parseCursor(cursor string) (store.Entry, error) {
	if cursor == "" {
		return store.Entry{}, nil
	}
	score, id, _ := strings.Cut(cursor, ".")
	milliseconds, err := strconv.ParseInt(score, 10, 64)
	if err != nil || !store.IsKind(id, requestKind) {
		return store.Entry{}, request.InvalidField("cursor", "must be the next_cursor of an earlier page")
	}
	return store.Entry{ID: id, Score: time.UnixMilli(milliseconds)}, nil
}

// loadAll reads the requests of a listing, and leaves out any that is gone or unreadable.
func (s *Service) loadAll(ctx context.Context, entries []store.Entry) ([]*request.Request, error) {
	var requests []*request.Request
	for _, entry := range entries {
		r, err := s.Get(ctx, entry.ID)
		switch {
		case err == nil:
			requests = append(requests, r)
		case !skippable(err):
			return nil, err
		case errors.Is(err, store.ErrUnreadable):
			s.log.Warn("a listing leaves out a request", "error", err)
		}
	}
	return requests, nil
}

func (s *Service) listed(ctx context.Context, query store.Query) ([]*request.Request, error) {
	entries, err := s.store.List(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.loadAll(ctx, entries)
}

// Waiting returns the oldest requests that wait for a person, and how many do.
func (s *Service) Waiting(ctx context.Context, limit int) (oldest []*request.Request, total int, err error) {
	if total, err = s.store.Count(ctx, openIndex); err == nil {
		oldest, err = s.listed(ctx, store.Query{Indexes: []string{openIndex}, Limit: limit})
	}
	return oldest, total, err
}

// DecidedBy returns the requests that a person decided most recently.
func (s *Service) DecidedBy(ctx context.Context, person request.Person, limit int) ([]*request.Request, error) {
	return s.listed(ctx, store.Query{Indexes: []string{deciderIndex(person.ID)}, Descending: true, Archived: true, Limit: limit})
}

// Backlog returns, for each agent, how many requests have a status and when the
// oldest of them was made. It reads no request.
func (s *Service) Backlog(ctx context.Context, status request.Status, agents []string) ([]store.Depth, error) {
	return s.store.Depths(ctx, lists.Map(agents, func(agent string) string { return statusIndex(agent, status) }))
}
