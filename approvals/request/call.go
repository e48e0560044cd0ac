package request

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// Call is what an agent asked for. It never changes. Everything but Agent is
// the caller's own claim.
type Call struct {
	Agent       string          `json:"agent"`
	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool"`
	Args        json.RawMessage `json:"args"`
	Reason      string          `json:"reason,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Requester   string          `json:"requester,omitempty"` // a Slack user id or an email
	RunID       string          `json:"run_id,omitempty"`
	Context     json.RawMessage `json:"context,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// Meta is what the tool receives beside its arguments, such as MCP's _meta.
	// It is an object, is shown with the arguments, and cannot be edited.
	Meta json.RawMessage `json:"meta,omitempty"`
	// RequesterVerified is set when Requester came from Slack, a personal key or an OIDC token. Read it through VerifiedRequester.
	RequesterVerified bool `json:"requester_verified,omitempty"`
	// Attachments are shown on the card. The tool does not receive them.
	Attachments []Attachment `json:"attachments,omitempty"`
	// Credential is set by Gatepost, and so is more than a claim.
	Credential Credential `json:"credential,omitzero"`
	// Directors are the user ids of everyone who has directed the hosted run. Only the host sets them.
	Directors []string `json:"directors,omitempty"`
	// Aliases are the other names of those people, where the policy needed them; see [policy.Call].
	Aliases map[string]string `json:"aliases,omitempty"`
	// UserGroups are likewise the members of Slack's user groups. They are looked up for each match.
	UserGroups map[policy.Member][]string `json:"-"`
	// Hosted marks a call of the hosted run RunID. Only the host can claim it.
	Hosted bool `json:"hosted,omitempty"`
	// Gateway marks a call that came through /mcp. Only the gateway can rejoin or claim it.
	Gateway bool `json:"gateway,omitempty"`
	// Thread is where the hosted run talks, and so where its card is linked.
	Thread Message `json:"thread,omitzero"`
	// Origin is set only by the host, and so is more than a claim.
	Origin Origin `json:"origin,omitzero"`
	// Undoes marks the undo of a reviewed call. Only Gatepost makes, and claims, one.
	Undoes *Reviewed `json:"undoes,omitempty"`
}

// Askers lists, by user id or email, everyone who counts as having asked for the call.
func (c Call) Askers() []string {
	if c.Requester == "" || slices.Contains(c.Directors, c.Requester) {
		return c.Directors
	}
	return append([]string{c.Requester}, c.Directors...)
}

// ForPolicy is what a policy knows of the call, with these arguments.
func (c Call) ForPolicy(args []byte) policy.Call {
	return policy.Call{
		Agent: c.Agent, Server: c.Server, Tool: c.Tool, Requester: c.Requester, Directors: c.Directors, Aliases: c.Aliases,
		UserGroups: c.UserGroups, RunID: c.RunID, Args: args, Context: c.Context, Annotations: c.Annotations,
		VerifiedRequester: c.VerifiedRequester(),
	}
}

// Message is the address of a message in Slack.
type Message struct {
	Channel string `json:"channel"`
	TS      string `json:"ts"`
}

// Origin is what only the host knows of a call: who made it, and after reading what.
type Origin struct {
	// Model and InstructionsHash are those of the run that made the call.
	Model            string `json:"model,omitempty"`
	InstructionsHash string `json:"instructions_hash,omitempty"`
	// Chain names the agents from the outermost to the one that made the call.
	// It may be empty when that one was not called by another.
	Chain []string `json:"chain,omitempty"`
	// Read is what the agent had read before it asked, oldest first: one text
	// for each message or tool result. Only its most recent part is kept.
	Read []string `json:"read,omitempty"`
}

// Every change to a request loads its call, so it keeps no more of Read than one message can bring with it.
const (
	maxRead      = 192 << 10
	maxReadEntry = 96 << 10
)

// trimmed keeps the latest of what was read, and the start of each long text.
func (o Origin) trimmed() Origin {
	var kept []string
	room := maxRead
	for _, text := range slices.Backward(o.Read) {
		if len(text) > maxReadEntry {
			text = strings.ToValidUTF8(text[:maxReadEntry], "") + "…"
		}
		if room -= len(text); room < 0 {
			break
		}
		kept = append(kept, text)
	}
	slices.Reverse(kept)
	o.Read = kept
	return o
}

// The limits on what comes with the arguments, in bytes.
const (
	maxName    = 255
	maxReason  = 16 << 10
	maxContext = 64 << 10
)

var requesterPattern = lazy.Regexp(`^([UW][A-Z0-9_]{2,30}|[^\s@<>|]{1,64}@[^\s@<>|]{1,189})$`)

// Clean checks a call, and returns it with its JSON compacted.
func (c Call) Clean() (Call, error) {
	if err := errors.Join(CheckName("agent", c.Agent), CheckName("tool", c.Tool)); err != nil {
		return c, err
	}
	for field, name := range map[string]string{"server": c.Server, "run_id": c.RunID} {
		if name != "" {
			if err := CheckName(field, name); err != nil {
				return c, err
			}
		}
	}
	if c.Requester != "" && !requesterPattern.MatchString(c.Requester) {
		return c, InvalidField("requester", "must be a Slack user id, such as U012ABCDEF, or an email address")
	}
	if len(c.Reason) > maxReason {
		return c, tooLarge("reason", maxReason)
	}
	if err := CheckAttachments(c.Attachments); err != nil {
		return c, err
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
		return c, InvalidField("args", "is missing; send {} for a call without arguments")
	}
	if name, problem := c.reservedProblem(c.Args); problem != "" {
		return c, InvalidField("args."+name, problem)
	}
	if c.Origin, c.Undoes = c.Origin.trimmed(), nil; !c.Hosted {
		c.Origin, c.Directors = Origin{}, nil
	}
	if c.Schema != nil {
		if err := schema.Check(c.Schema); err != nil {
			return c, InvalidField("schema", err)
		}
	}
	return c, nil
}

// CleanOutput checks what a tool returned, and compacts it. It gives nil for an output that is absent or null.
func CleanOutput(output json.RawMessage) (json.RawMessage, error) {
	return cleanOptional("output", output, jsonarg.CleanValue, jsonarg.MaxBytes)
}

// CheckName refuses a name that is blank or too long, or that could be mistaken for another.
func CheckName(field, name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return InvalidField(field, "is missing; send a non-empty string")
	case len(name) > maxName:
		return InvalidField(field, fmt.Sprintf("is longer than %d bytes; shorten it", maxName))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return InvalidField(field, "holds a control or invisible character; remove it")
	case name != strings.TrimSpace(name):
		// "refund " would look like "refund" on a card, yet miss that tool's rule.
		return InvalidField(field, "starts or ends with a space; remove it")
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
		return nil, InvalidField(field, err)
	}
	return value, nil
}

func tooLarge(field string, limit int) *Error {
	refusal := InvalidField(field, fmt.Sprintf("is larger than %d KiB; send less, or a reference to the data", limit>>10))
	refusal.Code = TooLarge
	return refusal
}
