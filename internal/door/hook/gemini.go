package hook

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Gemini is Gemini CLI.
var Gemini = &Agent{
	Name: "gemini", Title: "Gemini CLI", DefaultWait: 50 * time.Second,
	Events: []string{"BeforeTool", "AfterTool"},
	shell:  "run_shell_command", adapt: adaptGemini, output: geminiOutput,
}

var geminiTools = map[string]tool{
	"run_shell_command": {name: "Bash", kind: shellTool, kept: []string{"description", "dir_path"}},
	"read_file":         {name: "Read"},
	"read_many_files":   {name: "Read", renamed: map[string]string{"include": "file_path"}},
	"grep_search":       {name: "Grep", renamed: map[string]string{"dir_path": "path", "include_pattern": "glob"}},
	"write_file":        {name: "Write"},
	"replace":           {name: "Edit"},
}

func adaptGemini(e *event) error {
	input := rpc.Members(e.Input)
	e.tool, e.project, e.tellsOfEditAfter = geminiTools[e.Tool], project.Root(e.Dir, ""), true
	if mcp := rpc.Members(e.MCP); mcp != nil {
		e.tool = tool{name: "mcp__" + mcp.Text("server_name") + "__" + mcp.Text("tool_name")}
	}
	if dir := input.Text("dir_path"); e.tool.kind == shellTool && filepath.IsAbs(dir) {
		e.Dir = filepath.Clean(dir)
	} else if e.tool.kind == shellTool {
		e.Dir = filepath.Join(e.Dir, dir)
	}
	// An edit is merged into the input, so it cannot remove a member.
	e.takesEdit = func(edited json.RawMessage) bool {
		members := rpc.Members(edited)
		return !slices.ContainsFunc(input, func(member jsonarg.Field) bool { return members.Get(member.Name) == nil })
	}
	e.ending = e.geminiEnding
	return nil
}

// Gemini CLI tells how a command failed only in words, after its output or in its place.
const (
	geminiStatus    = `\n(?:Exit Code|Signal): (\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*(?:\n</untrusted_context>)?\s*$`
	geminiCancelled = `^(?:<untrusted_context>\n)?Command was (?:automatically )?cancelled`
)

func (e *event) geminiEnding() (ending, bool) {
	response := rpc.Members(e.Response)
	end := ending{failed: response.Object("error") != nil}
	if e.tool.kind == shellTool {
		output := response.Text("llmContent")
		end.exitCode = exitCodeIn(geminiStatus, output)
		end.failed = end.failed || regexp.MustCompile(geminiCancelled).MatchString(output)
	}
	return end, true
}

func geminiOutput(a answer) any {
	switch {
	case a.decision == "deny":
		return object{"decision": "deny", "reason": a.reason}
	case a.input != nil:
		return object{"hookSpecificOutput": object{"hookEventName": "BeforeTool", "tool_input": a.input}}
	case a.context != "":
		return object{"hookSpecificOutput": object{"hookEventName": "AfterTool", "additionalContext": a.context}}
	default:
		return object{}
	}
}
