package bot

import (
	"context"
	"fmt"

	"github.com/gatepost-bot/gatepost/blocks"
)

// TellOfServerLogin tells the admins that a tool server needs someone to log in to it.
func (b *Bot) TellOfServerLogin(ctx context.Context, server string) error {
	return b.tellAdmins(ctx, blocks.Plain(fmt.Sprintf("Gatepost is not logged in to the server %[1]s, or its login has run out. "+
		"Agents cannot use its tools, and approved calls to it wait for as long as their approvals last.\n"+
		"To log in, run this where Gatepost's settings are: gatepost servers login %[1]s", server)))
}
