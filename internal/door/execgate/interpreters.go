package execgate

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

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
