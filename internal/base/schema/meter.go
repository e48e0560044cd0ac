package schema

import (
	"regexp"
	"regexp/syntax"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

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
