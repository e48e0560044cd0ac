package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// verbatim reads text in which ${ means nothing.
func (v value) verbatim() (string, bool) {
	switch {
	case v.absent():
	case v.tagged():
		v.fail("YAML takes a leading ! for a tag and drops it; put the whole value in quotes")
	case v.null():
		v.fail("has no value; give it one (in quotes, if it starts with #), or remove it")
	case v.node.Kind == yaml.MappingNode:
		v.fail("expected one value; put it in quotes if it starts with { or holds a colon")
	case v.node.Kind != yaml.ScalarNode:
		v.fail("expected one value, not a list; put it in quotes if it starts with [")
	default:
		return v.node.Value, true
	}
	return "", false
}

var leadingTag = regexp.MustCompile(`^(&\S+\s+)?!([^!]|$)`)

// tagged looks at the source too, since the parser keeps no trace of a lone "!".
func (v value) tagged() bool {
	if v.node.Style&yaml.TaggedStyle != 0 {
		return v.node.Tag != "!!str"
	}
	return leadingTag.MatchString(v.source())
}

// source returns the value's first line, from where the value starts.
func (v value) source() string {
	if v.node.Line > len(v.parser.lines) {
		return ""
	}
	line := []rune(v.parser.lines[v.node.Line-1])
	return string(line[min(v.node.Column-1, len(line)):])
}

// text reads a value that is not blank, with its variables filled in.
func (v value) text() (string, bool) {
	text, ok := v.verbatim()
	if ok {
		text, ok = v.expand(text, false)
	}
	if text = strings.TrimSpace(text); ok && text == "" {
		v.fail("is blank; give it a value, or remove it")
	}
	return text, ok && text != ""
}

// secret reads a value that only a running service needs.
func (v value) secret() string {
	text, _ := v.verbatim()
	text, _ = v.expand(text, true)
	return text
}

// written is the value for a message: as in the file, with no variable filled in.
func (v value) written() string { return strconv.Quote(v.node.Value) }

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)

func (v value) expand(text string, secret bool) (string, bool) {
	before := len(v.parser.problems)
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		found := variable.FindStringSubmatch(reference)
		name, fallback := found[1], found[2]
		if reference == "$${" {
			return "${"
		}
		if name == "" {
			v.fail("write a variable as ${NAME} or ${NAME:-fallback}, and a literal ${ as $${")
			return reference
		}
		setting, err := v.parser.variable(name, secret)
		switch {
		case setting != "":
			return setting
		case err == nil && fallback != "":
			return strings.TrimPrefix(fallback, ":-")
		case secret && v.parser.offline:
		case err != nil:
			v.fail("%s", err)
		default:
			v.fail("${%s} is not set; set it in the environment or in .env", name)
		}
		return reference
	})
	return text, len(v.parser.problems) == before
}

// oneLine makes each run of white space, non-breaking spaces included, one plain space.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// choose reads one of a fixed set of words, in any letter case.
func choose[T ~string](v value, fallback T, choices ...T) T {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	word := T(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(oneLine(text))))
	if slices.Contains(choices, word) {
		return word
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	v.fail("%s is not known; %s", v.written(), suggest(text, names))
	return fallback
}

func (v value) boolean(fallback bool) bool {
	text, ok := v.text()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if ok {
		v.fail("%s is not true or false", v.written())
	}
	return fallback
}

// count reads a positive whole number. A leading zero does not make it octal.
func (v value) count(fallback int) int {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
	if err != nil || n < 1 {
		v.fail("%s is not a whole number from 1 up; write it in digits alone", v.written())
		return fallback
	}
	return int(n)
}
