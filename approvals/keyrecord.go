package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// This file stores personal keys: their indexes, and their part in a rebuild, a restore, retention and erasure.

const (
	keyKind     = "key"
	loginsIndex = "logins" // the keys that wait for their login to be confirmed, by creation
	keysIndex   = "keys"   // the keys that work, by creation
)

func personKeysIndex(userID string) string { return keysIndex + ":" + userID }

type keyHead struct {
	request.Key
	// Digest is that of the secret.
	Digest string      `json:"digest"`
	Chain  audit.Chain `json:"chain"`
	// Admission is zero unless the key works.
	Admission admission `json:"admission,omitzero"`
}

func (h *keyHead) awaitsLogin() bool { return !h.Confirmed() && h.Revoked == "" }

func (h *keyHead) placement(now time.Time) store.Placement {
	switch at := h.CreatedAt; {
	case h.awaitsLogin():
		return store.Placement{Index: map[string]time.Time{loginsIndex: at}, Jobs: []store.Job{{Kind: jobs.Key, Subject: h.ID, Due: h.ConfirmBy()}}}
	case h.Revoked != "":
		return store.Placement{Index: map[string]time.Time{audit.Index: at}, ArchiveAt: now.Add(store.ArchiveAfter)}
	default:
		return store.Placement{Index: map[string]time.Time{audit.Index: at, keysIndex: at, personKeysIndex(h.Person.ID): at}}
	}
}

func placeKey(record store.Record) (store.Placement, error) {
	var head keyHead
	err := record.Decode(&head)
	return head.placement(record.Now), err
}

func (s *Service) loadKey(ctx context.Context, id string) (*keyHead, store.Record, error) {
	head := &keyHead{}
	if !store.IsKind(id, keyKind) {
		return head, store.Record{}, store.ErrNotFound
	}
	record, err := s.loadHead(ctx, id, head)
	return head, record, err
}

// loadKeyToAdmit is loadKey for letting a key's holder in. It does not believe a Redis that has just forgotten the key's revocation.
func (s *Service) loadKeyToAdmit(ctx context.Context, id string) (*keyHead, store.Record, error) {
	if store.IsKind(id, keyKind) {
		s.store.TryToReadMarks(ctx)
	}
	return s.loadKey(ctx, id)
}

// commitKey stores a change to a key, with its audit row, and waits until the database has both.
func (s *Service) commitKey(ctx context.Context, head *keyHead, commit store.Commit, row audit.Row) error {
	placement := head.placement(s.store.Now())
	commit.ID, commit.Head, commit.Witness, commit.Index, commit.ArchiveAt = head.ID, head, store.First, placement.Index, placement.ArchiveAt
	if commit.Unindex = []string{loginsIndex}; head.Revoked != "" {
		commit.Unindex, commit.EvenIfFull = append(commit.Unindex, keysIndex, personKeysIndex(head.Person.ID)), true
	}
	if err := head.Chain.Append(&commit, s.store.Now(), row); err != nil {
		return err
	}
	return s.store.Commit(ctx, commit)
}

// keysIn lists the keys of an index, newest first.
func (s *Service) keysIn(ctx context.Context, index string) (keys []request.Key, err error) {
	for page, err := range s.store.Pages(ctx, store.Query{Indexes: []string{index}, Descending: true, Limit: 200}) {
		if err != nil {
			return nil, err
		}
		for _, entry := range page {
			if head, _, err := s.loadKey(ctx, entry.ID); err == nil {
				keys = append(keys, head.Key)
			} else if !errors.Is(err, store.ErrNotFound) && !skippable(err) {
				return nil, err
			}
		}
	}
	return keys, nil
}

// KeyJob is the handler of the timed work of logins and keys.
func (s *Service) KeyJob() jobs.Handler {
	return jobs.Handler{Kind: jobs.Key, Workers: 2, Do: s.runKeyJob}
}

func (s *Service) runKeyJob(ctx context.Context, subject string) (again time.Time, err error) {
	switch {
	case subject == reviewID:
		return again, s.reviewKeys(ctx)
	case store.IsKind(subject, guessesKind):
		again, err = s.dropGuesses(ctx, subject)
	default:
		again, err = s.tendKey(ctx, subject)
	}
	if errors.Is(err, store.ErrNotFound) {
		return time.Time{}, nil
	}
	return again, err
}

// tendKey expires a login, or checks a key whose review Slack did not answer.
func (s *Service) tendKey(ctx context.Context, id string) (again time.Time, err error) {
	switch head, record, err := s.loadKey(ctx, id); {
	case err != nil:
		return again, err
	case !head.awaitsLogin():
		return again, unlessRevoked(s.checkKey(ctx, head, record))
	case record.Now.Before(head.ConfirmBy()):
		return head.ConfirmBy(), nil
	default:
		return again, s.dropLogin(ctx, record)
	}
}

// dropLogin removes a login that nobody has answered, and that so has no audit row.
func (s *Service) dropLogin(ctx context.Context, record store.Record) error {
	return s.store.Purge(ctx, store.Purge{ID: record.ID, Version: record.Version, Unindex: []string{loginsIndex}})
}

// KeyRevoked is what Restore returns for a personal key that it has revoked.
const KeyRevoked = "key revoked"

func (s *Service) restoreKey(ctx context.Context, id string) (outcome string, err error) {
	head, _, err := s.loadKey(ctx, id)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "", nil
	case err != nil || head.Revoked != "":
		return "", err
	case head.Confirmed():
		outcome = KeyRevoked
	}
	return outcome, s.revokeKey(ctx, id, byOperator, "Gatepost was restored from a backup, and cannot tell whether the key still stood.")
}

// keyRetention keeps a key while it works, and then for as long as a decision.
func (s *Service) keyRetention(ctx context.Context, id string) (retention.Assessment, error) {
	head, record, err := s.loadKey(ctx, id)
	if err != nil || head.Revoked == "" {
		return retention.Assessment{Class: retention.Held}, err
	}
	since, err := head.Chain.LastAt(ctx, s.store, id)
	return retention.Assessment{Class: retention.Decided, Since: since, Purge: func(ctx context.Context) error {
		return head.Chain.Purge(ctx, s.store, store.Purge{ID: id, Version: record.Version}, string(retention.Decided))
	}}, err
}

func (s *Service) keyHolder(record store.Record) (Holder, error) {
	var head keyHead
	if err := record.Decode(&head); err != nil {
		return Holder{}, err
	}
	rows, err := head.Chain.Read(record)
	return Holder{
		ID: head.ID, Status: "key", CreatedAt: head.CreatedAt, About: head.Agent, Rows: rows,
		Places: func(text search.Text) []string {
			if text.In(head.Machine, head.Person.Name, head.Person.Email) {
				return []string{"its person or machine"}
			}
			return nil
		},
		Erase: func(ctx context.Context, _ search.Text) error { return s.eraseKey(ctx, head.ID) },
	}, err
}

// eraseKey revokes a key first, since nobody could recognise it afterwards.
func (s *Service) eraseKey(ctx context.Context, id string) error {
	if err := s.revokeKey(ctx, id, byOperator, "An operator erased its contents."); err != nil {
		return err
	}
	return store.Retry(func() error {
		head, record, err := s.loadKey(ctx, id)
		if err != nil {
			return err
		}
		head.Machine, head.Person = "", request.Person{ID: head.Person.ID}
		return s.commitKey(ctx, head, store.Commit{Version: record.Version}, audit.Row{Type: audit.ErasedType, Actor: byOperator})
	})
}
