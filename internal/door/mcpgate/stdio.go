package mcpgate

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// How long a tool that is running has to finish, once the client has gone or a signal has come.
const (
	finishWithin    = time.Minute
	interruptWithin = time.Second
)

// Stdio wraps a server that a client starts as a process.
type Stdio struct {
	Command []string
	// Server names the server to rules and approvers. If it is empty, the server names itself.
	Server string
	// Wait is how long a call waits for a decision before it is answered as pending.
	Wait time.Duration
	// Client leads to the service.
	Client config.Client

	In       io.Reader
	Out, Err io.Writer
}

// Run serves until the client or the server goes, or ctx ends.
func (g Stdio) Run(ctx context.Context) error {
	var writing sync.Mutex
	write := func(m rpc.Message) error {
		writing.Lock()
		defer writing.Unlock()
		_, err := g.Out.Write(append(m.Bytes(), '\n'))
		return err
	}
	address := strings.TrimRight(cmp.Or(g.Client.URL, "http://127.0.0.1:8080"), "/")
	service := gate.Remote{URL: address, APIKey: g.Client.APIKey, Requester: g.Client.Requester, RunID: g.runID()}
	s := newSession(ctx, service, write, slog.New(slog.NewTextHandler(g.Err, nil)))
	defer s.end()
	if err := s.connect(g.Server, config.Server{Command: g.Command, Env: serverEnvironment()}, g.Err); err != nil {
		return fmt.Errorf("cannot start the server: %w; check the command after --", err)
	}
	unread := make(chan error, 1)
	go func() {
		unread <- g.read(s, write)
		s.hangUp()
	}()

	<-s.life.Done()
	server := s.servers[0]
	serverLeft := server.Life().Err() != nil
	force, hurry := context.WithTimeout(context.WithoutCancel(ctx), finishWithin)
	defer hurry()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptWithin, hurry) })()
	s.close(force)

	if len(unread) > 0 && errors.Is(<-unread, bufio.ErrTooLong) {
		return fmt.Errorf("the client sent a message of over %d MiB; send less", maxMessage>>20)
	}
	if status := server.Close(); serverLeft && status != 0 {
		return fmt.Errorf("the server exited with status %d; run its command alone to see why", status)
	}
	return nil
}

func (g Stdio) read(s *session, write rpc.Sink) error {
	unbuffered := func() error { return nil }
	lines := rpc.Lines(g.In, maxMessage)
	for lines.Scan() {
		m, err := rpc.Parse(lines.Bytes())
		switch {
		case len(bytes.TrimSpace(lines.Bytes())) == 0:
		case err != nil:
			_ = write(unreadable(m, err))
		case !m.IsRequest():
			s.take(m)
		case m.Method == "initialize":
			// Nothing that a hasty client sends next may overtake it.
			s.begin(context.Background(), m, g.Wait, write, unbuffered)()
		default:
			go s.begin(context.Background(), m, g.Wait, write, unbuffered)()
		}
	}
	return lines.Err()
}

func unreadable(m rpc.Message, err error) rpc.Message {
	return rpc.Errorf(rpc.InvalidRequest, "Gatepost passed nothing on: %v.", err).WithID(m.ID)
}

// runID is the same whenever one person wraps one command in one folder. So a new
// process rejoins, but an approval for one server never runs on another of its kind.
func (g Stdio) runID() string {
	folder, _ := os.Getwd() // without it, the command alone tells servers apart
	return fmt.Sprintf("mcp-%.12s", store.Name(slices.Concat([]string{g.Client.Requester, folder}, g.Command)...))
}

// serverEnvironment is what the client meant the server to have: all but Gatepost's own settings.
func serverEnvironment() map[string]string {
	variables := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); !strings.HasPrefix(strings.ToUpper(name), "GATEPOST_") {
			variables[name] = value
		}
	}
	return variables
}
