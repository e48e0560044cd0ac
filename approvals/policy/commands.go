package policy

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
)

const (
	// linesVariable holds a call's lines, which makeStrict hands to each of lineFunctions.
	linesVariable    = "@lines"
	maxInnerCommands = 64
	maxCauses        = 5
)

// lineFunctions are the functions of a condition that read command lines and paths.
var lineFunctions = []string{"argv", "commands", "effects", "edit_effects", "read_effects", "inside"}

func declareLineFunctions() []cel.EnvOption {
	words := cel.ListType(cel.StringType)
	ofText := func(name string, result *cel.Type, read func(*lines, string) ref.Val) cel.EnvOption {
		return cel.Function(strictName(name), cel.Overload(name+"_string", []*cel.Type{cel.StringType, cel.DynType}, result,
			cel.BinaryBinding(func(text, l ref.Val) ref.Val { return read(l.(*lines), string(text.(types.String))) })))
	}
	ofEffects := func(name string, judge func(string, shell.Setting) shell.Line) cel.EnvOption {
		return ofText(name, words, func(l *lines, text string) ref.Val { return l.effects(subject{name, text}, judge) })
	}
	return []cel.EnvOption{
		cel.Variable(linesVariable, cel.DynType),
		ofText("argv", words, (*lines).argv),
		ofText("commands", cel.ListType(words), (*lines).commands),
		ofEffects("effects", shell.Judge),
		ofEffects("edit_effects", shell.JudgeEdit),
		ofEffects("read_effects", shell.JudgeRead),
		cel.Function(strictName("inside"), cel.Overload("inside_string_string", []*cel.Type{cel.StringType, cel.StringType, cel.DynType}, cel.BoolType,
			cel.FunctionBinding(func(v ...ref.Val) ref.Val {
				return v[2].(*lines).inside(string(v[0].(types.String)), string(v[1].(types.String)))
			}))),
	}
}

// lines reads the command lines of one call for its conditions, each only once.
type lines struct {
	types.Null // it travels through CEL as a value
	call       Call
	programs   shell.Programs

	words, lists map[string]ref.Val // the results of argv and commands, by line
	// inner are the commands that run inside those lines. A rule that asks or
	// denies is tried on each, as if it had been sent alone.
	inner []*innerCommand
	// current is the one that is being tried, or nil.
	current *innerCommand

	judged *judged
	// only, if set, is the one effect that every line is taken to have.
	only shell.Effect
}

// judged holds what effects and its like have found in a call.
type judged struct {
	effects  map[subject][]shell.Effect
	findings []shell.Finding
}

func newJudged() *judged { return &judged{effects: map[subject][]shell.Effect{}} }

type subject struct{ function, text string }

// innerCommand is a command in a script, or behind a wrapper such as sudo.
type innerCommand struct {
	line  string  // the command line that holds it
	words ref.Val // an error if they cannot be read
	// hidden stands for commands of which nothing is known, not even their program.
	hidden, matched bool
}

// directoryArguments are the names under which shell tools take the directory to run in.
var directoryArguments = []string{"cwd", "workdir", "working_directory", "directory", "dir_path"}

// settings gives each directory in which the call may run: that of its context, and any that its
// arguments name. A model writes the arguments, and nothing says that the tool heeds them.
func (l *lines) settings() (all []shell.Setting) {
	text := func(object json.RawMessage, key string) (value string) {
		_ = json.Unmarshal(child(object, key), &value) // anything but text names no directory
		return value
	}
	given := shell.Setting{Dir: text(l.call.Context, "cwd"), Project: text(l.call.Context, "project"), Programs: l.programs}
	for _, key := range directoryArguments {
		named := given
		switch dir := text(l.call.Args, key); {
		case dir == "" || dir == given.Dir:
			continue
		case path.IsAbs(dir) || dir[0] == '~':
			named.Dir = path.Join("/", dir)
		default:
			named.Dir = path.Join(cmp.Or(given.Dir, given.Project), dir)
		}
		all = append(all, named)
	}
	if given.Dir != "" || len(all) == 0 {
		all = append(all, given)
	}
	return all
}

func (l *lines) inside(file, folder string) types.Bool {
	return types.Bool(!slices.ContainsFunc(l.settings(), func(in shell.Setting) bool { return !shell.Inside(file, folder, in.Dir) }))
}

func (l *lines) effects(of subject, judge func(string, shell.Setting) shell.Line) ref.Val {
	if l.judged.effects[of] == nil {
		var line shell.Line
		for _, in := range l.settings() {
			line.Findings = append(line.Findings, slices.DeleteFunc(judge(of.text, in).Findings, func(f shell.Finding) bool {
				return slices.Contains(line.Findings, f)
			})...)
		}
		l.judged.effects[of], l.judged.findings = line.Effects(), append(l.judged.findings, line.Findings...)
	}
	effects := l.judged.effects[of]
	if l.only == shell.Read && of.function == "edit_effects" {
		effects = []shell.Effect{shell.Local} // the least that an edit does
	} else if l.only != "" {
		effects = []shell.Effect{l.only}
	}
	return types.DefaultTypeAdapter.NativeToValue(effects)
}

func (l *lines) argv(line string) ref.Val {
	if l.current != nil && l.current.line == line {
		return l.current.words
	}
	if l.words[line] != nil {
		return l.words[line]
	}
	words, err := shell.Argv(line)
	if err != nil {
		return fail("is given a command %s", err)
	}
	l.words[line] = types.NewStringList(types.DefaultTypeAdapter, words)
	read := shell.Judge(line, shell.Setting{})
	if read.Partial || len(read.Commands) > maxInnerCommands {
		l.addHidden(line)
	}
	for _, command := range read.Commands[:min(len(read.Commands), maxInnerCommands)] {
		inner := &innerCommand{line: line, words: types.NewStringList(types.DefaultTypeAdapter, command.Words)}
		if !command.Exact {
			inner.words = fail("is given a script with a substitution or a pattern, which the shell would expand")
		}
		if !slices.Equal(command.Words, words) {
			l.inner = append(l.inner, inner)
		}
	}
	return l.words[line]
}

func (l *lines) commands(line string) ref.Val {
	if l.current != nil && l.current.line == line && l.current.hidden {
		return l.current.words
	}
	if l.lists[line] != nil {
		return l.lists[line]
	}
	read := shell.Judge(line, shell.Setting{})
	if read.Err != nil {
		return fail("is given a command %s", read.Err)
	}
	if read.Partial {
		l.addHidden(line)
	}
	all := make([][]string, len(read.Commands))
	for i, command := range read.Commands {
		all[i] = command.Words
	}
	l.lists[line] = types.DefaultTypeAdapter.NativeToValue(all)
	return l.lists[line]
}

func (l *lines) addHidden(line string) {
	l.inner = append(l.inner, &innerCommand{line: line, hidden: true, words: fail("is given a command that runs others which cannot all be read")})
}

// tryCondition tries a condition on each inner command that has not matched an earlier rule.
func (l *lines) tryCondition(condition *Condition, variables map[string]any, hasRoom func() bool) (met bool, failure error) {
	for i := 0; i < len(l.inner); i++ { // the list may grow meanwhile
		if l.current = l.inner[i]; !l.current.matched {
			holds, err := condition.holds(variables)
			l.current.matched, met, failure = holds && hasRoom(), met || holds, cmp.Or(failure, err)
		}
	}
	l.current = nil
	return met, failure
}

// causes picks the findings that made a call ask: those whose effect, by itself,
// would take the call to a rule that asks and that mere reading would not meet.
func (p *Policy) causes(call Call, found *judged, gate Gate) []shell.Finding {
	harmless := p.match(call, found, shell.Read).Rule
	if harmless == gate.Rule {
		return nil
	}
	all := slices.DeleteFunc(slices.Clone(found.findings), func(f shell.Finding) bool { return f.Effect == shell.Read })
	causes := slices.Clone(all)
	for _, effect := range shell.Effects {
		has := func(f shell.Finding) bool { return f.Effect == effect }
		if !slices.ContainsFunc(causes, has) {
			continue
		}
		if alone := p.match(call, found, effect); alone.Action.RunsAtOnce() || alone.Rule == harmless {
			causes = slices.DeleteFunc(causes, has)
		}
	}
	if len(causes) == 0 { // it took several together
		causes = all
	}
	// Each kind of effect comes before a second finding of any, so that the limit hides no kind.
	var first, rest []shell.Finding
	for _, f := range causes {
		if slices.ContainsFunc(first, func(other shell.Finding) bool { return other.Effect == f.Effect }) {
			rest = append(rest, f)
		} else {
			first = append(first, f)
		}
	}
	return append(first, rest[:max(0, min(len(rest), maxCauses-len(first)))]...)
}
