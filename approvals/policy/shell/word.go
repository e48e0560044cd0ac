package shell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// gap stands in a word for text that only running the line would tell. No line may hold it.
const gap = "\x00"

// word is a word after the shell has expanded it, as far as that can be known.
type word struct {
	text string
	// shown is the text, or if inexact is set the word as it was written.
	shown   string
	inexact bool
	// pattern is set if it stands for the files that it matches, where ** is any depth.
	pattern bool
	// splits is set if a gap in it may turn into further words.
	splits bool
	// id is set if the text starts with a gap that holds an id.
	id idForm
}

func plain(text string) word { return word{text: text, shown: text} }

func (w word) known() bool { return !strings.Contains(w.text, gap) }

// mayBeFlag reports whether running the line could make an option of the word.
func (w word) mayBeFlag() bool { return w.splits || strings.HasPrefix(w.text, gap) && w.id == noID }

// isID reports whether the word is an id and nothing more.
func (w word) isID() bool { return !w.splits && (w.id == wholeID || w.id == idOrEmpty) }

// isList reports whether the word stands for each of any number of files or ids.
func (w word) isList() bool { return w.pattern || w.text == aNumber }

// part gives a piece of the word, such as a flag's value.
func (w word) part(text string) word {
	if w.text = text; !w.inexact {
		w.shown = text
	}
	return w
}

func source(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // it is only shown
	return text.String()
}

var (
	escaped         = regexp.MustCompile(`(?s)\\(.)`)
	quotedEscaped   = regexp.MustCompile("\\\\([\\\\$`\"])")
	documentEscaped = regexp.MustCompile("\\\\([\\\\$`])")
	filePattern     = regexp.MustCompile(`[*?]|\[.*\]`)
	// expands finds, in the unquoted characters of a word, a file pattern, a
	// variable, a home directory, zsh's =command, or braces that multiply it.
	expands = regexp.MustCompile(`[*?$]|\[.*\]|(^|[=:])~|^=.|\{.*(,|\.\.).*\}`)
	// subscript is text such as a[$(b)]. Bash runs b wherever that is used as a number or a name.
	subscript = regexp.MustCompile("^\\S*\\w\\[[^]]*(\\$\\(|`)")
	// homeOrCommand finds a home directory, at the start of a word or of its value, or zsh's =command.
	homeOrCommand = regexp.MustCompile(`^(\w+=)?~|^=[A-Za-z]`)
)

func unescape(text string, escapes *regexp.Regexp, with string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return escapes.ReplaceAllString(text, with)
}

// literal returns a word without its quoting, if it stands for itself.
func literal(w *syntax.Word) (string, bool) {
	const quoted = "_"
	var text, bare strings.Builder
	for _, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, escaped, "$1"))
			bare.WriteString(unescape(part.Value, escaped, quoted))
			continue
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			if part.Dollar {
				return "", false
			}
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok || strings.Contains(unescape(lit.Value, escaped, quoted), "$") {
					return "", false
				}
				text.WriteString(unescape(lit.Value, quotedEscaped, "$1"))
			}
		default:
			return "", false
		}
		bare.WriteString(quoted)
	}
	return text.String(), !strings.ContainsAny(bare.String(), "*?$[~={") || !expands.MatchString(bare.String())
}

// expandAll gives the words that a command receives, and judges the commands within them.
func (r *reader) expandAll(written []*syntax.Word, s *state) (words []word) {
	for _, w := range written {
		braces := 0
		for _, part := range w.Parts {
			if lit, ok := part.(*syntax.Lit); ok {
				braces += strings.Count(lit.Value, "{")
			}
		}
		if braces > maxBraces {
			r.Err = errTooInvolved
		}
		braced := &syntax.Word{Parts: slices.Clone(w.Parts)}
		if braces == 0 || r.Err != nil || !syntax.SplitBraces(braced) {
			words = append(words, r.expand(w, s, true)...)
			continue
		}
		for each, err := range expand.BracesSeq(nil, braced) {
			if err != nil {
				r.Err = errTooInvolved
			}
			if !r.spend(braces*8 + len(w.Parts)) {
				break
			}
			words = append(words, r.expand(each, s, true)...)
		}
	}
	return words
}

// expandWhole expands a word where the shell does not split it, as in an assignment.
func (r *reader) expandWhole(w *syntax.Word, s *state) word {
	if w == nil {
		return word{}
	}
	return r.expand(w, s, false)[0]
}

func (r *reader) expand(w *syntax.Word, s *state, split bool) []word {
	var words []word
	var current word
	started := !split // a word that is only an empty variable vanishes
	add := func(value word) {
		if current.text == "" {
			current.id = value.id
		} else if value.text != "" {
			current.id = current.id.followed()
		}
		if r.spend(len(current.text)/256 + len(value.text)/256) {
			current.text += value.text
		}
		current.pattern, current.splits, started = current.pattern || value.pattern, current.splits || value.splits, true
	}
	bare := "" // the characters that are not quoted
	for i, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := unescape(part.Value, escaped, "$1")
			if i == 0 && homeOrCommand.MatchString(part.Value) {
				text = withHome(text, *s)
			}
			add(word{text: text})
			bare += unescape(part.Value, escaped, "_")
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar && strings.Contains(text, `\`) {
				text = gap
			}
			add(word{text: text})
		case *syntax.DblQuoted:
			started = true
			for _, inner := range part.Parts {
				add(r.quoted(inner, quotedEscaped, s))
			}
		default:
			value := r.substitute(part, s)
			if !split || !value.known() || value.pattern {
				value.splits = split && (!value.known() && value.id != wholeID || strings.ContainsAny(value.text, blanks))
				add(value)
				continue
			}
			for n, field := range blank.Split(value.text, -1) {
				if n > 0 && started {
					words, current, started = append(words, current), word{}, false
				}
				if field != "" {
					add(word{text: field, pattern: filePattern.MatchString(field)})
				}
			}
		}
	}
	current.pattern = current.pattern || split && strings.ContainsAny(bare, "*?[") && filePattern.MatchString(bare)
	if started {
		words = append(words, current)
	}
	r.spend(len(words))
	for i := range words {
		each := &words[i]
		if each.shown, each.inexact = each.text, each.pattern || hasStandIn(each.text); each.inexact {
			if text, _ := literal(w); text != "" {
				each.shown = text
			} else {
				each.shown = source(w)
				r.spend(len(each.shown) / 256)
			}
		}
		if strings.Contains(each.text, "[") && subscript.MatchString(each.text) {
			r.hide(each.shown, "holds a command that the shell may run")
		}
	}
	return words
}

// standIns are the texts that take the place of a value which is not known exactly.
var standIns = []string{gap, aNumber, home, elsewhere, unnamedDir}

func hasStandIn(text string) bool {
	return slices.ContainsFunc(standIns, func(standIn string) bool { return strings.Contains(text, standIn) })
}

const blanks = " \t\n"

var blank = regexp.MustCompile("[" + blanks + "]+")

// withHome expands the start of a word that matches homeOrCommand.
func withHome(text string, s state) string {
	before, after, _ := strings.Cut(text, "~")
	if text[0] == '=' || after != "" && after[0] != '/' || s.variables["HOME"].text == "" {
		return gap + text
	}
	return before + s.variables["HOME"].text + after
}

// quoted expands a part of a word in double quotes, or of a here-document.
func (r *reader) quoted(part syntax.WordPart, escapes *regexp.Regexp, s *state) word {
	if lit, ok := part.(*syntax.Lit); ok {
		return word{text: unescape(lit.Value, escapes, "$1")}
	}
	return r.substitute(part, s)
}

// document gives the text of a here-document.
func (r *reader) document(to *syntax.Redirect, s *state) word {
	if to.Hdoc == nil {
		return word{}
	}
	if delimiter := to.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return word{text: to.Hdoc.Lit()}
	}
	var text strings.Builder
	for _, part := range to.Hdoc.Parts {
		if value := r.quoted(part, documentEscaped, s); value.pattern || !r.spend(len(value.text)/256) {
			text.WriteString(gap)
		} else {
			text.WriteString(value.text)
		}
	}
	return word{text: text.String()}
}

// substitute gives the value of a variable or a substitution.
func (r *reader) substitute(part syntax.WordPart, s *state) word {
	switch part := part.(type) {
	case *syntax.ParamExp:
		return r.variable(part, s)
	case *syntax.CmdSubst:
		inner := *s
		inner.input, s.input = nil, nil
		if part.TempFile || part.ReplyVar {
			r.note(Unknown, "${ …; }", "")
		}
		if output := r.statements(part.Stmts, inner).output; output != nil {
			return word{text: strings.TrimRight(output.text, "\n"), pattern: output.pattern}
		}
	case *syntax.ProcSubst:
		inner := *s
		inner.input = nil
		r.statements(part.Stmts, inner)
		return word{text: "/dev/stdin"}
	case *syntax.ArithmExp:
		r.calculate(part, s)
		return word{text: aNumber}
	default:
		r.hide(source(part), "is a pattern that can run commands")
	}
	return word{text: gap}
}

// aNumber stands for a number or an id. Whichever it is, it is no flag and no other file.
const aNumber = "90071992547409"

func (r *reader) variable(p *syntax.ParamExp, s *state) word {
	if p.Param == nil || p.Excl || p.Exp != nil && p.Exp.Op == syntax.OtherParamOps {
		r.hide(source(p), "")
		r.expandWithin(p, s)
		return word{text: gap}
	}
	name := p.Param.Value
	value, set := s.variables[name]
	if (!set || !value.known()) && matchesAny(r.Variables.Secret, strings.ToUpper(name)) {
		r.note(Secret, "$"+name, "may hold a credential")
	}
	if _, changed := s.variables["IFS"]; changed {
		value.id = noID // it may be split at a digit
	}
	if piece, ok := pieceOf(value, p); set && ok {
		return piece
	}
	if p.Index != nil || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		r.expandWithin(p, s)
		if p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull) {
			*s = r.assign(name, word{text: gap}, *s)
		}
		return word{text: gap, splits: p.Index != nil || name == "@"}
	}
	switch {
	case p.Length || slices.Contains([]string{"?", "$", "!", "#", "RANDOM"}, name):
		return word{text: aNumber}
	case set:
		return word{text: value.text, pattern: value.pattern, id: value.id}
	case name == "PWD" && len(s.dirs) == 1:
		return word{text: s.dirs[0]}
	}
	return word{text: gap, splits: name == "@"}
}

// pieceOf gives ${x:1:2}, ${x#a} or ${x%a}, where the value is known and the rest is literal.
func pieceOf(value word, p *syntax.ParamExp) (piece word, ok bool) {
	if p.Index != nil || p.Length || value.pattern {
		return word{}, false
	}
	if p.Slice != nil {
		start, hasStart := count(p.Slice.Offset)
		length, hasLength := count(p.Slice.Length)
		if p.Slice.Length == nil {
			length, hasLength = len(value.text), true
		}
		// The locale decides what a character is, beyond ASCII.
		isASCII := utf8.RuneCountInString(value.text) == len(value.text)
		rest := value.text[min(start, len(value.text)):]
		return word{text: rest[:min(length, len(rest))]}, hasStart && hasLength && isASCII && !hasStandIn(value.text)
	}
	if p.Exp == nil || p.Exp.Word == nil {
		return word{}, false
	}
	end, ok := literal(p.Exp.Word)
	if !ok || !plainEnd.MatchString(end) {
		return word{}, false
	}
	switch p.Exp.Op {
	case syntax.RemSmallPrefix, syntax.RemLargePrefix:
		if end == "#" && value.isID() {
			return word{text: gap, id: value.id}, true
		}
		return word{text: strings.TrimPrefix(value.text, end)}, !hasStandIn(value.text)
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		return word{text: strings.TrimSuffix(value.text, end)}, !hasStandIn(value.text)
	default:
		return word{}, false
	}
}

// plainEnd matches text that no shell takes for a pattern.
var plainEnd = regexp.MustCompile(`^[\w#./:-]+$`)

// count reads a decimal number that is not negative. With a leading zero it would be octal.
func count(number syntax.ArithmExpr) (int, bool) {
	w, ok := number.(*syntax.Word)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseUint(w.Lit(), 10, 16)
	return int(n), err == nil && (n == 0 || w.Lit()[0] != '0')
}

// expandWithin judges the words and statements in a piece of syntax whose value does not matter.
func (r *reader) expandWithin(root syntax.Node, s *state) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Word:
			r.expandWhole(node, s)
		case *syntax.Stmt:
			r.statement(node, *s)
		case *syntax.BinaryArithm, *syntax.UnaryArithm:
			r.calculate(node, s)
		default:
			return true
		}
		return false
	})
}

// calculate judges arithmetic, which may assign to any name in it.
func (r *reader) calculate(root syntax.Node, s *state) {
	syntax.Walk(root, func(node syntax.Node) bool {
		w, ok := node.(*syntax.Word)
		if ok {
			if name, _, _ := strings.Cut(r.expandWhole(w, s).text, "="); syntax.ValidName(name) {
				*s = r.assign(name, word{text: gap}, *s)
			}
		}
		return !ok && r.Err == nil
	})
}
