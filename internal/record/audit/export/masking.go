package export

import (
	"encoding/json"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

// masker masks the rows of one subject as its card would.
type masker struct {
	mask.Call
	// hidesArguments is set if anything in any revision's arguments is masked.
	hidesArguments bool
}

// learn finds the secrets among the arguments of a call or an edit, so that they
// are also masked where a message or an output repeats them.
func (m *masker) learn(part string, value json.RawMessage) {
	if part != "call" {
		m.hidesArguments = mask.Hides(string(m.Arguments(value))) || m.hidesArguments
		return
	}
	for _, field := range jsonarg.Fields(value) {
		switch field.Name {
		case "args", "meta":
			m.learn(field.Name, field.Value)
		case "undoes":
			m.learn("call", field.Value)
		}
	}
}

// mask returns a row's line without what cards mask, and without any salt or hash
// that would confirm a guess at that. What has nothing masked keeps its bytes.
func (m masker) mask(line *Line) *Line {
	row := line.parsed
	withhold := func(field string, shown json.RawMessage) {
		line.Withheld = append(line.Withheld, field)
		delete(line.Salts, field)
		delete(line.Fields, field)
		if shown != nil && line.Fields != nil {
			line.Fields[field] = shown
		}
	}
	if part := row.Attachment(); part != "" {
		if shown := m.part(part, *line.Attached(part)); mask.Hides(string(shown)) {
			*line.Attached(part), row.Digest = shown, ""
			withhold("digest", nil)
		}
	} else if row.Digest != "" && m.hidesArguments { // a claim has the hash of the arguments that ran
		row.Digest = ""
		withhold("digest", nil)
	}
	changes := slices.Clone(row.Changes)
	for i, change := range changes {
		changes[i] = audit.Change{Name: mask.Text(change.Name), Before: m.argument(change.Name, change.Before), After: m.argument(change.Name, change.After)}
	}
	if shown, _ := jsonarg.Marshal(changes); mask.Hides(string(shown)) { // they were just decoded
		row.Changes = changes
		withhold("changes", shown)
	}
	if shown := m.Text(row.Message); mask.Hides(shown) {
		row.Message = shown
		withhold("message", jsonarg.String(shown))
	}
	line.call = line.Call
	if line.Withheld != nil && row.Commitments == nil { // the content is in the row itself
		return hashAlone(line, audit.Hash(line.Row))
	}
	return line
}

func (m *masker) argument(name string, value json.RawMessage) json.RawMessage {
	if value == nil {
		return nil
	}
	return jsonarg.Fields(m.Arguments(jsonarg.Object([]jsonarg.Field{{Name: name, Value: value}})))[0].Value
}

// part masks an attachment, or a field of a call. A field that it does not know is masked like an output.
func (m *masker) part(name string, value json.RawMessage) json.RawMessage {
	switch partKind(name) {
	case "agent", "server", "tool", "requester", "directors", "aliases", "run_id", "request_id", "thread", "model", "instructions_hash", "chain":
		return value
	case "args", "meta":
		return m.Arguments(value)
	case "schema": // its defaults and choices would hint at a masked value
		if m.hidesArguments {
			return jsonarg.String(mask.Redacted)
		}
		return mask.Echoes{}.JSON(value, nil)
	case "call", "undoes", "origin":
		return m.fields(value)
	case "evidence", "now":
		return m.evidence(value)
	case "previews", "differences", "attachments":
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items) // Gatepost wrote it
		shown, _ := jsonarg.Marshal(lists.Map(items, m.evidence))
		return shown
	case "secrets":
		return jsonarg.String(mask.Redacted)
	case "format", "index", "pinned":
		return value
	case "read":
		var texts []string
		_ = json.Unmarshal(value, &texts) // Gatepost wrote it
		for i, text := range texts {
			texts[i] = m.Text(text)
		}
		shown, _ := jsonarg.Marshal(texts)
		return shown
	default:
		return m.Data(value)
	}
}

func (m *masker) fields(object json.RawMessage) json.RawMessage {
	fields := jsonarg.Fields(object)
	for i, field := range fields {
		fields[i].Value = m.part(field.Name, field.Value)
	}
	return jsonarg.Object(fields)
}

// evidence masks an object that holds evidence, with any secrets that it lists.
func (m *masker) evidence(object json.RawMessage) json.RawMessage {
	var piece *struct{ Secrets []json.RawMessage }
	if json.Unmarshal(object, &piece) != nil || piece == nil { // it has been erased
		return m.Data(object)
	}
	knowing := masker{*m.With(piece.Secrets), m.hidesArguments}
	return knowing.fields(object)
}
