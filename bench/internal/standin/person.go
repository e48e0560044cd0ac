package standin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"time"
)

// Delivery is a signed POST from Slack.
type Delivery struct {
	Path string
	Body []byte
	// Headers are names and values in turn.
	Headers []string
}

// Click presses the card's Approve button. Like Slack's, the payload carries the whole message.
func (c Card) Click() Delivery {
	before := fmt.Sprintf(`{"type":"block_actions","user":{"id":%[1]q,"name":"ana","team_id":%[2]q},"team":{"id":%[2]q},`+
		`"container":{"type":"message","channel_id":%[3]q,"message_ts":%[4]q},"trigger_id":"1.1.bench",`+
		`"message":{"type":"message","user":%[5]q,"ts":%[4]q,"blocks":`, Approver, team, Channel, c.ts, botUser)
	after := fmt.Sprintf(`},"actions":[{"type":"button","action_id":%q,"value":%q}]}`, approveAction, c.button)
	return sign("/slack/interactions", "payload="+url.QueryEscape(before)+c.blocks+url.QueryEscape(after))
}

// Command is the approver's slash command.
func Command(text string) Delivery {
	form := url.Values{"command": {"/gatepost"}, "text": {text}, "user_id": {Approver}, "user_name": {"ana"}, "team_id": {team}}
	return sign("/slack/commands", form.Encode())
}

func sign(path, form string) Delivery {
	body, now := []byte(form), strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(SigningSecret))
	mac.Write([]byte("v0:" + now + ":"))
	mac.Write(body)
	return Delivery{Path: path, Body: body, Headers: []string{
		"Content-Type", "application/x-www-form-urlencoded",
		"X-Slack-Request-Timestamp", now, "X-Slack-Signature", "v0=" + hex.EncodeToString(mac.Sum(nil)),
	}}
}
