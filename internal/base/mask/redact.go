package mask

import (
	"regexp"
	"slices"
	"strings"
)

// paths are the entries of a rule's redact, each folded and with a dot before
// every step. One holds a value whose own path ends with it.
type paths []string

var (
	brackets = strings.NewReplacer("[", ".", "]", "")
	// position is a step that stands for the root or for an item of a list.
	position = regexp.MustCompile(`^(?:[$#]|\**|\d+)$`)
	// roots are what conditions, templates and protocols call the arguments or the result.
	roots = []string{"args", "arguments", "input", "toolinput", "params", "result", "output", "meta"}
)

// Spelling returns the usual spelling of a path that was written as in JSONPath,
// a JSON Pointer or a template: items.pin for $.items[0].pin.
func Spelling(path string) string {
	steps := strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(`./[]{}'"`, r) })
	return strings.TrimSpace(strings.Join(slices.DeleteFunc(steps, position.MatchString), "."))
}

// pathsOf reads each entry both as it is written and in its usual spelling.
func pathsOf(redact []string) paths {
	var all paths
	for _, entry := range redact {
		usual := fold(Spelling(entry))
		if last := entry[strings.LastIndexAny(entry, "./")+1:]; last != "" && strings.Trim(last, "0123456789") == "" {
			usual += "." + last // one item, not its whole list
		}
		all = append(all, "."+brackets.Replace(fold(entry)), "."+usual)
		if root, rest, ok := strings.Cut(usual, "."); ok && slices.Contains(roots, root) {
			all = append(all, "."+rest)
		}
	}
	return all
}

// below returns the path of a member. It keeps only as much of the end as could matter.
func (p paths) below(parent, name string) string {
	if len(p) == 0 || name == "" {
		return parent
	}
	path := parent + "." + brackets.Replace(fold(name))
	longest := slices.MaxFunc(p, func(a, b string) int { return len(a) - len(b) })
	return path[max(0, len(path)-len(longest)):]
}

func (p paths) hold(path string) bool {
	return slices.ContainsFunc(p, func(entry string) bool { return strings.HasSuffix(path, entry) })
}

// names reports whether an entry is this name alone.
func (p paths) names(name string) bool { return len(p) > 0 && p.hold(p.below("", name)) }

// Reaches reports whether the value at a path, or a part of it, is hidden only because it lies there.
func Reaches(redact, steps []string) bool {
	p, at, last := pathsOf(redact), "", ""
	for _, step := range steps {
		if p.hold(p.below(at, step)) {
			return true
		}
		if !position.MatchString(step) {
			at, last = p.below(at, step), step
		}
	}
	// A bare name needs no such care: it is found again wherever the value goes.
	leadsInto := func(entry string) bool { return last == "" || strings.Contains(entry, "."+fold(last)+".") }
	return secrecyOf(last) == secret || slices.ContainsFunc(p, leadsInto)
}
