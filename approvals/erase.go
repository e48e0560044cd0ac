package approvals

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Holder is a record as an erasure sees it.
type Holder struct {
	ID, Status string
	CreatedAt  time.Time
	// About names its agent and tool.
	About string
	// Places names those of its contents that hold a text, masked or not.
	Places func(search.Text) []string
	// Rows are its audit rows, whose names no erasure changes.
	Rows []audit.Row
	// Erase destroys its contents. It is safe to repeat, and refuses with WrongStatus while a call is running.
	Erase func(context.Context, search.Text) error
}

// Unfinished is the place of every text in a record whose erasure was cut short.
const Unfinished = "an unfinished erasure"

// Holders reads every request, grant and key that was made since a time. It goes on after an error that concerns one record.
func (s *Service) Holders(ctx context.Context, since time.Time) iter.Seq2[Holder, error] {
	return func(yield func(Holder, error) bool) {
		for _, kind := range []string{requestKind, grantKind, keyKind} {
			for record, err := range s.store.Scan(ctx, store.Scan{Indexes: []string{audit.Index}, Kind: kind, Since: since, Archived: true}) {
				var holder Holder
				switch {
				case err != nil:
				case kind == requestKind:
					holder, err = s.requestHolder(ctx, record)
				case kind == grantKind:
					holder, err = s.grantHolder(record)
				default:
					holder, err = s.keyHolder(record)
				}
				if !yield(holder, err) || err != nil && !concernsOneRecord(err) {
					return
				}
			}
		}
	}
}

func (s *Service) requestHolder(ctx context.Context, record store.Record) (Holder, error) {
	r, err := s.decode(ctx, record)
	if err != nil {
		return Holder{}, err
	}
	rows, err := chainOf(r).Read(record)
	return Holder{
		ID: r.ID, Status: string(r.Status), CreatedAt: r.CreatedAt, About: r.Agent + ": " + r.Tool, Rows: rows,
		Places: func(text search.Text) []string { return placesOf(text, r, rows, record.Parts) },
		Erase:  func(ctx context.Context, text search.Text) error { return unlessGone(s.erase(ctx, r, text)) },
	}, err
}

func placesOf(text search.Text, r *request.Request, rows []audit.Row, parts map[string][]byte) []string {
	inEvidence := func(e request.Evidence) bool {
		return text.InJSON(e.Value) || text.InJSON(e.Secrets...) || e.Query == nil && text.In(e.Name)
	}
	holds := map[string]bool{
		"evidence":            slices.ContainsFunc(r.Evidence(), inEvidence),
		"arguments":           text.InJSON(r.Args, r.Meta),
		"reason":              text.In(r.Reason),
		"context":             text.InJSON(r.Context),
		"schema":              text.InJSON(r.Schema, r.Annotations),
		"what the agent read": text.In(r.Origin.Read...),
		"requester":           text.In(slices.AppendSeq(r.Askers(), maps.Values(r.Aliases))...),
		"token":               text.In(r.Credential.Subject, r.Credential.Name),
		"run id":              !r.Hosted && text.In(r.RunID),
		"the reviewed call":   r.Undoes != nil && text.InJSON(r.Undoes.Args, r.Undoes.Meta, r.Undoes.Output),
		"title":               text.In(r.Gate.Title),
		Unfinished:            r.Erased() && !slices.ContainsFunc(rows, audit.Row.IsErasure),
	}
	// All other words in the head are also in a row, or are taken from the arguments.
	for _, row := range rows {
		holds["messages"] = holds["messages"] || text.In(row.Message)
		if part := row.Attachment(); row.BringsEvidence() {
			previews, differences, _ := request.ReadEvidence(parts[part]) // what cannot be read holds nothing that can be found
			holds["evidence"] = holds["evidence"] || slices.ContainsFunc(withChanged(previews, differences), inEvidence)
		} else if part != callPart && text.InJSON(parts[part]) {
			if row.Type == "edited" {
				holds["edits"] = true
			} else {
				holds["output"] = true
			}
		}
	}
	maps.DeleteFunc(holds, func(_ string, held bool) bool { return !held })
	return slices.Sorted(maps.Keys(holds))
}

// erase takes two steps. The first ends the request, hides its contents from every reader, redraws its
// cards, and gives the database a copy. The second destroys the contents in both stores.
func (s *Service) erase(ctx context.Context, found *request.Request, text search.Text) error {
	if found.ChangesGrants() && found.Decision.GrantsUntil.IsZero() {
		// Only the call says which grants its rejection ends.
		if err := s.updateGrants(ctx, found); err != nil {
			return err
		}
	}
	if _, err := s.apply(ctx, found.ID, func(t *request.Transition) error { return t.Erase(s.accountOf) }); err != nil {
		return err
	}
	return store.Retry(func() error {
		r, record, err := s.load(ctx, found.ID)
		if err != nil {
			return err
		}
		rewrite := store.Purge{ID: r.ID, Version: record.Version, Head: r}
		if !r.Hosted && text.In(r.RunID) {
			rewrite.Unindex, r.RunID = []string{runIndex(r.Agent, r.RunID)}, ""
		}
		if text.In(r.Askers()...) {
			r.Requester, r.Directors, r.Gate.Addressee = "", nil, ""
		}
		rewrite.Replace = map[string][]byte{callPart: mustJSON(r.Call)}
		return chainOf(r).Erase(ctx, s.store, rewrite, byOperator)
	})
}

func (s *Service) grantHolder(record store.Record) (Holder, error) {
	var head grantHead
	if err := record.Decode(&head); err != nil {
		return Holder{}, err
	}
	rows, err := head.Chain.Read(record)
	return Holder{
		ID: head.ID, Status: "grant", CreatedAt: head.Since, About: head.Agent + ": " + head.Tool, Rows: rows,
		Places: func(text search.Text) []string {
			if text.In(head.Requesters...) {
				return []string{"requester"}
			}
			return nil
		},
		Erase: func(ctx context.Context, _ search.Text) error { return unlessGone(s.eraseGrant(ctx, &head)) },
	}, err
}

// eraseGrant revokes a grant first, since without its requesters it would cover other calls.
func (s *Service) eraseGrant(ctx context.Context, found *grantHead) error {
	if s.store.Now().Before(found.Until) {
		if err := s.revoke(ctx, found.ID, request.Person{ID: byOperator.ID}, "Its requester was erased."); err != nil {
			return err
		}
	}
	return s.changeGrant(ctx, found.ID, func(head *grantHead, commit *store.Commit) error {
		head.Requesters, commit.Witness = nil, store.First
		return head.Chain.Append(commit, s.store.Now(), audit.Row{Type: audit.ErasedType, Actor: byOperator})
	})
}

func keyErased(id string) *request.Error {
	refusal := request.Refuse(request.KeyReused,
		"This Idempotency-Key already names %s, whose contents have been erased. Nothing was run again. Use a new key for a new call.", id)
	refusal.Field, refusal.RequestID = "Idempotency-Key", id
	return refusal
}
