package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

// setupWith gives an agent's settings this text, in a home of their own.
func setupWith(t *testing.T, agent *hook.Agent, text string) *Setup {
	t.Helper()
	home := t.TempDir()
	t.Setenv("PATH", "") // so that no real Codex is asked
	t.Chdir(home)
	s, err := For(agent, func(name string) (string, bool) { return map[string]string{"HOME": home}[name], true })
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(s.path), 0o700))
	must(t, os.WriteFile(s.path, []byte(text), 0o640))
	must(t, os.WriteFile(s.binary(), nil, 0o700))
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Setup) binary() string { return filepath.Join(s.dir, "my gatepost") }

func (s *Setup) text() string {
	data, _ := os.ReadFile(s.path)
	return string(data)
}

func (s *Setup) add(t *testing.T) (changed bool, err error) {
	hooks, err := s.hooksFor(s.binary(), DefaultWait)
	must(t, err)
	return s.replace(t.Context(), hooks)
}

func (s *Setup) findings(t *testing.T) (text string) {
	problems, installed := s.Check(t.Context())
	for _, problem := range problems {
		if !strings.Contains(problem.Message, "could not be asked") {
			text += problem.Message + "\n"
		}
	}
	if !installed {
		return "not installed"
	}
	return text
}

const theirs = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint <&- && echo é"}]}`

func TestInstallingIsRepeatableAndUndoneToTheByte(t *testing.T) {
	for _, agent := range hook.Agents {
		texts := []string{
			"",
			`{"version":1,"model":"x","n":1.50}`,
			"{\r\n\t\"version\": 1,\r\n\t\"z\": [],\r\n\t\"a\": null\r\n}\r\n",
			"{\n    \"version\": 1,\n    \"hooks\": {\n        \"" + agent.Events[0] + "\": [\n            " + theirs + "\n        ],\n        \"Stop\": []\n    }\n}\n",
		}
		if agent == hook.Gemini {
			texts = append(texts, "// Mine.\n{\n  /* a */ \"ui\": {} // dark\n}\n", "{\n  \"hooks\": {\n    \"BeforeTool\": [\n      "+theirs+" // mine\n    ]\n  }\n}")
		}
		for _, text := range texts {
			s := setupWith(t, agent, text)
			for _, want := range []bool{true, false} {
				if changed, err := s.add(t); changed != want || err != nil || s.findings(t) != "" {
					t.Fatalf("%s: %v, %v, %s in:\n%s", agent.Name, changed, err, s.findings(t), s.text())
				}
			}
			if strings.Contains(text, "\r") && strings.Count(s.text(), "\n") != strings.Count(s.text(), "\r\n") {
				t.Errorf("%s: mixed line endings in %q", agent.Name, s.text())
			}
			_, err := s.replace(t.Context(), nil)
			if must(t, err); s.text() != text {
				t.Errorf("%s: %q has become %q", agent.Name, text, s.text())
			}
		}
	}
}

func TestAPastedHookIsReplacedAndItsNeighboursStay(t *testing.T) {
	s := setupWith(t, hook.ClaudeCode, `{"hooks": {
		"PreToolUse": [{"matcher": "Bash|WebFetch", "hooks": [{"command": "gatepost hook claude-code"}, {"command": "lint"}]}],
		"Stop": [{"hooks": [{"command": "/opt/gatepost hook claude-code"}]}]}}`)
	_, err := s.add(t)
	must(t, err)
	if text := s.text(); s.findings(t) != "" || strings.Count(text, " hook claude-code") != 3 || strings.Contains(text, "Stop") ||
		!strings.Contains(text, `"lint"`) || !strings.Contains(text, "Bash|WebFetch|Monitor") {
		t.Errorf("%s in:\n%s", s.findings(t), text)
	}
}

func TestALinkAndItsTargetsModeStay(t *testing.T) {
	s := setupWith(t, hook.ClaudeCode, "\ufeff{}")
	target := s.path + ".real"
	must(t, os.Rename(s.path, target))
	must(t, os.Symlink(target, s.path))
	_, err := s.add(t)
	must(t, err)
	link, _ := os.Readlink(s.path)
	if info, _ := os.Stat(target); link != target || info.Mode().Perm() != 0o640 || !strings.HasPrefix(s.text(), "{\n  \"hooks\"") {
		t.Errorf("a link to %q, with %v:\n%s", link, info.Mode(), s.text())
	}
}

func TestSettingsThatTheAgentCannotReadAreLeftAlone(t *testing.T) {
	for text, why := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":         "line 3",
		`{"a": 1,}`:                      "trailing comma",
		"{} // mine":                     "comment",
		`[]`:                             "must be a JSON object",
		`{"hooks": {}, "hooks": {}}`:     "repeats",
		`{"hooks": []}`:                  "must be an object",
		`{"hooks": {"PostToolUse": {}}}`: "must be a list",
	} {
		s := setupWith(t, hook.ClaudeCode, text)
		if _, err := s.add(t); err == nil || !strings.Contains(err.Error(), why) || s.text() != text {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestCheckFindsWhatLetsACallThroughOrPromptsAgain(t *testing.T) {
	for _, c := range []struct {
		agent          *hook.Agent
		old, new, want string
	}{
		{hook.ClaudeCode, `"timeout": 600`, `"timeout": 60`, "times out after 1m0s"},
		{hook.Gemini, `"timeout": 600000`, `"timeout": 600`, "times out after 600ms"},
		{hook.ClaudeCode, "exit 2", "exit 1", "if the hook crashed"},
		{hook.ClaudeCode, "my gatepost", "no gatepost", "is not there"},
		{hook.ClaudeCode, "Monitor|", "", "leaves out Monitor"},
		{hook.ClaudeCode, `"PreToolUse"`, `"Other"`, "PreToolUse has 0 hooks"},
		{hook.Gemini, "hook gemini", "hook claude-code", "the hook for claude-code"},
		{hook.Copilot, "{", `{"disableAllHooks": true,`, "turns every hook off"},
		{hook.Gemini, "{", `{"hooksConfig": {"enabled": false},`, "turns the hook off"},
		{hook.ClaudeCode, "{", `{"permissions": {"ask": ["Bash(git push:*)"]},`, "Bash(git push:*), so such a call prompts a second time"},
	} {
		s := setupWith(t, c.agent, "")
		_, err := s.add(t)
		must(t, err)
		must(t, os.WriteFile(s.path, []byte(strings.Replace(s.text(), c.old, c.new, 1)), 0o600))
		if got := s.findings(t); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
