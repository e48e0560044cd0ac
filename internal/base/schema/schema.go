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
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"time"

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

const (
	// maxParts bounds compiling, whose time grows with the square of a schema's subschemas.
	maxParts = 5000
	// A check gets baseSteps and one for each byte of the arguments, up to
	// maxSteps. A few lines of $ref can ask for 2^60.
	baseSteps = 50_000
	maxSteps  = 500_000
	// maxTime ends a check whose steps are few but slow, such as uniqueItems over and over.
	maxTime = 10 * time.Second
)

// meter stops a check that takes too much work. The validator cannot be
// cancelled, so the meter hooks into each subschema and pattern, and panics.
type meter struct {
	mu    sync.Mutex
	left  int       // steps
	until time.Time // zero outside a check
}

type exhausted struct{}

func meterFor(compiler *jsonschema.Compiler) *meter {
	m := &meter{}
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return &pattern{meter: m, source: source}, nil })
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: "gatepost:///meter",
		Compile: func(_ *jsonschema.CompilerContext, subschema map[string]any) (jsonschema.SchemaExt, error) {
			steps := 1
			for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
				steps += breadth(subschema[keyword])
			}
			return visit{m, steps}, nil
		},
	})
	return m
}

// within runs a check of arguments of this size, and reports whether it finished within the limits.
func (m *meter) within(bytes int, check func()) (finished bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left, m.until = min(baseSteps+bytes, maxSteps), time.Now().Add(maxTime)
	defer func() {
		if cause := recover(); cause != nil && cause != (exhausted{}) {
			panic(cause)
		}
	}()
	check()
	return true
}

func (m *meter) spend(steps int) {
	if m.left -= steps; !m.until.IsZero() && (m.left < 0 || time.Now().After(m.until)) {
		panic(exhausted{})
	}
}

// visit is the hook in a subschema. It charges for its branches too, since they may fail before their own hook runs.
type visit struct {
	meter *meter
	steps int
}

func (v visit) Validate(_ *jsonschema.ValidatorContext, value any) {
	v.meter.spend(v.steps + breadth(value)/4)
}

// breadth counts the items of a list, or the members of an object.
func breadth(value any) int {
	switch v := value.(type) {
	case []any:
		return len(v)
	case map[string]any:
		return len(v)
	default:
		return 0
	}
}

// pattern is compiled when it is first needed, since "a{1000}" is 40 kB then.
// One that Go cannot compile, such as the look-aheads that JavaScript libraries
// emit, matches everything and is left to the tool.
type pattern struct {
	meter    *meter
	source   string
	compiled *regexp.Regexp
	size     int
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	if p.compiled == nil {
		p.compile()
	}
	p.meter.spend(1 + p.size*(len(text)/16)/64)
	return p.compiled.MatchString(text)
}

func (p *pattern) compile() {
	p.meter.spend(20 * len(p.source)) // \pL alone is 5 kB once parsed
	if parsed, err := syntax.Parse(p.source, syntax.Perl); err == nil {
		p.size = instructions(parsed)
		p.meter.spend(p.size)
	}
	var err error
	if p.compiled, err = regexp.Compile(p.source); err != nil {
		p.compiled = regexp.MustCompile("")
	}
}

// instructions estimates the size of a pattern's program.
func instructions(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	return size * max(re.Min, re.Max, 1)
}
