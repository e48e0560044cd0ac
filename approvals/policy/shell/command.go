package shell

import (
	"path"
	"slices"
	"strings"
)

// run judges a simple command.
func (r *reader) run(words []word, s state) result {
	r.depth++
	defer func() { r.depth-- }()
	if len(words) == 0 || !r.spend(1+len(words)/4) {
		return leaves(s)
	}
	r.list(words)
	first := words[0]
	if !first.known() || first.pattern {
		r.hide(first.shown, "is a program that only running the line would tell")
		return leaves(s)
	}
	name := path.Base(first.text)
	byPath := strings.Contains(first.text, "/")
	if byPath {
		r.list(slices.Concat([]word{plain(name)}, words[1:]))
	}
	if r.runOwn(words, s) || byPath && r.runTask(words, s) {
		return leaves(s)
	}
	p := r.root.subcommands[name]
	if p == nil && byPath && r.tryBinary(words, s) {
		return leaves(s)
	}
	if p == nil || byPath && !r.isInstalled(first.text, s) {
		r.note(Unknown, first.shown, "is not a program that Gatepost knows")
	}
	if p == nil {
		r.findShell(words, s)
		return leaves(s)
	}
	after := r.invoke(p, name, words[1:], s)
	if byPath { // it is not the shell's own cd or read
		after.ok, after.failed = s, s
	}
	return after
}

// list adds a command to the line's, once however often a loop repeats it.
func (r *reader) list(words []word) {
	c := Command{Exact: true}
	for _, w := range words {
		if w.shown != "" || w.text == "" { // what xargs adds was never written
			c.Words, c.Exact = append(c.Words, w.shown), c.Exact && !w.inexact
		}
	}
	if key := strings.Join(c.Words, gap); !r.listed[key] && len(c.Words) > 0 {
		r.listed[key], r.Commands = true, append(r.Commands, c)
	}
}

// isInstalled reports whether a program's path is where a program of that name belongs.
func (r *reader) isInstalled(file string, s state) bool {
	return !slices.ContainsFunc(s.dirs, func(dir string) bool {
		full := resolve(dir, file)
		name, inProject := r.inProject(full)
		return !slices.Contains(r.Paths.System, path.Dir(full)) && (!inProject || !r.Paths.ProjectTools.hold(name, false))
	})
}

func (r *reader) does(effect Effect, part, says string, s state) {
	if r.note(effect, part, says); effect == Local {
		r.workHere(part, s)
	}
}

// invocation is a command's words, sorted by what the catalogue says of them.
type invocation struct {
	*program
	name     string // with its subcommands
	flags    []flag
	operands []word
	// unlisted counts the flags that are not understood, any of which may have taken a value.
	unlisted int
}

type flag struct {
	name, kind string
	value      word
}

func (c *invocation) has(names ...string) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return slices.Contains(names, f.name) })
}

// invoke judges a program of the catalogue.
func (r *reader) invoke(p *program, name string, words []word, s state) result {
	if p.reader != "" {
		if after, done := r.special(p.reader, name, &words, s); done {
			return after
		}
	}
	if p.onlyExplains(words) {
		r.note(Read, name, "")
		return leaves(s)
	}
	c := r.sortWords(p, name, words)
	b, part := c.behaviour, c.name
	for _, v := range c.with {
		if i := slices.IndexFunc(c.flags, v.fits); i >= 0 {
			b, part = v.over(b), c.name+" "+c.flags[i].name
			break
		}
	}
	inner := s
	for _, f := range c.flags {
		if f.kind == "folder" {
			inner = enter(f.value, inner)
		}
	}
	for _, f := range c.flags {
		r.judge(f.kind, c.name+" "+f.name+" "+f.value.shown, f.value, inner)
	}
	if b.Does == "" || b.Operands == "" && len(c.subcommands) > 0 && len(c.operands) > 0 {
		if b.Does != string(Unknown) && len(c.operands) > 0 && len(c.subcommands) > 0 {
			b.Says, part = "", part+" "+c.operands[0].shown
		}
		b.Does = string(Unknown)
		r.findShell(words, s)
	}
	for effect := range strings.FieldsSeq(b.Does) {
		if r.does(Effect(effect), part, b.Says, inner); Effect(effect) == Network {
			r.fetchWith(c.name, withoutID(words, c.operands, b))
		}
	}
	files := r.judgeOperands(c, b, inner)
	return result{s, s, r.output(b.Prints, files, inner)}
}

// withoutID leaves out an id that is the only operand of a program which looks it up.
func withoutID(words, operands []word, b behaviour) []word {
	if b.Operands != "id" || len(operands) != 1 || !operands[0].isID() {
		return words
	}
	i := slices.Index(words, operands[0])
	return slices.Concat(words[:i], words[i+1:])
}

// fetchWith judges the words of a fetch, any of which may reach the other machine.
func (r *reader) fetchWith(name string, words []word) {
	for _, w := range words {
		if !w.known() || w.pattern && strings.Contains(w.text, "/**/") || strings.Contains(w.text, home+"/") || strings.HasSuffix(w.text, home) {
			r.note(Unknown, name+" "+w.shown, "may send your data to another machine")
		}
	}
}

func (v variant) fits(f flag) bool {
	flags := strings.Fields(v.Flags)
	return slices.Contains(flags, f.name) || slices.Contains(flags, f.name+"="+f.value.text)
}

// onlyExplains reports whether the words ask for the program's version, or for help on it or a subcommand.
func (p *program) onlyExplains(words []word) bool {
	if len(words) == 1 && words[0].text == "--version" {
		return true
	}
	for ; p != nil && len(words) > 1; words = words[1:] {
		p = p.subcommands[words[0].text]
	}
	return p != nil && len(words) == 1 && words[0].text == "--help"
}

// kindsOf gives the kinds of an invocation's operands, of which the last repeats.
func (c *invocation) kindsOf(b behaviour) []string {
	kinds := strings.Fields(b.Operands)
	if len(kinds) > 1 && c.has(c.first...) {
		return kinds[1:]
	}
	if len(kinds) == 0 {
		return []string{"name"}
	}
	return kinds
}

func startsCommand(kind string) bool {
	return strings.HasSuffix(kind, "command") || strings.HasSuffix(kind, "line")
}

// sortWords follows subcommands, and tells flags and their values from operands.
func (r *reader) sortWords(p *program, name string, words []word) *invocation {
	c := &invocation{program: p, name: name}
	flagsEnded := false
	for len(words) > 0 {
		w := words[0]
		// Flags that are a program's own show that what follows is its operand.
		if sub := c.subcommands[w.text]; sub != nil && len(c.operands) == 0 && !w.pattern && (c.Operands == "" || !c.hasOwnFlags()) {
			if c.unlisted > 0 {
				r.note(Unknown, c.name, "has a flag that Gatepost does not know")
			}
			c.program, c.name, words = sub, c.name+" "+w.text, words[1:]
			continue
		}
		switch {
		case !flagsEnded && w.text == "--":
			flagsEnded, words = true, words[1:]
			c.flags = append(c.flags, flag{name: "--", kind: plainFlag})
		case !flagsEnded && len(w.text) > 1 && w.text[0] == '-':
			words = r.takeFlags(c, words)
		default:
			if kinds := c.kindsOf(c.behaviour); startsCommand(kinds[min(len(c.operands), len(kinds)-1)]) {
				c.operands = append(c.operands, words...)
				return c
			}
			mayBeSubcommand := len(c.subcommands) > 0 && len(c.operands) == 0 && !w.known() && w.id == noID
			if (w.splits || !flagsEnded && w.mayBeFlag() || mayBeSubcommand) && c.flagsMatter() {
				r.note(Unknown, c.name+" "+w.shown, unresolved)
			}
			c.operands, words = append(c.operands, w), words[1:]
		}
	}
	return c
}

func (c *invocation) hasOwnFlags() bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return c.program.flags[f.name] != "" && c.global[f.name] == "" })
}

// flagsMatter reports whether some flag or subcommand would change what the program does.
func (p *program) flagsMatter() bool {
	for _, kind := range p.flags {
		if kind != "text" {
			return true
		}
	}
	return len(p.subcommands) > 0 || p.Does != string(Read)
}

// takeFlags takes a flag with its value, or a run of short ones, and returns the words that remain.
func (r *reader) takeFlags(c *invocation, words []word) []word {
	w, words := words[0], words[1:]
	add := func(name, attached string, isAttached bool) {
		f := flag{name: name, kind: c.program.flags[name]}
		switch {
		case f.kind == "":
			r.takeUnlisted(c, name, w.part(attached), isAttached)
			return
		case isAttached && f.kind == variantFlag: // as in --dry-run=false
			r.note(Unknown, c.name+" "+w.shown, "")
		case isAttached:
			f.value = w.part(attached)
		case takesValue(f.kind) && len(words) > 0:
			f.value, words = words[0], words[1:]
		}
		if (w.splits || f.value.splits) && c.flagsMatter() {
			r.note(Unknown, c.name+" "+name, unresolved)
		}
		c.flags = append(c.flags, f)
	}
	name, value, hasValue := strings.Cut(w.text, "=")
	if c.longFlags && c.program.flags[name] == "" {
		name = "-" + strings.TrimLeft(name, "-")
	}
	if c.longFlags || strings.HasPrefix(name, "--") || len(name) > 2 && c.program.flags[name] != "" {
		add(name, value, hasValue)
		return words
	}
	for i := 1; i < len(w.text) && r.spend(1); i++ {
		name, rest := "-"+w.text[i:i+1], w.text[i+1:]
		if kind := c.program.flags[name]; rest != "" && (kind == "" && strings.ContainsAny(rest[:1], "/.~=") || kind != "" && takesValue(kind)) {
			add(name, strings.TrimPrefix(rest, "="), true)
			break
		}
		add(name, "", false)
	}
	return words
}

// takeUnlisted judges a flag that the catalogue does not list. Its value counts as an operand would.
func (r *reader) takeUnlisted(c *invocation, name string, value word, hasValue bool) {
	kinds := c.kindsOf(c.behaviour)
	kind := kinds[len(kinds)-1]
	doubtful := c.strict || startsCommand(kind) || (value.splits || strings.Contains(name, gap)) && c.flagsMatter()
	for listed, kind := range c.program.flags {
		// Many programs take the start of a long flag for the whole, and --no-x cancels --x.
		abbreviates := !c.longFlags && strings.HasPrefix(name, "--") && strings.HasPrefix(listed, name)
		doubtful = doubtful || abbreviates && kind != "text" && kind != plainFlag || kind == variantFlag && name == "--no"+listed[1:]
	}
	if doubtful {
		r.note(Unknown, c.name+" "+strings.ReplaceAll(name, gap, ""), "has a flag that Gatepost does not know")
	}
	if !hasValue {
		c.unlisted++
		return
	}
	if kind != "source" {
		kind = "name"
	}
	c.flags = append(c.flags, flag{name: name, kind: kind, value: value})
}

// judgeOperands judges each operand by its kind, and returns those of the last kind.
func (r *reader) judgeOperands(c *invocation, b behaviour, s state) (files []word) {
	kinds, operands := c.kindsOf(b), c.operands
	last := len(kinds) - 1
	if strings.HasSuffix(kinds[last], "target") {
		if len(operands) > 1 {
			target := operands[len(operands)-1]
			r.judge(kinds[last], c.name+" "+target.shown, target, s)
			operands = operands[:len(operands)-1]
			r.copyInto(c.name+" "+target.shown, operands, target, s)
			if strings.HasSuffix(kinds[last-1], "deleted") {
				r.moveOut(c.name, operands, target, s)
			}
		} else {
			r.copyInto(c.name, operands, plain("."), s)
		}
		last--
	}
	if len(operands) <= last && kinds[last] == "tree" {
		r.read(c.name, plain("."), s, true)
	}
	if len(operands) <= last && strings.HasPrefix(kinds[last], "needed+") {
		r.note(Unknown, c.name, "")
	}
	for i, w := range operands {
		kind := kinds[min(i, last)]
		if startsCommand(kind) {
			r.startCommand(c, kind, operands[i:], s)
			return nil
		}
		if r.judge(kind, c.name+" "+w.shown, w, s); i >= last {
			files = append(files, w)
		}
	}
	return files
}

// copyInto judges the target of a copy, which may be a file or a folder.
func (r *reader) copyInto(part string, sources []word, target word, s state) {
	r.write(part, target, s)
	for _, from := range sources {
		r.write(part, word{text: target.text + "/" + path.Base(from.text), pattern: from.pattern || target.pattern}, s)
		// Such a source stands for all that a folder holds, which in the project's root may replace settings and hooks.
		if (path.Base(from.text) == "." || strings.HasSuffix(from.text, "/")) && slices.Contains(r.locate(target.text, s), r.project) {
			r.note(Unknown, part, "changes whichever files a folder holds")
		}
	}
}

// moveOut judges a move to a place outside the project, which for the project is a deletion.
func (r *reader) moveOut(name string, sources []word, target word, s state) {
	for _, full := range r.locate(target.text, s) {
		if _, inProject := r.inProject(full); !inProject {
			for _, from := range sources {
				r.remove(name+" "+from.shown, from, s, path.Ext(from.text) == "") // without an extension it may be a folder
			}
		}
	}
}

// judge judges a word by its kind, or by several that are joined with +.
func (r *reader) judge(kinds, part string, w word, s state) {
	for kind := range strings.SplitSeq(kinds, "+") {
		switch kind {
		case "text", "id", "folder", "needed", "target", plainFlag, variantFlag:
		case "name":
			r.mention(part, w, s)
		case "input", "tree":
			r.read(part, w, s, kind == "tree")
		case "output":
			if w.text != "-" { // standard output
				r.write(part, w, s)
			}
		case "source":
			if r.inUnnamedProject(s) && w.known() && Inside(w.text, ".", "") {
				r.mention(part, w, s)
			} else if !slices.Contains(r.Paths.Devices, w.text) {
				r.confine(part, w, s, "works outside the project")
			}
		case "deleted", "deleted_tree":
			r.remove(part, w, s, kind == "deleted_tree")
		case "built":
			r.markBuilt(w, s)
		case "script":
			r.script(part, w, s)
		case "setting":
			name, value, _ := strings.Cut(w.text, "=")
			r.export(strings.ReplaceAll(name, gap, "…"), w.part(value), s)
		default:
			r.check(kind, part, w, s)
		}
	}
}

// check judges a word whose kind is an effect, or is defined in the catalogue.
func (r *reader) check(kind, part string, w word, s state) {
	checks, defined := r.Kinds[kind]
	switch {
	case isEffect(kind):
		r.does(Effect(kind), part, "", s)
	case !defined || !w.known():
		r.note(Unknown, part, unresolved)
	}
	explained := false // once a word has an effect, to call it unknown adds nothing
	for _, c := range checks {
		if c.fails(w) && (!explained || c.Else != Unknown) {
			r.note(c.Else, part, c.Says)
			explained = true
		}
	}
}

// passes reports whether a word fails none of the checks of a kind.
func (r *reader) passes(kind string, w word) bool {
	return !slices.ContainsFunc(r.Kinds[kind], func(c check) bool { return c.fails(w) })
}

// output gives what a program prints, where the catalogue knows.
func (r *reader) output(prints string, files []word, s state) *word {
	switch prints {
	case "number":
		return &word{text: aNumber}
	case "elsewhere":
		return &word{text: elsewhere}
	case "temporary":
		return &word{text: "/tmp/tmp." + aNumber}
	case "directory", "project":
		if _, inProject := r.inProject(s.dirs[0]); len(s.dirs) == 1 && prints == "directory" {
			return &word{text: s.dirs[0]}
		} else if len(s.dirs) == 1 && inProject {
			return &word{text: r.project}
		}
	case "input", "some_input":
		// Only a list of files or ids is still one when lines are dropped or moved.
		if len(files) == 0 && s.input != nil && (prints == "input" || s.input.isList()) {
			return s.input
		}
	case "files":
		if len(files) == 0 {
			files = []word{plain(".")}
		}
		return listing(files, "*", s)
	}
	return nil
}

// listing is a pattern for the files in some folders, or nil if one pattern cannot cover them.
func listing(roots []word, name string, s state) *word {
	root := roots[0]
	if len(roots) > 1 {
		if slices.ContainsFunc(roots, func(w word) bool { return !Inside(w.text, ".", "") || strings.Contains("/"+path.Clean(w.text), "/.") }) {
			return nil
		}
		root = plain(".")
	}
	if len(s.dirs) > 1 || !root.known() {
		return nil
	}
	if root.pattern && sourceFiles.MatchString(root.text) {
		return &word{text: resolve(s.dirs[0], root.text), pattern: true}
	}
	return &word{text: resolve(s.dirs[0], root.text) + "/**/" + name, pattern: true}
}
