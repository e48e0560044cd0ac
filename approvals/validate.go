package approvals

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// The limits on what comes with the arguments, in bytes.
const (
	maxName    = 255
	maxReason  = 16 << 10
	maxContext = 64 << 10
)

var requesterPattern = regexp.MustCompile(`^([UW][A-Z0-9_]{2,30}|[^\s@<>|]{1,64}@[^\s@<>|]{1,189})$`)

// clean checks a call, and returns it with its JSON compacted.
func (c Call) clean() (Call, error) {
	if err := errors.Join(checkName("agent", c.Agent), checkName("tool", c.Tool)); err != nil {
		return c, err
	}
	for field, name := range map[string]string{"server": c.Server, "run_id": c.RunID} {
		if name != "" {
			if err := checkName(field, name); err != nil {
				return c, err
			}
		}
	}
	if c.Requester != "" && !requesterPattern.MatchString(c.Requester) {
		return c, invalid("requester", "must be a Slack user id, such as U012ABCDEF, or an email address")
	}
	if len(c.Reason) > maxReason {
		return c, tooLarge("reason", maxReason)
	}
	for _, part := range []struct {
		field string
		value *json.RawMessage
		clean func([]byte) (json.RawMessage, error)
		limit int
	}{
		{"args", &c.Args, jsonarg.Clean, jsonarg.MaxBytes},
		{"schema", &c.Schema, jsonarg.Clean, schema.MaxBytes},
		{"context", &c.Context, jsonarg.CleanValue, maxContext},
		{"annotations", &c.Annotations, jsonarg.Clean, maxContext},
		{"meta", &c.Meta, jsonarg.Clean, maxContext},
	} {
		var err error
		if *part.value, err = cleanOptional(part.field, *part.value, part.clean, part.limit); err != nil {
			return c, err
		}
	}
	if c.Args == nil {
		return c, invalid("args", "is missing; send {} for a call without arguments")
	}
	if name, problem := c.reservedProblem(c.Args); problem != "" {
		return c, invalid("args."+name, problem)
	}
	if c.Origin, c.Undoes = c.Origin.trimmed(), nil; !c.Hosted {
		c.Origin, c.Directors = Origin{}, nil
	}
	if c.Schema != nil {
		if err := schema.Check(c.Schema); err != nil {
			return c, invalid("schema", err)
		}
	}
	return c, nil
}

func checkName(field, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return invalid(field, "is missing; send a non-empty string")
	case len(name) > maxName:
		return invalid(field, fmt.Sprintf("is longer than %d bytes; shorten it", maxName))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return invalid(field, "holds a control or invisible character; remove it")
	case name != strings.TrimSpace(name):
		// "refund " would look like "refund" on a card, yet miss that tool's rule.
		return invalid(field, "starts or ends with a space; remove it")
	default:
		return nil
	}
}

// cleanOptional returns nil for a value that is absent or null.
func cleanOptional(field string, raw json.RawMessage, clean func([]byte) (json.RawMessage, error), limit int) (json.RawMessage, error) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	value, err := clean(raw)
	if errors.Is(err, jsonarg.ErrTooLarge) || len(value) > limit {
		return nil, tooLarge(field, limit)
	}
	if err != nil {
		return nil, invalid(field, err)
	}
	return value, nil
}

func tooLarge(field string, limit int) *Error {
	refusal := invalid(field, fmt.Sprintf("is larger than %d KiB; send less, or a reference to the data", limit>>10))
	refusal.Code = TooLarge
	return refusal
}
