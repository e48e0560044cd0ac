package mcpgate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate/internal/gate"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// How long a tool that is running has to finish, once the client has gone or a signal has come.
const (
	finishTimeout    = time.Minute
	interruptTimeout = time.Second
)

// Stdio wraps a server that a client starts as a process.
type Stdio struct {
	Command []string
	// Server names the server to rules and approvers. If it is empty, the server names itself.
	Server string
	// Wait is how long a call waits for a decision before it is answered as pending.
	Wait time.Duration
	// Client leads to the service.
	Client environ.Client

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
	environment := serverEnvironment()
	service := gate.Remote{
		URL: environ.ServiceURL(g.Client.URL), APIKey: g.Client.APIKey, Requester: g.Client.Requester, RunID: g.runID(environment),
		Transport: citoken.Transport(g.Client, http.DefaultTransport),
	}
	s := newSession(ctx, service, write, slog.New(slog.NewTextHandler(g.Err, nil)))
	defer s.end()
	s.handover = &inProcess{}
	if err := s.connect(g.Server, config.Server{Command: g.Command, Env: environment}, tools.Options{Stderr: g.Err}); err != nil {
		return fmt.Errorf("cannot start the server: %w; check the command after --", err)
	}
	readErr := make(chan error, 1)
	go func() {
		readErr <- g.read(s, write)
		s.hangUp()
	}()

	<-s.life.Done()
	server := s.servers[0]
	serverLeft := server.Life().Err() != nil
	grace, endGrace := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer endGrace()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptTimeout, endGrace) })()
	s.close(grace)

	if len(readErr) > 0 && errors.Is(<-readErr, bufio.ErrTooLong) {
		return fmt.Errorf("the client sent a message of over %d MiB; send less", maxMessage>>20)
	}
	if status := server.Close(); serverLeft && status != 0 {
		return fmt.Errorf("the server exited with status %d; run its command alone to see why", status)
	}
	return nil
}

func (g Stdio) read(s *session, write rpc.Sink) error {
	lines := rpc.Lines(g.In, maxMessage)
	for lines.Scan() {
		m, err := rpc.Parse(lines.Bytes())
		switch {
		case len(bytes.TrimSpace(lines.Bytes())) == 0:
		case err != nil:
			_ = write(parseError(m, err))
		case !m.IsRequest():
			s.receive(m)
		case m.Method == "initialize":
			// Some clients send more before they have its answer, and none of that may overtake it.
			s.begin(context.Background(), m, g.Wait, write)()
		default:
			go s.begin(context.Background(), m, g.Wait, write)()
		}
	}
	return lines.Err()
}

func parseError(m rpc.Message, err error) rpc.Message {
	return rpc.Errorf(rpc.InvalidRequest, "Gatepost passed nothing on: %v.", err).WithID(m.ID)
}

// incidental matches the variables that tell one terminal, login or launch of a
// client from the next. Any other may decide what a server acts on.
var incidental = lazy.Regexp(`(?i)^(` + strings.Join([]string{
	// Shells, and the version managers that hook into them.
	`_|_P9K_.*|__(CF|MISE_).*|(MAN|INFO|F)?PATH|(OLD)?PWD|SHLVL|SHELL|PS\d|PROMPT.*|LINES|COLUMNS|LANG|LC_.*|LS_COLORS|TMP(DIR)?|TEMP|` +
		`(DIRENV|FNM|NVM|MISE|STARSHIP|ATUIN|POSH|P9K)_.*|npm_(lifecycle|package)_.*`,
	// Terminals.
	`.*TTY|TERM(_.*|INFO)?|COLOR(TERM|FGBG)|WINDOW(ID)?|STY|TMUX.*|ZELLIJ.*|` +
		`(ITERM|KITTY|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME|TERMINATOR|TILIX|VTE|WARP|WT)_.*`,
	// Logins, desktops and service managers.
	`SSH_(AUTH_SOCK|CLIENT|CONNECTION)|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_(SESSION_.*|VTNR|ACTIVATION_TOKEN)|(DBUS|XPC|GIO|WSL)_.*|` +
		`(I3|SWAY)SOCK|SESSION_MANAGER|DESKTOP_STARTUP_ID|SECURITYSESSIONID|LaunchInstanceID|SESSIONNAME|` +
		`INVOCATION_ID|JOURNAL_STREAM|HOSTNAME|(SSH_AGENT_|SYSTEMD_EXEC_|MANAGER)PID|TRACE(PARENT|STATE)`,
	// Clients, and the editors that they run in.
	`CLAUDE_(CODE_.*|.*_DIR|PID)|ANTHROPIC_BASE_URL|(CODEX|GEMINI_CLI|COPILOT|VSCODE|CURSOR)_.*`,
}, "|") + `)$`)

// runID is the same whenever one person wraps one command in one folder, with the
// same settings. So a new process rejoins, but an approval given for one server,
// or under test credentials, is never used for another.
func (g Stdio) runID(environment map[string]string) string {
	folder, _ := os.Getwd() // without it, the rest tells servers apart
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if !incidental.MatchString(name) || strings.HasSuffix(name, "_API_KEY") {
			settings = append(settings, name, environment[name])
		}
	}
	// With the API key in the hash, those who can read a run's id cannot test guesses at a password.
	words := []string{g.Client.APIKey, g.Client.Requester, folder, store.Name(settings...)}
	return fmt.Sprintf("mcp-%.12s", store.Name(append(words, g.Command...)...))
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
