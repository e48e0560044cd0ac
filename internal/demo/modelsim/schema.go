package modelsim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// checkParameters is checkSubschema with OpenAI's error.
func checkParameters(tool Tool, param string) error {
	if len(tool.Schema) == 0 {
		return nil
	}
	if err := checkSubschema(tool.Schema, true); err != nil {
		return fault{"invalid_function_parameters", param, fmt.Sprintf("Invalid schema for function '%s': %v", tool.Name, err)}
	}
	return nil
}

// checkSubschema refuses, at any depth, what users have reported that a provider refuses.
// Only OpenAI needs every array to have its items.
func checkSubschema(schema json.RawMessage, needsItems bool) error {
	if string(schema) == "true" || string(schema) == "false" {
		return nil
	}
	if schema[0] != '{' {
		return errors.New("a schema must be an object or a boolean")
	}
	keywords := map[string]json.RawMessage{}
	var inner []json.RawMessage
	for _, keyword := range jsonarg.Fields(schema) {
		switch keywords[keyword.Name] = keyword.Value; keyword.Name {
		case "properties", "$defs", "definitions":
			inner = append(inner, lists.Map(jsonarg.Fields(keyword.Value), func(f jsonarg.Field) json.RawMessage { return f.Value })...)
		case "items", "additionalProperties":
			inner = append(inner, keyword.Value)
		case "anyOf", "oneOf", "allOf":
			var branches []json.RawMessage
			if err := json.Unmarshal(keyword.Value, &branches); err != nil {
				return err
			}
			inner = append(inner, branches...)
		case "exclusiveMinimum", "exclusiveMaximum", "required":
			if slices.Contains([]string{"true", "false"}, string(keyword.Value)) {
				return fmt.Errorf("%s must not be a boolean", keyword.Name)
			}
		}
	}
	if needsItems && bytes.Contains(keywords["type"], []byte(`"array"`)) && keywords["items"] == nil {
		return errors.New("array schema missing items")
	}
	return errors.Join(lists.Map(inner, func(part json.RawMessage) error { return checkSubschema(part, needsItems) })...)
}
