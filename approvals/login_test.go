package approvals

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
)

// awayTeam answers no look-up while err is set.
type awayTeam struct {
	team
	err error
}

func (d *awayTeam) Person(_ context.Context, id string) (request.Person, error) {
	return request.Person{ID: id}, d.err
}

type loginDesk struct {
	office
	redis     *miniredis.Miniredis // since its clock can be set
	directory *awayTeam
	ana       request.Person
}

func newLoginDesk(t *testing.T) loginDesk {
	d := loginDesk{redis: miniredis.RunT(t), directory: &awayTeam{}, ana: request.Person{ID: "U0ANA"}}
	settings := Settings{Policy: mustPolicy("[]\nagents: {coding: {users: U0ANA}}")}
	d.office = office{NewService(storetest.Open(t, "redis://"+d.redis.Addr()), d.directory, func() Settings { return settings }), t}
	return d
}

func (d loginDesk) begin() Login {
	login, err := d.BeginLogin(d.t.Context(), "", "laptop")
	d.must(nil, err)
	return login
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

func TestAKeyIsNeitherTrustedNorRevokedWhileSlackIsAway(t *testing.T) {
	d, ctx := newLoginDesk(t), t.Context()
	login := d.begin()
	_, err := d.ConfirmLogin(ctx, d.ana, login.ID)
	d.must(nil, err)
	d.directory.err = errors.New("no answer")
	_, _, err = d.Authenticate(ctx, login.Secret)
	d.refuses(request.Unavailable, err)
	d.refuses(request.Unavailable, d.ReviewKeysOf(ctx, d.ana.ID))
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
