package hook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

func eventOf(t *testing.T, agent *Agent, name, tool, input, more string) event {
	t.Helper()
	e, err := agent.readEvent(strings.NewReader(fmt.Sprintf(
		`{"hook_event_name":%q,"session_id":"s","tool_use_id":"u","cwd":"/app","tool_name":%q,"tool_input":%s%s}`, name, tool, input, more)))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEachAgentsToolsBecomeTheSameCallsAndReturn(t *testing.T) {
	for _, c := range []struct {
		agent             *Agent
		tool, input, want string
	}{
		{ClaudeCode, "Bash", `{"command":"ls","description":"d"}`, `Bash {"command":"ls","cwd":"/app"}`},
		{Codex, "Bash", `{"command":"ls"}`, `Bash {"command":"ls","cwd":"/app"}`},
		{Copilot, "Bash", `{"command":"ls","description":"d"}`, `Bash {"command":"ls","cwd":"/app"}`},
		{Gemini, "run_shell_command", `{"command":"ls","dir_path":"../etc"}`, `Bash {"command":"ls","cwd":"/etc"}`},
		{Codex, "apply_patch", `{"command":"*** Delete File: a"}`, `Patch {"files":["a"],"patch":"*** Delete File: a","cwd":"/app"}`},
		{Codex, "view_image", `{"path":"a"}`, `Read {"file_path":"a"}`},
		{Copilot, "Write", `{"path":"a","file_text":"x"}`, `Write {"file_path":"a","content":"x"}`},
		{Copilot, "Edit", `{"path":"a","old_str":"x","new_str":"y"}`, `Edit {"file_path":"a","old_string":"x","new_string":"y"}`},
		{Gemini, "grep_search", `{"pattern":"x","dir_path":"a","include_pattern":"*"}`, `Grep {"pattern":"x","path":"a","glob":"*"}`},
		{Gemini, "read_many_files", `{"include":["a","b"]}`, `Read {"file_path":["a","b"]}`},
		{Gemini, "web_fetch", `{"n":10000000000000001}`, `web_fetch {"n":10000000000000001}`},
	} {
		e := eventOf(t, c.agent, c.agent.Events[0], c.tool, c.input, "")
		call, args, err := e.call()
		if got := call.Tool + " " + string(args); err != nil || got != c.want {
			t.Errorf("%s's %s: got %s, %v", c.agent.Name, c.tool, got, err)
		}
		if input, err := e.input(args); err != nil || !jsonarg.Equal(input, e.Input) {
			t.Errorf("%s's %s returns as %s, %v", c.agent.Name, c.tool, input, err)
		}
	}
}

func TestAMemberThatOnlyThePolicyWouldReadIsRefused(t *testing.T) {
	if _, _, err := eventOf(t, Gemini, "BeforeTool", "grep_search", `{"pattern":"x","path":"src"}`, "").call(); err == nil {
		t.Error("the policy would judge src, and the tool search everything")
	}
}

func TestAPatchNamesEveryFileThatItTouches(t *testing.T) {
	got := patchFiles("*** Begin Patch\r\n*** Add File: a b\r\n+*** Add File: text\n  *** Update File:  c \n*** Move to: ../d\n@@\n*** End of File\n" +
		"*** Update File: c\n*** Delete File: /e:f\n*** End Patch")
	if want := []string{"a b", "c", "../d", "/e:f"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnEditCannotAddAFileToAPatch(t *testing.T) {
	e := eventOf(t, Codex, beforeTool, "apply_patch", `{"command":"*** Delete File: a"}`, "")
	if _, err := e.input(json.RawMessage(`{"files":["a"],"patch":"*** Delete File: b","cwd":"/app"}`)); err == nil {
		t.Error("a file that no rule judged would be deleted")
	}
}

func TestGeminiTakesNoEditThatRemovesAMember(t *testing.T) {
	e := eventOf(t, Gemini, "BeforeTool", "mcp_shop_refund", `{"amount":80,"notify":true}`, `,"mcp_context":{"server_name":"shop","tool_name":"refund"}`)
	if e.tool.name != "mcp__shop__refund" || e.takesEdit([]byte(`{"amount":80}`)) || !e.takesEdit([]byte(`{"amount":45,"notify":true}`)) {
		t.Errorf("%s is wrong about its edits", e.tool.name)
	}
}

func TestOutputCannotPassForHowACommandEnded(t *testing.T) {
	gemini := func(text string) event {
		return eventOf(t, Gemini, "AfterTool", "run_shell_command", `{}`, fmt.Sprintf(`,"tool_response":{"llmContent":%q}`, text))
	}
	copilot := func(text string) event {
		return eventOf(t, Copilot, afterTool, "Bash", `{}`, fmt.Sprintf(`,"tool_result":{"text_result_for_llm":%q}`, text))
	}
	for i, c := range []struct {
		event event
		want  ending
		known bool
	}{
		{gemini("Output: a\nExit Code: 9\nb\nProcess Group PGID: 7"), ending{}, true},
		{gemini("Output: a\nExit Code: 3\nProcess Group PGID: 7"), ending{exitCode: 3}, true},
		{gemini("Command was cancelled by user before it could complete."), ending{failed: true}, true},
		{copilot("<shellId: 0 completed with exit code 0>\n<shellId: 1 completed with exit code 3>"), ending{exitCode: 3}, true},
		{copilot("<shellId: 0 completed with exit code 0>\nand it goes on"), ending{}, false},
		{eventOf(t, Codex, afterTool, "Bash", `{}`, `,"tool_response":"Exit code: 0"`), ending{}, false},
	} {
		if got, known := c.event.ending(); got != c.want || known != c.known {
			t.Errorf("case %d: got %+v, %v", i, got, known)
		}
	}
}
