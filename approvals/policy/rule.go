package policy

import (
	"slices"
	"strings"
)

// Rule gives its Gate to the calls that it matches.
type Rule struct {
	// Tools, Agents and Servers hold patterns, in which * stands for any run of
	// characters and all else for itself. An empty list matches every name.
	Tools, Agents, Servers []string
	When                   *Condition // nil: always
	Gate                   Gate
}

// Covers reports whether r certainly matches every call that other matches.
// It does not reason about conditions, beyond seeing that two are the same.
func (r Rule) Covers(other Rule) bool {
	return (r.When == nil || r.When.String() == other.When.String()) &&
		covers(r.Tools, other.Tools) && covers(r.Agents, other.Agents) && covers(r.Servers, other.Servers)
}

func (r Rule) selects(call Call) bool {
	return anyMatch(r.Tools, call.Tool) && anyMatch(r.Agents, call.Agent) && anyMatch(r.Servers, call.Server)
}

// covers matches the narrow patterns as if they were names: a star in one can
// only be taken up by a star in the wide pattern, which would take anything.
func covers(wide, narrow []string) bool {
	if len(narrow) == 0 {
		return anyMatch(wide, "*")
	}
	return !slices.ContainsFunc(narrow, func(pattern string) bool { return !anyMatch(wide, pattern) })
}

func anyMatch(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

// match is not path.Match, whose star stops at a slash.
func match(pattern, name string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return name == prefix
	}
	name, found := strings.CutPrefix(name, prefix)
	for found {
		var part string
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}
