package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

// Condition is a compiled CEL expression over a call's args, tool, agent,
// server, requester, context and annotations.
//
// It departs from standard CEL wherever that could give a wrong answer in
// silence: numbers are exact, and it is an error to compare values of different
// types or to read a key that the call also spells in another letter case.
type Condition struct {
	text    string
	reads   []string
	parts   map[int64]part
	program cel.Program
}

// part is a piece of a condition as its author wrote it.
type part struct {
	text    string
	selects bool // it reads a field or an item
}

// unevaluable is a reason that is safe to show, as it quotes nothing of the
// call. It continues a sentence whose subject is a part of the condition.
type unevaluable string

func (u unevaluable) Error() string { return string(u) }

var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(append(strictFunctions(),
		cel.Variable("args", object),
		cel.Variable("context", object),
		cel.Variable("annotations", object),
		cel.Variable("tool", cel.StringType),
		cel.Variable("agent", cel.StringType),
		cel.Variable("server", cel.StringType),
		cel.Variable("requester", cel.StringType),
		cel.Variable(personVariable, cel.StringType),
		cel.Variable(idVariable, cel.StringType),
		cel.Variable(scriptsVariable, cel.DynType),
		cel.Function(strictName("argv"), cel.Overload("argv_string", []*cel.Type{cel.StringType, cel.DynType}, cel.ListType(cel.StringType),
			cel.BinaryBinding(func(line, read ref.Val) ref.Val { return read.(*scripts).argv(line) }))),
		ext.Strings(),
		cel.EnableMacroCallTracking(),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)...)
})

// Compile parses and type-checks a condition.
func Compile(expression string) (*Condition, error) { return compile(environment, expression) }

func compile(environment func() (*cel.Env, error), expression string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil, compileError(issues)
	}
	tree := parsed.NativeRep()
	if err := keepDecimalsExact(tree, expression); err != nil {
		return nil, err
	}
	c := &Condition{parts: map[int64]part{}}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) { c.recordPart(e, tree.SourceInfo()) }))
	if c.text = c.parts[tree.Expr().ID()].text; c.text == "" {
		c.text = expression
	}
	if err := makeStrict(tree); err != nil {
		return nil, err
	}

	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, compileError(issues)
	}
	if kind := checked.OutputType().Kind(); kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("it gives a %s, not true or false; compare it with something", checked.OutputType())
	}
	if c.program, err = env.Program(checked, cel.CostTracking(callCosts{}), cel.CostLimit(costLimit)); err != nil {
		return nil, fmt.Errorf("prepare the condition: %w", err)
	}
	return c, nil
}

// recordPart records the variable that e reads, and its text for error messages.
func (c *Condition) recordPart(e ast.Expr, info *ast.SourceInfo) {
	if e.Kind() == ast.IdentKind {
		c.reads = append(c.reads, e.AsIdent())
	}
	// The expressions that a macro expands to have no text, and no message needs one.
	if text, err := cel.ExprToString(e, info, cel.FormatWrapOnColumn(1<<20)); err == nil {
		selects := e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly() ||
			e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index
		c.parts[e.ID()] = part{text: text, selects: selects}
	}
}

func compileError(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.NewReplacer(strictPrefix, "", " (in container '')", "").Replace(first.Message)
	return fmt.Errorf("%s, at character %d", message, first.Location.Column()+1)
}

// String returns the condition in a standard layout. A nil one is empty.
func (c *Condition) String() string {
	if c == nil {
		return ""
	}
	return c.text
}

// Reads reports whether the condition mentions a variable, such as "requester".
func (c *Condition) Reads(variable string) bool {
	return c != nil && slices.Contains(c.reads, variable)
}

// holds evaluates the condition. CEL's own errors may quote an argument, so
// they are replaced by the part of the condition that failed.
func (c *Condition) holds(variables map[string]any) (bool, error) {
	result, _, err := c.program.Eval(variables)
	if err == nil {
		if holds, ok := result.(types.Bool); ok {
			return bool(holds), nil
		}
		return false, fmt.Errorf("%s is %s, not true or false", c.text, kindOf(result))
	}
	if errors.As(err, new(interpreter.EvalCancelledError)) {
		return false, errors.New("it takes too much work on arguments of this size")
	}
	failed := part{text: c.text}
	if cause, ok := result.(*types.Err); ok && c.parts[cause.NodeID()].text != "" {
		failed = c.parts[cause.NodeID()]
	}
	if reason, ok := errors.AsType[unevaluable](err); ok {
		return false, fmt.Errorf("%s %w", failed.text, reason)
	}
	if failed.selects {
		return false, fmt.Errorf("%s is missing", failed.text)
	}
	return false, fmt.Errorf("%s met a value of the wrong type or form", failed.text)
}

// costLimit bounds one evaluation, in CEL's units of about one step. A count,
// unlike a deadline, gives every replica the same answer.
const costLimit = 500_000

// callCosts charges for the size of a call's operands. Left alone, CEL counts
// one step for any function that it does not know.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	weigh := scalarWeight
	switch function {
	case overloads.Matches, overloads.Contains:
		return nil // CEL charges for the product of the two sizes
	case strictName(operators.Equals), strictName(operators.NotEquals), strictName(operators.In):
		weigh = deepWeight
	case strictName("argv"):
		weigh = func(command ref.Val) uint64 { return 8 * scalarWeight(command) }
	}
	var cost uint64
	for _, operand := range operands {
		cost += weigh(operand)
	}
	return &cost
}

func scalarWeight(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return 1 + uint64(len(value))/64
	case types.Bytes:
		return 1 + uint64(len(value))/64
	case decimal:
		return 1 + uint64(value.Num().BitLen()+value.Denom().BitLen())/32
	default:
		return 1
	}
}

func deepWeight(value ref.Val) uint64 {
	weight := scalarWeight(value)
	if container, ok := value.(traits.Iterable); ok {
		for items := container.Iterator(); items.HasNext() == types.True; {
			item := items.Next()
			weight += deepWeight(item)
			if entries, ok := value.(traits.Mapper); ok {
				weight += deepWeight(entries.Get(item))
			}
		}
	}
	return weight
}
