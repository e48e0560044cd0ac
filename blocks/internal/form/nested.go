package form

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// partBytes is the length of a long text's parts. It leaves room to write more.
const partBytes = 2400

// entry is a member, an item or a part.
type entry struct {
	value
	key value
	// gap is the space or line break after a part, which its input does not show.
	gap string
}

func (f *field) prepareObject() {
	f.kind, f.initial = asObject, ""
	keys, shown := rawKeys(f.raw), jsonarg.Fields(f.shown)
	for i, member := range jsonarg.Fields(f.raw) {
		f.entries = append(f.entries, entry{value: value{member.Value, shown[i].Value}, key: value{keys[i], jsonarg.String(shown[i].Name)}})
	}
}

// prepareList gives a list of short texts or of numbers one input, and any other a field for each item.
func (f *field) prepareList() {
	f.kind, f.initial = asList, ""
	shown := layout.Items(f.shown)
	for i, item := range layout.Items(f.raw) {
		f.entries = append(f.entries, entry{value: value{item, shown[i]}})
	}
	next := f.entry(len(f.entries)) // what the editor could add
	if next == nil || next.kind != asText && next.kind != asNumber {
		return
	}
	lines := make([]string, len(f.entries))
	for i, item := range f.entries {
		if lines[i] = item.line(); lines[i] == "" || (typeOf(item.shown) == "number") != (next.kind == asNumber) {
			return
		}
	}
	if text := strings.Join(lines, "\n"); kit.Length(text) <= partBytes {
		f.kind, f.initial = asLines, text
	}
}

// line is an item as one line of an input, or "" if a line could not give it back.
func (e entry) line() string {
	text, _ := layout.AsString(e.shown)
	switch {
	case typeOf(e.shown) == "number":
		return string(e.shown)
	case strings.Contains(text, "\n"):
		return ""
	default:
		return mask.Typeable(text)
	}
}

var partEnd = regexp.MustCompile(`(?:(?:` + mask.CR + `)?\n| )+$`)

func (f *field) prepareParts() {
	text, _ := layout.AsString(f.shown)
	// Typeable makes emoji longer, so a part may have to be split again.
	parts := kit.Split(text, min(partBytes, kit.Cost(text)*2/3))
	f.kind, f.initial = asParts, ""
	for i, part := range parts {
		var gap string
		if i < len(parts)-1 && strings.TrimSpace(part) != "" {
			gap = partEnd.FindString(part)
		}
		f.entries = append(f.entries, entry{value: value{shown: jsonarg.String(strings.TrimSuffix(part, gap))}, gap: gap})
	}
}

// entry returns the field for a container's entry i, or nil if it has none. Past its entries, an
// object has one for each property of its schema that it lacks. After those come the ones to add.
func (f *field) entry(i int) *field {
	e := &field{argument: f.argument, id: f.id + "." + strconv.Itoa(i), depth: f.depth + 1, added: f.added || i >= len(f.entries)}
	if i < len(f.entries) {
		e.value, e.key = f.entries[i].value, f.entries[i].key
	}
	switch {
	case f.kind == asObject:
		if !f.describeMember(e, i) {
			return nil
		}
	case f.kind != asParts:
		e.label, e.schema, e.required = f.label+separator+strconv.Itoa(i+1), f.schemas.read(f.schema.items), true
		if e.raw == nil && f.schema.items == nil && len(f.entries) > 0 {
			e.schema = f.schemas.read(schemaLike(f.entries[0].value, maxDepth-e.depth))
		}
	case e.added:
		return nil
	default:
		e.label = fmt.Sprintf("%s, part %d of %d", f.label, i+1, len(f.entries))
		e.raw, _ = f.masked.RestorePart(e.shown) // its marks are those that masking made
	}
	if e.added && e.schema.readOnly {
		return nil
	}
	e.prepare()
	return e
}

// describeMember gives an object's entry i its name and its schema, and reports whether there is such an entry.
func (f *field) describeMember(e *field, i int) bool {
	switch property := i - len(f.entries); {
	case i >= f.firstNew():
		e.unnamed, e.schema = true, f.schemas.read(f.schema.additional)
		e.label = f.label + separator + "New field " + strconv.Itoa(i-f.firstNew()+1)
		// A schema that lists properties seldom means to take others, unless it says so.
		return string(f.schema.additional) != "false" && (f.schema.additional != nil || f.schema.properties == nil)
	case property >= 0:
		name := f.schema.properties[property].Name
		if f.has(name) {
			return false
		}
		e.key = value{jsonarg.String(name), jsonarg.String(mask.Name(name))}
	}
	name, _ := layout.AsString(e.key.raw)
	shown, _ := layout.AsString(e.key.shown)
	raw := f.schema.additional
	if at := slices.IndexFunc(f.schema.properties, func(p jsonarg.Field) bool { return p.Name == name }); at >= 0 {
		raw, e.declared = f.schema.properties[at].Value, true
	}
	if e.schema = f.schemas.read(raw); !e.declared {
		e.schema.title = "" // it is that of all such members
	}
	if e.raw == nil {
		shown = mask.Text(name)
	}
	e.required = slices.Contains(f.schema.required, name)
	e.setName(f.label, shown, f.raw)
	return true
}

func (f *field) has(name string) bool {
	return slices.ContainsFunc(f.entries, func(e entry) bool {
		own, _ := layout.AsString(e.key.raw)
		return own == name
	})
}

// firstNew is the index of the first entry that neither the call nor the schema names.
func (f *field) firstNew() int {
	if f.kind == asObject {
		return len(f.entries) + len(f.schema.properties)
	}
	return len(f.entries)
}

// hasMore reports whether an object could gain or lose a member, or be left out.
func (f *field) hasMore() bool {
	allRequired := len(f.entries) == len(f.schema.properties) && !slices.ContainsFunc(f.schema.properties, func(p jsonarg.Field) bool {
		return !f.has(p.Name) || !slices.Contains(f.schema.required, p.Name)
	})
	return !allRequired || f.entry(f.firstNew()) != nil || f.depth == 0 && f.clearable()
}

// removable reports whether a container can do without one of its entries.
func (f *field) removable(e *field) bool {
	return !e.schema.readOnly && (f.kind == asList || f.kind == asObject && !e.required)
}

// join makes the container's value of these entries. That of a text is only as it is shown.
func (f *field) join(entries []entry) value {
	if f.kind == asParts {
		return value{shown: jsonarg.String(lists.Join(entries, "", func(e entry) string {
			text, _ := layout.AsString(e.shown)
			return text + e.gap
		}))}
	}
	raw, shown := make([]string, len(entries)), make([]string, len(entries))
	for i, e := range entries {
		if raw[i], shown[i] = string(e.raw), string(e.shown); f.kind == asObject {
			raw[i], shown[i] = string(e.key.raw)+":"+raw[i], string(e.key.shown)+":"+shown[i]
		}
	}
	brackets := "[%s]"
	if f.kind == asObject {
		brackets = "{%s}"
	}
	return value{fmt.Appendf(nil, brackets, strings.Join(raw, ",")), fmt.Appendf(nil, brackets, strings.Join(shown, ","))}
}

// rawKeys lists an object's keys as they were spelled, escapes included.
func rawKeys(object json.RawMessage) [][]byte {
	in := jsontext.NewDecoder(bytes.NewReader(object))
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var keys [][]byte
	for in.PeekKind() == '"' {
		key, err := in.ReadValue()
		keys = append(keys, bytes.Clone(key))
		if err != nil || in.SkipValue() != nil {
			return nil
		}
	}
	return keys
}
