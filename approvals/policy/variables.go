package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode"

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
	decoder := jsontext.NewDecoder(bytes.NewReader(raw))
	if decoder.PeekKind() == '{' {
		if value, err := decode(decoder); err == nil {
			if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
				return value
			}
		}
	}
	return fail("is not in a valid JSON object")
}

func decode(decoder *jsontext.Decoder) (ref.Val, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return types.String(token.String()), nil
	case '0':
		return parseNumber(token.String()), nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	case 'n':
		return types.NullValue, nil
	}
	// An object's keys and values take turns.
	isObject := token.Kind() == '{'
	var items []ref.Val
	for decoder.PeekKind() != ']' && decoder.PeekKind() != '}' {
		item, err := decode(decoder)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	if isObject {
		return newObject(items), nil
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items), nil
}

// object is a JSON object that will not say what "amount" is, or whether it is
// there, while it holds "Amount": some tools read the two as one, some do not.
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
		spellings[fold(string(key.(types.String)))]++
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
	if n := o.spellings[fold(string(name))]; n > 1 || n == 1 && !found {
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

// fold goes through both cases to take in ſ and the Kelvin sign, as Go's JSON decoder does.
func fold(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}
