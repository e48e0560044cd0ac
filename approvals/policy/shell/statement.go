package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// state is what is known of the shell at one point of a line. It is never changed in place.
type state struct {
	// dirs are the directories that it may be in. There are several after a cd that may have failed.
	dirs      []string
	variables map[string]word
	// input is what comes on standard input, or nil if that is not known.
	input *word
}

const maxDirs = 8

// or gives what holds whichever of two ways the line has gone.
func (s state) or(other state) state {
	if !slices.Equal(s.dirs, other.dirs) {
		s.dirs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.dirs, other.dirs))))
		if len(s.dirs) > maxDirs || slices.Contains(s.dirs, gap) {
			s.dirs = []string{gap}
		}
	}
	if !maps.Equal(s.variables, other.variables) {
		s.variables = maps.Clone(s.variables)
		maps.DeleteFunc(s.variables, func(name string, value word) bool { return other.variables[name] != value })
	}
	return s
}

func (s state) same(other state) bool {
	return slices.Equal(s.dirs, other.dirs) && maps.Equal(s.variables, other.variables)
}

func (s state) with(name string, value word) state {
	s.variables = maps.Clone(s.variables)
	s.variables[name] = value
	return s
}

// result is the state after a command, if it succeeds and if it fails.
type result struct {
	ok, failed state
	// output is what it prints, or nil if that is not known.
	output *word
}

func leaves(s state) result { return result{ok: s, failed: s} }

func (r result) either() state { return r.ok.or(r.failed) }

func (r *reader) statements(list []*syntax.Stmt, s state) result {
	last := leaves(s)
	for _, statement := range list {
		last = r.statement(statement, last.either())
	}
	if len(list) > 1 {
		last.output = nil
	}
	return last
}

func (r *reader) statement(statement *syntax.Stmt, before state) result {
	r.depth++
	defer func() { r.depth-- }()
	if !r.spend(1 + len(before.variables)/8) {
		return leaves(before)
	}
	s := before
	for _, redirect := range statement.Redirs {
		r.redirect(redirect, &s)
	}
	after := r.compound(statement.Cmd, s)
	// The command may have used up its input.
	after.ok.input, after.failed.input = nil, nil
	if statement.Negated {
		after.ok, after.failed = after.failed, after.ok
	}
	if slices.ContainsFunc(statement.Redirs, func(to *syntax.Redirect) bool {
		return to.Op != syntax.Hdoc && to.Op != syntax.DashHdoc && (to.Op != syntax.RdrOut || to.N == nil || to.N.Value != "2")
	}) {
		after.output, after.failed = nil, after.failed.or(before) // a redirection that fails skips the command
	}
	if statement.Background {
		return leaves(before)
	}
	return after
}

func (r *reader) compound(command syntax.Command, s state) result {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return r.call(c, s)
	case *syntax.BinaryCmd:
		return r.binary(c, s)
	case *syntax.Block:
		return r.statements(c.Stmts, s)
	case *syntax.Subshell:
		r.statements(c.Stmts, s)
	case *syntax.IfClause:
		test := r.statements(c.Cond, s)
		otherwise := test.failed
		then := r.statements(c.Then, test.ok).either()
		if c.Else != nil {
			otherwise = r.compound(c.Else, otherwise).either()
		}
		s = then.or(otherwise)
	case *syntax.CaseClause:
		r.expandWithin(c.Word, &s)
		for _, item := range c.Items {
			for _, pattern := range item.Patterns {
				r.expandWithin(pattern, &s)
			}
			s = s.or(r.statements(item.Stmts, s).either())
		}
	case *syntax.WhileClause:
		s = r.whileLoop(c, s)
	case *syntax.ForClause:
		s = r.forLoop(c, s)
	case *syntax.DeclClause:
		s = r.declare(c, s)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return r.statement(c.Stmt, s)
		}
	case *syntax.TestClause:
		r.expandWithin(c, &s)
	case *syntax.ArithmCmd, *syntax.LetClause:
		r.calculate(c, &s)
	case *syntax.FuncDecl:
		r.note(Unknown, source(c.Name)+"()", "defines a function, which can take the place of any program")
		r.statement(c.Body, s)
	default:
		r.note(Unknown, "", "uses shell syntax that Gatepost does not follow")
		r.expandWithin(c, &s)
	}
	return leaves(s)
}

func (r *reader) binary(c *syntax.BinaryCmd, s state) result {
	r.depth-- // the parser nests a long list, which is not deep to its author
	first := r.statement(c.X, s)
	r.depth++
	switch c.Op {
	case syntax.AndStmt:
		second := r.statement(c.Y, first.ok)
		return result{ok: second.ok, failed: second.failed.or(first.failed)}
	case syntax.OrStmt:
		second := r.statement(c.Y, first.failed)
		if call, ok := c.Y.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "exit" && len(c.Y.Redirs) == 0 {
			return leaves(first.ok)
		}
		return result{ok: second.ok.or(first.ok), failed: second.failed}
	default:
		piped := s
		piped.input = first.output
		if id := pipedID(c); id.form != noID && r.Err == nil {
			r.loopIDs[c.Y.Cmd] = id
		}
		second := r.statement(c.Y, piped)
		s = s.or(second.either()) // zsh runs the end of a pipe in the shell itself
		return result{s, s, second.output}
	}
}

// repeat reads a loop's body until another round could start from no new state.
func (r *reader) repeat(s state, body func(state) state) state {
	if s.input != nil && !s.input.isList() {
		s.input = nil // each round gets another piece of it
	}
	for r.spend(1) {
		next := s.or(body(s))
		if r.jumps != nil {
			next = next.or(*r.jumps)
		}
		if next.same(s) {
			break
		}
		s = next
	}
	return s
}

func (r *reader) forLoop(c *syntax.ForClause, s state) state {
	list, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		r.calculate(c.Loop, &s)
		return r.repeat(s, func(s state) state { return r.statements(c.Do, s).either() })
	}
	items := r.expandAll(list.Items, &s)
	if len(items) == 0 || c.Select {
		items = []word{{text: gap}}
	} else if form := listedIDs(list.Items); form != noID && items[0].text == gap {
		items = []word{{text: gap, id: form}}
	}
	return r.repeat(s, func(s state) state {
		for _, item := range items {
			if item.splits {
				item = word{text: gap}
			}
			s = s.or(r.statements(c.Do, r.assign(list.Name.Value, item, s)).either())
		}
		return s
	})
}

func (r *reader) call(c *syntax.CallExpr, s state) result {
	words := r.expandAll(c.Args, &s)
	if len(words) == 0 {
		for _, assignment := range c.Assigns {
			value := r.valueOf(assignment, &s)
			s = r.assign(assignment.Name.Value, value, s)
		}
		return leaves(s)
	}
	for _, assignment := range c.Assigns {
		value := r.valueOf(assignment, &s)
		r.export(assignment.Name.Value, value, s)
		s = s.with(assignment.Name.Value, word{text: gap}) // shells differ on whether it lasts
	}
	return r.run(words, s)
}

func (r *reader) valueOf(assignment *syntax.Assign, s *state) word {
	if assignment.Append || assignment.Naked || assignment.Index != nil || assignment.Array != nil {
		r.expandWithin(assignment, s)
		return word{text: gap}
	}
	return r.expandWhole(assignment.Value, s)
}

// declare reads export, local and the like.
func (r *reader) declare(c *syntax.DeclClause, s state) state {
	keyword := c.Variant.Value
	words := []word{plain(keyword)}
	if !slices.ContainsFunc(c.Args, func(a *syntax.Assign) bool { return a.Name != nil }) {
		r.note(Secret, keyword, "prints the environment, which may hold credentials")
	}
	for _, assignment := range c.Args {
		value := r.valueOf(assignment, &s)
		words = append(words, word{shown: source(assignment), inexact: !value.known()})
		if assignment.Name == nil || keyword == "nameref" { // an option can export a name, or make it stand for another
			r.note(Unknown, keyword+" "+source(assignment), "")
			continue
		}
		if keyword == "export" {
			r.export(assignment.Name.Value, value, s)
		} else {
			value = word{text: gap} // local fails outside a function, and readonly defeats later assignments
			if keyword != "local" {
				r.note(Unknown, keyword, "")
			}
		}
		s = r.assign(assignment.Name.Value, value, s)
	}
	r.list(words)
	return s
}

const changesPrograms = "sets a variable that can change what programs do"

// assign sets a variable of the shell. Programs see it only if it was already exported.
func (r *reader) assign(name string, value word, s state) state {
	if !syntax.ValidName(name) || matchesAny(r.Variables.Powerful, name) {
		r.note(Unknown, name+"=", changesPrograms)
	}
	return s.with(name, value)
}

// export judges a variable that a program is given.
func (r *reader) export(name string, value word, s state) {
	for kind, names := range r.Variables.Harmless {
		if matchesAny(names, name) {
			r.judge(kind, name+"=", value, s)
			return
		}
	}
	r.assign(name, value, s)
	r.judge("plain_value", name+"=", value, s)
}

func (r *reader) redirect(to *syntax.Redirect, s *state) {
	if to.N != nil && strings.HasPrefix(to.N.Value, "{") {
		*s = r.assign(strings.Trim(to.N.Value, "{}"), word{text: gap}, *s)
	}
	var text word
	switch to.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		text = r.document(to, s)
	case syntax.WordHdoc:
		text = r.expandWhole(to.Word, s)
	default:
		for _, file := range r.expandAll([]*syntax.Word{to.Word}, s) {
			part := to.Op.String() + " " + file.shown
			switch isDescriptor := strings.Trim(file.text, "0123456789-") == ""; {
			case to.Op == syntax.DplIn || to.Op == syntax.RdrIn:
				s.input = nil
				r.read(part, file, *s, false)
			case to.Op == syntax.RdrInOut:
				s.input = nil
				fallthrough
			case to.Op != syntax.DplOut || !isDescriptor:
				r.write(part, file, *s)
			}
		}
		return
	}
	if s.input = nil; to.N == nil {
		s.input = &text
	}
}
