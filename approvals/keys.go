package approvals

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A personal key's secret is this prefix, the key's id, "_" and 130 random bits.
const secretPrefix = "gatepost_"

// IsPersonalKey reports whether a secret has the form of one.
func IsPersonalKey(secret string) bool { return strings.HasPrefix(secret, secretPrefix+keyKind+"_") }

func (s *Service) digestOf(secret string) string { return s.store.Blind("personal key", secret) }

var errUnknownKey = request.Refuse(request.Unauthorized, "This personal key is not known here, or its login has expired. Run gatepost login.")

// findKey reads the key that has a secret, whether or not it works.
func (s *Service) findKey(ctx context.Context, secret string) (*keyHead, error) {
	id := strings.TrimPrefix(secret[:max(strings.LastIndexByte(secret, '_'), 0)], secretPrefix)
	head, record, err := s.loadKey(ctx, id)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return nil, err
	case err != nil, subtle.ConstantTimeCompare([]byte(head.Digest), []byte(s.digestOf(secret))) != 1,
		head.awaitsLogin() && !record.Now.Before(head.ConfirmBy()):
		return nil, errUnknownKey
	default:
		return head, nil
	}
}

// Authenticate returns the key that has a secret, and whom it stands for, if it works now.
func (s *Service) Authenticate(ctx context.Context, secret string) (request.Key, Principal, error) {
	head, err := s.findKey(ctx, secret)
	if err == nil {
		err = s.checkKey(ctx, head.Key)
	}
	if err != nil {
		return request.Key{}, Principal{}, err
	}
	credential := request.Credential{Key: head.ID, Owner: s.store.Blind("owner", head.Person.ID)}
	return head.Key, Principal{Agent: head.Agent, Requester: head.Person.ID, Credential: credential}, nil
}

// CheckKey refuses a principal whose personal key has stopped working since it was authenticated.
func (s *Service) CheckKey(ctx context.Context, by Principal) error {
	if by.Credential.Key == "" {
		return nil
	}
	head, _, err := s.loadKey(ctx, by.Credential.Key)
	if errors.Is(err, store.ErrNotFound) {
		return errUnknownKey
	} else if err != nil {
		return err
	}
	return s.checkKey(ctx, head.Key)
}

// checkKey refuses a key that does not work. It revokes one whose person may no longer have it, so that it never works again.
func (s *Service) checkKey(ctx context.Context, key request.Key) (err error) {
	if key.Revoked == "" && !key.Confirmed() {
		return request.Refuse(request.LoginPending, "Nobody has confirmed this key's login yet. Enter its code in Slack.")
	}
	why := key.Revoked
	if why == "" {
		if _, why, err = s.whyNoUser(ctx, key.Person, key.Agent); err != nil || why == "" {
			return err
		}
		// This replica's config may be older than the key.
		if err := s.CheckConfig(ctx, key.ID); err != nil {
			return err
		}
		if _, why, err = s.whyNoUser(ctx, key.Person, key.Agent); err != nil || why == "" {
			return err
		}
		if err := s.revokeKey(ctx, key.ID, byGatepost, why); err != nil {
			return err
		}
	}
	return request.Refuse(request.Unauthorized, "This personal key no longer works. %s For a new one, run gatepost login.", why)
}

func (s *Service) usersOf(agent string) []policy.Member {
	return s.settings().Policy.Options().Logins[agent].Users
}

// whyNoUser looks a person up, and says why they may not have a key of the agent, or "" if they may.
func (s *Service) whyNoUser(ctx context.Context, claimed request.Person, agent string) (person request.Person, why string, err error) {
	if person, err = s.directory.Person(ctx, claimed.ID); err != nil {
		return claimed, "", slackIsAway(err)
	}
	if claimed.Membership == request.Outsider {
		person.Membership = request.Outsider
	}
	if person.Membership == request.Deactivated {
		return person, "The person was deactivated in Slack.", nil
	}
	admitted, err := s.Admits(ctx, person, s.usersOf(agent))
	switch {
	case err != nil:
		return person, "", slackIsAway(err)
	case !admitted:
		return person, "The person is not among the agent's users.", nil
	default:
		return person, "", nil
	}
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
	head, err := s.findKey(ctx, secret)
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
		head.Revoked = why
		if err := s.commitKey(ctx, head, store.Commit{Version: record.Version}, audit.Row{Type: "key_revoked", Actor: by, Message: why}); err != nil {
			return err
		}
		return s.store.ShareMarks(ctx)
	})
}

// reviewID is the subject of the job that reviews every key.
var reviewID = store.DerivedID("keyreview", 0)

// ScheduleKeyReview has the keys revoked of whoever is no longer among their agent's users,
// even if they make no call before they are added again. It follows a change to the config or to a user group.
func (s *Service) ScheduleKeyReview(ctx context.Context) error {
	return s.store.Schedule(ctx, store.Job{Kind: jobs.Key, Subject: reviewID})
}

func (s *Service) reviewKeys(ctx context.Context) error {
	if err := s.CheckConfig(ctx, reviewID); err != nil {
		return err
	}
	keys, err := s.keysIn(ctx, keysIndex)
	// Slack limits look-ups, so only those are checked who no longer fit as they were at their login.
	keys = slices.DeleteFunc(keys, func(key request.Key) bool {
		facts := &request.Facts{Missing: request.Lookup{Person: key.Person.ID}}
		facts.Add(request.Fact{Person: key.Person})
		admitted, _ := s.admits(ctx, facts, key.Person, s.usersOf(key.Agent))
		return admitted
	})
	return cmp.Or(err, s.revokeUnfit(ctx, keys))
}

// ReviewKeysOf revokes those of a person's keys that a change to their account has ended.
func (s *Service) ReviewKeysOf(ctx context.Context, userID string) error {
	keys, err := s.keysIn(ctx, personKeysIndex(userID))
	return cmp.Or(err, s.revokeUnfit(ctx, keys))
}

func (s *Service) revokeUnfit(ctx context.Context, keys []request.Key) (failures error) {
	for _, key := range keys {
		if err := s.checkKey(ctx, key); request.CodeOf(err) != request.Unauthorized {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
