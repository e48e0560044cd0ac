package bot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// directoryLifetime bounds how long a change to a person or group can go
	// unnoticed if Slack's event about it is lost.
	directoryLifetime = time.Minute
	// Emails are looked up only to reach and recognise people, never to admit them.
	emailLifetime = 15 * time.Minute
	// changedPrefix announces to every replica the id of a person or group that changed.
	changedPrefix = "slack:"
)

// lookUpTimeout is how long a look-up may take, so that a second remains to commit and answer.
func lookUpTimeout(ctx context.Context) time.Duration {
	const most = 5 * time.Second
	if deadline, ok := ctx.Deadline(); ok {
		return min(time.Until(deadline)-time.Second, most)
	}
	return most
}

var errRateLimited = errors.New("the rate limit of Slack's look-ups is used up")

// rateLimited makes a look-up fail at once if it would exceed perMinute calls, or ignore a Retry-After.
func rateLimited[V any](perMinute int, fetch func(context.Context, string) (V, error)) func(context.Context, string) (V, error) {
	limiter := rate.NewLimiter(rate.Every(time.Minute/time.Duration(perMinute)), perMinute)
	var resume atomic.Int64
	return func(ctx context.Context, key string) (value V, err error) {
		if time.Now().UnixNano() < resume.Load() || !limiter.Allow() {
			return value, errRateLimited
		}
		value, err = fetch(ctx, key)
		if wait := slackerr.RetryAfter(err); wait > 0 {
			resume.Store(time.Now().Add(wait).UnixNano())
		}
		return value, err
	}
}

// lookUp reads a cache. While it waits for Slack, it gives up its place among the
// API calls that may run at once, so that a slow Slack does not block the others.
func lookUp[V any](ctx context.Context, answers *cache[V], key string) (V, error) {
	if value, err := answers.Get(key, 0); !errors.Is(err, errSlow) {
		return value, err
	}
	resume := admit.Yield(ctx)
	value, err := answers.Get(key, lookUpTimeout(ctx))
	return value, cmp.Or(err, resume())
}

// Person looks up a user by id or by email.
func (s *Slack) Person(ctx context.Context, name string) (request.Person, error) {
	if !policy.Member(name).IsEmail() {
		return lookUp(ctx, s.people, name)
	}
	id, err := lookUp(ctx, s.emails, strings.ToLower(name))
	if err != nil || id == "" {
		return request.Person{Membership: request.Outsider}, err
	}
	return lookUp(ctx, s.people, id)
}

// GroupMembers lists the user ids of a user group.
func (s *Slack) GroupMembers(ctx context.Context, groupID string) ([]string, error) {
	return lookUp(ctx, s.groups, groupID)
}

func (s *Slack) fetchPerson(ctx context.Context, id string) (request.Person, error) {
	installed, err := s.installation(ctx)
	if err != nil {
		return request.Person{}, err
	}
	user, err := s.api.GetUserInfoContext(ctx, id)
	if code := slackerr.Code(err); code == "user_not_found" || code == "user_not_visible" {
		return request.Person{ID: id, Membership: request.Outsider}, nil
	}
	if err != nil || user.ID == "" {
		return request.Person{}, cmp.Or(err, errNoAnswer)
	}
	person := request.Person{
		ID: id, Name: cmp.Or(user.RealName, user.Profile.RealName, user.Name), Email: strings.ToLower(user.Profile.Email),
	}
	switch {
	case user.Deleted:
		person.Membership = request.Deactivated
	case user.IsBot || user.IsAppUser || id == "USLACKBOT":
		person.Membership = request.Bot
	case user.IsStranger || (!installed.includes(user.TeamID) && !installed.includes(user.Enterprise.EnterpriseID)):
		person.Membership = request.Outsider
	case user.IsRestricted || user.IsUltraRestricted:
		person.Membership = request.Guest
	}
	return person, nil
}

func (s *Slack) fetchGroup(ctx context.Context, id string) ([]string, error) {
	members, err := s.api.GetUserGroupMembersContext(ctx, id)
	if slackerr.Code(err) == "no_such_subteam" {
		return nil, nil
	}
	return members, err
}

// fetchUserID returns "" for an email that no account has.
func (s *Slack) fetchUserID(ctx context.Context, email string) (string, error) {
	user, err := s.api.GetUserByEmailContext(ctx, email)
	if slackerr.Code(err) == "users_not_found" {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return user.ID, nil
}

// mentions finds the accounts behind the emails that messages about these
// requests may name. No message waits long for that: an email is then shown as it is.
func (s *Slack) mentions(requests ...*request.Request) blocks.Mentions {
	var emails []string
	for _, r := range requests {
		for _, member := range append(r.Approvers(), policy.Member(strings.ToLower(r.Requester))) {
			if member.IsEmail() {
				emails = append(emails, string(member))
				_, _ = s.emails.Get(string(member), 0) // so that the look-ups run side by side
			}
		}
	}
	mentions, deadline := blocks.Mentions{}, time.Now().Add(3*time.Second)
	for _, email := range emails {
		if id, err := s.emails.Get(email, time.Until(deadline)); err == nil && id != "" {
			mentions[policy.Member(email)] = id
		}
	}
	return mentions
}

// userIDs lists the accounts that members of an allowlist stand for. With an error, it lists those that it found.
func (s *Slack) userIDs(ctx context.Context, members ...policy.Member) (ids []string, failures error) {
	for _, member := range members {
		var err error
		found := []string{string(member)}
		switch {
		case member.IsEmail():
			found[0], err = s.emails.Get(strings.ToLower(string(member)), lookUpTimeout(ctx))
		case member.IsUserGroup():
			found, err = s.GroupMembers(ctx, string(member))
		}
		ids, failures = append(ids, found...), errors.Join(failures, err)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" }), failures
}

// errSlow means that the look-up is still under way. Its answer will be cached.
var errSlow = errors.New("the look-up is taking long")

const (
	fetchTimeout = 30 * time.Second
	maxCached    = 20_000
)

// cache holds the answers of slow look-ups for a limited time, and never serves an older one, even when fetching
// fails. It is ours because a caller must be able to give up while the look-up goes on and fills the cache.
type cache[V any] struct {
	lifetime time.Duration
	fetch    func(ctx context.Context, key string) (V, error)
	flights  singleflight.Group

	mu      sync.Mutex
	entries map[string]*cacheEntry[V]
}

type cacheEntry[V any] struct {
	value V
	asked time.Time // zero until there is a value
}

// newCache returns a cache whose answers are at most lifetime old.
func newCache[V any](lifetime time.Duration, fetch func(ctx context.Context, key string) (V, error)) *cache[V] {
	return &cache[V]{lifetime: lifetime, fetch: fetch, entries: map[string]*cacheEntry[V]{}}
}

// Get returns the answer for a key, and waits up to timeout if it must be
// fetched. An answer near the end of its life is renewed in the background.
func (c *cache[V]) Get(key string, timeout time.Duration) (value V, err error) {
	c.mu.Lock()
	entry := c.entries[key]
	if entry == nil {
		if len(c.entries) >= maxCached {
			clear(c.entries)
		}
		entry = &cacheEntry[V]{}
		c.entries[key] = entry
	}
	known, age := entry.value, time.Since(entry.asked)
	var flight <-chan singleflight.Result
	if age > c.lifetime*3/4 {
		flight = c.flights.DoChan(key, func() (any, error) { return c.fill(key, entry) })
	}
	c.mu.Unlock()

	if age <= c.lifetime {
		return known, nil
	}
	select {
	case result := <-flight:
		return result.Val.(V), result.Err
	case <-time.After(timeout):
		return value, errSlow
	}
}

func (c *cache[V]) fill(key string, entry *cacheEntry[V]) (V, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	asked := time.Now()
	value, err := c.fetch(ctx, key)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		entry.value, entry.asked = value, asked
	}
	return value, err
}

// Forget drops a key's answer, and that of a look-up that is under way.
func (c *cache[V]) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	c.flights.Forget(key)
}

// announceChange has every replica look a person or a group up afresh.
func (b *Bot) announceChange(ctx context.Context, id string) error {
	b.Slack.forget(id)
	return b.Store.Announce(ctx, changedPrefix+id)
}

func (s *Slack) forgetChanged(wake store.Wake) {
	if id, ok := strings.CutPrefix(wake.Subject, changedPrefix); ok {
		s.forget(id)
	}
}

func (s *Slack) forget(id string) {
	s.people.Forget(id)
	s.groups.Forget(id)
	s.names.speakers.Forget(id)
	s.names.others.Forget(id)
}
