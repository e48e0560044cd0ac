package replay

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// A finding shows enough to recognise its call, and stays small however large that was.
const (
	maxArguments = 20
	maxValue     = 200
)

// Finding is a call that a person objected to, and that the new policy lets through.
type Finding struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Agent     string    `json:"agent"`
	Server    string    `json:"server,omitempty"`
	Tool      string    `json:"tool"`
	// Args are what the agent proposed, and Edited is what a person made of them.
	Args   json.RawMessage `json:"args"`
	Edited json.RawMessage `json:"edited_args,omitempty"`

	Objection history.Outcome `json:"objection"`
	By        []string        `json:"by"`
	Message   string          `json:"message,omitempty"`

	// Rule and Action are the new policy's.
	Rule   string        `json:"rule"`
	Action policy.Action `json:"action"`
}

func find(e history.Entry, gate policy.Gate, masking []*policy.Policy) Finding {
	redact, call, edited := e.Gate.Redact, e.Proposed(), e.Proposed()
	if e.Edited != nil {
		edited.Args = e.Edited
	}
	for _, p := range masking {
		redact = slices.Concat(redact, p.Match(call).Redact, p.Match(edited).Redact)
	}
	f := Finding{
		ID: e.ID, CreatedAt: e.CreatedAt, Agent: mask.Name(e.Agent), Server: mask.Name(call.Server), Tool: mask.Name(call.Tool),
		Objection: e.Objection(), Rule: mask.Name(gate.Rule), Action: gate.Action,
	}
	var proposed, changed []*mask.Value
	if f.Args, proposed = excerpt(call.Args, redact); e.Edited != nil {
		f.Edited, changed = excerpt(e.Edited, redact)
	}
	for _, act := range e.Acts {
		if act.Outcome == f.Objection {
			f.By = append(f.By, mask.Name(cmp.Or(act.By.Name, act.By.ID)))
		}
	}
	if f.Objection == history.Undone {
		f.ID = e.Undoes.RequestID
		for _, person := range e.Decision.By {
			f.By = append(f.By, mask.Name(cmp.Or(person.Name, person.ID)))
		}
	}
	if _, byPeople := e.Wait(); byPeople {
		// A person may have repeated what the arguments hide.
		message := mask.EchoesOf(slices.Concat(proposed, changed)).Text(e.Decision.Message)
		f.Message = terminal.Clip(mask.OneLine(message), maxValue)
	}
	return f
}

// excerpt masks arguments and shortens the long ones. It also returns all of them as masked values.
func excerpt(args json.RawMessage, redact []string) (json.RawMessage, []*mask.Value) {
	var shown []jsonarg.Field
	fields := jsonarg.Fields(args)
	values := mask.Arguments(fields, redact)
	for i, field := range fields {
		if i < maxArguments {
			shown = append(shown, jsonarg.Field{Name: terminal.Clip(mask.Line(field.Name), maxValue), Value: shorten(values[i].JSON)})
		}
	}
	if left := len(fields) - len(shown); left > 0 {
		shown = append(shown, jsonarg.Field{Name: mask.Mark("…"), Value: jsonarg.String(mask.Mark(figures.Count(left, "more argument")))})
	}
	return jsonarg.Object(shown), values
}

// shorten turns a value that is too long into a string that holds its start.
func shorten(value json.RawMessage) json.RawMessage {
	text := string(value)
	_ = json.Unmarshal(value, &text) // only a string loses its quotes
	text = mask.OneLine(text)
	if start := terminal.Clip(text, maxValue); start != text {
		return jsonarg.String(start + mask.Mark("shortened"))
	}
	return value
}
