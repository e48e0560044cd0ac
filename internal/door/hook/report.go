package hook

import (
	"context"
	"regexp"
)

// toolError is the output of a call that failed.
type toolError struct {
	Error string `json:"error"`
}

var exitCode = regexp.MustCompile(`^Exit code \d+`)

// report records how a call ended. What the tool returned stays on this machine,
// since it would show on the card and may be any file's content.
func (h *hook) report(ctx context.Context) error {
	var claim claimNote
	if !h.notes.read(&claim, h.Session, h.ToolUse) {
		return nil // the call did not pass through the gate
	}
	var output any
	if code := exitCode.FindString(h.Error); code != "" {
		output = toolError{code}
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if _, err := h.client.Report(ctx, claim.Request, claim.Claimant, h.Name == afterSuccess, output); err != nil {
		return err
	}
	h.notes.remove(h.Session, h.ToolUse)
	return nil
}
