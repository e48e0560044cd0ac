package policy

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// strictPrefix marks our replacement for a standard function. No author can type it.
const strictPrefix = "@strict:"

var decimalLiteral = regexp.MustCompile(`^(-?)\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)`)

// spellDecimals turns each decimal literal, which the parser has rounded to a
// float, into an identifier that is spelled as in the source.
func spellDecimals(tree *ast.AST, source string) error {
	var failure error
	characters, factory := []rune(source), ast.NewExprFactory()
	spelled := map[int64]string{}
	visitor := ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.LiteralKind {
			return
		}
		rounded, ok := e.AsLiteral().(types.Double)
		if !ok {
			return
		}
		if span, ok := tree.SourceInfo().GetOffsetRange(e.ID()); ok && int(span.Start) < len(characters) {
			if found := decimalLiteral.FindStringSubmatch(string(characters[span.Start:])); found != nil {
				spelled[e.ID()] = found[2]
				if rounded < 0 {
					spelled[e.ID()] = "-" + found[2]
				}
			}
		}
		if again, err := strconv.ParseFloat(spelled[e.ID()], 64); err != nil || again != float64(rounded) {
			failure = errors.New("a decimal cannot be read exactly; write it plainly, like 1000.50")
			return
		}
		e.SetKindCase(factory.NewIdent(e.ID(), spelled[e.ID()]))
	})
	ast.PostOrderVisit(tree.Expr(), visitor)
	for _, macro := range tree.SourceInfo().MacroCalls() {
		ast.PostOrderVisit(macro, visitor)
	}
	return failure
}

// makeStrict points comparisons and arithmetic at strictFunctions, since CEL
// does not let an environment redefine its operators.
func makeStrict(tree *ast.AST) (err error) {
	factory, lastID := ast.NewExprFactory(), ast.MaxID(tree)
	newID := func() int64 { lastID++; return lastID }
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		useBothNames(e, factory, newID)
		switch call := e.AsCall(); {
		case e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterVar() == "requester":
			err = errors.New("a loop's variable hides requester; give it another name")
		case e.Kind() == ast.IdentKind && decimalLiteral.MatchString(e.AsIdent()):
			digits := factory.NewLiteral(newID(), types.String(e.AsIdent()))
			e.SetKindCase(factory.NewCall(e.ID(), strictName(overloads.TypeConvertDouble), digits))
		case call.FunctionName() == "argv" && !call.IsMemberFunction():
			operands := append(slices.Clip(call.Args()), factory.NewIdent(newID(), scriptsVariable))
			e.SetKindCase(factory.NewCall(e.ID(), strictName("argv"), operands...))
		case e.Kind() == ast.CallKind && needsStrict(call):
			e.SetKindCase(factory.NewCall(e.ID(), strictName(call.FunctionName()), call.Args()...))
		}
	}))
	return err
}

func needsStrict(call ast.CallExpr) bool {
	switch name := call.FunctionName(); name {
	case operators.Equals, operators.NotEquals:
		// Anything may be compared with a literal null.
		return !slices.ContainsFunc(call.Args(), func(e ast.Expr) bool {
			return e.Kind() == ast.LiteralKind && e.AsLiteral() == types.NullValue
		})
	case operators.In, operators.Negate, overloads.TypeConvertDouble:
		return !call.IsMemberFunction()
	default:
		return orderings[name] != nil || arithmetic[name] != nil
	}
}

func strictName(function string) string { return strictPrefix + strings.Trim(function, "@") }
