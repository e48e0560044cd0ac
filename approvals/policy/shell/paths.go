package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// These stand for directories whose real names are not known. None is in any project.
const (
	home       = "/~"
	unnamedDir = "/(working-directory)"
	elsewhere  = "/(elsewhere)"
)

const unresolved = "has a word that only running it would tell"

// Inside reports whether a path is a folder or stays within it, by their text alone.
// A relative path starts from dir, or without one from an absolute folder.
func Inside(file, folder, dir string) bool {
	if file == "" || folder == "" || strings.HasPrefix(file, "~") || hasControl(file) {
		return false
	}
	if !path.IsAbs(file) && dir != "" && !path.IsAbs(dir) || windowsPath.MatchString(file) {
		return false
	}
	if folder = resolve(dir, folder); dir == "" && path.IsAbs(folder) {
		dir = folder
	}
	_, ok := below(resolve(dir, file), folder)
	return ok
}

// windowsPath matches a path that leaves its folder on Windows, though it would not elsewhere.
var windowsPath = regexp.MustCompile(`^[A-Za-z]:[\\/]|^\\|\.\.\\|\\\.\.`)

// below gives a path from a folder that holds it. Both are clean.
func below(file, folder string) (rest string, ok bool) {
	switch {
	case file == folder:
		return "", true
	case folder == ".":
		return file, !path.IsAbs(file) && file != ".." && !strings.HasPrefix(file, "../")
	}
	return strings.CutPrefix(file, strings.TrimSuffix(folder, "/")+"/")
}

func resolve(dir, file string) string {
	if strings.Contains(file, gap) {
		return file
	}
	if path.IsAbs(file) {
		dir = ""
	}
	full := path.Join(dir, file)
	for _, unnamed := range []string{home, unnamedDir, elsewhere, gap} {
		if strings.HasPrefix(dir+file, unnamed) && !strings.HasPrefix(full, unnamed) {
			return gap + full // nobody knows what is above it
		}
	}
	return full
}

// locate gives each place that a path may mean, or none once the line is past its limits.
func (r *reader) locate(file string, s state) (places []string) {
	for _, dir := range s.dirs {
		if r.spend(2 + (len(dir)+len(file))/32) {
			places = append(places, resolve(dir, file))
			if strings.Contains(file, aNumber) { // the program that was to print it may print nothing
				places = append(places, resolve(dir, strings.ReplaceAll(file, aNumber, "")))
			}
		}
	}
	return places
}

// inProject gives a path from the project's root.
func (r *reader) inProject(full string) (rest string, ok bool) {
	if r.project == "" {
		return full, false
	}
	if rest, ok = below(full, r.project); ok {
		return rest, true
	}
	return full, false
}

// inTemporary gives a path from a temporary folder. A project's neighbours there are not temporary.
func (r *reader) inTemporary(full string) (rest string, ok bool) {
	for _, folder := range r.Paths.Temporary {
		if rest, ok := below(full, folder); ok {
			top, _, _ := strings.Cut(rest, "/")
			project, _ := below(r.project, folder)
			projectTop, _, _ := strings.Cut(project, "/")
			return rest, projectTop == "" || !match(top, projectTop)
		}
	}
	return "", false
}

func (r *reader) isSecret(full string, pattern bool) bool {
	file, _ := r.inProject(full)
	return r.Paths.Secret.hold(file, pattern) && (pattern && strings.HasSuffix(file, "*") || !r.Paths.NotSecret.hold(file, false))
}

// mention judges a word that may name a file, by itself or after a colon, = or @.
func (r *reader) mention(part string, w word, s state) {
	for piece := range strings.FieldsFuncSeq(w.text, func(c rune) bool { return strings.ContainsRune(":=@", c) }) {
		for _, full := range r.locate(piece, s) {
			if r.isSecret(full, w.pattern) {
				r.note(Secret, part, "names a file of credentials")
			}
		}
	}
}

// read judges reading a file, or with deep set all that is in a folder.
func (r *reader) read(part string, file word, s state, deep bool) {
	for _, full := range r.locate(file.text, s) {
		folder, _, anyDepth := strings.Cut(full, "/**")
		switch {
		case r.isSecret(full, file.pattern):
			r.note(Secret, part, "")
		case strings.Contains(full, gap):
			r.note(Unknown, part, unresolved)
		case (deep || anyDepth) && r.holdsSecrets(folder):
			r.note(Secret, part, "reads all of a folder that holds credentials")
		case strings.HasPrefix(full, "/dev/") && !slices.Contains(r.Paths.Devices, full):
			r.note(Unknown, part, "opens a device or a connection")
		}
	}
}

func (r *reader) holdsSecrets(folder string) bool {
	for strings.HasSuffix(folder, "/*") {
		folder = strings.TrimSuffix(folder, "/*")
	}
	_, aboveProject := below(r.project, folder)
	return folder == "" || aboveProject && folder != r.project || matchesAny(r.Paths.HoldSecrets, folder)
}

// sourceFiles matches a name, or a pattern, that no settings file or hook has.
var sourceFiles = regexp.MustCompile(`\.(go|py|rs|[jt]sx?|java|kt|rb|php|cs|[ch](pp)?|css|html|md|txt|sql|proto)$`)

// write judges creating or changing a file.
func (r *reader) write(part string, file word, s state) {
	if slices.Contains(r.Paths.Devices, file.text) {
		return
	}
	for _, full := range r.locate(file.text, s) {
		r.written[full], r.built[full] = true, false
	}
	if file.pattern && strings.Contains(file.text, "**") && !sourceFiles.MatchString(file.text) {
		r.note(Unknown, part, "changes whichever files it finds")
	}
	if r.confine(part, file, s, "writes outside the project") {
		r.note(Local, part, "changes a file")
	}
}

// agentWorktree matches the way into a checkout that Claude Code keeps among its settings.
var agentWorktree = regexp.MustCompile(`^\.claude/worktrees/[\w-]+/`)

// confine notes what is wrong with a path that a command may change, and reports whether nothing is.
func (r *reader) confine(part string, file word, s state, outside string) bool {
	fine := true
	for _, full := range r.locate(file.text, s) {
		name, inProject := r.inProject(full)
		_, temporary := r.inTemporary(full)
		name = agentWorktree.ReplaceAllString(name, "")
		switch {
		case !strings.Contains(full, gap) && r.Paths.Scratch.hold(full, false):
			continue
		case r.Paths.Governing.hold(name, file.pattern):
			r.note(Destroy, part, "changes what governs an agent or git")
			if r.isSecret(full, file.pattern) {
				r.note(Secret, part, "touches a file of credentials")
			}
		case r.isSecret(full, file.pattern):
			r.note(Secret, part, "touches a file of credentials")
			if !inProject && !temporary {
				r.note(Destroy, part, outside)
			}
		case strings.Contains(full, gap) || windowsPath.MatchString(file.text):
			r.note(Unknown, part, unresolved)
		case inProject || temporary:
			continue
		case r.project == "" && !path.IsAbs(file.text):
			r.note(Unknown, part, "changes a file, and the call does not say where the project is")
		default:
			r.note(Destroy, part, outside)
		}
		fine = false
	}
	return fine
}

// inUnnamedProject reports whether the call names no project, and the line is still where it began.
func (r *reader) inUnnamedProject(s state) bool {
	return r.project == "" && slices.Equal(s.dirs, []string{r.start})
}

// workHere judges a program that changes, builds or tests whatever is in its directory.
func (r *reader) workHere(part string, s state) {
	if !r.inUnnamedProject(s) {
		r.confine(part, plain("."), s, "works outside the project")
	}
}

// remove judges deleting a file, or with deep set a folder. Deleting one file of the
// project is an edit like any other. Deleting many loses work, unless a build makes them.
func (r *reader) remove(part string, file word, s state, deep bool) {
	if !r.confine(part, file, s, "deletes outside the project") {
		return
	}
	for _, full := range r.locate(file.text, s) {
		name, inProject := r.inProject(full)
		rest, _ := r.inTemporary(full)
		switch {
		case inProject && (name == "" || (deep || file.pattern) && !r.Paths.Disposable.hold(name, false)):
			r.note(Destroy, part, "deletes files that may hold work")
		case inProject && r.Paths.Data.hold(name, false) && !r.Paths.Disposable.hold(name, false):
			r.note(Destroy, part, "deletes data that git is unlikely to have")
		case !inProject && (rest == "" || strings.ContainsAny(rest[:1], "*?[")):
			r.note(Destroy, part, "deletes other programs' temporary files")
		default:
			r.note(Local, part, "deletes files")
		}
	}
}

// enter gives the state after a change of directory.
func enter(folder word, s state) state {
	var dirs []string
	for _, dir := range s.dirs {
		full := resolve(dir, folder.text)
		if folder.pattern || strings.Contains(full, gap) {
			s.dirs = []string{gap}
			return s
		}
		dirs = append(dirs, full)
	}
	slices.Sort(dirs)
	s.dirs = slices.Compact(dirs)
	return s
}

// names are patterns for the end of a path. One that ends in a slash also covers all below it.
type names []string

// hold reports whether a path has one of the names, in any letter case. If the path is
// itself a pattern, it reports whether that looks for one of them: .e* does, and * does not.
func (n names) hold(file string, pattern bool) bool {
	steps := strings.Split(strings.ToLower(file), "/")
	for _, name := range n {
		name, isFolder := strings.CutSuffix(name, "/")
		length := strings.Count(name, "/") + 1
		for start := len(steps) - length; start >= 0; start-- {
			if fits(name, steps[start:], pattern) {
				return true
			}
			if !isFolder {
				break
			}
		}
	}
	return false
}

func fits(name string, steps []string, pattern bool) bool {
	for i := 0; name != ""; i++ {
		var wanted string
		wanted, name, _ = strings.Cut(name, "/")
		if match(wanted, steps[i]) {
			continue
		}
		// A first step such as * or *.json is after files in general.
		seeks := pattern && (i > 0 || strings.Trim(steps[i], "*") != "" && !strings.HasPrefix(steps[i], "*."))
		if !seeks || !match(strings.ReplaceAll(steps[i], "[!", "[^"), strings.ReplaceAll(wanted, "*", "")) {
			return false
		}
	}
	return true
}

func match(pattern, name string) bool {
	if !strings.ContainsAny(pattern, "*?[") {
		return pattern == name
	}
	ok, _ := path.Match(pattern, name) // the shell, too, takes a malformed pattern for text
	return ok
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}
