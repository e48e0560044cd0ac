package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// idForm is what is known of a text that holds an id: digits or a commit's hash, perhaps after a #.
// An id is no flag and no subcommand. It is still a gap, since digits can name a file or carry data.
type idForm int

const (
	noID      idForm = iota
	wholeID          // an id and nothing else
	idOrEmpty        // the same, but it may have no digits
	idFirst          // an id and then any text, which in a line comes after a space
)

// followed gives the form of a text once more is added to it.
func (f idForm) followed() idForm {
	if f == wholeID || f == idFirst {
		return idFirst
	}
	return noID
}

// These match whole commands, with a tab between words. Any other flag could change what is printed.
var (
	logOfHashes = regexp.MustCompile(`^git\tlog` + logSelection +
		`\t(--oneline|--(format|pretty)=(t?format:)?%[hH]( (%s|%[ac][nes]| )*)?)` + logSelection + `$`)
	grepOfDigits    = regexp.MustCompile(`^grep\t(-(oE|Eo|o\t-E|E\t-o)\t#?\[0-9\]|-(oP|Po|o\t-P|P\t-o)\t#?(\[0-9\]|\\d))\+$`)
	grepOfAnyDigits = regexp.MustCompile(`^grep\t-(o[EP]?|[EP]o)\t#?\[0-9\]\*$`)
	firstField      = regexp.MustCompile(`^(cut\t-d\t? \t-f\t?1|awk\t\{ ?print \$1 ?\})$`)
	keepsIDs        = regexp.MustCompile(`^(sort(\t-[nru]+)*|uniq|(head|tail)(\t-(n\t?)?\d+)?|sed\ts/\^?#//g?|tr\t-d\t#)$`)
	// ignoresInput matches the start of a command that reads no input, unless it is given --stdin.
	ignoresInput = regexp.MustCompile(`^(echo|printf|test|\[|true|false|:|sleep|break|continue|git\t(log|show|diff)|gh\t(pr|issue|run)\t(view|diff|checks))\t`)
	readsLine    = regexp.MustCompile(`^read(?:\t-r)?\t([a-z]\w*)((?:\t\w+)*)$`)
)

const logSelection = `(\t(\w[^\t]*|-(n\t?)?\d+|--(all|reverse|merges|no-merges|first-parent)|--(max-count|author|grep|since|until)=[^\t]*))*`

// literalCommand gives a simple command's words with tabs between, or nothing unless they are all there is to it.
func literalCommand(statement *syntax.Stmt) string {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns)+len(statement.Redirs) > 0 || statement.Negated || statement.Background {
		return ""
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		if words[i], ok = literal(arg); !ok || strings.Contains(words[i], "\t") {
			return ""
		}
	}
	return strings.Join(words, "\t")
}

// printedIDs gives the form of every line that a pipeline prints.
func printedIDs(statement *syntax.Stmt) idForm {
	var before *syntax.Stmt
	if pipe, ok := statement.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe && len(statement.Redirs) == 0 {
		before, statement = pipe.X, pipe.Y
	}
	switch command := literalCommand(statement); {
	case logOfHashes.MatchString(command):
		return idFirst
	case grepOfDigits.MatchString(command):
		return wholeID
	case grepOfAnyDigits.MatchString(command):
		return idOrEmpty
	case before != nil && keepsIDs.MatchString(command):
		return printedIDs(before)
	case before != nil && firstField.MatchString(command):
		form := printedIDs(before)
		if form == idFirst {
			return wholeID
		}
		return form
	}
	return noID
}

// listedIDs gives the form of the items in for x in $(pipeline).
func listedIDs(items []*syntax.Word) idForm {
	if len(items) == 1 && len(items[0].Parts) == 1 {
		if inner, ok := items[0].Parts[0].(*syntax.CmdSubst); ok && len(inner.Stmts) == 1 {
			if form := printedIDs(inner.Stmts[0]); form != idFirst {
				return form
			}
		}
	}
	return noID
}

// loopID is the variable in which each round of a while loop gets an id.
type loopID struct {
	name string
	form idForm
}

// pipedID finds that variable in pipeline | while read x.
func pipedID(pipe *syntax.BinaryCmd) loopID {
	loop, ok := pipe.Y.Cmd.(*syntax.WhileClause)
	if !ok || pipe.Op != syntax.Pipe || len(pipe.Y.Redirs) > 0 || loop.Until || len(loop.Cond) != 1 {
		return loopID{}
	}
	names := readsLine.FindStringSubmatch(literalCommand(loop.Cond[0]))
	if names == nil || slices.Contains(strings.Fields(names[2]), names[1]) {
		return loopID{}
	}
	id := loopID{names[1], printedIDs(pipe.X)}
	if slices.ContainsFunc(loop.Do, mayReadInput) {
		// The next round may begin in the middle of a line, or at its end.
		if id.form == idFirst || id.form == noID {
			return loopID{}
		}
		id.form = idOrEmpty
	}
	if id.form == idFirst && names[2] != "" {
		id.form = wholeID
	}
	return id
}

func mayReadInput(statement *syntax.Stmt) bool {
	for node := range syntax.Preorder(statement) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			start := ""
			for _, arg := range call.Args[:min(len(call.Args), 3)] {
				start += arg.Lit() + "\t"
			}
			if !ignoresInput.MatchString(start) {
				return true
			}
		}
	}
	return false
}

// whileLoop reads a while or until loop.
func (r *reader) whileLoop(c *syntax.WhileClause, s state) state {
	rounds := func(id loopID) state {
		return r.repeat(s, func(s state) state {
			tested := r.statements(c.Cond, s).either()
			inner := tested
			if id.form != noID {
				inner = inner.with(id.name, word{text: gap, id: id.form})
			}
			return r.statements(c.Do, inner).either().or(tested)
		})
	}
	id := r.loopIDs[c]
	after := rounds(id)
	// The flag may come from a variable, so only reading the body shows it.
	if id.form != noID && slices.ContainsFunc(r.Commands, func(c Command) bool { return slices.Contains(c.Words, "--stdin") }) {
		return rounds(loopID{})
	}
	return after
}
