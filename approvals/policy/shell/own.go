package shell

import (
	"path"
	"slices"
	"strings"
)

// runOwn judges one of the team's programs, if the command is one. The entry with the most
// words wins. So that a flag cannot hide a longer entry, its further words count anywhere.
func (r *reader) runOwn(words []word, s state) bool {
	longest := 0
	for _, entries := range r.programs {
		for _, own := range entries {
			if r.sharedWords(own, words, s) == len(own) {
				longest = max(longest, len(own))
			}
		}
	}
	if longest == 0 {
		return false
	}
	for _, effect := range Effects {
		for _, own := range r.programs[effect] {
			if r.sharedWords(own, words, s) >= longest && !slices.ContainsFunc(own[longest:], func(wanted string) bool {
				return !slices.ContainsFunc(words[longest:], func(w word) bool { return w.text == wanted || !w.known() || w.pattern })
			}) {
				r.does(effect, strings.Join(own, " "), "", s)
			}
		}
	}
	for _, w := range words[longest:] {
		if r.mention(words[0].shown+" "+w.shown, w, s); !r.passes("own_argument", w) {
			r.note(Unknown, words[0].shown+" "+w.shown, "may publish, by its name")
		}
	}
	r.findShell(words[longest:], s)
	return true
}

// runTask judges a script of the project whose name says that it builds or tests, as make test does.
// It is no such script if this line has just written it.
func (r *reader) runTask(words []word, s state) bool {
	script := words[0]
	for _, dir := range s.dirs {
		full := resolve(dir, script.text)
		name, inProject := r.inProject(full)
		if !inProject || script.inexact || r.written[full] || !r.passes("task_script", plain(name)) {
			return false
		}
	}
	r.does(Local, script.shown, "", s)
	for _, w := range words[1:] {
		r.judge("task_argument+source", script.shown+" "+w.shown, w, s)
	}
	return true
}

// sharedWords counts the words with which both begin. An entry's path starts from the project.
func (r *reader) sharedWords(own []string, words []word, s state) int {
	same := own[0] == words[0].text
	if r.project != "" && strings.Contains(own[0], "/") && strings.Contains(words[0].text, "/") {
		same = !slices.ContainsFunc(s.dirs, func(dir string) bool { return resolve(dir, words[0].text) != resolve(r.project, own[0]) })
	}
	if !same {
		return 0
	}
	n := 1
	for n < min(len(own), len(words)) && own[n] == words[n].text {
		n++
	}
	return n
}

// tryBinary judges a program that is given by its path, if the project's build made it and it is only being tried.
func (r *reader) tryBinary(words []word, s state) bool {
	for _, full := range r.locate(words[0].text, s) {
		name, inProject := r.inProject(full)
		if r.built[full] && !inProject {
			name = path.Base(full)
		} else if !inProject || r.written[full] && !r.built[full] {
			return false
		}
		if words[0].inexact || !r.passes("product", plain(name)) {
			return false
		}
	}
	return r.try(words[0].shown, words[1:], s)
}

// trySource judges go run and its like, which build the program in a folder and start it.
func (r *reader) trySource(part string, folder word, args []word, s state) {
	foreign := slices.ContainsFunc(r.locate(folder.text, s), func(full string) bool {
		name, inProject := r.inProject(full)
		return !inProject || folder.inexact || r.written[full] || !r.passes("product", plain(name))
	})
	if foreign || !r.try(part, args, s) {
		r.note(Unknown, part, "runs a program that Gatepost does not know")
	}
}

// try judges a run of the project's product, if that is a test by hand: its words ask for help or
// for facts, or it is in a scratch folder. Any other run does the product's work, which may be anything.
func (r *reader) try(part string, args []word, s state) bool {
	inScratch := !slices.ContainsFunc(s.dirs, func(dir string) bool {
		rest, temporary := r.inTemporary(dir)
		return !temporary || rest == ""
	})
	if !inScratch && !r.passes("product_query", joined(args)) ||
		slices.ContainsFunc(args, func(w word) bool { return w.inexact || !r.passes("product_argument", w) }) {
		return false
	}
	r.does(Local, part, "", s)
	for _, w := range args {
		_, value, _ := strings.Cut(w.text, "=")
		r.judge("source", part+" "+w.shown, w, s)
		r.judge("source", part+" "+w.shown, w.part(value), s)
	}
	return true
}

// markBuilt remembers a program that this line builds from the project.
func (r *reader) markBuilt(file word, s state) {
	for _, dir := range s.dirs {
		_, r.built[resolve(dir, file.text)] = r.inProject(dir)
	}
}
