package install

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

// Problem is something wrong with an agent's settings, and its fix.
type Problem struct {
	// Fatal is set if a call can run unchecked, or none can run.
	Fatal   bool
	Message string
}

type problems []Problem

func (p *problems) fail(format string, args ...any) {
	*p = append(*p, Problem{Fatal: true, Message: fmt.Sprintf(format, args...)})
}

func (p *problems) warn(format string, args ...any) {
	*p = append(*p, Problem{Message: fmt.Sprintf(format, args...)})
}

// Path is the file that has the agent's hooks.
func (s *Setup) Path() string { return s.path }

// Check reports whether the settings have a hook of Gatepost's and, if so, what is wrong with them.
func (s *Setup) Check(ctx context.Context) (_ []Problem, installed bool) {
	var found problems
	f, err := s.read()
	if err != nil {
		text, _ := os.ReadFile(s.path)
		found.fail("%v", err)
		return found, bytes.Contains(text, []byte("gatepost"))
	}
	if !f.hasHook() {
		return nil, false
	}
	s.checkHooks(f, &found)
	for i := range found {
		found[i].Message = fmt.Sprintf("in %s, %s; run `gatepost hook install %s`", s.path, found[i].Message, s.agent.Name)
	}
	switch s.agent {
	case hook.ClaudeCode:
		checkSwitches(&found, append(inProject(".claude/settings.json", ".claude/settings.local.json"), s.path))
	case hook.Codex:
		s.checkTrust(ctx, &found)
		checkPrompts(&found, filepath.Join(s.dir, "rules", "*.rules"), "prompt")
	case hook.Gemini:
		checkSwitches(&found, append(inProject(".gemini/settings.json"), s.path))
		checkPrompts(&found, filepath.Join(s.dir, "policies", "*.toml"), "ask_user")
	case hook.Copilot:
		checkSwitches(&found, append(inProject(".github/copilot/settings.json", ".github/copilot/settings.local.json"), filepath.Join(s.dir, "settings.json"), s.path))
	}
	return found, true
}

func (s *Setup) checkHooks(f *file, found *problems) {
	for i, event := range s.agent.Events {
		report := found.warn // after a tool, only the record of its end is at stake
		if i == 0 {
			report = found.fail
		}
		hooks := f.hooksAt(event)
		if len(hooks) != 1 {
			report("%s has %d hooks of Gatepost's, and needs one", event, len(hooks))
			continue
		}
		h := hooks[0]
		if named := agentOf(h.Command); named != s.agent.Name {
			report("%s has the hook for %s", event, named)
		}
		if missing := unmatched(h.Matcher, s.tools); len(missing) > 0 {
			found.warn("the matcher of %s leaves out %s", event, strings.Join(missing, ", "))
		}
		if i == 0 {
			s.checkGate(h, found)
		}
	}
}

// margin is the least time by which the hook's wait must fall short of its timeout.
const margin = 10 * time.Second

// checkGate checks that the hook before a tool starts, answers in time, and stops the tool if it cannot.
func (s *Setup) checkGate(h handler, found *problems) {
	command, fallback, _ := strings.Cut(h.Command, "||")
	if words, err := shell.Fields(command, nil); err == nil && slices.Index(words, "hook") == 1 {
		if _, err := exec.LookPath(words[0]); err != nil {
			found.fail("the hook runs %s, which is not there", words[0])
		}
	}
	if !strings.Contains(fallback, "exit 2") && s.agent != hook.Copilot {
		found.fail("a tool would run if the hook crashed")
	}
	wait, limit := s.agent.DefaultWait, s.defaultTimeout
	if flag := regexp.MustCompile(`--wait[ =](\S+)`).FindStringSubmatch(command); flag != nil {
		wait, _ = time.ParseDuration(flag[1]) // the hook itself refuses a bad one
	}
	if h.Timeout > 0 {
		limit = time.Duration(h.Timeout * float64(s.timeoutUnit))
	}
	if wait+margin > limit {
		found.fail("the hook waits %v but times out after %v, and then the tool would run", wait, limit)
	}
}

// inProject gives the paths of files in the project around the working directory.
func inProject(names ...string) (paths []string) {
	dir, _ := os.Getwd() // without one there is no project
	if root := project.Root(dir, ""); root != "" {
		for _, name := range names {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return paths
}

// checkSwitches looks through settings for what turns hooks off, or asks in the terminal about a call that was approved.
func checkSwitches(found *problems, paths []string) {
	for _, path := range paths {
		f, err := readFile(path)
		if err != nil {
			continue // nor can the agent read it
		}
		settings := decode[struct {
			DisableAllHooks bool
			HooksConfig     struct {
				Enabled  *bool
				Disabled []string
			}
			Permissions struct{ Ask []string }
		}](f.root)
		config := settings.HooksConfig
		if settings.DisableAllHooks {
			found.fail("%s turns every hook off; remove disableAllHooks", path)
		}
		if config.Enabled != nil && !*config.Enabled || slices.ContainsFunc(config.Disabled, func(name string) bool { return agentOf(name) != "" }) {
			found.fail("%s turns the hook off; remove that from hooksConfig", path)
		}
		if ask := settings.Permissions.Ask; len(ask) > 0 {
			found.warn("%s has permissions.ask for %s, %s", path, strings.Join(ask, ", "), promptsAgain)
		}
	}
}

const promptsAgain = "so such a call prompts a second time after its approval in Slack; make that a rule in gatepost.yaml instead"

// checkPrompts looks through an agent's files of rules for a decision that asks in the terminal.
func checkPrompts(found *problems, glob, decision string) {
	rule := regexp.MustCompile(`(?m)^[^#\n]*\bdecision\s*=\s*["']` + decision + `["']`)
	paths, _ := filepath.Glob(glob)
	for _, path := range paths {
		if text, _ := os.ReadFile(path); rule.Match(text) {
			found.warn("%s has a rule with the decision %s, %s", path, decision, promptsAgain)
		}
	}
}
