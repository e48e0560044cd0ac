package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

const listWithin = 30 * time.Second

// Tool is what a server says of one of its tools.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

func (s *session) list(ctx context.Context) ([]Tool, error) {
	ctx, cancel := s.bound(ctx, listWithin)
	defer cancel()
	seen := &exchange{record: true}
	var listed []*mcp.Tool
	for tool, err := range s.client.Tools(seen.attach(ctx), nil) {
		if err != nil {
			return nil, err
		}
		listed = append(listed, tool)
	}
	for _, result := range seen.results() {
		s.schemas.note(result)
	}

	tools := make([]Tool, len(listed))
	for i, tool := range listed {
		tools[i] = Tool{Name: tool.Name, Description: tool.Description, Schema: s.schemas.of(tool)}
		if tool.Annotations != nil {
			tools[i].Annotations, _ = jsonarg.Marshal(tool.Annotations) // a plain struct
		}
	}
	return tools, nil
}

// exactSchemas holds schemas as they were on the wire. The SDK decodes them
// into maps of float64, which rounds numbers and forgets the properties' order.
type exactSchemas struct{ byTool sync.Map }

// note keeps the schemas in a result, if it is a list of tools.
func (e *exactSchemas) note(result json.RawMessage) {
	var list struct {
		Tools []struct {
			Name        string          `json:"name"`
			InputSchema json.RawMessage `json:"inputSchema"`
		} `json:"tools"`
	}
	if !bytes.Contains(result, []byte(`"inputSchema"`)) || json.Unmarshal(result, &list) != nil {
		return
	}
	for _, tool := range list.Tools {
		if schema, err := jsonarg.Clean(tool.InputSchema); err == nil {
			e.byTool.Store(tool.Name, schema)
		}
	}
}

// of returns the tool's schema: the exact bytes if they say what the SDK read.
func (e *exactSchemas) of(tool *mcp.Tool) json.RawMessage {
	if _, isObject := tool.InputSchema.(map[string]any); !isObject {
		return nil
	}
	if noted, ok := e.byTool.Load(tool.Name); ok {
		var rounded any
		if exact := noted.(json.RawMessage); json.Unmarshal(exact, &rounded) == nil && reflect.DeepEqual(rounded, tool.InputSchema) {
			return exact
		}
	}
	schema, _ := jsonarg.Marshal(tool.InputSchema) // it was decoded from JSON
	return schema
}
