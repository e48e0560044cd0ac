package execgate

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// plainWord matches a word that means only itself, in any shell.
var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// declarations are not keywords, but a shell reads their arguments in its own way.
var declarations = []string{"declare", "export", "let", "local", "nameref", "readonly", "typeset"}

// join writes words as the shell command that has exactly these words. It is
// not syntax.Quote, whose $'…' for a line break neither sh nor argv() reads.
func join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		special := i == 0 && (strings.Contains(word, "=") || syntax.IsKeyword(word) || slices.Contains(declarations, word))
		if quoted[i] = word; special || !plainWord.MatchString(word) {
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

// maxNesting bounds how many scripts within scripts are read.
const maxNesting = 4

var (
	// nameInWord finds a name within a word, as in --file=NAME, -fNAME, @NAME and file://NAME.
	nameInWord       = regexp.MustCompile(`^-[A-Za-z]|=|@|fileb?://`)
	leadingDot       = regexp.MustCompile(`^(\./+)+`)
	escapedCharacter = regexp.MustCompile(`\\(.)`)
	// changesDir matches what comes before a directory in which later names may be found.
	changesDir = regexp.MustCompile(`^(cd|pushd|-C|--?chdir=?|--directory=?)$`)
)

// fileNames lists, once each, everything in a command that could name a file. It
// errs towards too many, since most are no file and cost only a stat.
func fileNames(words []string) (names []string) {
	seen := map[string]bool{"": true}
	var dir, previous string
	add := func(before, name string) {
		name = leadingDot.ReplaceAllString(name, "")
		for _, name := range []string{name, within(dir, name)} {
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
		if changesDir.MatchString(before) {
			dir = within(dir, name)
		}
	}
	var read func(words []string, depth int)
	read = func(words []string, depth int) {
		for _, word := range words {
			add(previous, word)
			previous = word
			for _, at := range nameInWord.FindAllStringIndex(word, 4) {
				add(word[:at[1]], word[at[1]:])
			}
			// Any word may be a script, as for sh -c, su -c and env -S.
			if depth < maxNesting && !plainWord.MatchString(word) {
				for _, command := range commandsIn(word) {
					read(append(command.words, command.inputs...), depth+1)
				}
			}
		}
	}
	read(words, 0)
	return names
}

// command is a statement of a script. Only a simple command has words.
type command struct {
	words []string
	// inputs are redirected to its input, and piped is set if the command before it writes that.
	inputs []string
	piped  bool
}

// commandsIn reads a script as far as it parses, which is as far as a shell would
// run it. Variables are taken from the environment, and nothing is run.
func commandsIn(script string) (commands []command) {
	settings := &expand.Config{
		Env:       expand.FuncEnviron(os.Getenv),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", errors.ErrUnsupported },
	}
	text := func(word *syntax.Word) string {
		for _, part := range word.Parts {
			if plain, ok := part.(*syntax.Lit); ok {
				plain.Value = escapedCharacter.ReplaceAllString(plain.Value, "$1") // Literal would keep the backslash
			}
		}
		literal, _ := expand.Literal(settings, word) // a word that only running would tell is empty
		return literal
	}
	piped := map[*syntax.Stmt]bool{}
	for top, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			break
		}
		syntax.Walk(top, func(node syntax.Node) bool {
			if pipe, ok := node.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
				piped[pipe.Y] = true
			}
			if statement, ok := node.(*syntax.Stmt); ok {
				c := command{piped: piped[statement]}
				if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
					for _, word := range call.Args {
						c.words = append(c.words, text(word))
					}
				}
				for _, redirect := range statement.Redirs {
					if slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, redirect.Op) {
						c.inputs = append(c.inputs, text(redirect.Word))
					}
				}
				commands = append(commands, c)
			}
			return true
		})
	}
	return commands
}
