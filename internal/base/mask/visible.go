// Package mask turns what an agent sent into what people are shown: secrets are
// hidden, and characters that cannot be seen are spelled out.
//
// Whatever the package puts into a text is a mark between ⟦ and ⟧. The agent's
// own brackets are spelled out too, so a mark cannot be faked, and an edited
// text can be turned back into the value that it stands for.
package mask

import (
	"fmt"
	"strings"
	"unicode"
)

// The brackets around a mark.
const (
	Open  = "⟦"
	Close = "⟧"
)

// CR is the mark of a carriage return.
const CR = Open + "CR" + Close

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	emojiStyle = '\ufe0f'
	// maxStacked is how many accents one letter may carry. More can be drawn
	// over the neighbouring lines.
	maxStacked = 4
)

var runeNames = map[rune]string{'\n': "newline", '\r': "CR", '\t': "tab", ' ': "space"}

// Mark puts words of ours into a text in a way that an agent cannot.
func Mark(words string) string { return Open + words + Close }

func spell(r rune) string {
	if name, ok := runeNames[r]; ok {
		return Mark(name)
	}
	return Mark(fmt.Sprintf("%U", r))
}

// visible spells out invisible, control and direction characters, and brackets
// that could pass for those of a mark. It keeps line feeds and tabs.
func visible(text string) string {
	if isPlain(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	previous, stacked := ' ', 0
	for _, r := range text {
		if r > unicode.MaxASCII && unicode.IsMark(r) {
			stacked++
		} else {
			stacked = 0
		}
		if stacked > maxStacked || unseen(r) && !joinsPrevious(previous, r) {
			out.WriteString(spell(r))
			previous = ' '
		} else {
			out.WriteRune(r)
			previous = r
		}
	}
	return out.String()
}

func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c > '~' || c < ' ' && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

func unseen(r rune) bool {
	switch {
	case r >= ' ' && r <= '~', r == '\n', r == '\t':
		return false
	case strings.ContainsRune("⟦⟧〚〛\u2800\ufffc\U0001d159", r):
		return true
	default:
		return !unicode.IsPrint(r) ||
			unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
	}
}

// joinsPrevious reports whether r is part of how the character before it is written.
func joinsPrevious(previous, r rune) bool {
	switch r {
	case emojiStyle:
		return isEmoji(previous)
	case joiner, nonJoiner:
		return r == joiner && (isEmoji(previous) || previous == emojiStyle) ||
			unicode.In(previous, unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Malayalam, unicode.Sinhala)
	default:
		return false
	}
}

// isEmoji errs towards yes: it covers the blocks in which emoji are found.
func isEmoji(r rune) bool {
	return r >= 0x1f000 && r <= 0x1faff || r >= 0x25a0 && r <= 0x27bf ||
		r >= 0x2300 && r <= 0x23ff || r >= 0x2b00 && r <= 0x2bff || r >= 0x2194 && r <= 0x21aa ||
		r > unicode.MaxASCII && strings.ContainsRune("©®‼⁉™ℹⓂ⤴⤵〰〽㊗㊙", r)
}

var lineBreaks = strings.NewReplacer("\n", spell('\n'), "\t", spell('\t'))

// OneLine spells out the line feeds and tabs of a text that is already masked.
func OneLine(shown string) string { return lineBreaks.Replace(shown) }

// Name is an identifier on one line, with nothing hidden: people must always see
// which tool it is, however it is called.
func Name(text string) string { return OneLine(visible(text)) }

// Typeable prepares a masked text for a Slack input, which may trim it and turn
// its emoji into :names:. Both are written as marks, which survive that.
func Typeable(shown string) string {
	var out strings.Builder
	for i, r := range shown {
		atEdge := i == 0 || i == len(shown)-1
		switch {
		case isEmoji(r):
			out.WriteString(Mark(fmt.Sprintf("%c %U", r, r)))
		case r == emojiStyle, r == joiner, atEdge && unicode.IsSpace(r):
			out.WriteString(spell(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
