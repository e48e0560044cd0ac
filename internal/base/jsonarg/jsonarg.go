// Package jsonarg handles a tool call's arguments as raw JSON, so that numbers
// keep their digits and members keep their order.
package jsonarg

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits on a call's arguments.
const (
	MaxBytes = 1 << 20
	MaxDepth = 64
)

// ErrTooLarge means that the arguments exceed MaxBytes.
var ErrTooLarge = errors.New("is larger than 1 MiB; pass a reference to the data instead")

// Field is one member of a JSON object.
type Field struct {
	Name  string
	Value json.RawMessage
}

// Clean checks that raw is one JSON object that every reader would read alike,
// and returns it without insignificant white space. Its errors continue a
// sentence that starts with the field's name, and never quote a value.
func Clean(raw []byte) (json.RawMessage, error) {
	value, err := CleanValue(raw)
	if err != nil {
		return nil, err
	}
	if value[0] != '{' {
		return nil, errors.New(`must be a JSON object, such as {"name": "value"}`)
	}
	return value, nil
}

// CleanValue is Clean for a JSON value of any type.
func CleanValue(raw []byte) (json.RawMessage, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for {
		if _, err := decoder.ReadToken(); err != nil {
			return nil, explain(err)
		}
		if decoder.StackDepth() > MaxDepth {
			return nil, fmt.Errorf("is nested deeper than %d levels; flatten it", MaxDepth)
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	compact := jsontext.Value(bytes.Clone(raw))
	if err := compact.Compact(); err != nil {
		return nil, errors.New("has text after its JSON value; remove it")
	}
	if len(compact) > MaxBytes {
		return nil, ErrTooLarge
	}
	return json.RawMessage(compact), nil
}

func explain(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("is empty; send a JSON value")
	case !errors.As(err, &syntax):
		return errors.New("is not valid JSON")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("repeats the key %.60q, so a reviewer and the tool could read different values; send it once",
			syntax.JSONPointer.LastToken())
	default:
		return fmt.Errorf("is not valid JSON in UTF-8: look at byte %d", syntax.ByteOffset)
	}
}

// Fields splits a clean object into its members, in order. Their values share
// its bytes. Any other JSON value has no members.
func Fields(object json.RawMessage, options ...jsontext.Options) []Field {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), options...)
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var fields []Field
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		fields = append(fields, Field{Name: name, Value: object[end-len(value) : end : end]})
	}
	return fields
}

// Object joins fields into an object, leaving each value's bytes as they are.
func Object(fields []Field) json.RawMessage {
	object := []byte{'{'}
	for i, field := range fields {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(object, String(field.Name)...), ':')
		object = append(object, field.Value...)
	}
	return append(object, '}')
}

// String is text as a JSON string, with invalid UTF-8 replaced.
func String(text string) json.RawMessage {
	quoted, _ := jsontext.AppendQuote(nil, text) // the only error reports that replacement
	return quoted
}

// Canonical is a clean value with its keys sorted and its strings spelled one
// way. Numbers keep their digits, so 1 and 1.0 differ.
func Canonical(value json.RawMessage) json.RawMessage {
	canonical := jsontext.Value(bytes.Clone(value))
	if err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)); err != nil {
		return value
	}
	return json.RawMessage(canonical)
}

// Equal reports whether two clean values have the same Canonical form.
func Equal(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(Canonical(a), Canonical(b))
}

// Marshal is json.Marshal without HTML escapes, which would rewrite the bytes
// of any raw JSON inside v.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte{'\n'}), nil
}
