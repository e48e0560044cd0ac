package server

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools/oauth"
)

// serverLoginKind is the kind of record that holds an MCP server's OAuth login.
const serverLoginKind = "oauth"

// OAuthLogins returns the OAuth logins that a store keeps.
func OAuthLogins(s *store.Store) oauth.Logins { return oauth.Logins{Vault: vault{s}} }

type vault struct{ store *store.Store }

// loginID covers the URL, so that a token is never sent to another server than it was issued for.
func loginID(name string, settings config.Server) string {
	return store.DerivedID(serverLoginKind, 0, name, settings.URL, settings.OAuth.ClientID)
}

func (v vault) Now() time.Time { return v.store.Now() }

func (v vault) Load(ctx context.Context, name string, settings config.Server) (oauth.Login, error) {
	return v.load(ctx, loginID(name, settings))
}

func (v vault) load(ctx context.Context, id string) (login oauth.Login, err error) {
	record, err := v.store.Load(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return login, nil
	} else if err != nil {
		return login, err
	}
	return login, record.Decode(&login)
}

func (v vault) Update(ctx context.Context, name string, settings config.Server, change func(*oauth.Login)) error {
	id := loginID(name, settings)
	return store.UpdateWitnessed(ctx, v.store, id, store.Soon, func(login *oauth.Login) []store.Job {
		before := login.RanOut
		if change(login); login.RanOut && !before {
			return []store.Job{{Kind: jobs.ServerLogin, Subject: id}}
		}
		return nil
	})
}

// serverLoginJob tells the admins that a login has run out, unless someone has logged in again.
func (s *Service) serverLoginJob() jobs.Handler {
	return jobs.Handler{Kind: jobs.ServerLogin, Workers: 1, Do: func(ctx context.Context, id string) (again time.Time, err error) {
		login, err := vault{s.store}.load(ctx, id)
		if err != nil || !login.RanOut {
			return again, err
		}
		return again, s.bot.TellOfServerLogin(ctx, login.Server)
	}}
}
