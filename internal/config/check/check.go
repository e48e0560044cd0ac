// Package check has what the config file and the environment share: reading text as
// people save it, and saying what is wrong with it.
package check

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Problem is one thing to put right. Its message says how, and holds no secret.
type Problem struct {
	File    string `json:"file,omitempty"` // empty for the environment
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.File == "" {
		return p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems is everything that is wrong with a config or an environment.
type Problems []Problem

func (ps Problems) Error() string { return lists.Join(ps, "\n", Problem.String) }

// Sorted orders them by line, and drops repeats.
func (ps Problems) Sorted() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(ps)
}

// Suggest names the choice that word was probably meant to be, or else all of them.
func Suggest(word string, choices []string) string {
	if choice := Closest(word, choices); choice != "" {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return "none is defined"
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// Closest returns the choice that is a few typing mistakes away from word, or "".
func Closest(word string, choices []string) string {
	best, least := "", min(len(word)/4+2, 4)
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); d < least {
			best, least = choice, d
		}
	}
	return best
}

// TextLines splits a file that is in UTF-8, or in UTF-16 with a byte order mark.
func TextLines(name string, data []byte) ([]string, Problems) {
	// With this fallback, the decoder replaces what it cannot read and never fails.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		if strings.ContainsAny(line, "\x00"+string(utf8.RuneError)) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			return nil, Problems{{name, i + 1, "this line is not valid text; save the file as UTF-8"}}
		}
	}
	return lines, nil
}

// IsHTTP reports whether text is a web address.
func IsHTTP(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Hostname() != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// PlainName matches the name of an agent or a server.
var PlainName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// NameHint says what PlainName takes.
const NameHint = "use up to 64 letters, digits, dots, dashes and underscores"
