package policy

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// variablesOf binds a call for CEL. JSON is decoded when a condition first reads it.
func variablesOf(call Call) map[string]any {
	lazy := func(raw json.RawMessage) func() ref.Val {
		return sync.OnceValue(func() ref.Val { return decodeObject(raw) })
	}
	requester := person{types.String(call.Requester), call.Aliases[call.Requester]}
	return map[string]any{
		"tool": call.Tool, "agent": call.Agent, "server": call.Server, scriptsVariable: &scripts{words: map[string]ref.Val{}},
		"requester": requester.name(true), idVariable: requester.name(false), personVariable: requester,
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
