// Package shell reads a command line without running it, and says which commands
// it holds and what they can do. What programs do is data, in the catalogue folder.
//
// It judges words. It sees no file, link or environment, and a build or a test runs
// whatever the project holds. Whatever it does not understand is [Unknown].
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Effect is something that a command can do.
type Effect string

// The effects.
const (
	Read    Effect = "read"
	Local   Effect = "local"   // changes the project or temporary files, or runs builds and tests
	Network Effect = "network" // fetches
	Publish Effect = "publish" // changes something elsewhere
	Destroy Effect = "destroy" // loses work, writes outside the project, or changes what governs an agent or git
	Secret  Effect = "secret"  // reads credentials
	Unknown Effect = "unknown"
)

// Effects lists every effect, the mildest first.
var Effects = []Effect{Read, Local, Network, Publish, Destroy, Secret, Unknown}

var plainWords = map[Effect]string{
	Read: "reads", Local: "changes the project or runs its code", Network: "uses the network", Publish: "publishes",
	Destroy: "can destroy work or data", Secret: "reads credentials", Unknown: "has effects that Gatepost does not know",
}

// The limits on one line. Past any of them it is Unknown.
const (
	MaxBytes  = 32 << 10 // which also bounds how deep the parser recurses
	maxSteps  = 20_000   // statements, words and paths, counted each time that a loop repeats them
	maxBraces = 16       // in one word
	maxDepth  = 64       // of statements and wrappers within each other
)

const maxPartBytes = 120

// Setting is what a line is judged against. Dir and Project count only if they are absolute.
type Setting struct {
	Dir, Project string
	Programs     Programs
}

// Programs gives the effects of a team's own programs, each by its first words.
type Programs map[Effect][][]string

// Finding is one effect of one part of a line.
type Finding struct {
	Effect Effect `json:"effect"`
	// Part quotes the line, so it may hold a secret. It is empty for the line as a whole.
	Part string `json:"part,omitempty"`
	// Masked is set where Part was dropped, because people are not shown all of its words.
	Masked bool `json:"masked,omitempty"`
	// Does continues a sentence about the part, and quotes nothing.
	Does string `json:"does"`
}

// String gives a sentence such as "`git push` publishes".
func (f Finding) String() string { return f.Subject() + " " + f.Does }

// Subject is the start of that sentence.
func (f Finding) Subject() string {
	switch {
	case f.Masked:
		return "A part of this call"
	case f.Part == "":
		return "The command"
	default:
		return "`" + f.Part + "`"
	}
}

// Command is a simple command.
type Command struct {
	// Words are what the program receives. One that only running would tell is as it was written.
	Words []string
	// Exact is set if there is no such word.
	Exact bool
}

// Line is what was found in a command line.
type Line struct {
	// Commands include those that others start, such as sudo and sh -c. A program that is
	// given by its path appears a second time, by its name.
	Commands []Command
	Findings []Finding
	// Partial is set if it may run commands that could not be read, as a pipe into sh does.
	Partial bool
	// Err says why the line could not be read to its end. It continues "a command …", and quotes nothing.
	Err error
}

// Effects lists the line's effects, the mildest first. There is always one.
func (l Line) Effects() []Effect {
	if len(l.Findings) == 0 {
		return []Effect{Read}
	}
	return slices.DeleteFunc(slices.Clone(Effects), func(e Effect) bool {
		return !slices.ContainsFunc(l.Findings, func(f Finding) bool { return f.Effect == e })
	})
}

// Judge reads a command line, in bash's syntax.
func Judge(line string, in Setting) Line {
	r, start := newReader(in)
	script, err := parse(line)
	if err == nil {
		r.statements(script.Stmts, start)
		err = r.Err
	}
	if r.Err = err; err != nil {
		r.hide("", "cannot be read, as it is one "+err.Error())
	}
	return r.Line
}

// JudgeEdit gives the effects of changing a file, as a redirection to it would.
func JudgeEdit(file string, in Setting) Line {
	r, start := newReader(in)
	r.write(file, pathWord(file), start)
	return r.Line
}

// JudgeRead gives the effects of reading a file, all that is in a folder, or the files that a pattern matches.
func JudgeRead(file string, in Setting) Line {
	r, start := newReader(in)
	read := pathWord(file)
	read.pattern = filePattern.MatchString(file)
	r.read(file, read, start, true)
	return r.Line
}

// pathWord is a path that a tool is given, with no shell between.
func pathWord(file string) word {
	w := plain(file)
	if file == "" || hasControl(file) {
		w.text = gap
	} else if strings.HasPrefix(file, "~") {
		w.text = "/" + file
	}
	return w
}

// reader collects what one line does.
type reader struct {
	Line
	*catalogue
	project      string // empty if the call names none
	start        string // the directory in which the line begins
	programs     Programs
	steps, depth int
	found        map[Finding]bool
	listed       map[string]bool
	// written are the files that the line has changed so far, and built those of them that are the project's programs.
	written, built map[string]bool
	// jumps is the state at any break or continue so far.
	jumps *state
	// loopIDs has the loops into which ids are piped.
	loopIDs map[syntax.Command]loopID
}

func newReader(in Setting) (*reader, state) {
	r := &reader{
		catalogue: builtIn(), start: unnamedDir, programs: in.Programs,
		found: map[Finding]bool{}, listed: map[string]bool{}, written: map[string]bool{}, built: map[string]bool{},
		loopIDs: map[syntax.Command]loopID{},
	}
	if path.IsAbs(in.Project) && path.Clean(in.Project) != "/" {
		r.project = path.Clean(in.Project)
	}
	if dir := cmp.Or(in.Dir, r.project); path.IsAbs(dir) {
		r.start = path.Clean(dir)
	}
	return r, state{dirs: []string{r.start}, variables: map[string]word{"HOME": {text: home}}}
}

// note records a finding. Without does, it has the effect's usual words.
func (r *reader) note(effect Effect, part, does string) {
	if len(part) > maxPartBytes {
		part = strings.ToValidUTF8(part[:maxPartBytes], "") + " …"
	}
	if f := (Finding{Effect: effect, Part: strings.TrimSpace(part), Does: cmp.Or(does, plainWords[effect])}); !r.found[f] {
		r.found[f], r.Findings = true, append(r.Findings, f)
	}
}

// hide records that a part runs commands which cannot be read.
func (r *reader) hide(part, does string) {
	r.Partial = true
	r.note(Unknown, part, does)
}

// spend counts work, and reports whether the line is still within its limits.
func (r *reader) spend(steps int) bool {
	if r.steps += steps; r.steps > maxSteps || r.depth > maxDepth {
		r.Err = errTooInvolved
	}
	return r.Err == nil
}

var errTooInvolved = errors.New("with too many parts, or parts nested too deeply")

func parse(line string) (*syntax.File, error) {
	switch {
	case len(line) > MaxBytes:
		return nil, fmt.Errorf("of more than %d KiB", MaxBytes>>10)
	case hasControl(line): // shells disagree about a carriage return or a NUL
		return nil, errors.New("with a control character")
	case strings.Contains(line, `\\`+"\n"): // the parser and bash count these differently
		return nil, errors.New("with several backslashes at the end of a line")
	case strings.HasSuffix(line, `\`) && strings.Contains(line, "\n"): // bash keeps it or drops it, by what the lines before it hold
		return nil, errors.New("whose last line ends in a backslash")
	}
	script, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, errors.New("that does not parse")
	}
	if strings.Contains(line, "\\\n") {
		for node := range syntax.Preorder(script) {
			// The parser would join the next line to the command before the comment. Bash runs it.
			if comment, ok := node.(*syntax.Comment); ok && strings.HasSuffix(strings.TrimSuffix(comment.Text, "\n"), `\`) {
				return nil, errors.New("with a backslash at the end of a comment")
			}
		}
	}
	return script, nil
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' })
}

// Argv gives the words of one simple command, as its program would receive them. It fails
// wherever the shell would do more than split and unquote. An error continues "a command …".
func Argv(line string) ([]string, error) {
	script, err := parse(line)
	if err != nil {
		return nil, err
	}
	call := simpleCommand(script)
	if call == nil {
		return nil, errors.New("that is not one simple command, free of operators, redirections, assignments and comments")
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		var ok bool
		if words[i], ok = literal(arg); !ok {
			return nil, errors.New("with a substitution or a pattern, which the shell would expand")
		}
	}
	return words, nil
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
