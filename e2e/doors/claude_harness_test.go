package doors

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// claudeBinary is the real Claude Code, which ships in the Claude Agent SDK.
func claudeBinary(t testing.TB) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(testenv.Root(), "sdk/js/node_modules/@anthropic-ai/claude-agent-sdk-*/claude"))
	if len(found) == 0 {
		testenv.Missing(t, "Claude Code (npm ci --prefix sdk/js)")
	}
	return found[0]
}

// pasted returns settings as the last release's manual had people paste them, but with Read and Grep.
func pasted() string {
	const tools = `"matcher": "Bash|Monitor|PowerShell|Read|Grep|Edit|Write|NotebookEdit|mcp__.*"`
	const after = `[{` + tools + `, "hooks": [{"type": "command", "command": "gatepost hook claude-code"}]}]`
	return `{"hooks": {"PostToolUse": ` + after + `, "PostToolUseFailure": ` + after + `, "PreToolUse": [{` + tools + `,
		"hooks": [{"type": "command", "command": "gatepost hook claude-code --wait 9m || exit 2", "timeout": 600, "onFailure": "block"}]}]}}`
}

// call is one tool call of the scripted model. With the zero value it ends its turn.
type call struct{ tool, input string }

func bash(command string) call {
	return call{"Bash", fmt.Sprintf(`{"command":%q,"description":%q}`, command, "Step "+rand.Text())}
}

// claude prepares Claude Code, offline and with these settings. Its model
// makes the calls in turn, and then repeats all that it was told about them.
func claude(s *stack.Stack, settings string, calls []call, flags ...string) *exec.Cmd {
	model := httptest.NewServer(scriptedModel(calls))
	s.T.Cleanup(model.Close)
	home := s.T.TempDir()
	s.Check(os.WriteFile(filepath.Join(home, "settings.json"), []byte(settings), 0o600))
	command := exec.Command(claudeBinary(s.T), append([]string{
		"-p", "go", "--permission-mode", "default", "--session-id", "0b1e5f2c-7d3a-4c6e-9a8b-1f2e3d4c5b6a",
	}, flags...)...)
	command.Dir = s.Dir
	command.Env = []string{
		onPath(s), "CLAUDE_CONFIG_DIR=" + home, "ANTHROPIC_BASE_URL=" + model.URL, "ANTHROPIC_API_KEY=unused",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1",
	}
	return command
}

func scriptedModel(calls []call) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []struct {
				Role    string
				Content json.RawMessage
			}
		}
		if r.URL.Path != "/v1/messages" || json.NewDecoder(r.Body).Decode(&request) != nil {
			http.NotFound(w, r)
			return
		}
		turn, told := 0, "Told:"
		for _, message := range request.Messages {
			if message.Role == "assistant" {
				turn++
			} else if turn > 0 {
				told += "\n" + string(message.Content)
			}
		}
		type object = map[string]any
		block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": told}, "end_turn"
		if turn < len(calls) && calls[turn].tool != "" {
			block = object{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": calls[turn].tool, "input": object{}}
			delta, stop = object{"type": "input_json_delta", "partial_json": calls[turn].input}, "tool_use"
		}
		usage := object{"input_tokens": 1, "output_tokens": 1}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range []object{
			{"type": "message_start", "message": object{
				"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage,
			}},
			{"type": "content_block_start", "index": 0, "content_block": block},
			{"type": "content_block_delta", "index": 0, "delta": delta},
			{"type": "content_block_stop", "index": 0},
			{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
			{"type": "message_stop"},
		} {
			data, _ := json.Marshal(event)
			fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
		}
	}
}
