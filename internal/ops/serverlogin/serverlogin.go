// Package serverlogin has an operator log Gatepost in to an MCP server that needs OAuth.
package serverlogin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// DefaultPort is fixed, since a client that is registered by hand must name its redirect address.
const DefaultPort = 8976

const patience = 10 * time.Minute

// Login is one run of the command.
type Login struct {
	Store  *store.Store
	Config *config.File
	Port   uint16
	// In takes the address that the browser ended at, from an operator whose browser is on another machine.
	In  io.Reader
	Out io.Writer
}

// Run logs in to a server, and proves the login by listing its tools.
func (l Login) Run(ctx context.Context, name string) error {
	settings, known := l.Config.Servers[name]
	if !known {
		return errors.New("the config has no such server; give a name from under `servers`")
	} else if settings.OAuth == nil {
		return errors.New("it does not use OAuth; add `oauth: true` to it in the config")
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", l.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	defer listener.Close()

	logins := server.OAuthLogins(l.Store)
	err = logins.LogIn(ctx, name, settings, "http://"+listener.Addr().String()+"/callback", func(ctx context.Context, address string) (url.Values, error) {
		return l.awaitBrowser(ctx, listener, address)
	})
	if err != nil {
		return err
	}
	pool := tools.NewPool(func() map[string]config.Server { return l.Config.Servers }, slog.New(slog.DiscardHandler))
	defer pool.Close()
	pool.Tokens = logins
	conn, err := pool.Connect(ctx, name)
	if err != nil {
		return fmt.Errorf("the login is stored, but %w", err)
	}
	_, err = fmt.Fprintf(l.Out, "Logged in to %s, which offers %d tools. Every replica uses this login from now on.\n", name, len(conn.Tools))
	return err
}

// awaitBrowser returns the provider's answer, as the browser brings it or the operator pastes it.
func (l Login) awaitBrowser(ctx context.Context, listener net.Listener, address string) (url.Values, error) {
	start, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	answers := make(chan url.Values, 1)
	take := func(query url.Values) (ours bool) {
		if query.Get("state") != start.Query().Get("state") {
			return false
		}
		select {
		case answers <- query:
		default:
		}
		return true
	}
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if take(r.URL.Query()) {
			_, _ = io.WriteString(w, "Gatepost has the provider's answer. Go back to the terminal.\n")
		} else {
			http.Error(w, "This answer belongs to another login. Open the address that the terminal shows.", http.StatusBadRequest)
		}
	})}
	go func() { _ = callback.Serve(listener) }() // it ends with the listener
	go func() {
		for lines := bufio.NewScanner(l.In); lines.Scan(); {
			if pasted, err := url.Parse(strings.TrimSpace(lines.Text())); err != nil || !take(pasted.Query()) {
				_, _ = fmt.Fprintln(l.Out, "That is not the answer to this login. Paste the whole address, which has state= in it.")
			}
		}
	}()

	_, _ = fmt.Fprintf(l.Out, "Open this address, and log in with the account that agents are to act as:\n\n  %s\n\n"+
		"If your browser is on another machine, its last page will not load. Paste that page's address here.\n", address)
	select {
	case answer := <-answers:
		return answer, nil
	case <-time.After(patience):
		return nil, errors.New("no answer came in 10 minutes; run the command again")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
