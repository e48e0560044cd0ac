package policy

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A condition sees the same requester whether the call named them by id or by
// email. The variable requester is their email, or their id if they have none,
// and useBothNames brings in these two where the id counts as well.
const (
	personVariable = "@person"
	idVariable     = "@id"
)

var textTests = []string{overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches}

// person equals each of the requester's names.
type person struct {
	types.String        // as the call gave it
	alias        string // as in Call.Aliases
}

func unknownName() ref.Val {
	return fail("needs the requester's other name, their id or email, which could not be looked up in Slack")
}

// name gives the person's email or their id, or else the only name that they have.
func (p person) name(email bool) ref.Val {
	name := string(p.String)
	if name != "" && Member(name).IsEmail() != email {
		if name = p.alias; name == "" {
			return unknownName()
		}
	}
	if Member(name).IsEmail() {
		name = strings.ToLower(name)
	}
	return types.String(name)
}

func (p person) is(other ref.Val) ref.Val {
	text, ok := other.(types.String)
	if !ok {
		return equal(p.String, other)
	}
	if text == "" {
		return types.Bool(p.String == "")
	}
	email := Member(text).IsEmail()
	if email {
		text = types.String(strings.ToLower(string(text)))
	}
	return equal(p.name(email), text)
}

// useBothNames rewrites a comparison with the requester, or a test of its text,
// to hold if it does for either name.
func useBothNames(e ast.Expr, factory ast.ExprFactory, newID func() int64) {
	isRequester := func(e ast.Expr) bool { return e.AsIdent() == "requester" }
	call := e.AsCall()
	function, operands := call.FunctionName(), call.Args()
	switch {
	case function == operators.Equals || function == operators.NotEquals || function == operators.In:
		for _, operand := range slices.Concat(operands, operands[1].AsList().Elements()) {
			if isRequester(operand) {
				operand.SetKindCase(factory.NewIdent(operand.ID(), personVariable))
			}
		}
	case slices.Contains(textTests, function):
		if call.IsMemberFunction() {
			operands = append([]ast.Expr{call.Target()}, operands...)
		}
		if len(operands) != 2 || !isRequester(operands[0]) {
			return
		}
		if text, ok := operands[1].AsLiteral().(types.String); ok && Member(text).IsEmail() {
			return // no id holds an @
		}
		test := func(name ast.Expr) ast.Expr { return factory.NewMemberCall(newID(), function, name, operands[1]) }
		byID := test(factory.NewIdent(newID(), idVariable))
		e.SetKindCase(factory.NewCall(e.ID(), operators.LogicalOr, test(operands[0]), byID))
	}
}
