package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Read applies a submission, or returns its problems by block id. A value
// that was not changed, or whose input is missing from values, keeps its bytes.
func (f *Form) Read(values Values) (json.RawMessage, map[string]string) {
	r := f.read(values)
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	// One argument can be the reason why another is masked, as in {"name": "DB_PASSWORD", "value": "…"}.
	// So a hidden value that stays must look the same with the other edits as without them.
	marked := maps.Clone(r.edits)
	maps.DeleteFunc(marked, func(_ string, edit value) bool { return !mask.Hides(string(edit.shown)) })
	edited := f.apply(r.edits, r.added)
	shown := members(layout.Object(layout.Arguments(edited, f.gate.Redact)))
	for _, was := range layout.Arguments(f.apply(marked, nil), f.gate.Redact) {
		_, submitted := r.edits[was.Name]
		stays := was.Masked.Hides() && (!submitted || marked[was.Name].raw != nil)
		if stays && !bytes.Equal(shown[was.Name], was.Masked.JSON) && !whollyMasked.Match(shown[was.Name]) {
			problem := "This edit would show everyone the hidden value of " + kit.Clip(was.Label(), maxSingleLine) + ". Replace that value too, or undo the edit."
			return nil, map[string]string{cmp.Or(r.inputAt(was.Name), r.touched[0]): problem}
		}
	}
	return edited, nil
}

var whollyMasked = lazy.Regexp(`^"` + mask.Open + `(secret|redacted)` + mask.Close + `"$`)

// Place returns the input of a submission beside which to show a validator's problem with an
// argument, or "" if it has none. The problem comes back without a path that the input makes plain.
func (f *Form) Place(values Values, name, problem string) (blockID, shown string) {
	r := f.read(values)
	if path, rest, found := strings.Cut(problem, ": "); found && strings.HasPrefix(path, "At ") {
		if blockID = r.inputAt(name + "." + strings.TrimPrefix(path, "At ")); blockID != "" {
			return blockID, rest
		}
	}
	return r.inputAt(name), problem
}

// apply returns the arguments with edits, where no value removes one, and with the added members.
func (f *Form) apply(edits map[string]value, added []entry) json.RawMessage {
	var kept []entry
	for i, key := range rawKeys(f.args) {
		v, edited := edits[f.arguments[i].Name]
		if !edited {
			v.raw = f.arguments[i].Value
		}
		if v.raw != nil {
			kept = append(kept, entry{key: ours(key), value: v})
		}
	}
	return (&field{kind: asObject}).join(append(kept, added...)).raw
}

// reading is one pass over a submission. It goes by the ids of the inputs, and so does not depend on what was folded.
type reading struct {
	values Values
	ids    idSet

	// edits are the arguments that have inputs, by name, and added those that the call lacked.
	edits    map[string]value
	added    []entry
	problems map[string]string
	// touched are the inputs that no longer hold what they started with.
	touched []string
	places  []place
}

// place is an input, and where its value is in the edited arguments, as names and indexes joined by dots.
type place struct{ path, blockID string }

func (f *Form) read(values Values) *reading {
	r := &reading{values: values, ids: idSet{}, edits: map[string]value{}, problems: map[string]string{}}
	for id := range values {
		r.ids.add(id)
	}
	for _, i := range r.ids.entriesOf(rootID) {
		_, asOne := values[rootID+"."+strconv.Itoa(i)]
		field := f.field(i, asOne)
		if field == nil {
			continue
		}
		untouched := len(r.touched)
		edited := r.value(field, field.name)
		if len(r.touched) > untouched && edited.raw != nil && field.hides() && len(r.problems) == 0 {
			if _, err := field.masked.Restore(edited.shown); err != nil {
				r.problems[r.touched[untouched]] = markProblem(err)
			}
		}
		if field.raw != nil {
			r.edits[field.name] = edited
		} else if edited.raw != nil {
			r.added = append(r.added, entry{key: field.key, value: edited})
		}
	}
	return r
}

// inputAt returns the input for a path. Failing that it is the first within the path that was touched, or the first.
func (r *reading) inputAt(path string) string {
	var first, touched string
	for _, p := range r.places {
		if p.path == path {
			return p.blockID
		}
		if strings.HasPrefix(p.path, path+".") {
			if first = cmp.Or(first, p.blockID); slices.Contains(r.touched, p.blockID) {
				touched = cmp.Or(touched, p.blockID)
			}
		}
	}
	return cmp.Or(touched, first)
}

// value returns a field's new value, or none to leave it out.
func (r *reading) value(f *field, path string) value {
	if f.schema.readOnly {
		return f.value
	}
	if f.kind >= asObject {
		return r.container(f, path)
	}
	input, submitted := r.values[f.blockID][ActionID]
	if !submitted {
		return f.value
	}
	r.places = append(r.places, place{path, f.blockID})
	edited, problem := f.read(input)
	if problem == "" && (f.holds(edited.raw) || f.raw == nil && edited.raw == nil) {
		return f.value // with its original bytes
	}
	if r.touched = append(r.touched, f.blockID); problem != "" {
		r.problems[f.blockID] = problem
		return f.value
	}
	return edited
}

func (r *reading) container(f *field, path string) value {
	untouched, dropped := len(r.touched), r.dropped(f)
	inputs := r.ids.entriesOf(f.id)
	var entries []entry
	for i, e := range f.entries {
		drop := dropped[strconv.Itoa(i)]
		if _, has := slices.BinarySearch(inputs, i); has || drop {
			e = r.entry(f, i, entries, path, drop)
		}
		if e.shown != nil {
			entries = append(entries, e)
		}
	}
	for _, i := range inputs {
		if i >= len(f.entries) {
			if e := r.entry(f, i, entries, path, false); e.raw != nil {
				entries = append(entries, e)
			}
		}
	}
	switch {
	case dropped[dropAll] && f.clearable():
		cleared, _ := f.cleared()
		return cleared
	case len(entries) == 0 && f.raw == nil && f.purpose == answering && f.required && f.depth == 0:
		return f.join(nil)
	case len(r.touched) == untouched, len(entries) == 0 && f.blank():
		return f.value
	case f.kind == asParts:
		text, _ := f.restore(f.join(entries).shown) // each part has been checked
		return text
	default:
		return f.join(entries)
	}
}

// dropped reads a container's checkboxes.
func (r *reading) dropped(f *field) map[string]bool {
	dropped := map[string]bool{}
	for _, blockID := range slices.Sorted(maps.Keys(r.values)) {
		if ticked := r.values[blockID][ActionID].SelectedOptions; len(ticked) > 0 && strings.HasPrefix(blockID, f.id+dropInfix) {
			r.touched = append(r.touched, blockID)
			for _, option := range ticked {
				dropped[option.Value] = true
			}
		}
	}
	return dropped
}

// entry returns what a container's entry i has become, after those that are kept before it. It has no value if it is left out.
func (r *reading) entry(f *field, i int, before []entry, path string, drop bool) entry {
	e := f.entry(i)
	if e == nil {
		return entry{}
	}
	if drop && f.removable(e) {
		// What was typed into it counts for nothing, but is still there if the editor changes their mind.
		aside := reading{values: r.values, ids: r.ids, problems: map[string]string{}}
		aside.value(e, "")
		r.touched = append(r.touched, aside.touched...)
		return entry{}
	}
	read := entry{key: e.key}
	if e.unnamed {
		read.key = r.name(e, before)
	}
	step, isMember := layout.AsString(read.key.raw)
	if !isMember {
		step = strconv.Itoa(len(before))
	}
	read.value = r.value(e, path+"."+step)
	switch {
	case e.unnamed && read.raw != nil && read.key.raw == nil:
		r.problems[e.id+nameSuffix] = cmp.Or(r.problems[e.id+nameSuffix], "Give the new field a name.")
	case e.unnamed && read.raw == nil && read.key.raw != nil:
		r.problems[e.id+nameSuffix] = "Give the new field a value, or delete its name."
	case f.kind == asParts && typeOf(read.raw) != "string":
		r.problems[e.blockID] = markProblem(mask.ErrBrokenMark)
	case f.kind == asParts && (string(read.raw) != `""` || e.initial == ""):
		read.gap = f.entries[i].gap
	}
	return read
}

// name reads the name of a new member.
func (r *reading) name(e *field, others []entry) value {
	blockID := e.id + nameSuffix
	name := strings.TrimSpace(r.values[blockID][ActionID].Value)
	if name == "" {
		return value{}
	}
	r.touched = append(r.touched, blockID)
	key := jsonarg.String(name)
	switch {
	case strings.ContainsAny(name, mask.Open+mask.Close):
		r.problems[blockID] = "A name cannot hold a ⟦mark⟧."
	case slices.ContainsFunc(others, func(other entry) bool { return jsonarg.Equal(other.key.raw, key) }):
		r.problems[blockID] = "There is already a field of this name."
	default:
		return ours(key)
	}
	return value{}
}

var (
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	toCRLF       = strings.NewReplacer("\n", mask.CR+"\n", mask.OneLine("\n"), mask.CR+"\n")
	jsonNumber   = lazy.Regexp(`^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
	bareFraction = lazy.Regexp(`^(-?)\.`)
)

// read returns what an input says, or a problem for the editor.
func (f *field) read(input slack.BlockAction) (_ value, problem string) {
	typed := lineEnds.Replace(input.Value)
	if f.kind != asText {
		typed = strings.TrimSpace(typed)
	}
	switch {
	case f.kind == asChoice:
		return f.chosen(input.SelectedOption.Value)
	case typed == f.initial:
		return f.value, ""
	case f.kind == asText && f.crlf:
		return f.restore(jsonarg.String(toCRLF.Replace(typed)))
	case f.kind == asText:
		return f.restore(jsonarg.String(typed))
	case f.kind == asLines:
		return f.lines(typed)
	case typed == "":
		return f.cleared()
	case f.kind == asNumber:
		return number(typed)
	default:
		return f.literal(typed)
	}
}

func (f *field) chosen(id string) (value, string) {
	if id == "" {
		return f.cleared()
	}
	for _, choice := range f.choices {
		if text, isText := layout.AsString(choice.value); choice.option.Value == id && isText {
			return value{choice.value, jsonarg.String(mask.Name(text))}, ""
		} else if choice.option.Value == id {
			return ours(choice.value), ""
		}
	}
	return value{}, "Choose one of the options."
}

// cleared is the value of an input that was emptied.
func (f *field) cleared() (value, string) {
	switch {
	case f.blank():
		return f.value, ""
	case f.schema.nullable:
		return ours(null), ""
	case f.clearable():
		return value{}, ""
	default:
		return value{}, "Enter a value."
	}
}

// lines reads a list with an item on each line. A line that was there before keeps its item's bytes.
func (f *field) lines(typed string) (value, string) {
	unused, next := slices.Clone(f.entries), f.entry(len(f.entries))
	var items []entry
	for line := range strings.Lines(typed) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if i := slices.IndexFunc(unused, func(e entry) bool { return e.line() == line }); i >= 0 {
			items, unused = append(items, unused[i]), slices.Delete(unused, i, i+1)
			continue
		}
		item, problem := next.read(slack.BlockAction{Value: line})
		if problem != "" {
			return value{}, "Item " + strconv.Itoa(len(items)+1) + ": " + problem
		}
		items = append(items, entry{value: item})
	}
	return f.join(items), ""
}

func number(typed string) (value, string) {
	typed = bareFraction.ReplaceAllString(strings.TrimPrefix(typed, "+"), "${1}0.")
	if !jsonNumber.MatchString(typed) {
		return value{}, "Enter a number, such as 1250 or 12.5, without separators or units."
	}
	return ours(json.RawMessage(typed)), ""
}

// literal reads JSON. Where the type is open, whatever is not JSON of an allowed type is text.
func (f *field) literal(typed string) (value, string) {
	literal, err := jsonarg.CleanValue([]byte(typed))
	switch {
	case f.kind == asAny && (err != nil || f.schema.allows("string") && !f.schema.allows(typeOf(literal))):
		return f.restore(jsonarg.String(typed))
	case err != nil:
		return value{}, "This " + mask.Line(err.Error()) + `. Text goes in straight double quotes, as in "text".`
	default:
		return f.restore(literal)
	}
}

// restore puts the hidden values back in place of their marks.
func (f *field) restore(shown json.RawMessage) (value, string) {
	raw, err := f.masked.RestorePart(shown)
	if err != nil {
		return value{}, markProblem(err)
	}
	return value{raw, shown}, ""
}

func markProblem(err error) string {
	if errors.Is(err, mask.ErrExposed) {
		return "This would show a hidden value to everyone. Keep its ⟦mark⟧ and the text next to it, or delete the mark."
	}
	return "Keep each ⟦mark⟧ exactly as it was, in its own field, or delete it whole."
}
