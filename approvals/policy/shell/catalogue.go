package shell

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed catalogue/*.yaml
var catalogueFiles embed.FS

// builtIn panics only if the embedded files are wrong, which every test would show.
var builtIn = sync.OnceValue(func() *catalogue {
	c, err := load(catalogueFiles)
	if err != nil {
		panic(err)
	}
	return c
})

// catalogue is the files of the catalogue folder, whose README.md explains each key.
type catalogue struct {
	Paths struct {
		Temporary, Devices, System    []string
		HoldSecrets                   []string `yaml:"hold_secrets"`
		Secret, Governing, Disposable names
		NotSecret                     names `yaml:"not_secret"`
		Scratch, Data                 names
		ProjectTools                  names `yaml:"project_tools"`
	}
	Variables struct {
		Secret, Powerful []string
		Harmless         map[string][]string // by the kind of their value
	}
	Kinds map[string][]check
	// Entries are one file's programs, which load adds to root.
	Entries yaml.Node `yaml:"programs"`
	root    program
}

// check gives an effect to a word that fails it.
type check struct {
	Must, Never *regexp.Regexp
	Else        Effect
	Says        string
}

func (c check) fails(w word) bool {
	return w.known() && c.Must != nil && !c.Must.MatchString(w.text) || c.Never != nil && c.Never.MatchString(w.text)
}

// behaviour is what a program does, or does instead when it is given some flag.
type behaviour struct {
	Does, Says, Operands, Prints string
}

// entry is a program as the catalogue writes it.
type entry struct {
	behaviour     `yaml:",inline"`
	Flags, Global map[string]string // the names of flags, by their kind
	With          []variant
	First         string
	LongFlags     bool `yaml:"long_flags"`
	Reader        string
}

type variant struct {
	Flags     string
	behaviour `yaml:",inline"`
}

// program is a program or a subcommand, with all the entries that name it merged.
type program struct {
	behaviour
	flags, global map[string]string // the kind of each flag
	with          []variant
	first         []string
	longFlags     bool
	reader        string
	// strict is set if the catalogue lists all of its harmless flags, so that any other is unknown.
	strict      bool
	subcommands map[string]*program
}

// The kinds of flag that take no value, beside the effects.
const (
	plainFlag   = "plain"
	variantFlag = "variant"
)

func takesValue(kind string) bool { return kind != plainFlag && kind != variantFlag && !isEffect(kind) }

func isEffect(name string) bool { return slices.Contains(Effects, Effect(name)) }

func load(files fs.FS) (*catalogue, error) {
	c := &catalogue{}
	paths, _ := fs.Glob(files, "catalogue/*.yaml") // the pattern is well formed
	for _, name := range paths {
		data, err := fs.ReadFile(files, name)
		if c.Entries = (yaml.Node{}); err == nil {
			decoder := yaml.NewDecoder(bytes.NewReader(data))
			decoder.KnownFields(true)
			err = decoder.Decode(c)
		}
		for pair := range slices.Chunk(c.Entries.Content, 2) {
			err = errors.Join(err, c.root.addEntry(pair[0].Value, pair[1]))
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
	}
	c.Entries = yaml.Node{}
	c.root.inherit()
	return c, nil
}

func (p *program) addEntry(key string, value *yaml.Node) error {
	var e entry
	if value.Kind == yaml.ScalarNode {
		e.Does = value.Value
	} else if err := value.Decode(&e); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	p.add(strings.Fields(key), e)
	return nil
}

// add merges an entry into each program that its words name, as "git fetch|pull" names two.
func (p *program) add(words []string, e entry) {
	if len(words) > 0 {
		for name := range strings.SplitSeq(words[0], "|") {
			if p.subcommands == nil {
				p.subcommands = map[string]*program{}
			}
			if p.subcommands[name] == nil {
				p.subcommands[name] = &program{flags: map[string]string{}, global: map[string]string{}}
			}
			p.subcommands[name].add(words[1:], e)
		}
		return
	}
	p.behaviour, p.reader = e.over(p.behaviour), cmp.Or(e.Reader, p.reader)
	p.with, p.first = append(p.with, e.With...), append(p.first, strings.Fields(e.First)...)
	p.longFlags, p.strict = p.longFlags || e.LongFlags, p.strict || e.Flags[plainFlag] != ""
	for _, v := range e.With {
		for flag := range strings.FieldsSeq(v.Flags) {
			if !strings.Contains(flag, "=") {
				p.flags[flag] = cmp.Or(p.flags[flag], variantFlag)
			}
		}
	}
	addFlags(p.flags, e.Flags)
	addFlags(p.global, e.Global)
}

func addFlags(kinds, byKind map[string]string) {
	for kind, flags := range byKind {
		for flag := range strings.FieldsSeq(flags) {
			kinds[flag] = kind
		}
	}
}

// over fills in what b leaves out. What a program says of its effect goes with that effect.
func (b behaviour) over(usual behaviour) behaviour {
	if b.Does == "" {
		b.Does, b.Says = usual.Does, cmp.Or(b.Says, usual.Says)
	}
	b.Operands, b.Prints = cmp.Or(b.Operands, usual.Operands), cmp.Or(b.Prints, usual.Prints)
	return b
}

// inherit hands global flags down to subcommands.
func (p *program) inherit() {
	for flag, kind := range p.global {
		p.flags[flag] = cmp.Or(p.flags[flag], kind)
	}
	for _, sub := range p.subcommands {
		own := maps.Clone(sub.global)
		maps.Copy(sub.global, p.global)
		maps.Copy(sub.global, own)
		sub.longFlags = sub.longFlags || p.longFlags
		sub.inherit()
	}
}

// Knows reports whether the catalogue has a program of that name, or at the end of that path.
func Knows(program string) bool {
	r, _ := newReader(Setting{})
	return r.root.subcommands[program[strings.LastIndexByte(program, '/')+1:]] != nil
}
