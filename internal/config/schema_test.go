package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

type schemaNode struct {
	Properties map[string]schemaNode
	Defs       map[string]schemaNode `json:"$defs"`
	Enum       []string
}

func readSchema(t *testing.T) []byte {
	t.Helper()
	schema, err := os.ReadFile("../../deploy/gatepost.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSchemaHasTheParsersKeysAndWords(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal(readSchema(t), &root); err != nil {
		t.Fatal(err)
	}
	root.Defs["file"] = root
	for name, keys := range map[string][]string{
		"file": fileKeys, "defaults": gateKeys, "rule": ruleKeys, "stage": stageKeys, "level": levelKeys, "hours": hoursKeys,
		"server": serverKeys, "endpoint": endpointKeys, "agent": agentKeys, "model": modelKeys, "limits": limitKeys, "digest": digestKeys,
		"budget": budgetKeys, "webhook": webhookKeys, "undo": undoKeys, "precondition": preconditionKeys, "schedule": scheduleKeys, "retention": retentionKeys,
		"programs": programKeys, "oidc": oidcKeys, "preview": previewKeys,
	} {
		if got := slices.Sorted(maps.Keys(root.Defs[name].Properties)); !slices.Equal(got, slices.Sorted(slices.Values(keys))) {
			t.Errorf("%s: the schema has %v, the parser %v", name, got, keys)
		}
	}
	for key, property := range root.Defs["defaults"].Properties {
		if property.Enum == nil {
			continue
		}
		_, err := Parse("g.yaml", []byte(minimal+"rules: {tools: a, "+key+": zzzzzzzz}"), nil)
		if want := "use one of: " + strings.Join(property.Enum, ", "); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: the schema says %q, the parser %v", key, want, err)
		}
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(readSchema(t)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")

	texts := []string{
		minimal, "rules: []", minimal + "rules:", minimal + "colour: red", minimal + "rules: [{risk: read_only}]",
		minimal + "rules: [{tools: a, timeout: 2 days, remind: 1h, grant_for: never}]", minimal + "rules: [{tools: a, timeout: 30}]",
		minimal + "rules: [{tools: a, quorum: 0}]", minimal + "rules: [{tools: a, approvers: []}]", minimal + "servers: {a: {}}",
		minimal + "servers: {a: {command: [x, 1], env: {N: 1}}}\nagents: {b: {servers: a, model: {name: m}}}",
		minimal + "programs: {local: [mise run], publish: ./ship}", minimal + "programs: {safe: [a]}", minimal + "programs:",
	}
	examples, err := filepath.Glob("../../examples/policies/*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, path := range examples {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(data))
	}
	for _, text := range texts {
		var instance any
		if err := yaml.Unmarshal([]byte(text), &instance); err != nil {
			t.Fatal(err)
		}
		_, parserErr := Parse("g.yaml", []byte(text), nil)
		if schemaErr := schema.Validate(instance); (parserErr == nil) != (schemaErr == nil) {
			t.Errorf("%s\nparser: %v\nschema: %v", text, parserErr, schemaErr)
		}
	}
}
