package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	placeholder     = regexp.MustCompile(`\{\{([^{}]*)\}\}`)
	placeholderPath = regexp.MustCompile(`^[\pL\pN_$@-]+(\.[\pL\pN_$@-]+)*$`)
)

// CheckTitle reports what is wrong with a template for [Gate.Title].
func CheckTitle(title string) error {
	for _, found := range placeholder.FindAllString(title, -1) {
		if !placeholderPath.MatchString(pathOf(found)) {
			return fmt.Errorf("%s does not name an argument; write it like {{args.order.id}} or {{args.items.0}}", found)
		}
	}
	if rest := placeholder.ReplaceAllString(title, ""); strings.Contains(rest, "{{") || strings.Contains(rest, "}}") {
		return errors.New("a placeholder's braces do not pair up; write it like {{args.order.id}}")
	}
	return nil
}

// Headline fills in the gate's title from args, which the caller has already
// masked. Text appears without quotes, any other value as its JSON, and an
// absent one as "(missing)". The result is plain text, and partly the agent's.
func (g Gate) Headline(args json.RawMessage) string {
	return placeholder.ReplaceAllStringFunc(g.Title, func(found string) string {
		value := args
		for step := range strings.SplitSeq(pathOf(found), ".") {
			value = child(value, step)
		}
		var text string
		if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
			return text
		}
		var compact bytes.Buffer
		if json.Compact(&compact, value) != nil {
			return "(missing)"
		}
		return compact.String()
	})
}

func pathOf(placeholder string) string {
	path := strings.TrimSpace(strings.Trim(placeholder, "{}"))
	return strings.TrimPrefix(strings.TrimPrefix(path, "."), "args.")
}

// child returns a member of an object or an item of a list, or nil.
func child(value json.RawMessage, step string) json.RawMessage {
	var members map[string]json.RawMessage
	if json.Unmarshal(value, &members) == nil {
		return members[step]
	}
	var items []json.RawMessage
	if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &items) == nil && i >= 0 && i < len(items) {
		return items[i]
	}
	return nil
}
