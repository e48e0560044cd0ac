package hook

import (
	"bytes"
	"encoding/json"
	"regexp"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Copilot is Copilot CLI. Under these events it gives its tools Claude Code's names, but keeps their own inputs.
var Copilot = &Agent{
	Name: "copilot", Title: "Copilot CLI", DefaultWait: 20 * time.Second,
	Events: []string{beforeTool, afterTool, afterFailure},
	shell:  "Bash", adapt: adaptCopilot, output: copilotOutput,
}

var copilotTools = map[string]tool{
	"Bash":  shellCommand,
	"Read":  viewer,
	"Grep":  {renamed: map[string]string{"paths": "path"}},
	"Write": {renamed: map[string]string{"path": "file_path", "file_text": "content"}},
	"Edit":  {renamed: map[string]string{"path": "file_path", "old_str": "old_string", "new_str": "new_string"}},
}

func adaptCopilot(e *event) error {
	e.tool, e.project, e.tellsOfEditAfter = copilotTools[e.Tool], project.Root(e.Dir, ""), true
	// A patch comes as a bare text, and the answer to an edit can only be an object.
	if e.Tool == "Edit" && bytes.HasPrefix(e.Input, []byte(`"`)) {
		e.tool, e.Input = tool{name: "Patch", kind: patchTool}, rpc.Object{{Name: "patch", Value: e.Input}}.JSON()
		e.takesEdit = func(json.RawMessage) bool { return false }
	}
	e.ending = e.copilotEnding
	return nil
}

// copilotEnding reads the line after a command's output. A command that is still running has another.
func (e *event) copilotEnding() (ending, bool) {
	if e.Name == afterFailure || e.tool.kind != shellTool {
		return ending{failed: e.Name == afterFailure}, true
	}
	const status = `with exit code (-?\d+)>\s*$`
	output := rpc.Members(e.Result).Text("text_result_for_llm")
	return ending{exitCode: exitCodeIn(status, output)}, regexp.MustCompile(status).MatchString(output)
}

func copilotOutput(a answer) any {
	output := struct {
		Decision string          `json:"permissionDecision,omitempty"`
		Reason   string          `json:"permissionDecisionReason,omitempty"`
		Input    json.RawMessage `json:"modifiedArgs,omitempty"`
		Context  string          `json:"additionalContext,omitempty"`
	}{Decision: a.decision, Reason: a.reason, Input: a.input}
	if a.decision == "" {
		output.Context = a.context
	}
	return output
}
