package shell

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// special reads the programs whose words a catalogue entry cannot describe. Where it is
// not done, the entry applies to the words as it leaves them.
func (r *reader) special(reader, name string, words *[]word, s state) (_ result, done bool) {
	after := leaves(s)
	switch reader {
	case "cd":
		after.ok = changeDir(name, *words, s)
	case "jump":
		joined := s.or(*cmp.Or(r.jumps, &s))
		r.jumps = &joined
	case "set":
		after = leaves(r.setVariables(name, *words, s))
	case "echo":
		after.output = echoed(*words)
	case "eval":
		// It may have moved, or set any variable.
		after = leaves(s.or(r.script(name, joined(*words), s)))
	case "shell":
		r.shell(name, *words, s)
	case "find":
		after.output = r.find(*words, s)
	case "xargs":
		r.xargs(*words, s)
	case "env", "sudo", "su", "ssh":
		*words = r.withoutCommand(reader, name, *words, s)
		return after, false
	case "cloud":
		c := r.sortWords(r.root.subcommands[name], name, *words)
		if len(*words) > 0 && (*words)[0].text == "--version" {
			break
		}
		verbs := joined(c.operands)
		r.note(Network, name, "")
		r.fetchWith(name, *words)
		r.findShell(*words, s)
		r.judge("cloud_words", name+" "+strings.ReplaceAll(verbs.text, gap, "…"), verbs, s)
	default:
		*words = regular(reader, *words)
		return after, false
	}
	r.note(Read, name, "")
	return after, true
}

var (
	backupSuffix = regexp.MustCompile(`^(-[Enr]*i|--in-place=)\.\w+$`)
	splitString  = regexp.MustCompile(`^(-[iv0]*S|--s[\w-]*=?)`)
	tarLetters   = regexp.MustCompile(`^[ctxzjJvp]*f[ctxzjJvp]*$`)
	jobCount     = regexp.MustCompile(`^(-j)?\d+$`)
	assignment   = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

// regular puts a program's irregular words into the usual form.
func regular(reader string, written []word) (words []word) {
	for i := 0; i < len(written); i++ {
		w, rest := written[i], written[i+1:]
		switch {
		case reader == "sed" && backupSuffix.MatchString(w.text):
			w = plain("-i")
		case reader == "sed" && w.text == "-i" && len(rest) > 0 && rest[0].text == "": // BSD's form
			i++
		case reader == "tar" && i == 0 && tarLetters.MatchString(w.text): // f takes the next word, wherever it stands
			w.text = "-" + strings.Replace(w.text, "f", "", 1) + "f"
		case reader == "dd":
			w.text = "-" + w.text
		case reader == "jq" && len(rest) > 1 && (w.text == "--arg" || w.text == "--argjson") && !rest[0].splits && !rest[1].splits:
			i += 2
			continue
		case reader == "jq" && len(rest) > 1 && (w.text == "--rawfile" || w.text == "--slurpfile"):
			i++ // a name comes before the file
		case reader == "make" && jobCount.MatchString(w.text) && !w.splits:
			continue
		}
		words = append(words, w)
	}
	return words
}

// withoutCommand judges what env, sudo, su and ssh do when they are given no command in the usual way.
func (r *reader) withoutCommand(reader, name string, words []word, s state) []word {
	c := r.sortWords(r.root.subcommands[name], name, words)
	for i, w := range words[:len(words)-len(c.operands)] {
		if split := splitString.FindString(w.text); reader == "env" && split != "" {
			line := joined(slices.Concat([]word{plain("env"), w.part(w.text[len(split):])}, words[i+1:]))
			if r.note(Unknown, "env -S", ""); strings.ContainsAny(line.text, `\#`) { // it reads these unlike a shell
				r.hide("env -S", "")
			}
			r.script("env -S", line, s)
			return words[:i]
		}
	}
	switch {
	case reader == "env" && !slices.ContainsFunc(c.operands, func(w word) bool { return !assignment.MatchString(w.text) }):
		r.note(Secret, name, "prints the environment, which may hold credentials")
	case reader == "ssh" && len(c.operands) == 1 && !c.has("-N"), reader == "su" && !c.has("-c", "--command"), reader == "sudo" && len(c.operands) == 0 && c.has("-i", "-s", "--login", "--shell"):
		r.hide(name, "runs commands that it reads from its input")
	}
	return words
}

func joined(words []word) word {
	var all word
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i], all.pattern = w.text, all.pattern || w.pattern
	}
	all.text = strings.Join(texts, " ")
	return all
}

// startCommand judges the command that a wrapper starts. A line is words that a shell reads again.
func (r *reader) startCommand(c *invocation, kind string, words []word, s state) {
	if i := strings.LastIndexByte(kind, '+'); i >= 0 {
		r.judge(kind[:i], c.name+" "+words[0].shown, words[0], s)
		kind = kind[i+1:]
	}
	switch kind {
	case "package_command":
		r.trySource(c.name+" "+words[0].shown, words[0], words[1:], s)
		return
	case "product_command":
		r.trySource(c.name, plain("."), words, s)
		return
	}
	if strings.HasPrefix(kind, "remote_") {
		s = state{dirs: []string{gap}, variables: map[string]word{}, input: s.input}
	}
	// A flag that is not understood may have taken the first word for its value.
	for skipped := range min(c.unlisted+1, len(words)) {
		words := words[skipped:]
		if strings.HasSuffix(kind, "line") {
			r.script(c.name, joined(words), s)
			continue
		}
		inner := s
		for ; len(words) > 0 && assignment.MatchString(words[0].text); words = words[1:] {
			r.judge("setting", c.name, words[0], s)
			inner = inner.with(words[0].text[:strings.IndexByte(words[0].text, '=')], word{text: gap})
		}
		if after := r.run(words, inner); !after.either().same(inner) {
			r.note(Unknown, c.name+" "+words[0].shown, "may change the shell's directory or variables")
		}
	}
}

// script judges text that a shell will read, and returns the state after it.
func (r *reader) script(part string, text word, s state) state {
	if !text.known() || text.pattern {
		r.hide(part, "runs commands that only running the line would tell")
	}
	script, err := parse(strings.ReplaceAll(text.text, gap, "${_}"))
	if err != nil || !r.spend(len(text.text)/64) {
		r.hide(part, "runs commands that cannot be read")
		return s
	}
	return r.statements(script.Stmts, s).either()
}

// newShell is the state in which a shell starts. It has only the variables that were exported.
func newShell(s state) state {
	s.variables = map[string]word{"HOME": s.variables["HOME"]}
	if s.variables["HOME"].text == "" {
		s.variables["HOME"] = word{text: gap}
	}
	return s
}

var (
	shellOption    = regexp.MustCompile(`^[-+][A-Za-z-]*$`)
	harmlessOption = regexp.MustCompile(`^([-+][celnouvx]*|--(login|norc|noprofile|posix)?)$`)
	standardInput  = regexp.MustCompile(`^/(dev|proc)/`)
	// likeBash are the shells whose syntax is close enough to bash's to be judged by it.
	likeBash = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "mksh"}
)

// shell judges sh and its like, whose commands come from -c, a file or standard input.
func (r *reader) shell(name string, words []word, s state) {
	if len(words) == 1 && (words[0].text == "--version" || words[0].text == "--help") {
		return
	}
	if !slices.Contains(likeBash, name) {
		r.note(Unknown, name, "")
	}
	letters := ""
	for len(words) > 0 && shellOption.MatchString(words[0].text) {
		option, values := words[0].text, 0
		if !harmlessOption.MatchString(option) {
			r.note(Unknown, name+" "+option, "has a flag that Gatepost does not know")
		}
		switch {
		case option == "--rcfile" || option == "--init-file":
			values = 1
		case option == "--command":
			letters += "c"
		case !strings.HasPrefix(option, "--"):
			letters, values = letters+option, strings.Count(strings.ToLower(option), "o") // as in -euo pipefail
		}
		taken := min(1+values, len(words))
		for _, value := range words[1:taken] {
			r.judge("shell_option", name+" "+option+" "+value.shown, value, s)
		}
		if words = words[taken:]; option == "--" {
			break
		}
	}
	switch {
	case strings.Contains(letters, "c") && len(words) > 0:
		r.script(name+" -c", words[0], newShell(s))
	case letters == "-n" && len(words) > 0: // it only checks the syntax
		r.read(name+" "+words[0].shown, words[0], s, false)
	case len(words) > 0 && !strings.Contains(letters, "s") && words[0].known() && !standardInput.MatchString(words[0].text):
		if !r.runTask(words, s) {
			r.note(Unknown, name+" "+words[0].shown, "runs a script that Gatepost cannot see")
		}
	case s.input != nil && len(words) == 0:
		r.script(name, *s.input, newShell(state{dirs: s.dirs, variables: s.variables}))
	default:
		r.hide(name, "runs commands that it reads from its input")
	}
}

// findShell looks for sh -c among the words of a program that is not understood, which may start it.
func (r *reader) findShell(words []word, s state) {
	for i, w := range words[:max(len(words)-2, 0)] {
		if p := r.root.subcommands[path.Base(w.text)]; p != nil && p.reader == "shell" && strings.HasPrefix(words[i+1].text, "-") {
			r.run(words[i:], s)
			return
		}
	}
}

func changeDir(name string, words []word, s state) state {
	words = slices.DeleteFunc(slices.Clone(words), func(w word) bool { return slices.Contains([]string{"-L", "-P", "--"}, w.text) })
	switch {
	case name == "cd" && len(words) == 0:
		return enter(word{text: withHome("~", s)}, s)
	case name == "popd" || len(words) != 1 || strings.HasPrefix(words[0].text, "-") || strings.HasPrefix(words[0].text, "+"):
		return enter(word{text: gap}, s)
	}
	return enter(words[0], s)
}

// setVariables reads the builtins that take the names of variables, and sets those.
func (r *reader) setVariables(name string, words []word, s state) state {
	if name == "printf" {
		if len(words) == 0 || !words[0].mayBeFlag() && !strings.HasPrefix(words[0].text, "-v") {
			return s
		}
		r.note(Unknown, "printf "+words[0].shown, changesPrograms)
	}
	s = s.with("REPLY", word{text: gap})
	c, value := r.sortWords(r.root.subcommands[name], name, words), word{text: gap}
	if name == "read" && len(c.operands) == 1 && s.input != nil && s.input.isList() && !c.has("-n", "-N", "-u") {
		value = *s.input
	}
	for _, variable := range c.operands {
		s = r.assign(strings.ReplaceAll(variable.text, gap, "…"), value, s)
	}
	return s
}

// echoed gives what echo prints, unless shells differ on that.
func echoed(words []word) *word {
	all := joined(words)
	if all.pattern && len(words) > 1 || strings.HasPrefix(all.text, "-") || strings.Contains(all.text, `\`) {
		return nil
	}
	return &all
}

// supply puts what find or xargs provides in the place of its marker, such as {}.
func supply(words []word, marker string, item word) []word {
	words = slices.Clone(words)
	for i, w := range words {
		words[i].id = noID // the marker may be a digit
		if w.text == marker {
			words[i].text, words[i].pattern = item.text, item.pattern
		} else {
			words[i].text = strings.ReplaceAll(w.text, marker, gap)
		}
	}
	return words
}

func (r *reader) xargs(words []word, s state) {
	c := r.sortWords(r.root.subcommands["xargs"], "xargs", words)
	item := word{text: gap}
	if s.input != nil && s.input.isList() {
		item = *s.input
	}
	marker := ""
	for _, f := range c.flags {
		if r.judge(f.kind, "xargs "+f.name, f.value, s); f.name == "-I" {
			marker = f.value.text
		}
	}
	if s.input = nil; marker != "" {
		words = supply(c.operands, marker, item)
	} else {
		item.shown, item.splits = "", !item.known()
		words = append(slices.Clip(c.operands), item)
	}
	if len(c.operands) > 0 {
		r.startCommand(c, "command", words, s)
	}
}

// find judges find's actions, and returns a pattern for the files that it prints.
func (r *reader) find(words []word, s state) *word {
	entry := r.root.subcommands["find"]
	for len(words) > 0 && slices.Contains([]string{"-H", "-L", "-P", "-E"}, words[0].text) {
		words = words[1:]
	}
	var roots []word
	for ; len(words) > 0 && strings.IndexAny(words[0].text, "-(!") != 0; words = words[1:] {
		if roots = append(roots, words[0]); words[0].mayBeFlag() {
			r.note(Unknown, "find "+words[0].shown, unresolved)
		}
	}
	if len(roots) == 0 {
		roots = []word{plain(".")}
	}
	// A name narrows the actions after it, unless the tests are more than a plain "and".
	narrows := !slices.ContainsFunc(words, func(w word) bool { return slices.Contains([]string{"-o", "-or", ","}, w.text) })
	name, negated, printsNames := "*", false, true
	found := func() word { return *cmp.Or(listing(roots, name, s), &word{text: gap}) }
	for ; len(words) > 0 && r.spend(1); words = words[1:] {
		test := words[0].text
		switch kind := entry.flags[test]; {
		case kind == "":
			r.note(Unknown, "find "+words[0].shown, "has a flag that Gatepost does not know")
		case kind == "deleted_tree":
			r.remove("find "+test, found(), s, true)
		case kind == "command":
			end := 1
			for end < len(words) && words[end].text != ";" && (words[end].text != "+" || words[end-1].text != "{}") {
				end++
			}
			inner := s
			if inner.input, printsNames = nil, false; strings.HasSuffix(test, "dir") {
				inner.dirs = []string{gap}
			}
			r.run(supply(words[1:end], "{}", found()), inner)
			words = words[min(end, len(words)-1):]
		case takesValue(kind) && len(words) > 1:
			words = words[1:]
			r.judge(kind, "find "+test+" "+words[0].shown, words[0], s)
			if words[0].splits {
				r.note(Unknown, "find "+words[0].shown, unresolved)
			}
			if (test == "-name" || test == "-iname") && !negated {
				if narrows || r.isSecret(words[0].text, true) {
					name = words[0].text
				}
			}
		}
		narrows = narrows && (!negated || test != "(") && test != "-print" && test != "-print0"
		negated, printsNames = test == "!" || test == "-not", printsNames && test != "-printf" && test != "-ls"
	}
	if !printsNames {
		return nil
	}
	return listing(roots, name, s)
}
