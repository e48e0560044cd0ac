package hook

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
)

const bashEvent = `{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"Bash","tool_use_id":"t","tool_input":{}}`

func TestAPanicDenies(t *testing.T) {
	var stdout bytes.Buffer
	lookup := func(string) (string, bool) { panic("hunter2") }
	status := Run(t.Context(), Options{Agent: ClaudeCode, Lookup: lookup, Stdin: strings.NewReader(bashEvent), Stdout: &stdout, Stderr: io.Discard})
	if got := stdout.String(); status != 0 || !strings.Contains(got, `"permissionDecision":"deny"`) || strings.Contains(got, "hunter2") {
		t.Errorf("status %d, with %s", status, got)
	}
}

func TestInputThatNeverComesBlocks(t *testing.T) {
	stdin, silent := io.Pipe()
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if status := Run(ctx, Options{Agent: ClaudeCode, Stdin: stdin, Stdout: io.Discard, Stderr: io.Discard}); status != blocking {
		t.Errorf("status %d", status)
	}
}

func TestADenyThatCannotBeWrittenBlocks(t *testing.T) {
	reader, closed := io.Pipe()
	reader.Close()
	if status := (Options{Agent: ClaudeCode, Stdout: closed, Stderr: io.Discard}).write(deny("No.")); status != blocking {
		t.Errorf("status %d", status)
	}
}
