package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"

	derive "github.com/google/jsonschema-go/jsonschema"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// For derives the schema of a tool's arguments from the Go type that takes them.
// A struct's admits no other member, so none can slip in by encoding/json's
// habit of ignoring case.
func For(arguments reflect.Type) (json.RawMessage, error) {
	for arguments.Kind() == reflect.Pointer {
		arguments = arguments.Elem()
	}
	special := map[reflect.Type]*derive.Schema{
		reflect.TypeFor[json.Number](): {Type: "number"},
		reflect.TypeFor[big.Int]():     {Type: "integer"},
	}
	noteDecoders(arguments, special, map[reflect.Type]bool{})
	derived, err := derive.ForType(arguments, &derive.ForOptions{TypeSchemas: special})
	switch {
	case err != nil:
		return nil, fmt.Errorf("its arguments have no JSON Schema: %w", err)
	case derived.Type != "object":
		return nil, fmt.Errorf("it takes a %s; make that a field of a struct, since arguments have names", arguments)
	default:
		return jsonarg.Marshal(derived)
	}
}

// noteDecoders describes the types within t that decode themselves, such as a
// UUID or a decimal. The library would describe their Go fields.
func noteDecoders(t reflect.Type, special map[reflect.Type]*derive.Schema, seen map[reflect.Type]bool) {
	if seen[t] || special[t] != nil {
		return
	}
	seen[t] = true
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		special[t] = &derive.Schema{Type: "string"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		special[t] = &derive.Schema{Types: []string{"null", "boolean", "number", "string", "array", "object"}}
	case kind == reflect.Struct:
		for field := range t.Fields() {
			noteDecoders(field.Type, special, seen)
		}
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		noteDecoders(t.Elem(), special, seen)
	}
}
