package hook

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// ClaudeCode is the agent whose names for tools the policy uses.
var ClaudeCode = &Agent{
	Name: "claude-code", Title: "Claude Code", DefaultWait: 50 * time.Second,
	Events: []string{beforeTool, afterTool, afterFailure},
	shell:  "Bash", adapt: adaptClaude, output: claudeOutput,
}

func adaptClaude(e *event) error {
	if e.ToolUse == "" {
		return errNoToolUse
	}
	e.project = project.Root(e.Dir, os.Getenv("CLAUDE_PROJECT_DIR"))
	switch {
	case e.Tool == "Bash", e.Tool == "Monitor" && rpc.Members(e.Input).Get("command") != nil:
		e.tool = shellCommand
	case e.Tool == "PowerShell":
		e.tool = tool{kind: shellTool, kept: shellCommand.kept}
	case e.Tool == "Monitor":
		// This form opens a WebSocket. An edit that added a command would have met no rule on Bash.
		e.tool = tool{kept: shellCommand.kept, schema: object{"type": "object", "not": object{"required": []string{"command"}}}}
	}
	e.takesEdit, e.userSpokeSince = e.claudeTakesEdit, e.claudeUserSpokeSince
	e.ending = func() (ending, bool) {
		return ending{failed: e.Name == afterFailure, exitCode: exitCodeIn(`^Exit code (\d+)`, e.Error)}, true
	}
	return nil
}

// permission is the answer of a PreToolUse hook.
type permission struct {
	Event    string          `json:"hookEventName"`
	Decision string          `json:"permissionDecision"`
	Reason   string          `json:"permissionDecisionReason"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	Context  string          `json:"additionalContext,omitempty"`
}

func permissionOf(a answer) permission {
	return permission{Event: beforeTool, Decision: a.decision, Reason: a.reason, Input: a.input, Context: a.context}
}

func claudeOutput(a answer) any {
	if a.decision == "" {
		return object{}
	}
	return object{"hookSpecificOutput": permissionOf(a)}
}

// claudeEntry is a line of Claude Code's transcript.
type claudeEntry struct {
	Prompt string `json:"promptId"`
	// Source is "system" for a prompt that no person wrote, such as the news of a background command.
	Source  string `json:"promptSource"`
	Message struct {
		Content []claudeBlock `json:"content"`
	} `json:"message"`
}

type claudeBlock struct{ ID, Name string }

// claudeTakesEdit tells Bash from Monitor. Unless the matcher names Monitor, Claude Code presents
// that as Bash, and then ignores an edit. Only its transcript, which each event names, has the truth.
func (e *event) claudeTakesEdit(json.RawMessage) bool {
	return e.Tool != "Bash" || e.Transcript == "" ||
		slices.ContainsFunc(entries[claudeEntry](e.Transcript, e.ToolUse, e.ToolUse), func(line claudeEntry) bool {
			return slices.Contains(line.Message.Content, claudeBlock{e.ToolUse, "Bash"})
		})
}

// claudeUserSpokeSince counts any new prompt, unless the transcript shows that all were the system's.
func (e *event) claudeUserSpokeSince(earlier string) bool {
	if e.Prompt == earlier {
		return false
	}
	prompts := entries[claudeEntry](e.Transcript, `"promptSource"`, e.Prompt)
	since := prompts[slices.IndexFunc(prompts, func(p claudeEntry) bool { return p.Prompt == earlier })+1:]
	return len(since) == 0 || slices.ContainsFunc(since, func(p claudeEntry) bool { return p.Source != "system" })
}
