package layout

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

var (
	// plainTitle has no sign by which a label could pass for a value, a note or a heading of ours.
	plainTitle = lazy.Regexp(`^\pL[\pL\pM\pN ,/%$€£-]{0,39}$`)
	namesUnit  = lazy.Regexp(`(?i)\b(cents|dollars|euros|pence|pounds|(minor|currency) units?|(milli)?seconds|minutes|hours|days|bytes|[KMG]i?B|percent)\b`)
)

// maxUnit is the longest sentence that stands beside a number.
const maxUnit = 100

// Describe gives arguments the titles that the tool's schema has for them, and numbers their units.
func Describe(arguments []Argument, schema json.RawMessage) {
	if !bytes.Contains(schema, []byte(`"title"`)) && !bytes.Contains(schema, []byte(`"description"`)) {
		return
	}
	var described struct {
		Properties map[string]struct{ Title, Description string }
	}
	_ = json.Unmarshal(schema, &described) // what has another shape gives no label
	names := NamesOf(maskedFields(arguments))
	for i, a := range arguments {
		property := described.Properties[a.Name]
		arguments[i].title = names.Titled(a.Label(), property.Title)
		sentence, _, _ := strings.Cut(property.Description, ". ")
		if IsNumber(a.Masked.JSON) && len(sentence) <= maxUnit && namesUnit.MatchString(sentence) {
			arguments[i].unit = mask.Line(strings.TrimSuffix(sentence, "."))
		}
	}
}

// Names counts an object's members by the letters of their names.
type Names map[string]int

// NamesOf counts these members.
func NamesOf(members []jsonarg.Field) Names {
	names := Names{}
	for _, member := range members {
		names[letters(member.Name)]++
	}
	return names
}

// Titled labels a member, whose name is shown as name, by its title in a schema. The schema
// comes with the call, so a title replaces a name only where it spells that name and no other.
func (n Names) Titled(name, title string) string {
	switch title = mask.Line(strings.TrimSpace(title)); {
	case !plainTitle.MatchString(title) || strings.Contains(letters(title), "gatepost"):
		return name
	case letters(title) == letters(name) && n[letters(title)] <= 1 && letters(title) != "yourreason":
		return title
	default:
		return title + " (" + name + ")"
	}
}

// letters is a name without its case and its separators.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// IsNumber reports whether a JSON value is a number.
func IsNumber(value json.RawMessage) bool {
	return len(value) > 0 && (value[0] == '-' || value[0] >= '0' && value[0] <= '9')
}
