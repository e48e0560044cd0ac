package policy

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"mvdan.cc/sh/v3/syntax"
)

const (
	// scriptsVariable holds a call's scripts, which makeStrict hands to each use of argv.
	scriptsVariable   = "@scripts"
	maxScriptCommands = 64
)

var (
	shells      = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "fish", "su"}
	shellOption = regexp.MustCompile(`^[-+][A-Za-z-]*$`)
	scriptFlag  = regexp.MustCompile(`^(-[A-Za-z]*c[A-Za-z]*|--command)$`)
)

// scripts collects the commands inside the -c scripts that one call's conditions
// pass to argv, so that a rule can be tried on each as if it had been sent alone.
type scripts struct {
	types.Null // it travels through CEL as a value
	words      map[string]ref.Val
	commands   []*scriptCommand
	// current is the command that argv gives in place of its line, or nil.
	current *scriptCommand
}

type scriptCommand struct {
	line    string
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
			s.commands = append(s.commands, &scriptCommand{line: line, words: fail("is given a command whose script is more than a few plain commands")})
		}
	}
	return s.words[line]
}

// collect adds the commands of the script that words run, and of those nested in
// it. It reports whether it could read them all.
func (s *scripts) collect(line string, words []string) (readable bool) {
	script, found := scriptOf(words)
	if !found {
		return true
	}
	file, problem := parseShell(script)
	if readable = problem == nil; !readable {
		return false
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.Comment, *syntax.Subshell, *syntax.Block:
		case *syntax.BinaryCmd: // a pipe may feed commands to another shell
			readable = readable && (node.Op == syntax.AndStmt || node.Op == syntax.OrStmt)
		case *syntax.CallExpr:
			inner, ok := literals(node.Args)
			if readable = readable && ok && len(node.Assigns) == 0 && len(s.commands) < maxScriptCommands; readable {
				s.commands = append(s.commands, &scriptCommand{line: line, words: types.NewStringList(types.DefaultTypeAdapter, inner)})
				readable = s.collect(line, inner)
			}
			return false
		default:
			readable = false
		}
		return readable
	})
	return readable
}

// scriptOf finds the script that a command hands to a shell. The shell may be
// any of its words, as behind env, sudo or timeout.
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

// meet tries a condition on each command that has yet to meet a rule.
func (s *scripts) meet(condition *Condition, variables map[string]any) (met bool, failure error) {
	for i := 0; i < len(s.commands); i++ { // the list may grow meanwhile
		if s.current = s.commands[i]; !s.current.matched {
			holds, err := condition.holds(variables)
			s.current.matched, met, failure = holds, met || holds, cmp.Or(failure, err)
		}
	}
	s.current = nil
	return met, failure
}
