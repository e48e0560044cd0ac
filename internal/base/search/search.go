// Package search finds a text as a person typed it, however a program spelled it.
//
// It disregards case, Unicode forms, invisible characters and the kind of white space. It looks through
// JSON's escapes, also where a string holds JSON, and a URL's. A number finds any spelling of the same number.
package search

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// Text is what to look for. The zero Text is in nothing.
type Text struct {
	folded string
	// number is set if the text is one, as canonical spells it.
	number  string
	asWords bool
}

var typedNumber = regexp.MustCompile(`^-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$`)

// For prepares a search. Its error continues a sentence.
func For(typed string) (Text, error) {
	t := Text{folded: strings.TrimSpace(fold(typed))}
	if t.folded == "" {
		return Text{}, errors.New("needs the text to look for, such as an email address")
	}
	if !utf8.ValidString(typed) {
		return Text{}, errors.New("is not UTF-8; check the terminal's encoding")
	}
	if typedNumber.MatchString(t.folded) {
		t.number = canonical(strings.ReplaceAll(t.folded, ",", ""))
	}
	return t, nil
}

// AsWords is t, but is not found inside a longer word or number.
func (t Text) AsWords() Text {
	t.asWords = true
	return t
}

func (t Text) inFolded(text string) bool {
	inWord := func(r rune, _ int) bool {
		return t.asWords && (r == '_' || unicode.In(r, unicode.L, unicode.M, unicode.N))
	}
	for from := 0; ; from++ {
		at := strings.Index(text[from:], t.folded)
		if at < 0 {
			return false
		}
		if from += at; !inWord(utf8.DecodeLastRuneInString(text[:from])) && !inWord(utf8.DecodeRuneInString(text[from+len(t.folded):])) {
			return true
		}
	}
}

// Length counts the characters that are looked for.
func (t Text) Length() int { return utf8.RuneCountInString(t.folded) }

// maxNesting is how many times over a text is unescaped.
const maxNesting = 4

// In reports whether any of the texts holds t.
func (t Text) In(texts ...string) bool {
	return t.folded != "" && slices.ContainsFunc(texts, func(text string) bool {
		for range maxNesting {
			// A URL's query spells a space as a plus.
			if t.inFolded(fold(text)) || strings.Contains(text, "+") && t.inFolded(fold(strings.ReplaceAll(text, "+", " "))) {
				return true
			}
			if !strings.ContainsAny(text, `\%`) {
				break
			}
			text = escapes.ReplaceAllStringFunc(text, unescape)
		}
		return false
	})
}

// InJSON reports whether a name, a string or a number in any of the values holds t.
func (t Text) InJSON(values ...json.RawMessage) bool {
	return slices.ContainsFunc(values, func(value json.RawMessage) bool {
		return t.inValue(value, func(text string) bool { return t.In(text) })
	})
}

// InMasked is InJSON for a value that package mask has made. It finds nothing in a mask, nor across one.
func (t Text) InMasked(shown json.RawMessage) bool {
	return t.inValue(shown, func(text string) bool { return t.In(mask.Legible(text)...) })
}

func (t Text) inValue(value json.RawMessage, inString func(string) bool) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return false
		case token.Kind() == '"' && inString(token.String()),
			token.Kind() == '0' && (t.In(token.String()) || t.number != "" && canonical(token.String()) == t.number):
			return true
		}
	}
}

// lookAlikes are what keyboards and editors put in place of the plain character. Folding leaves Turkish İ with a second dot.
var lookAlikes = strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "‐", "-", "–", "-", "−", "-", "i\u0307", "i")

// fold spells alike what people read alike.
func fold(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		text = strings.Map(func(r rune) rune {
			if unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
				return -1
			}
			return r
		}, text)
		text = lookAlikes.Replace(norm.NFKC.String(cases.Fold().String(norm.NFKD.String(text))))
	}
	return strings.Join(strings.Fields(strings.ToLower(text)), " ")
}

var escapes = regexp.MustCompile(`(\\u[[:xdigit:]]{4}|\\["\\/bfnrt])+|(%[[:xdigit:]]{2})+`)

// unescape takes what escapes has matched, which cannot fail.
func unescape(escaped string) (plain string) {
	if escaped[0] == '%' {
		plain, _ = url.PathUnescape(escaped)
	} else {
		_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain)
	}
	return plain
}

// canonical spells a JSON number as its significant digits and an exponent. It is exact, which a float would not be for a long id.
func canonical(number string) string {
	mantissa, power, scaled := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if scaled && err != nil {
		return number
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent += int64(len(whole) - len(digits))
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + strconv.FormatInt(exponent, 10)
}
