package approvals

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A personal key's secret is this prefix, the key's id, "_" and 130 random bits.
const secretPrefix = "gatepost_"

// IsPersonalKey reports whether a secret has the form of one.
func IsPersonalKey(secret string) bool { return strings.HasPrefix(secret, secretPrefix+keyKind+"_") }

func (s *Service) digestOf(secret string) string { return s.store.Blind("personal key", secret) }

var errUnknownKey = request.Refuse(request.Unauthorized, "This personal key is not known here, or its login has expired. Run gatepost login.")

// findKey reads the key that has a secret, whether or not it works.
func (s *Service) findKey(ctx context.Context, secret string) (*keyHead, store.Record, error) {
	id := strings.TrimPrefix(secret[:max(strings.LastIndexByte(secret, '_'), 0)], secretPrefix)
	head, record, err := s.loadKeyToAdmit(ctx, id)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return nil, record, err
	case err != nil, subtle.ConstantTimeCompare([]byte(head.Digest), []byte(s.digestOf(secret))) != 1,
		head.awaitsLogin() && !record.Now.Before(head.ConfirmBy()):
		return nil, record, errUnknownKey
	default:
		return head, record, nil
	}
}

// Authenticate returns the key that has a secret, and whom it stands for, if it works now.
func (s *Service) Authenticate(ctx context.Context, secret string) (request.Key, Principal, error) {
	head, record, err := s.findKey(ctx, secret)
	if err == nil {
		err = s.checkKey(ctx, head, record)
	}
	if err != nil {
		return request.Key{}, Principal{}, err
	}
	credential := request.Credential{Key: head.ID, Owner: s.store.Blind("owner", head.Person.ID)}
	by := Principal{Agent: head.Agent, Requester: head.Person.ID, Credential: credential}
	if head.Person.Membership != request.Outsider { // an email that another workspace reports proves nothing
		by.Email = head.Person.Email
	}
	return head.Key, by, nil
}

// CheckKey refuses a principal whose personal key has stopped working since it was authenticated.
func (s *Service) CheckKey(ctx context.Context, by Principal) error {
	if by.Credential.Key == "" {
		return nil
	}
	head, record, err := s.loadKeyToAdmit(ctx, by.Credential.Key)
	if errors.Is(err, store.ErrNotFound) {
		return errUnknownKey
	} else if err != nil {
		return err
	}
	return s.checkKey(ctx, head, record)
}

// recheckKeyEvery is how soon what stays open with a key notices an end that nobody announced.
const recheckKeyEvery = 30 * time.Second

// AfterKeyEnds calls ended once a principal's personal key has stopped working, unless stop is called first.
func (s *Service) AfterKeyEnds(by Principal, ended func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	changed, unwatch := s.store.Watch(by.Credential.Key)
	go func() {
		defer unwatch()
		for request.CodeOf(s.CheckKey(ctx, by)) != request.Unauthorized {
			select {
			case <-changed:
			case <-time.After(recheckKeyEvery):
			case <-ctx.Done():
				return
			}
		}
		ended()
	}()
	return stop
}

// Keys lists the keys that a person may revoke, newest first: their own, and then for an admin everyone else's.
func (s *Service) Keys(ctx context.Context, person request.Person) ([]request.Key, error) {
	admin, err := s.Admits(ctx, person, s.settings().Admins)
	if err != nil {
		return nil, err
	}
	own, err := s.keysIn(ctx, personKeysIndex(person.ID))
	if err != nil || !admin {
		return own, err
	}
	all, err := s.keysIn(ctx, keysIndex)
	return append(own, slices.DeleteFunc(all, func(key request.Key) bool { return key.Person.ID == person.ID })...), err
}

// RevokeKey ends a key for good, at the word of its person or of an admin.
func (s *Service) RevokeKey(ctx context.Context, person request.Person, id string) error {
	head, _, err := s.loadKey(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return notFound("key", id)
	} else if err != nil {
		return err
	}
	if head.Person.ID == person.ID {
		return s.revokeKey(ctx, id, actorOf(s.Identify(ctx, person)), "It was revoked in Slack.")
	}
	admin, err := s.admin(ctx, person, "revoke another person's key")
	if err != nil {
		return err
	}
	return s.revokeKey(ctx, id, admin, "An admin revoked it.")
}

// Logout revokes the key that has a secret, or ends its login. It needs no word from Slack.
func (s *Service) Logout(ctx context.Context, secret string) error {
	head, _, err := s.findKey(ctx, secret)
	if err != nil {
		return err
	}
	// Whoever holds the key may be the agent, so the row does not name the person as its actor.
	return s.revokeKey(ctx, head.ID, audit.Actor{ID: "agent:" + head.Agent}, "Its holder logged out.")
}

// revokeKey is safe to repeat. Once it returns, the database has the revocation.
func (s *Service) revokeKey(ctx context.Context, id string, by audit.Actor, why string) error {
	return store.Retry(func() error {
		head, record, err := s.loadKey(ctx, id)
		switch {
		case err != nil || head.Revoked != "":
			return err
		case head.awaitsLogin():
			return s.dropLogin(ctx, record)
		}
		head.Revoked, head.Admission = why, admission{}
		if err := s.commitKey(ctx, head, store.Commit{Version: record.Version}, audit.Row{Type: "key_revoked", Actor: by, Message: why}); err != nil {
			return err
		}
		return s.store.ShareMarks(ctx)
	})
}
