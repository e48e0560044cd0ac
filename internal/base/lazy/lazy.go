// Package lazy compiles a package's regular expressions when they are first used.
// A coding agent starts this program twice for each tool call, and uses almost none of them.
package lazy

import (
	"regexp"
	"sync"
)

// Pattern has those methods of [regexp.Regexp] that we use.
type Pattern struct{ compiled func() *regexp.Regexp }

var patterns []*Pattern

// Regexp stands in for [regexp.MustCompile] in a package's variables, and nowhere else.
func Regexp(expression string) *Pattern {
	p := &Pattern{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
	patterns = append(patterns, p)
	return p
}

// CompileAll panics if any expression in the program is bad, and returns how many there are.
func CompileAll() int {
	for _, p := range patterns {
		p.compiled()
	}
	return len(patterns)
}

// Match is [regexp.Regexp.Match].
func (p *Pattern) Match(text []byte) bool { return p.compiled().Match(text) }

// MatchString is [regexp.Regexp.MatchString].
func (p *Pattern) MatchString(text string) bool { return p.compiled().MatchString(text) }

// Find is [regexp.Regexp.Find].
func (p *Pattern) Find(text []byte) []byte { return p.compiled().Find(text) }

// FindString is [regexp.Regexp.FindString].
func (p *Pattern) FindString(text string) string { return p.compiled().FindString(text) }

// FindStringIndex is [regexp.Regexp.FindStringIndex].
func (p *Pattern) FindStringIndex(text string) []int { return p.compiled().FindStringIndex(text) }

// FindStringSubmatch is [regexp.Regexp.FindStringSubmatch].
func (p *Pattern) FindStringSubmatch(text string) []string {
	return p.compiled().FindStringSubmatch(text)
}

// FindAllIndex is [regexp.Regexp.FindAllIndex].
func (p *Pattern) FindAllIndex(text []byte, n int) [][]int { return p.compiled().FindAllIndex(text, n) }

// FindAllSubmatch is [regexp.Regexp.FindAllSubmatch].
func (p *Pattern) FindAllSubmatch(text []byte, n int) [][][]byte {
	return p.compiled().FindAllSubmatch(text, n)
}

// FindAllString is [regexp.Regexp.FindAllString].
func (p *Pattern) FindAllString(text string, n int) []string {
	return p.compiled().FindAllString(text, n)
}

// FindAllStringIndex is [regexp.Regexp.FindAllStringIndex].
func (p *Pattern) FindAllStringIndex(text string, n int) [][]int {
	return p.compiled().FindAllStringIndex(text, n)
}

// FindAllStringSubmatch is [regexp.Regexp.FindAllStringSubmatch].
func (p *Pattern) FindAllStringSubmatch(text string, n int) [][]string {
	return p.compiled().FindAllStringSubmatch(text, n)
}

// FindAllStringSubmatchIndex is [regexp.Regexp.FindAllStringSubmatchIndex].
func (p *Pattern) FindAllStringSubmatchIndex(text string, n int) [][]int {
	return p.compiled().FindAllStringSubmatchIndex(text, n)
}

// ReplaceAllString is [regexp.Regexp.ReplaceAllString].
func (p *Pattern) ReplaceAllString(text, with string) string {
	return p.compiled().ReplaceAllString(text, with)
}

// ReplaceAllStringFunc is [regexp.Regexp.ReplaceAllStringFunc].
func (p *Pattern) ReplaceAllStringFunc(text string, with func(string) string) string {
	return p.compiled().ReplaceAllStringFunc(text, with)
}

// Split is [regexp.Regexp.Split].
func (p *Pattern) Split(text string, n int) []string { return p.compiled().Split(text, n) }
