package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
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

const (
	// scriptsVariable holds a call's scripts, which makeStrict hands to each use of argv.
	scriptsVariable  = "@scripts"
	maxInnerCommands = 64
)

var (
	shells      = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "fish", "su"}
	shellOption = regexp.MustCompile(`^[-+][A-Za-z-]*$`)
	scriptFlag  = regexp.MustCompile(`^(-[A-Za-z]*c[A-Za-z]*|--command)$`)
	// readsFile matches the words after a shell's name where it runs a file, or nothing,
	// and so takes no commands from its input.
	readsFile = regexp.MustCompile(`^(([-+][a-np-rt-z]*(o \w+)? |--(login|norc|noprofile|posix)? )*[\w./]|--(version|help)$)`)
	inputFile = regexp.MustCompile(`/(stdin|fd/\d+)$`)

	// wrappers start the command that follows their own options.
	wrappers = []string{"sudo", "doas", "env", "exec", "command", "builtin", "nohup", "nice", "setsid", "stdbuf", "time", "timeout", "xargs", "busybox"}
	// wrapperWord is an option, an assignment, or a number such as timeout's 5m.
	wrapperWord = regexp.MustCompile(`^(-|\w+=|[\d.]+[smhd]?$)`)
	// mayTakeValue is an option that the next word may belong to, as in sudo -u ops.
	mayTakeValue = regexp.MustCompile(`^--?\w[\w-]*$`)
	sudoShell    = regexp.MustCompile(`^(-[a-zA-Z]*[is][a-zA-Z]*|--login|--shell)$`)
	// envSplit is env's -S, whose value is a command line in a syntax of env's own.
	envSplit = regexp.MustCompile(`^(-[iv0]*S|--s)`)
)

// scripts collects the commands that run inside those which one call's conditions
// pass to argv, so that a rule can be tried on each as if it had been sent alone.
type scripts struct {
	types.Null                    // it travels through CEL as a value
	words      map[string]ref.Val // the result of argv, by command line
	commands   []*innerCommand
	// current is the command that argv gives in place of its line, or nil.
	current *innerCommand
}

// innerCommand is a command in a shell's -c script, or behind a wrapper such as sudo.
type innerCommand struct {
	line    string  // the command line that holds it
	words   ref.Val // an error for a script that cannot be read
	matched bool
}

func (s *scripts) argv(value ref.Val) ref.Val {
	line := string(value.(types.String))
	if s.current != nil && s.current.line == line {
		return s.current.words
	}
	if s.words[line] == nil {
		s.words[line] = argv(value)
		if words, ok := s.words[line].Value().([]string); ok && !s.collect(line, words) {
			unreadable := fail("is given a command whose script comes from its input, or is more than a few plain commands")
			s.commands = append(s.commands, &innerCommand{line: line, words: unreadable})
		}
	}
	return s.words[line]
}

// collect adds the commands that words run, at any depth. It reports whether it could read them all.
func (s *scripts) collect(line string, words []string) (readable bool) {
	commands, readable := commandsIn(words)
	for _, inner := range commands {
		if len(s.commands) >= maxInnerCommands {
			return false
		}
		s.commands = append(s.commands, &innerCommand{line: line, words: types.NewStringList(types.DefaultTypeAdapter, inner)})
		readable = s.collect(line, inner) && readable
	}
	return readable
}

// commandsIn lists the commands that a wrapper or a shell would start, as far as they can be read.
func commandsIn(words []string) (commands [][]string, readable bool) {
	program, rest := path.Base(words[0]), words[1:]
	if slices.Contains(wrappers, program) {
		return wrappedBy(program, rest)
	}
	if script, found := scriptOf(words); found {
		return commandsOfScript(script)
	}
	if slices.Contains(shells, program) {
		return nil, program != "su" && readsFile.MatchString(strings.Join(rest, " ")) && !slices.ContainsFunc(rest, inputFile.MatchString)
	}
	return nil, true
}

// wrappedBy finds the command among a wrapper's words. It does not know which
// options take a value, so after an option it gives both readings.
func wrappedBy(wrapper string, words []string) (commands [][]string, readable bool) {
	if wrapper == "command" && len(words) > 0 && strings.EqualFold(words[0], "-v") {
		return nil, true // it only says where a program is
	}
	for i, word := range words {
		if wrapper == "env" && envSplit.MatchString(word) {
			return commands, false
		}
		if wrapperWord.MatchString(word) {
			continue
		}
		commands = append(commands, words[i:])
		if i == 0 || !mayTakeValue.MatchString(words[i-1]) {
			return commands, true
		}
	}
	// With no certain command, sudo -i starts a shell that reads its input.
	return commands, wrapper != "sudo" || !slices.ContainsFunc(words, sudoShell.MatchString)
}

func commandsOfScript(script string) (commands [][]string, readable bool) {
	file, problem := parseShell(script)
	if readable = problem == nil; !readable {
		return nil, false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.Comment, *syntax.Subshell, *syntax.Block:
		case *syntax.BinaryCmd: // a pipe may feed commands to another shell
			readable = readable && (node.Op == syntax.AndStmt || node.Op == syntax.OrStmt)
		case *syntax.CallExpr:
			words, ok := literals(node.Args)
			if readable = readable && ok && len(node.Assigns) == 0; readable {
				commands = append(commands, words)
			}
			return false
		default:
			readable = false
		}
		return readable
	})
	return commands, readable
}

// scriptOf finds the script that a command hands to a shell. The shell may be
// any of its words, as behind ssh or docker exec.
func scriptOf(words []string) (script string, found bool) {
	if words[0] == "eval" {
		return strings.Join(words[1:], " "), true
	}
	shell := slices.IndexFunc(words, func(word string) bool { return slices.Contains(shells, path.Base(word)) })
	if shell < 0 {
		return "", false
	}
	flagged, values := false, 0
	for _, word := range words[shell+1:] {
		switch {
		case values > 0:
			values--
		case shellOption.MatchString(word):
			if flagged = flagged || scriptFlag.MatchString(word); !strings.HasPrefix(word, "--") {
				values = strings.Count(strings.ToLower(word), "o") // as in -euo pipefail
			}
		case flagged:
			return word, true
		}
	}
	return "", false
}

// tryCondition tries a condition on each inner command that has not matched an earlier rule.
func (s *scripts) tryCondition(condition *Condition, variables map[string]any) (met bool, failure error) {
	for i := 0; i < len(s.commands); i++ { // the list may grow meanwhile
		if s.current = s.commands[i]; !s.current.matched {
			holds, err := condition.holds(variables)
			s.current.matched, met, failure = holds, met || holds, cmp.Or(failure, err)
		}
	}
	s.current = nil
	return met, failure
}
