package subject

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/gatepost-bot/gatepost/sdk/go"
)

// HookRule allows the commands of AllowedByHook, in words that the last release knows too.
const HookRule = "  - {name: commands, tools: [Bash], risk: soft_write, action: allow}\n"

// HookRuns is what the hook took before a tool, and after it.
type HookRuns struct {
	Before, After time.Duration
	// CPU is that of the hook's two processes.
	CPU time.Duration
}

// AllowedByHook starts the hook twice for a command that policy allows, as Claude Code does.
// With small, the hook is the checkout's gatepost-hook.
func (g *Gatepost) AllowedByHook(ctx context.Context, small bool) (runs HookRuns, err error) {
	id, program := rand.Text(), g.binary
	if small {
		if program, err = g.setup.build(ctx, "gatepost-hook", "cmd/gatepost-hook"); err != nil {
			return runs, err
		}
	}
	run := func(event string) (time.Duration, error) {
		command := exec.CommandContext(ctx, program, "hook", "claude-code")
		command.Env = []string{"HOME=" + g.rig.Dir, "GATEPOST_URL=" + g.Replicas[0].url, "GATEPOST_API_KEY=" + billingKey}
		command.Stdin = strings.NewReader(fmt.Sprintf(
			`{"hook_event_name":%q,"session_id":"bench","cwd":"/app","tool_name":"Bash","tool_use_id":%q,"tool_input":{"command":"ls %s"}}`, event, id, id))
		start := time.Now()
		output, err := command.CombinedOutput()
		took := time.Since(start)
		if err != nil || string(output) != "{}\n" {
			return 0, fmt.Errorf("the hook for %s ended with %v, and printed: %s", event, command.ProcessState, output)
		}
		runs.CPU += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		return took, nil
	}
	if runs.Before, err = run("PreToolUse"); err == nil {
		runs.After, err = run("PostToolUse")
	}
	return runs, err
}

// CheckHookReported fails unless the hook's newest call is on record as a success.
func (g *Gatepost) CheckHookReported(ctx context.Context) error {
	r, err := g.newest(ctx, sdk.Succeeded)
	if err == nil && r == nil {
		err = fmt.Errorf("no call of the hook has %s", sdk.Succeeded)
	}
	return err
}
