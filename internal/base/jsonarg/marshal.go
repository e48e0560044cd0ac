package jsonarg

import (
	"bytes"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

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

// MarshalRaw is Marshal for a v whose bulk is raw JSON, which it copies several times as fast.
func MarshalRaw(v any) ([]byte, error) { return jsonv2.Marshal(v, likeMarshal) }

var likeMarshal = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false),
	// This library knows only its own Number, and would quote the standard one.
	jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(n json.Number) ([]byte, error) { return json.Marshal(n) })))
