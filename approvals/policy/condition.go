package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"
)

// Condition is a compiled CEL expression over a call's args, tool, agent,
// server, requester, run_id, context and annotations.
//
// It departs from standard CEL wherever that could give a wrong answer in
// silence: numbers are exact, and it is an error to compare values of different
// types or to read a key that the call also spells in another letter case.
type Condition struct {
	text    string
	reads   []string
	judges  bool     // it asks for effects
	groups  []string // those that it passes to member
	gives   *cel.Type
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
	return cel.NewEnv(append(slices.Concat(strictFunctions(), declareLineFunctions(), declareFunctions()),
		cel.Variable("args", object),
		cel.Variable("context", object),
		cel.Variable("annotations", object),
		cel.Variable("tool", cel.StringType),
		cel.Variable("agent", cel.StringType),
		cel.Variable("server", cel.StringType),
		cel.Variable("requester", cel.StringType),
		cel.Variable("run_id", cel.StringType),
		cel.Variable(personVariable, cel.StringType),
		cel.Variable(idVariable, cel.StringType),
		ext.Strings(),
		cel.EnableMacroCallTracking(),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)...)
})

// Compile parses and type-checks a condition.
func Compile(expression string) (*Condition, error) { return compile(environment, expression) }

func compile(environment func() (*cel.Env, error), expression string) (*Condition, error) {
	c, err := compileAny(environment, expression)
	if err == nil && c.gives.Kind() != types.BoolKind && c.gives.Kind() != types.DynKind {
		return nil, fmt.Errorf("it gives a %s, not true or false; compare it with something", c.gives)
	}
	return c, err
}

func compileAny(environment func() (*cel.Env, error), expression string) (*Condition, error) {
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
	c.gives = checked.OutputType()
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
	c.judges = c.judges || strings.HasSuffix(e.AsCall().FunctionName(), "effects")
	if group := groupOf(e); group != "" {
		c.groups = append(c.groups, group)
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

func (c *Condition) holds(variables map[string]any) (bool, error) {
	result, err := c.evaluate(variables)
	holds, ok := result.(types.Bool)
	if err == nil && !ok {
		err = fmt.Errorf("%s is %s, not true or false", c.text, kindOf(result))
	}
	return bool(holds), err
}

// evaluate gives the expression's value. CEL's own errors may quote an argument, so
// they are replaced by the part of the condition that failed.
func (c *Condition) evaluate(variables map[string]any) (ref.Val, error) {
	result, _, err := c.program.Eval(variables)
	if err == nil {
		return result, nil
	}
	if errors.As(err, new(interpreter.EvalCancelledError)) {
		return nil, errors.New("it takes too much work on arguments of this size")
	}
	failed := part{text: c.text}
	if cause, ok := result.(*types.Err); ok && c.parts[cause.NodeID()].text != "" {
		failed = c.parts[cause.NodeID()]
	}
	if reason, ok := errors.AsType[unevaluable](err); ok {
		return nil, fmt.Errorf("%s %w", failed.text, reason)
	}
	if failed.selects {
		return nil, fmt.Errorf("%s is missing", failed.text)
	}
	return nil, fmt.Errorf("%s met a value of the wrong type or form", failed.text)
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
	case strictName(operators.Equals), strictName(operators.NotEquals), strictName(operators.In), "sum":
		weigh = deepWeight
	case strictName("argv"), strictName("commands"), strictName("effects"):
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

// variablesOf binds a call for CEL. JSON is decoded when a condition first reads it.
func variablesOf(call Call) map[string]any {
	lazy := func(raw json.RawMessage) func() ref.Val {
		return sync.OnceValue(func() ref.Val { return decodeObject(raw) })
	}
	requester := person{types.String(call.Requester), call.Aliases[call.Requester]}
	return map[string]any{
		"tool": call.Tool, "agent": call.Agent, "server": call.Server, "run_id": call.RunID,
		linesVariable: &lines{call: call, words: map[string]ref.Val{}, lists: map[string]ref.Val{}},
		"requester":   requester.name(true), idVariable: requester.name(false), personVariable: requester,
		"args": lazy(call.Args), "context": lazy(call.Context), "annotations": lazy(call.Annotations),
	}
}

func decodeObject(raw json.RawMessage) ref.Val {
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	if value := jsontext.Value(raw); value.Kind() != '{' || !value.IsValid() {
		return fail("is not in a valid JSON object")
	}
	return decode(jsontext.NewDecoder(bytes.NewReader(raw)))
}

// decode reads the next value of JSON that is known to be valid.
func decode(decoder *jsontext.Decoder) ref.Val {
	token, _ := decoder.ReadToken()
	switch token.Kind() {
	case '"':
		return types.String(token.String())
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return types.Bool(token.Bool())
	case 'n':
		return types.NullValue
	}
	isObject := token.Kind() == '{'
	var items []ref.Val // for an object, a key and then its value
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		items = append(items, decode(decoder))
	}
	_, _ = decoder.ReadToken() // the closing bracket
	if isObject {
		return newObject(items)
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items)
}

// object is a JSON object in which it is an error to read or test for "amount" while
// it holds "Amount", because some tools treat the two as one key and others do not.
type object struct {
	traits.Mapper
	keys      traits.Lister
	spellings map[string]int // by folded key
}

func newObject(keysAndValues []ref.Val) *object {
	entries, spellings := map[ref.Val]ref.Val{}, map[string]int{}
	var keys []ref.Val
	for i := 0; i < len(keysAndValues); i += 2 {
		key := keysAndValues[i]
		entries[key] = keysAndValues[i+1]
		keys = append(keys, key)
		spellings[foldCase(string(key.(types.String)))]++
	}
	return &object{
		Mapper:    types.NewRefValMap(types.DefaultTypeAdapter, entries),
		keys:      types.NewRefValList(types.DefaultTypeAdapter, keys),
		spellings: spellings,
	}
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok {
		return fail("uses %s as a key", kindOf(key)), true
	}
	value, found := o.Mapper.Find(key)
	if n := o.spellings[foldCase(string(name))]; n > 1 || n == 1 && !found {
		return fail("meets a key that the call spells in another letter case"), true
	}
	return value, found
}

func (o *object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if types.IsError(value) {
		return value
	}
	return types.Bool(found)
}

// Iterator keeps the order of the JSON, so that every replica gets one result.
func (o *object) Iterator() traits.Iterator { return o.keys.Iterator() }

// foldCase converts to upper case first, so that ſ matches s, as it does in Go's JSON decoder.
func foldCase(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

// A condition sees the same requester whether the call named them by id or by
// email. The variable requester is their email, or their id if they have none,
// and useBothNames substitutes these two hidden variables where the id counts as well.
const (
	personVariable = "@person"
	idVariable     = "@id"
)

var textTests = []string{overloads.StartsWith, overloads.EndsWith, overloads.Contains, overloads.Matches}

// person is the requester as a CEL value that equals both their id and their email.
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
