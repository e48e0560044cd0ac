package shell

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A misspelled key would drop a safeguard in silence.
func TestCatalogueHasOnlyKnownKeys(t *testing.T) {
	files, _ := fs.Glob(catalogueFiles, "catalogue/*.yaml")
	for _, name := range files {
		data, _ := catalogueFiles.ReadFile(name)
		var file struct{ Programs map[string]any }
		if err := yaml.Unmarshal(data, &file); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for key, value := range file.Programs {
			if _, isEffects := value.(string); !isEffects {
				text, _ := yaml.Marshal(value)
				decoder := yaml.NewDecoder(bytes.NewReader(text))
				decoder.KnownFields(true)
				if err := decoder.Decode(new(entry)); err != nil {
					t.Errorf("%s: %s: %v", name, key, err)
				}
			}
		}
	}
}

func TestCatalogueUsesOnlyDefinedKindsAndEffects(t *testing.T) {
	c := builtIn()
	unused := maps.Clone(c.Kinds)
	for _, usedByCode := range []string{"plain_value", "task_script", "task_argument", "own_argument", "product_query", "product_argument"} {
		delete(unused, usedByCode)
	}
	builtInKinds := strings.Fields(`plain variant text id name input tree output target source deleted deleted_tree folder
		setting script command line remote_command remote_line package_command product_command built needed`)
	checkKinds := func(name string, list ...string) {
		for _, kind := range strings.Fields(strings.ReplaceAll(strings.Join(list, " "), "+", " ")) {
			if _, defined := c.Kinds[kind]; !defined && !isEffect(kind) && !slices.Contains(builtInKinds, kind) {
				t.Errorf("%s has the kind %q", name, kind)
			}
			delete(unused, kind)
		}
	}
	var visit func(name string, p *program)
	visit = func(name string, p *program) {
		checkKinds(name, slices.Collect(maps.Values(p.flags))...)
		for _, v := range append(slices.Clip(p.with), variant{behaviour: p.behaviour}) {
			checkKinds(name, v.Operands)
			if slices.ContainsFunc(strings.Fields(v.Does), func(e string) bool { return !isEffect(e) }) {
				t.Errorf("%s does %q", name, v.Does)
			}
		}
		for sub, p := range p.subcommands {
			visit(name+" "+sub, p)
		}
	}
	visit("", &c.root)
	checkKinds("a variable", slices.Collect(maps.Keys(c.Variables.Harmless))...)
	for kind := range unused {
		t.Errorf("nothing has the kind %q", kind)
	}
	for kind, checks := range c.Kinds {
		if slices.ContainsFunc(checks, func(c check) bool { return !isEffect(string(c.Else)) || c.Must == nil && c.Never == nil }) {
			t.Errorf("a check of %s lacks a pattern or an effect", kind)
		}
	}
}
