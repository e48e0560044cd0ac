// Package schema checks arguments against a tool's JSON Schema. The schema is
// the caller's own claim, so it can neither fetch nor read anything.
package schema

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	derive "github.com/google/jsonschema-go/jsonschema"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

var english = message.NewPrinter(language.English)

// Schema is a compiled JSON Schema.
type Schema struct {
	compiled *jsonschema.Schema
	meter    *meter
}

// Compile reads a schema. Its errors continue a sentence that starts with "schema".
func Compile(raw json.RawMessage) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, errors.New("is not valid JSON")
	}
	if count(document, isHugeNumber) > 0 {
		return nil, errors.New("holds a number too large to check; remove it")
	}
	if count(document, couldBeSubschema) > maxParts {
		return nil, fmt.Errorf("has more than %d objects and booleans; send a simpler one", maxParts)
	}
	const address = "gatepost:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	meter := meterFor(compiler)
	if err := compiler.AddResource(address, document); err != nil {
		return nil, fmt.Errorf("is not a JSON Schema: %w", err)
	}
	compiled, err := compiler.Compile(address)
	if load := (*jsonschema.LoadURLError)(nil); errors.As(err, &load) {
		return nil, fmt.Errorf("refers to %.100q, and Gatepost fetches nothing; put that part under $defs", load.URL)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema: %.300s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &Schema{compiled, meter}, nil
}

// Check returns the error that Compile would.
func Check(raw json.RawMessage) error {
	_, err := Compile(raw)
	return err
}

// Problems maps the name of each top-level argument that the schema refuses to
// the reason, with "" for the arguments as a whole. It is empty for valid ones.
func (s *Schema) Problems(args json.RawMessage) map[string]string {
	if s.compiled.Comment == uncheckable {
		return map[string]string{"": uncheckable}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(args))
	if err != nil {
		return map[string]string{"": "The arguments are not valid JSON."}
	}
	problems := map[string]string{}
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		if count(field, isHugeNumber) > 0 {
			problems[name] = "This number is too large to check."
		}
	}
	if len(problems) > 0 {
		return problems
	}
	if !s.meter.within(len(args), func() { err = s.compiled.Validate(value) }) {
		return map[string]string{"": "Checking these arguments against the tool's schema takes too much work."}
	}
	if err != nil {
		if invalid := (*jsonschema.ValidationError)(nil); errors.As(err, &invalid) {
			collect(invalid, problems)
		}
		if len(problems) == 0 {
			problems[""] = "The arguments do not fit the tool's schema."
		}
	}
	return problems
}

func collect(invalid *jsonschema.ValidationError, problems map[string]string) {
	for _, cause := range invalid.Causes {
		collect(cause, problems)
	}
	if len(invalid.Causes) > 0 {
		return
	}
	note := func(name, problem string) {
		if _, noted := problems[name]; !noted {
			problems[name] = problem
		}
	}
	path := invalid.InstanceLocation
	required, isRequired := invalid.ErrorKind.(*kind.Required)
	switch {
	case len(path) > 1:
		note(path[0], "At "+strings.Join(path[1:], ".")+": "+describe(invalid.ErrorKind))
	case len(path) == 1:
		note(path[0], describe(invalid.ErrorKind))
	case isRequired:
		for _, name := range required.Missing {
			note(name, "The tool requires this.")
		}
	default:
		note("", describe(invalid.ErrorKind))
	}
}

// describe words the common problems for a person on a phone, and without the
// value, which may be masked.
func describe(problem jsonschema.ErrorKind) string {
	switch k := problem.(type) {
	case *kind.Type:
		return "Must be of type " + strings.Join(k.Want, " or ") + ", not " + k.Got + "."
	case *kind.Minimum:
		return "Must be at least " + decimal(k.Want.FloatString(10)) + "."
	case *kind.Maximum:
		return "Must be at most " + decimal(k.Want.FloatString(10)) + "."
	case *kind.ExclusiveMinimum:
		return "Must be more than " + decimal(k.Want.FloatString(10)) + "."
	case *kind.ExclusiveMaximum:
		return "Must be less than " + decimal(k.Want.FloatString(10)) + "."
	case *kind.MultipleOf:
		return "Must be a multiple of " + decimal(k.Want.FloatString(10)) + "."
	case *kind.MinLength:
		return fmt.Sprintf("Must have at least %d characters.", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("Must have at most %d characters.", k.Want)
	case *kind.Pattern:
		return fmt.Sprintf("Must match the pattern %.150s", k.Want)
	case *kind.Format:
		return "Must be a valid " + k.Want + "."
	default:
		return fmt.Sprintf("The tool's schema refuses this: %.200s.", problem.LocalizedString(english))
	}
}

func decimal(fixed string) string { return strings.TrimSuffix(strings.TrimRight(fixed, "0"), ".") }

// isHugeNumber is true of numbers such as 1e999999, which the validator would write out in full.
func isHugeNumber(value any) bool {
	number, _ := value.(json.Number)
	_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	return len(number) > 1000 || len(strings.TrimLeft(exponent, "+-0")) > 3
}

func couldBeSubschema(value any) bool {
	_, isObject := value.(map[string]any)
	return isObject || value == true || value == false
}

// count returns how many values in a decoded JSON document match.
func count(value any, match func(any) bool) (n int) {
	if match(value) {
		n++
	}
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			n += count(element, match)
		}
	case map[string]any:
		for _, member := range v {
			n += count(member, match)
		}
	}
	return n
}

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
