package doctor

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// contents is what must come back from Slack as it was sent: a message's buttons, and its literal texts.
type contents struct {
	buttons []button
	texts   []string
}

type button struct{ label, actionID, value string }

// contentsOf reads blocks, which may be JSON already.
func contentsOf(list any) (c contents) {
	var decoded any
	encoded, _ := json.Marshal(list)
	_ = json.Unmarshal(encoded, &decoded) // what cannot be read has no contents, and so differs
	c.add(decoded)
	return c
}

func (c *contents) add(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			c.add(item)
		}
	case map[string]any:
		switch value["type"] {
		case "button":
			label, _ := value["text"].(map[string]any)
			c.buttons = append(c.buttons, button{text(label["text"]), text(value["action_id"]), text(value["value"])})
		case "text":
			c.texts = append(c.texts, text(value["text"]))
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			c.add(value[key])
		}
	}
}

func text(value any) string {
	text, _ := value.(string)
	return text
}

// button returns the first button with a verb.
func (c contents) button(verb blocks.Verb) (button, bool) {
	for _, b := range c.buttons {
		if control, err := blocks.ParseButton(b.actionID, b.value); err == nil && control.Verb == verb {
			return b, true
		}
	}
	return button{}, false
}

// changedIn says how a message came back changed, or returns "". It leaves out texts with an emoji, which Slack is known to store by its name.
func (c contents) changedIn(back contents) string {
	control := func(b button) string { return b.actionID + " " + b.value }
	if problem := difference("the buttons", lists.Join(c.buttons, "\n", control), lists.Join(back.buttons, "\n", control)); problem != "" {
		return problem
	}
	all := strings.Join(back.texts, "")
	for _, sent := range c.texts {
		if !strings.Contains(all, sent) && !strings.ContainsFunc(sent, func(r rune) bool { return unicode.Is(unicode.So, r) }) {
			return fmt.Sprintf("the text %+.120q did not come back as it was sent", sent)
		}
	}
	return ""
}

// difference says where two texts first differ, or returns "".
func difference(what, want, got string) string {
	const before, after = 8, 24
	if want == got {
		return ""
	}
	at := 0
	for at < len(want) && at < len(got) && want[at] == got[at] {
		at++
	}
	around := func(text string) string { return text[max(at-before, 0):min(at+after, len(text))] }
	return fmt.Sprintf("%s differ at byte %d: expected %+q, and got %+q", what, at, around(want), around(got))
}
