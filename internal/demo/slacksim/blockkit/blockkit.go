// Package blockkit reads Block Kit as Slack does: it refuses what Slack would
// refuse, and tells what a person would see, who would be pinged and what would
// be linked.
//
// It works on raw JSON and shares no types with the client library, so that a
// mistake in one is not repeated in the other. Where Slack's behaviour is not
// documented it takes the stricter reading. Lengths are in UTF-16 units.
package blockkit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
)

const (
	maxFallback     = 4000 // chat.update refuses more
	maxViewBytes    = 250_000
	maxMessageText  = 11_000 // undocumented: just under the smallest refusals reported
	maxMessageBytes = 13_000
)

// Error is Slack's refusal of a message or a view.
type Error struct {
	Code     string   // such as "invalid_blocks"
	Problems []string // each ends with a JSON pointer, where there is one
}

func (e *Error) Error() string { return e.Code + ": " + strings.Join(e.Problems, "; ") }

func refuse(code, format string, args ...any) error {
	return &Error{Code: code, Problems: []string{fmt.Sprintf(format, args...)}}
}

// CheckMessage returns an [*Error] unless Slack would take the message both as
// a post and as an update.
func CheckMessage(text string, blocks json.RawMessage) error {
	if n := Length(text); n > maxFallback {
		return refuse("msg_too_long", "text has %d characters, over %d", n, maxFallback)
	}
	if err := CheckBlocks(blocks); err != nil {
		return err
	}
	if text == "" && len(parseBlocks(blocks)) == 0 {
		return refuse("no_text", "a message needs text or blocks")
	}
	return nil
}

// CheckBlocks is [CheckMessage] for the blocks alone, which may be absent.
func CheckBlocks(blocks json.RawMessage) error {
	if len(blocks) == 0 {
		return nil
	}
	var list []any
	if err := json.Unmarshal(blocks, &list); err != nil {
		return refuse("invalid_blocks_format", "blocks must be a JSON array: %v", err)
	}
	if problems := check("message", object{"blocks": append([]any{}, list...)}); len(problems) > 0 {
		return &Error{Code: "invalid_blocks", Problems: problems}
	}
	if n := characters(list); n > maxMessageText {
		return refuse("msg_blocks_too_long", "blocks hold %d characters, over %d", n, maxMessageText)
	}
	if n := compactSize(blocks); n > maxMessageBytes {
		return refuse("msg_blocks_too_long", "blocks take %d bytes, over %d", n, maxMessageBytes)
	}
	return nil
}

// CheckView returns an [*Error] unless Slack would take the modal or Home tab.
func CheckView(view json.RawMessage) error {
	var fields map[string]any
	if err := json.Unmarshal(view, &fields); err != nil {
		return refuse("invalid_arguments", "view must be a JSON object: %v", err)
	}
	if n := compactSize(view); n > maxViewBytes {
		return refuse("view_too_large", "view takes %d bytes, over %d", n, maxViewBytes)
	}
	if problems := check(object(fields).str("type"), object{"view": fields}); len(problems) > 0 {
		return &Error{Code: "invalid_arguments", Problems: problems}
	}
	return nil
}

// Length counts s as Slack's limits do, in UTF-16 units.
func Length(s string) int { return len(utf16.Encode([]rune(s))) }

func compactSize(valid json.RawMessage) int {
	var compact bytes.Buffer
	_ = json.Compact(&compact, valid)
	return compact.Len()
}
