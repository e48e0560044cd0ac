package approvals

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// awayTeam counts the look-ups of people, and answers none while err is set.
type awayTeam struct {
	team
	err        error
	membership request.Membership
	lookUps    int
}

func (d *awayTeam) Person(_ context.Context, id string) (request.Person, error) {
	d.lookUps++
	return request.Person{ID: id, Email: "ana@example.com", Membership: d.membership}, d.err
}

type loginDesk struct {
	office
	redis     *miniredis.Miniredis // since its clock can be set
	directory *awayTeam
	ana       request.Person
}

func newLoginDesk(t *testing.T) loginDesk {
	d := loginDesk{redis: miniredis.RunT(t), directory: &awayTeam{}, ana: request.Person{ID: "U0ANA"}}
	settings := Settings{Policy: mustPolicy("[{name: own, tools: Bash, when: 'requester == \"ana@example.com\"', action: allow}]\nagents: {coding: {users: S0ENG1}}")}
	d.office = office{NewService(storetest.Open(t, "redis://"+d.redis.Addr()), d.directory, func() Settings { return settings }), t}
	return d
}

func (d loginDesk) begin() Login {
	login, err := d.BeginLogin(d.t.Context(), "", "laptop")
	d.must(nil, err)
	return login
}

func (d loginDesk) logIn() Login {
	login := d.begin()
	_, err := d.ConfirmLogin(d.t.Context(), d.ana, login.ID)
	d.must(nil, err)
	return login
}

func (d loginDesk) use(login Login) error {
	_, _, err := d.Authenticate(d.t.Context(), login.Secret)
	return err
}

func (d loginDesk) pass(span time.Duration) {
	d.redis.SetTime(d.store.Now().Add(span))
	d.must(nil, d.store.Ping(d.t.Context()))
}

func (d loginDesk) refuses(code request.Code, err error) {
	d.t.Helper()
	if request.CodeOf(err) != code {
		d.t.Errorf("got %v, want a refusal as %s", err, code)
	}
}

func TestACodeExpiresAndLeavesNothingBehind(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	expiring, confirmed := d.begin(), d.begin()
	d.pass(request.LoginTime - time.Minute)
	_, err := d.FindLogin(ctx, d.ana, expiring.Code)
	d.must(nil, err)
	_, err = d.ConfirmLogin(ctx, d.ana, confirmed.ID)
	d.must(nil, err)

	d.pass(time.Minute)
	_, err = d.ConfirmLogin(ctx, d.ana, expiring.ID)
	d.refuses(request.NotFound, err)
	_, _, err = d.Authenticate(ctx, expiring.Secret)
	d.refuses(request.Unauthorized, err)
	for _, login := range []Login{expiring, confirmed} {
		_, err = d.runKeyJob(ctx, login.ID)
		d.must(nil, err)
	}
	if _, _, err := d.loadKey(ctx, expiring.ID); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the expired login is still stored: %v", err)
	}
	if waiting, err := d.store.Count(ctx, loginsIndex); waiting != 0 || err != nil {
		t.Errorf("%d logins count as waiting: %v", waiting, err)
	}
	_, _, err = d.Authenticate(ctx, confirmed.Secret)
	d.must(nil, err)
}

func TestAPersonMayGuessAgainOnceTheWindowIsOver(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	for range maxGuesses {
		_, err := d.FindLogin(ctx, d.ana, "AAAA-AAAA")
		d.refuses(request.NotFound, err)
	}
	_, err := d.FindLogin(ctx, d.ana, d.begin().Code)
	d.refuses(request.TooMany, err)
	d.pass(guessWindow)
	_, err = d.FindLogin(ctx, d.ana, d.begin().Code)
	d.must(nil, err)
}

func TestAKeysCallsCostOneLookUpInFiveMinutes(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	login := d.logIn()
	d.directory.lookUps = 0
	for minute := range 11 {
		_, by, err := d.Authenticate(ctx, login.Secret)
		d.must(nil, err)
		call, err := d.Attribute(ctx, by, request.Call{Tool: "Bash", Args: []byte("{}"), Requester: "ana@example.com"})
		d.must(nil, err)
		if r, _, err := d.Ask(ctx, Ask{Call: call, Key: strconv.Itoa(minute)}); err != nil || r.Status != request.Approved {
			t.Fatalf("the rule for her email did not allow the call: %v", err)
		}
		d.pass(time.Minute + time.Second)
	}
	if d.directory.lookUps != 2 {
		t.Errorf("ten minutes of calls made %d look-ups, want 2", d.directory.lookUps)
	}

	d.directory.membership = request.Deactivated // and Slack's event is lost
	d.pass(lookUpAfter)
	d.refuses(request.Unauthorized, d.use(login))
}

func TestKeysLeaveLookUpsForClicks(t *testing.T) {
	d := newLoginDesk(t)
	var logins []Login
	for range keyLookUpBurst + 10 {
		logins = append(logins, d.logIn())
	}
	d.pass(time.Hour)
	d.directory.lookUps = 0
	for _, login := range logins {
		d.must(nil, d.use(login))
	}
	if d.directory.lookUps != keyLookUpBurst {
		t.Errorf("the keys made %d look-ups at once, want %d", d.directory.lookUps, keyLookUpBurst)
	}
}

func TestAKeyOutlastsSlacksOutageForADay(t *testing.T) {
	d := newLoginDesk(t)
	login := d.logIn()
	d.directory.err, d.directory.lookUps = errors.New("no answer"), 0
	d.pass(keepAnswerFor - time.Hour)
	d.must(nil, errors.Join(d.use(login), d.use(login)))
	if d.directory.lookUps != 1 {
		t.Errorf("%d calls in one minute waited for Slack, want 1", d.directory.lookUps)
	}
	d.pass(2 * time.Hour)
	d.refuses(request.Unavailable, d.use(login))
	d.directory.err = nil
	d.must(nil, d.use(login))
}

func TestAChangedAccountsKeyIsNeitherTrustedNorRevokedUntilSlackAnswers(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	login, unused := d.logIn(), d.logIn()
	d.directory.err = errors.New("no answer")
	d.must(nil, d.ReviewKeysOf(ctx, d.ana.ID))
	d.refuses(request.Unavailable, d.use(login))

	d.directory.err, d.directory.membership = nil, request.Deactivated
	_, err := d.runKeyJob(ctx, unused.ID)
	d.must(nil, err)
	d.directory.membership = request.Member
	d.refuses(request.Unauthorized, d.use(unused))
	d.must(nil, d.use(login))
}

func TestAKeyIsKeptUntilItIsRevoked(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	login := d.logIn()
	d.directory.err = errors.New("no answer")
	if kept, err := d.Retention(ctx, login.ID); err != nil || kept.Class != retention.Held {
		t.Fatalf("a key that still works is kept as %q: %v", kept.Class, err)
	}

	d.must(nil, d.Logout(ctx, login.Secret))
	kept, err := d.Retention(ctx, login.ID)
	d.must(nil, err)
	d.must(nil, kept.Purge(ctx))
	_, _, err = d.Authenticate(ctx, login.Secret)
	if kept.Class != retention.Decided || !errors.Is(err, errUnknownKey) {
		t.Errorf("a revoked key is kept as %q, and after its purge gives %v", kept.Class, err)
	}
}
