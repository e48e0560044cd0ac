package layout

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"unicode"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

var (
	// plainTitle has no sign by which a label could pass for a value, a note or a heading of ours.
	plainTitle = regexp.MustCompile(`^\pL[\pL\pM\pN ,/%$€£-]{0,39}$`)
	namesUnit  = regexp.MustCompile(`(?i)\b(cents|dollars|euros|pence|pounds|(minor|currency) units?|(milli)?seconds|minutes|hours|days|bytes|[KMG]i?B|percent)\b`)
)

// maxUnit is the longest sentence that stands beside a number.
const maxUnit = 100

// Describe gives arguments the titles that the tool's schema has for them, and numbers their units.
// The schema comes with the call, so a title replaces a name only where it spells that name.
func Describe(arguments []Argument, schema json.RawMessage) {
	if !bytes.Contains(schema, []byte(`"title"`)) && !bytes.Contains(schema, []byte(`"description"`)) {
		return
	}
	var described struct {
		Properties map[string]struct{ Title, Description string }
	}
	_ = json.Unmarshal(schema, &described) // what has another shape gives no label
	spellings := map[string]int{}
	for _, a := range arguments {
		spellings[letters(a.Name)]++
	}
	for i, a := range arguments {
		property := described.Properties[a.Name]
		switch title := mask.Line(strings.TrimSpace(property.Title)); {
		case !plainTitle.MatchString(title) || strings.Contains(letters(title), "gatepost"):
		case letters(title) == letters(a.Name) && spellings[letters(title)] == 1:
			arguments[i].title = title
		default:
			arguments[i].title = title + " (" + a.Label() + ")"
		}
		sentence, _, _ := strings.Cut(property.Description, ". ")
		if IsNumber(a.Masked.JSON) && len(sentence) <= maxUnit && namesUnit.MatchString(sentence) {
			arguments[i].unit = mask.Line(strings.TrimSuffix(sentence, "."))
		}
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
