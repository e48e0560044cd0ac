package hook

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// blocking is the one exit status at which Claude Code does not run the tool.
const blocking = 2

// answer is the output of a PreToolUse hook. The zero value has no opinion,
// which leaves the call to Claude Code's own permissions.
type answer struct {
	Event    string          `json:"hookEventName"`
	Decision string          `json:"permissionDecision"`
	Reason   string          `json:"permissionDecisionReason"`
	Input    json.RawMessage `json:"updatedInput,omitempty"`
	// Context is for the model, which does not see the reason of an allow.
	Context string `json:"additionalContext,omitempty"`
}

func deny(reason string) answer { return answer{Event: beforeTool, Decision: "deny", Reason: reason} }

func failure(err error) answer {
	return deny("The call did not run, because Gatepost could not check it. Nobody refused it. Tell the user: " +
		strings.TrimPrefix(err.Error(), "gatepost: "))
}

// write prints the answer, and returns the status to exit with.
func (a answer) write(stdout, stderr io.Writer) int {
	output := map[string]answer{}
	if a.Decision != "" {
		output["hookSpecificOutput"] = a
	}
	encoded, err := jsonarg.Marshal(output)
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", encoded)
	}
	if err != nil {
		fmt.Fprintln(stderr, failure(err).Reason)
		return blocking
	}
	return 0
}

// Block denies for a reason that arose before the event was understood, such as
// a bad flag, and returns the status to exit with. Other agents copy or read
// Claude Code's settings, so it refuses in each way that one of them heeds.
func Block(cause error, stdout, stderr io.Writer) int {
	denial := failure(cause)
	_ = json.NewEncoder(stdout).Encode(map[string]any{
		"hookSpecificOutput": denial,
		// Gemini CLI ignores the exit status if there is any JSON.
		"decision": "block", "reason": denial.Reason,
		// Copilot CLI and Cline have words of their own.
		"permissionDecision": "deny", "permissionDecisionReason": denial.Reason, "cancel": true, "errorMessage": denial.Reason,
	})
	fmt.Fprintln(stderr, denial.Reason)
	return blocking
}
