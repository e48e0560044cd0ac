package execgate

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// bare matches a word that means only itself, in any shell.
var bare = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// declarations are not keywords, but a shell reads their arguments in its own way.
var declarations = []string{"declare", "export", "let", "local", "nameref", "readonly", "typeset"}

// join writes words as the shell command that has exactly these words. It is
// not syntax.Quote, whose $'…' for a line break neither sh nor argv() reads.
func join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		special := i == 0 && (strings.Contains(word, "=") || syntax.IsKeyword(word) || slices.Contains(declarations, word))
		if quoted[i] = word; special || !bare.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// shellFor returns the words that run an edited command. A lone program takes
// the shell's place, so that signals reach it.
func shellFor(command string) []string {
	script, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), "")
	if err == nil && len(script.Stmts) == 1 && !script.Stmts[0].Negated {
		if call, ok := script.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 0 && isProgram(call.Args[0].Lit()) {
			start := call.Pos().Offset()
			command = command[:start] + "exec " + command[start:]
		}
	}
	return []string{"sh", "-c", "--", command}
}

// isProgram tells a program from a word that only the shell knows, such as cd.
func isProgram(word string) bool {
	_, err := exec.LookPath(word)
	return err == nil || strings.Contains(word, "/")
}
