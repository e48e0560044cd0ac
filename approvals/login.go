package approvals

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A login is a personal key that does not work yet. Its record's id derives from its code, so
// that one commit both spends the code and starts the key. Neither the code nor the secret is stored.

const (
	// codeLetters has no vowels, so that no code spells a word. Eight of them give about 34 bits.
	codeLetters = "BCDFGHJKLMNPQRSTVWXZ"
	codeLength  = 8
	// maxGuesses is how many wrong codes one person may enter in guessWindow.
	maxGuesses  = 5
	guessWindow = 10 * time.Minute
	// maxLogins bounds what callers without any key can store.
	maxLogins  = 1000
	maxMachine = 100

	guessesKind = "guesses"
)

// Login is what the machine that logs in is told, once.
type Login struct {
	request.Key
	Code, Secret string
}

// BeginLogin makes a key that works once a person has confirmed its code. agent may be empty if only one has users.
func (s *Service) BeginLogin(ctx context.Context, agent, machine string) (login Login, err error) {
	if err := request.CheckName("machine", machine); err != nil {
		return login, err
	}
	if len(machine) > maxMachine {
		return login, request.InvalidField("machine", fmt.Sprintf("is longer than %d bytes; shorten it", maxMachine))
	}
	if agent, err = s.loginAgent(agent); err != nil {
		return login, err
	}
	if waiting, err := s.store.Count(ctx, loginsIndex); err != nil {
		return login, err
	} else if waiting >= maxLogins {
		return login, request.Refuse(request.TooMany, "Too many logins are waiting to be confirmed. Try again in a few minutes.")
	}
	err = store.Retry(func() error { // a conflict means that the code has been used
		code := newCode()
		id := s.keyIDFor(code)
		login = Login{Key: request.Key{ID: id, Agent: agent, Machine: machine, CreatedAt: s.store.Now()}, Code: code, Secret: secretPrefix + id + "_" + rand.Text()}
		head := keyHead{Key: login.Key, Digest: s.digestOf(login.Secret)}
		placement := head.placement(login.CreatedAt)
		return s.store.Commit(ctx, store.Commit{ID: id, Head: head, Index: placement.Index, Jobs: placement.Jobs})
	})
	return login, err
}

// loginAgent checks the agent that a login names, or finds the only one that it can mean.
func (s *Service) loginAgent(named string) (string, error) {
	logins := s.settings().Policy.Options().Logins
	open := slices.Sorted(maps.Keys(logins))
	outside := slices.DeleteFunc(slices.Clone(open), func(name string) bool { return logins[name].Hosted })
	switch {
	case len(open) == 0:
		return "", request.Refuse(request.Forbidden, "Nobody can log in here. Whoever runs Gatepost can list who may, as an agent's users in gatepost.yaml.")
	case slices.Contains(open, named):
		return named, nil
	case named == "" && len(open) == 1:
		return open[0], nil
	case named == "" && len(outside) == 1:
		return outside[0], nil
	default:
		return "", request.InvalidField("agent", "must be one of "+strings.Join(open, ", ")+"; name it, as in gatepost login --agent "+open[0])
	}
}

func newCode() string {
	code := make([]byte, codeLength)
	for i := range code {
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(codeLetters)))) // this reader never fails
		code[i] = codeLetters[n.Int64()]
	}
	return string(code[:codeLength/2]) + "-" + string(code[codeLength/2:])
}

// keyIDFor takes a code in any letter case, and with any dashes and spaces.
func (s *Service) keyIDFor(code string) string {
	letters := strings.FieldsFunc(strings.ToUpper(code), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	digest := s.store.Blind("login code", strings.Join(letters, ""))
	return store.DerivedID(keyKind, store.PartitionFor(digest), digest)
}

var errNoLogin = request.Refuse(request.NotFound,
	"No login is waiting with that code. It may be mistyped, used or expired. Check it, or run gatepost login again.")

// FindLogin returns the login that has a code, for the person to confirm.
func (s *Service) FindLogin(ctx context.Context, person request.Person, code string) (request.Key, error) {
	// A try is counted before it is judged, so that many at once gain nothing.
	if err := s.countGuess(ctx, person); err != nil {
		return request.Key{}, err
	}
	head, _, err := s.loadLogin(ctx, s.keyIDFor(code))
	if err != nil {
		return request.Key{}, err
	}
	if err := s.changeGuesses(ctx, person, func(g *guesses) { g.Count = max(g.Count-1, 0) }); err != nil {
		return request.Key{}, err
	}
	login := head.Key
	return login, s.giveKey(ctx, head, person)
}

// ConfirmLogin makes a login's key the person's.
func (s *Service) ConfirmLogin(ctx context.Context, person request.Person, id string) (key request.Key, err error) {
	err = store.Retry(func() error {
		head, record, err := s.loadLogin(ctx, id)
		if err != nil {
			return err
		}
		if err := s.giveKey(ctx, head, person); err != nil {
			return err
		}
		key = head.Key
		return s.commitKey(ctx, head, store.Commit{Version: record.Version, Before: head.ConfirmBy()},
			audit.Row{Type: "key_issued", Actor: actorOf(head.Person), Message: "A personal key for the agent " + head.Agent + "."})
	})
	return key, err
}

// DeclineLogin ends a login that the person did not start.
func (s *Service) DeclineLogin(ctx context.Context, person request.Person, id string) error {
	return store.Retry(func() error {
		head, record, err := s.loadLogin(ctx, id)
		if err != nil {
			return err
		}
		head.Revoked = "Its login was declined in Slack."
		return s.commitKey(ctx, head, store.Commit{Version: record.Version},
			audit.Row{Type: "login_declined", Actor: actorOf(s.Identify(ctx, person)), Message: "A login as the agent " + head.Agent + "."})
	})
}

// loadLogin reads a key whose code can still be confirmed.
func (s *Service) loadLogin(ctx context.Context, id string) (*keyHead, store.Record, error) {
	head, record, err := s.loadKey(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && (!head.awaitsLogin() || !record.Now.Before(head.ConfirmBy())) {
		err = errNoLogin
	}
	return head, record, err
}

// giveKey makes head the key of a person who is among its agent's users, without storing it. It audits the refusal of anyone else.
func (s *Service) giveKey(ctx context.Context, head *keyHead, person request.Person) error {
	head.Person = person
	why, err := s.admit(ctx, head)
	if err != nil || why == "" {
		return err
	}
	refusal := request.Refuse(request.Forbidden, "You are not among the users of the agent %q. Whoever runs Gatepost can add you.", head.Agent)
	return errors.Join(refusal, s.recordEvent(ctx, audit.Row{Type: "refused", Actor: actorOf(head.Person), Message: "A login as the agent " + head.Agent + ". " + why}))
}

// guesses counts one person's wrong codes, on every replica.
type guesses struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
}

func (s *Service) changeGuesses(ctx context.Context, person request.Person, change func(*guesses)) error {
	id := store.DerivedID(guessesKind, store.PartitionFor(person.ID), person.ID)
	return store.Update(ctx, s.store, id, func(g *guesses) []store.Job {
		if now := s.store.Now(); !now.Before(g.Until) {
			*g = guesses{Until: now.Add(guessWindow)}
		}
		change(g)
		return []store.Job{{Kind: jobs.Key, Subject: id, Due: g.Until}}
	})
}

// countGuess refuses a person who has used up their guesses, and audits that once.
func (s *Service) countGuess(ctx context.Context, person request.Person) error {
	var counted guesses
	err := s.changeGuesses(ctx, person, func(g *guesses) {
		g.Count++
		counted = *g
	})
	if err != nil || counted.Count <= maxGuesses {
		return err
	}
	if counted.Count == maxGuesses+1 {
		err = s.recordEvent(ctx, audit.Row{Type: "refused", Actor: actorOf(s.Identify(ctx, person)), Message: "Too many wrong login codes."})
	}
	minutes := int(counted.Until.Sub(s.store.Now())/time.Minute) + 1
	return errors.Join(request.Refuse(request.TooMany, "You have entered too many wrong codes. Try again in %d min.", minutes), err)
}

// dropGuesses removes a count once its window is over.
func (s *Service) dropGuesses(ctx context.Context, id string) (again time.Time, err error) {
	var g guesses
	record, err := s.loadHead(ctx, id, &g)
	if err != nil || record.Now.Before(g.Until) {
		return g.Until, err
	}
	return again, s.store.Purge(ctx, store.Purge{ID: id, Version: record.Version})
}
