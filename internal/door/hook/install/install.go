// Package install puts the hook into a coding agent's settings, takes it out
// again, and checks that the agent will heed it.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

// DefaultWait is how long an installed hook waits for a person. Its timeout, after which the agent runs the tool, is a minute longer.
const DefaultWait = 9 * time.Minute

// layout is where and how an agent keeps its hooks.
type layout struct {
	// The settings are file within folder, in the home directory. A variable may name another folder, or another home.
	folderVariable, homeVariable, folder, file string
	// tools are patterns for the tools that must reach the hook.
	tools []string
	// timeoutUnit and defaultTimeout describe a hook's timeout.
	timeoutUnit, defaultTimeout time.Duration
	// flat is set where a hook carries its matcher, and is in no group.
	flat bool
	// comments is set where the agent reads a file that has some.
	comments bool
}

var layouts = map[*hook.Agent]layout{
	hook.ClaudeCode: {
		folderVariable: "CLAUDE_CONFIG_DIR", folder: ".claude", file: "settings.json", timeoutUnit: time.Second, defaultTimeout: 10 * time.Minute,
		tools: []string{"Bash", "Monitor", "PowerShell", "Read", "Grep", "Edit", "Write", "NotebookEdit", "mcp__.*"},
	},
	hook.Codex: {
		folderVariable: "CODEX_HOME", folder: ".codex", file: "hooks.json", timeoutUnit: time.Second, defaultTimeout: 10 * time.Minute,
		tools: []string{"Bash", "apply_patch", "view_image", "mcp__.*"},
	},
	hook.Gemini: {
		homeVariable: "GEMINI_CLI_HOME", folder: ".gemini", file: "settings.json", timeoutUnit: time.Millisecond, defaultTimeout: time.Minute,
		tools:    []string{"run_shell_command", "read_file", "read_many_files", "grep_search", "write_file", "replace", "mcp_.*"},
		comments: true,
	},
	hook.Copilot: {
		folderVariable: "COPILOT_HOME", folder: ".copilot", file: "hooks/gatepost.json", timeoutUnit: time.Second, defaultTimeout: 30 * time.Second,
		tools: []string{"Bash", "Read", "Grep", "Edit", "Write", "write_bash", ".+-.+"}, // the last is an MCP server's tool
		flat:  true,
	},
}

// Setup is one agent's settings on this machine.
type Setup struct {
	agent *hook.Agent
	layout
	lookup func(string) (string, bool)
	// dir is the agent's folder, and path the file that has its hooks.
	dir, path string
}

// For finds an agent's settings by the real environment.
func For(agent *hook.Agent, lookup func(string) (string, bool)) (*Setup, error) {
	s := &Setup{agent: agent, layout: layouts[agent], lookup: lookup}
	get := func(name string) string {
		value, _ := lookup(name)
		return value
	}
	if home := cmp.Or(get(s.homeVariable), get("HOME"), get("USERPROFILE")); home != "" {
		s.dir = filepath.Join(home, s.folder)
	}
	if s.dir = cmp.Or(get(s.folderVariable), s.dir); !filepath.IsAbs(s.dir) {
		return nil, fmt.Errorf("cannot tell where %s keeps its settings; set HOME, and %s if you use it, to an absolute path",
			agent.Title, cmp.Or(s.folderVariable, s.homeVariable))
	}
	s.path = filepath.Join(s.dir, s.file)
	return s, nil
}

// Install writes a hook that runs binary, and proves that it holds a call.
func (s *Setup) Install(ctx context.Context, binary string, wait time.Duration, out io.Writer) error {
	if runtime.GOOS == "windows" && s.agent != hook.ClaudeCode {
		return fmt.Errorf("the hook's command needs a POSIX shell, which %s does not use on Windows; run both in WSL", s.agent.Title)
	}
	hooks, err := s.hooksFor(binary, wait)
	if err != nil {
		return err
	}
	switch changed, err := s.replace(ctx, hooks); {
	case err != nil:
		return err
	case changed:
		fmt.Fprintf(out, "Wrote the hook to %s. It applies from the next start of %s.\n", s.path, s.agent.Title)
	default:
		fmt.Fprintf(out, "%s has the hook already.\n", s.path)
	}

	var faults error
	problems, _ := s.Check(ctx)
	for _, problem := range problems {
		if problem.Fatal {
			faults = errors.Join(faults, errors.New(problem.Message))
		} else {
			fmt.Fprintln(out, "Warning:", problem.Message)
		}
	}
	if faults == nil {
		proof, err := hook.Prove(ctx, s.agent, hooks[s.agent.Events[0]].Command, s.lookup)
		if faults = err; err == nil {
			fmt.Fprintln(out, proof)
			return nil
		}
	}
	return fmt.Errorf("the hook is in place, but does not work yet: %w\nMend that and run this again, or take the hook out with `gatepost hook uninstall %s`",
		faults, s.agent.Name)
}

// Uninstall takes the hook out, and leaves all else.
func (s *Setup) Uninstall(ctx context.Context, out io.Writer) error {
	changed, err := s.replace(ctx, nil)
	if changed {
		fmt.Fprintf(out, "Took the hook out of %s.\n", s.path)
	} else if err == nil {
		fmt.Fprintf(out, "%s has no hook of Gatepost's.\n", s.path)
	}
	return err
}

const hookFailed = "The call did not run, because Gatepost's hook failed. Tell the user to run: gatepost doctor"

// hooksFor gives the hook for each of the agent's events.
func (s *Setup) hooksFor(binary string, wait time.Duration) (map[string]handler, error) {
	program, err := syntax.Quote(filepath.ToSlash(binary), syntax.LangPOSIX)
	if err != nil {
		return nil, fmt.Errorf("a shell cannot name %q; move gatepost to a plainer path", binary)
	}
	command := program + " hook " + s.agent.Name
	if agentOf(command) == "" {
		return nil, fmt.Errorf("the hook is known by its program's name; rename %s to gatepost", binary)
	}
	// Only the status 2 with words on standard error stops all four agents, where gatepost is missing or killed.
	before := handler{
		Type: "command", Timeout: float64((wait + time.Minute) / s.timeoutUnit),
		Command: fmt.Sprintf(`%s --wait %v || { echo "%s" >&2; exit 2; }`, command, wait, hookFailed),
	}
	if s.agent == hook.ClaudeCode {
		before.OnFailure = "block"
	}
	hooks := map[string]handler{s.agent.Events[0]: before}
	for _, event := range s.agent.Events[1:] {
		hooks[event] = handler{Type: "command", Command: command}
	}
	return hooks, nil
}

// replace makes these the only hooks of Gatepost's in the settings.
func (s *Setup) replace(ctx context.Context, hooks map[string]handler) (changed bool, err error) {
	file, err := s.read()
	if err != nil {
		return false, err
	}
	file.setHooks(s.layout, s.agent.Events, hooks)
	if s.agent == hook.Codex {
		return s.saveAndTrust(ctx, file)
	}
	return file.save()
}
