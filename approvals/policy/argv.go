package policy

import (
	"regexp"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"mvdan.cc/sh/v3/syntax"
)

// maxCommandBytes also bounds how deep the parser recurses.
const maxCommandBytes = 32 << 10

var (
	escaped       = regexp.MustCompile(`(?s)\\(.)`)
	quotedEscaped = regexp.MustCompile("\\\\([\\\\$`\"])")
	// expands finds, in the unquoted characters of a word, a file pattern, a
	// variable, a home directory, zsh's =command, or braces that multiply it.
	expands = regexp.MustCompile(`[*?$]|\[.*\]|(^|[=:])~|^=.|\{.*(,|\.\.).*\}`)
)

// argv gives the words of one simple shell command, as its program would
// receive them. It fails wherever the shell would do more than split and unquote.
func argv(value ref.Val) ref.Val {
	script, problem := parseShell(string(value.(types.String)))
	if problem != nil {
		return problem
	}
	call := simpleCommand(script)
	if call == nil {
		return fail("is not given one simple command, free of operators, redirections, assignments and comments")
	}
	words, ok := literals(call.Args)
	if !ok {
		return fail("is given a command with a substitution or a pattern, which the shell would expand")
	}
	return types.NewStringList(types.DefaultTypeAdapter, words)
}

func parseShell(command string) (script *syntax.File, problem ref.Val) {
	if len(command) > maxCommandBytes {
		return nil, fail("is given a command of more than %d KiB", maxCommandBytes>>10)
	}
	// Shells disagree about a carriage return or a NUL.
	if strings.ContainsFunc(command, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }) {
		return nil, fail("is given a command with a control character")
	}
	// The parser and bash count these backslashes differently.
	if strings.Contains(command, `\\`+"\n") {
		return nil, fail("is given a command with several backslashes at the end of a line")
	}
	script, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, fail("is given a command that does not parse")
	}
	return script, nil
}

func literals(words []*syntax.Word) (texts []string, ok bool) {
	texts = make([]string, len(words))
	for i, word := range words {
		if texts[i], ok = literal(word); !ok {
			return nil, false
		}
	}
	return texts, true
}

func simpleCommand(script *syntax.File) *syntax.CallExpr {
	if len(script.Stmts) != 1 || len(script.Last) > 0 {
		return nil
	}
	statement := script.Stmts[0]
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns)+len(statement.Redirs)+len(statement.Comments) > 0 ||
		statement.Negated || statement.Background || statement.Semicolon.IsValid() {
		return nil
	}
	return call
}

// literal returns a word without its quoting, if it stands for itself.
func literal(word *syntax.Word) (string, bool) {
	const quoted = "_"
	var text, bare strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(escaped.ReplaceAllString(part.Value, "$1"))
			bare.WriteString(escaped.ReplaceAllString(part.Value, quoted))
			continue
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			if part.Dollar {
				return "", false
			}
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok || strings.Contains(escaped.ReplaceAllString(lit.Value, quoted), "$") {
					return "", false
				}
				text.WriteString(quotedEscaped.ReplaceAllString(lit.Value, "$1"))
			}
		default:
			return "", false
		}
		bare.WriteString(quoted)
	}
	return text.String(), !expands.MatchString(bare.String())
}
