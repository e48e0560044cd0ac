package hook

import (
	"context"
	"errors"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func howToReply(id string) string {
	return "To answer, first run this shell command by itself: gatepost reply " + id + " 'YOUR ANSWER'"
}

// asReply reads a shell command that is one `gatepost reply ID TEXT` and nothing else.
func (e event) asReply() (id, text string, ok bool) {
	command := strings.TrimSpace(rpc.Members(e.Input).Text("command"))
	if e.tool.kind != shellTool || !strings.HasPrefix(command, "gatepost reply ") {
		return "", "", false
	}
	words, err := shell.Fields(command, func(name string) string { return "$" + name })
	if err != nil || len(words) != 4 {
		return "", "", false
	}
	return words[2], words[3], true
}

// reply posts the answer in the command's place. As a call it would need an approval of its own, and a key in the agent's shell.
func (h *hook) reply(ctx context.Context, id, text string) (answer, error) {
	r, err := h.client.Get(ctx, id)
	if err == nil && r.RunID != h.Session {
		return deny("Nothing was posted, because that request is not from this session."), nil
	}
	if err == nil {
		_, err = h.client.Reply(ctx, id, text)
	}
	if refusal, ok := errors.AsType[*gatepost.APIError](err); ok {
		return deny("Your answer was not posted. " + refusal.Detail), nil
	}
	return deny("Gatepost has posted your answer under the card, so this command need not run. " +
		"Now make the pending call again, with exactly the same arguments, to go on waiting."), err
}
