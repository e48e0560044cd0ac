package approvals

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// This file checks that a key's person may still have it. Slack's events about a change end a key
// at once. In case one is lost, a key in use is also checked with Slack now and then.

const (
	// lookUpAfter is how long Slack's answer serves a key's calls.
	lookUpAfter = 5 * time.Minute
	// While no newer answer can be had, it serves for keepAnswerFor, and Slack is tried every retryLookUpAfter.
	keepAnswerFor    = 24 * time.Hour
	retryLookUpAfter = time.Minute
	// A replica may look up 100 people a minute. Keys get this share, so that clicks always have the rest.
	keyLookUpEvery = 2 * time.Second
	keyLookUpBurst = 50
)

// admission is Slack's latest answer that a person is among an agent's users. It is stored with the key, so that all replicas share it.
type admission struct {
	// As is the entry of the agent's users that includes the person.
	As       policy.Member `json:"as"`
	At       time.Time     `json:"at"`
	LookUpAt time.Time     `json:"look_up_at"`
}

func (s *Service) usersOf(agent string) []policy.Member {
	return s.settings().Policy.Options().Logins[agent].Users
}

// checkKey refuses a key that does not work. It revokes one whose person may no longer have it, so that it never works again.
func (s *Service) checkKey(ctx context.Context, head *keyHead, record store.Record) (err error) {
	if head.awaitsLogin() {
		return request.Refuse(request.LoginPending, "Nobody has confirmed this key's login yet. Enter its code in Slack.")
	}
	why := head.Revoked
	if why == "" {
		if why, err = s.renewAdmission(ctx, head, record); err != nil || why == "" {
			return err
		}
		if err := s.revokeKey(ctx, head.ID, byGatepost, why); err != nil {
			return err
		}
	}
	return request.Refuse(request.Unauthorized, "This personal key no longer works. %s For a new one, run gatepost login.", why)
}

// renewAdmission asks Slack about a key's person if that is due, and says why they may not have the key, or "" if they may.
func (s *Service) renewAdmission(ctx context.Context, head *keyHead, record store.Record) (why string, err error) {
	last := head.Admission
	serves := slices.Contains(s.usersOf(head.Agent), last.As) && record.Now.Before(last.At.Add(keepAnswerFor))
	if serves && record.Now.Before(last.LookUpAt) {
		return "", nil
	}
	if !s.keyLookUps.AllowN(record.Now, 1) {
		err = slackIsAway(errors.New("personal keys have used up their share of Slack's look-ups"))
	} else if why, err = s.admit(ctx, head); why != "" {
		// This replica's config may be older than the key.
		if err := s.CheckConfig(ctx, head.ID); err != nil {
			return "", err
		}
		why, err = s.admit(ctx, head)
	}
	if why != "" || err != nil && !serves {
		return why, err
	} else if err != nil {
		head.Admission.LookUpAt = record.Now.Add(retryLookUpAfter)
	}
	// If this fails, the next call asks again.
	_ = s.store.Commit(ctx, store.Commit{ID: head.ID, Version: record.Version, Head: head, Quiet: true})
	return "", nil
}

// admit looks a key's person up, and gives the key a new admission, or says why they may not have it.
func (s *Service) admit(ctx context.Context, head *keyHead) (why string, err error) {
	person, err := s.directory.Person(ctx, head.Person.ID)
	if err != nil {
		return "", slackIsAway(err)
	}
	if head.Person.Membership == request.Outsider {
		person.Membership = request.Outsider
	}
	if head.Person = person; person.Membership == request.Deactivated {
		return "The person was deactivated in Slack.", nil
	}
	as, err := s.entryFor(ctx, head.Key)
	switch now := s.store.Now(); {
	case err != nil:
		return "", slackIsAway(err)
	case as == "":
		return "The person is not among the agent's users.", nil
	default:
		head.Admission = admission{As: as, At: now, LookUpAt: now.Add(lookUpAfter)}
		return "", nil
	}
}

// entryFor finds the entry of an agent's users that includes a key's person, or "". It looks up only user groups.
func (s *Service) entryFor(ctx context.Context, key request.Key) (entry policy.Member, failure error) {
	facts := &request.Facts{Missing: request.Lookup{Person: key.Person.ID}}
	facts.Add(request.Fact{Person: key.Person})
	for _, entry := range s.usersOf(key.Agent) {
		admitted, err := s.admits(ctx, facts, key.Person, []policy.Member{entry})
		if admitted {
			return entry, nil
		}
		failure = cmp.Or(failure, err)
	}
	return "", failure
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
	keys, failures := s.keysIn(ctx, keysIndex)
	for _, key := range keys {
		// Slack limits look-ups, so only those are checked who no longer fit as they were last seen.
		entry, err := s.entryFor(ctx, key)
		if entry == "" && err == nil {
			err = s.reviewKey(ctx, key.ID)
		}
		failures = cmp.Or(failures, err)
	}
	return failures
}

// ReviewKeysOf revokes those of a person's keys that a change to their account has ended.
func (s *Service) ReviewKeysOf(ctx context.Context, userID string) error {
	keys, failures := s.keysIn(ctx, personKeysIndex(userID))
	for _, key := range keys {
		failures = errors.Join(failures, s.reviewKey(ctx, key.ID))
	}
	return failures
}

// reviewKey checks a key whose admission is in doubt. Until Slack has answered, the key does not work, and its job keeps asking.
func (s *Service) reviewKey(ctx context.Context, id string) error {
	return store.Retry(func() error {
		head, record, err := s.loadKey(ctx, id)
		if err != nil {
			return err
		}
		head.Admission = admission{}
		if err := s.checkKey(ctx, head, record); unlessRevoked(err) == nil {
			return nil
		}
		return s.store.Commit(ctx, store.Commit{ID: id, Version: record.Version, Head: head, Jobs: jobsOf(id, jobs.Key), EvenIfFull: true})
	})
}

func unlessRevoked(err error) error {
	if request.CodeOf(err) == request.Unauthorized {
		return nil
	}
	return err
}
