package llm

import (
	"encoding/json"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// objectSchema is a tool's schema in the form that providers take: of type
// object, with properties, and with no alternatives at its top. For one tool
// that differs they refuse the whole request. Calls are still checked against the whole.
func objectSchema(schema json.RawMessage) json.RawMessage {
	rest := slices.DeleteFunc(jsonarg.Fields(schema), func(field jsonarg.Field) bool {
		return slices.Contains([]string{"type", "oneOf", "anyOf", "allOf", "enum", "not"}, field.Name) ||
			field.Name == "properties" && field.Value[0] != '{'
	})
	if !slices.ContainsFunc(rest, func(field jsonarg.Field) bool { return field.Name == "properties" }) {
		rest = append(rest, jsonarg.Field{Name: "properties", Value: json.RawMessage("{}")})
	}
	return jsonarg.Object(append([]jsonarg.Field{{Name: "type", Value: jsonarg.String("object")}}, rest...))
}
