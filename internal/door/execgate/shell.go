package execgate

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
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

// kind is what a program does with the first word after its own options and operands.
type kind int

const (
	interpreter kind = iota // runs it in place of its input
	shell                   // likewise, but after -c it is a script, which may run the input
	wrapper                 // starts it as a program
	remote                  // gives it and the rest to a shell
)

// program says how to read a command line, far enough to tell whether its input would be run.
type program struct {
	kind kind
	// operands counts the words that it takes for itself: a host, a container or a database.
	operands int
	// These are patterns. names matches the program, and valued an option that takes the next
	// word. data matches an option with which the input is data, or starts with a password.
	names, valued, data string
}

var programs = []program{
	{shell, 0, `(a|ba|c|da|fi|k|mk|tc|z)?sh`, `[-+][a-zA-Z]*[oO]|--(rcfile|init-file)`, ``},
	{interpreter, 0, `(python|pypy)[\d.]*`, `-[WX]`, `-[a-zA-Z]?[cm].*`},
	{interpreter, 0, `node(js)?|tsx|ts-node`, `-r|--(require|import|input-type)`, `--(eval|print)=.*`},
	{interpreter, 0, `(perl|ruby|php|lua|luajit|tclsh)[\d.]*|irb|julia|R|pwsh|osascript|source|\.`, `-[Id]`, `-[a-z]*[eEnp].*`},
	{interpreter, 2, `psql`, `-[1AXqtx]*[dhpUvPoFL]|--(dbname|host|port|username|set|variable)`, `-[1AXqtx]*[cfW]|-[cf].+|--(command|file|password)(=.*)?`},
	{interpreter, 1, `mysql|mariadb`, `-[DhPSu]|--(database|host|port|socket|user)`, `-[BNs]*e.*|-p|--password|--execute(=.*)?`},
	{interpreter, 1, `sqlite3?|duckdb`, `-(cmd|init|separator)`, `-c`},
	{interpreter, 0, `(redis|valkey)-cli`, `-[ahnpsu]|--(user|pass|cacert|cert|key)`, `-[xX]|--askpass`},
	{interpreter, 2, `mongo(sh)?|cqlsh|sqlcmd|sqlplus|clickhouse-client`, `-[dhpuPSU]|--(host|port|user(name)?|password|database|authenticationDatabase)`, `-[efiqQ]|--(eval|execute|file|query)(=.*)?`},
	{wrapper, 0, `env|exec|command|nohup|nice|setsid|stdbuf|time|busybox`, `-[uCn]|--(unset|chdir)`, ``},
	{wrapper, 0, `sudo|doas`, `-[EHin]*[CDghpRTuU]|--(user|group|chdir)`, `-[a-zA-Z]*S[a-zA-Z]*|--stdin`},
	{wrapper, 1, `timeout|flock|chroot`, `-[ksw]|--(signal|kill-after)`, ``},
	{wrapper, 1, `uv|poetry|pipenv|bundle`, ``, ``},
	{wrapper, 2, `docker|podman|nerdctl|docker-compose`, `-[dit]*[efHlmpuvw]|--(context|entrypoint|env|env-file|file|host|mount|name|network|platform|project-name|publish|user|volume|workdir)`, ``},
	{wrapper, 2, `kubectl|oc`, `-[cn]|--(container|context|image|kubeconfig|namespace)`, ``},
	{remote, 1, `ssh`, `-[46ACqTtv]*[BbcDEeFIiJLlmOoPpRSw]`, `-[nN]|-W.*`},
}

func matches(pattern, word string) bool {
	return pattern != "" && regexp.MustCompile(`^(?s:`+pattern+`)$`).MatchString(word)
}

// runsInput reports whether a shell, an interpreter or a database client would
// run the command's standard input. In doubt it says no, as that may be a password.
func runsInput(words []string, depth int) bool {
	known := slices.IndexFunc(programs, func(p program) bool { return len(words) > 0 && matches(p.names, filepath.Base(words[0])) })
	if known < 0 {
		return false
	}
	p, name, rest := programs[known], filepath.Base(words[0]), words[1:]
	namesInput := func(word string) bool { return matches(`(-f|--file=)?(-|/dev/stdin|/dev/fd/0)`, word) }
	var options []string
	has := func(pattern string) bool {
		return slices.ContainsFunc(options, func(option string) bool { return matches(pattern, option) })
	}
	for ; len(rest) > 0; rest = rest[1:] {
		switch word := rest[0]; {
		case (p.kind == interpreter || p.kind == shell) && namesInput(word):
			return true
		case matches(p.data, word):
			return matches(`-[a-zA-Z]*f|--file`, word) && len(rest) > 1 && namesInput(rest[1])
		case matches(`[-+].*`, word):
			if options = append(options, word); matches(p.valued, word) && len(rest) > 1 {
				rest = rest[1:]
			}
		case p.kind == wrapper && matches(`\w+=.*|compose|container`, word):
		case p.operands > 0:
			if p.kind == wrapper && p.operands == 2 && word != "exec" && word != "run" {
				return false // no other subcommand of docker or kubectl starts a program
			}
			p.operands--
		case p.kind == wrapper:
			return runsInput(rest, depth)
		case p.kind == remote:
			return scriptRunsInput(strings.Join(rest, " "), depth)
		case p.kind == shell && has(`-[a-zA-Z]*c[a-zA-Z]*`):
			return scriptRunsInput(word, depth)
		default:
			return p.kind == shell && has(`-[a-zA-Z]*s[a-zA-Z]*`)
		}
	}
	return p.kind != wrapper || name == "sudo" && has(`-[a-zA-Z]*[is][a-zA-Z]*|--login|--shell`)
}

// scriptRunsInput says no once a script reads its input in a way that suggests a password.
func scriptRunsInput(script string, depth int) bool {
	var previous string
	for _, c := range commandsIn(script) {
		line := strings.Join(c.words, " ")
		if depth == maxNesting || matches(`read( .*)?|sudo .*-\w*S.*|.*--password-stdin.*`, line) {
			return false
		}
		getsInput := c.inputs == nil && (!c.piped || matches(`cat( -)?|(tee|envsubst|gunzip|base64)( .*)?`, previous))
		if getsInput && runsInput(c.words, depth+1) {
			return true
		}
		previous = line
	}
	return false
}
