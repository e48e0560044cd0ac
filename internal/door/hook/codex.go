package hook

import (
	"os"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/project"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Codex speaks nearly as Claude Code does, but has one event for a tool's success and its failure.
var Codex = &Agent{
	Name: "codex", Title: "Codex", DefaultWait: 50 * time.Second,
	Events: []string{beforeTool, afterTool},
	shell:  "Bash", adapt: adaptCodex, output: codexOutput,
}

var codexTools = map[string]tool{
	"Bash":        shellCommand,
	"apply_patch": {name: "Patch", kind: patchTool, renamed: map[string]string{"command": "patch"}},
	"view_image":  viewer,
}

func adaptCodex(e *event) error {
	if e.ToolUse == "" {
		return errNoToolUse
	}
	// The model chooses a command's directory, so the project comes from the session's, in which the hook runs.
	session, err := os.Getwd()
	e.tool, e.Prompt, e.project = codexTools[e.Tool], e.Turn, project.Root(session, "")
	e.ending = e.codexEnding
	return err
}

// codexEnding finds a command's exit code in the transcript, since the event has only what the command printed.
func (e *event) codexEnding() (ending, bool) {
	if e.tool.kind != shellTool {
		return ending{failed: string(rpc.Members(e.Response).Get("isError")) == "true"}, true
	}
	type entry struct {
		Payload struct {
			Item struct {
				ExitCode *int `json:"exit_code"`
			} `json:"item"`
		} `json:"payload"`
	}
	execution := `"type":"CommandExecution","id":` + string(jsonarg.String(e.ToolUse))
	for _, line := range entries[entry](e.Transcript, execution, execution) {
		if code := line.Payload.Item.ExitCode; code != nil {
			return ending{exitCode: *code}, true
		}
	}
	return ending{}, false
}

// codexOutput says nothing of a plain approval, as Codex counts an allow without a new input as the hook's failure.
func codexOutput(a answer) any {
	if a.decision == "allow" && a.input == nil {
		return object{}
	}
	return claudeOutput(a)
}
