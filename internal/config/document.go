package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

func (ps Problems) sorted() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return slices.Compact(ps)
}

// suggest names the choice that word was probably meant to be, or else all of them.
func suggest(word string, choices []string) string {
	if choice := closest(word, choices); choice != "" {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return "none is defined"
	}
	return "use one of: " + strings.Join(choices, ", ")
}

// closest returns the choice that is a few typing mistakes away from word, or "".
func closest(word string, choices []string) string {
	best, least := "", min(len(word)/4+2, 4)
	for _, choice := range choices {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(choice), nil); d < least {
			best, least = choice, d
		}
	}
	return best
}

// textLines splits a file that is in UTF-8, or in UTF-16 with a byte order mark.
func textLines(name string, data []byte) ([]string, Problems) {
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

// document parses the file's one YAML document.
func (p *parser) document(data []byte) value {
	root := value{parser: p, line: 1}
	if p.lines, p.problems = textLines(p.name, data); p.problems != nil {
		return root
	}
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(p.lines, "\n")))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root.absent() {
				root.fail("the file is empty; it needs at least `defaults`, with a channel and approvers")
			}
			return root
		case err != nil:
			p.syntaxProblem(err)
			return root
		case document.Content[0].ShortTag() == "!!null":
		case root.absent():
			root = root.child("", document.Content[0])
		default:
			root.child("", &document).fail("a second YAML document starts here; remove the `---`")
			return root
		}
	}
}

var (
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	// syntaxHints pair what a line looks like with what its author probably meant.
	syntaxHints = []struct {
		line *regexp.Regexp
		hint string
	}{
		{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
		{regexp.MustCompile(`\x{a0}`), "use plain spaces; this line has a non-breaking one"},
		{regexp.MustCompile("^```"), "remove the Markdown fence"},
		{regexp.MustCompile(`^[ -]*(when|title): +["'!{]|^[ -]*(when|title): .*: `), "put the whole value in single quotes, or on the next line after >-"},
		{regexp.MustCompile(`[\[,:-] *\*`), `put a pattern that starts with * in quotes, like "*_file"`},
		{regexp.MustCompile(`[\[{][^"']*(\$\{|#|@)|[:-] +@`), "put a value that holds ${, # or @ in quotes"},
	}
)

func (p *parser) syntaxProblem(err error) {
	line, message := 1, "it cannot be parsed"
	if found := yamlError.FindStringSubmatch(err.Error()); found != nil {
		line, _ = strconv.Atoi(found[1])
		message = found[2]
	}
	if anchor, ok := strings.CutPrefix(message, "unknown anchor '"); ok {
		// The library gives no line for this, and the name may be part of a secret.
		anchor, _, _ = strings.Cut(anchor, "'")
		line = 1 + slices.IndexFunc(p.lines, func(text string) bool { return strings.Contains(text, "*"+anchor) })
		message = "a value starts with * but names no anchor"
	}
	line = min(max(line, 1), len(p.lines))
	if line > 1 && strings.Contains(p.lines[line-2], "\u00a0") {
		line-- // it hides a colon, which the library misses only on the next line
	}
	hint := "check the indentation, brackets and quotes from this line on"
	// The library may name the line before the fault.
	for _, known := range syntaxHints {
		if i := slices.IndexFunc(p.lines[line-1:min(line+1, len(p.lines))], known.line.MatchString); i >= 0 {
			line, hint = line+i, known.hint
			break
		}
	}
	value{parser: p, line: line}.fail("not valid YAML (%s); %s", message, hint)
}
