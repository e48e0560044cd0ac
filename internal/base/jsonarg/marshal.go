package jsonarg

import (
	"bytes"
	"encoding/json"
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
