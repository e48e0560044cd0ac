// Package corpustest gives tests the tools of real MCP servers, with arguments made up from their schemas.
package corpustest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// Tool is a real tool. Fewest are arguments with only the required properties, and All have every one.
type Tool struct {
	Name                string
	Schema, Fewest, All json.RawMessage
}

// Tools reads the tools, or skips the test where they are absent. Each name starts with that of its list.
func Tools(t testing.TB) (tools []Tool) {
	t.Helper()
	testenv.SkipIfShort(t, "hundreds of tools")
	for _, list := range []string{"community", "github", "kubernetes", "notion", "stripe"} {
		var listed []struct {
			Name        string
			InputSchema json.RawMessage
		}
		if err := json.Unmarshal(testenv.Shared(t, "corpus/tool-schemas/"+list+".json"), &listed); err != nil {
			t.Fatal(err)
		}
		for i, tool := range listed {
			var root object
			schema, err := jsonarg.Clean(tool.InputSchema)
			if err != nil || json.Unmarshal(schema, &root) != nil {
				t.Fatalf("the schema of %s: %v", tool.Name, err)
			}
			fewest, _ := jsonarg.Marshal(sampler{root, false}.object(root, 0))
			all, _ := jsonarg.Marshal(sampler{root, true}.object(root, 0))
			tools = append(tools, Tool{Name: fmt.Sprintf("%s_%d_%s", list, i, tool.Name), Schema: schema, Fewest: fewest, All: all})
		}
	}
	return tools
}

type object = map[string]any

type sampler struct {
	root object
	all  bool
}

// deepest ends the recursion of a schema that refers to itself.
const deepest = 6

func (s sampler) value(raw any, depth int) any {
	schema, _ := raw.(object)
	if ref, ok := schema["$ref"].(string); ok {
		var target any = s.root
		for _, step := range strings.Split(ref, "/")[1:] {
			parent, _ := target.(object)
			target = parent[step]
		}
		return s.value(target, depth+1)
	}
	if constant, ok := schema["const"]; ok {
		return constant
	}
	if enum, ok := schema["enum"].([]any); ok {
		return enum[0]
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches, ok := schema[keyword].([]any); ok && schema["properties"] == nil {
			return s.value(branches[0], depth+1)
		}
	}
	switch schema["type"] {
	case "object":
		return s.object(schema, depth)
	case "array":
		return []any{s.value(schema["items"], depth+1), s.value(schema["items"], depth+1)}
	case "number", "integer":
		if least, ok := schema["minimum"]; ok {
			return least
		}
		return 1
	case "boolean":
		return true
	default:
		return "text"
	}
}

func (s sampler) object(schema object, depth int) object {
	properties, _ := schema["properties"].(object)
	required, _ := schema["required"].([]any)
	value := object{}
	for name := range properties {
		if s.all && depth < deepest || slices.Contains(required, any(name)) {
			value[name] = s.value(properties[name], depth+1)
		}
	}
	if len(properties) == 0 && depth > 0 && schema["additionalProperties"] != false {
		value["name"] = s.value(schema["additionalProperties"], depth+1)
	}
	return value
}
