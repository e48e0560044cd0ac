package gatepost

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"
)

// encode leaves <, > and & as they are.
func encode(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(out.Bytes()), err
}

// decoder keeps a number's digits, even in an interface value.
func decoder(data []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d
}

func encodeArgs(args any) (json.RawMessage, error) {
	encoded, err := encode(args)
	switch {
	case err != nil:
		return nil, fmt.Errorf("gatepost: cannot encode the arguments: %w", err)
	case string(encoded) == "null":
		return json.RawMessage("{}"), nil
	case encoded[0] != '{':
		return nil, errors.New("gatepost: the arguments must encode as a JSON object; use a struct or a map")
	default:
		return encoded, nil
	}
}

// decodeArgs fails unless an A holds all that was approved. Decoding alone would
// quietly round a number, shorten an array, skip a null or ignore a name's case,
// so the result is encoded again and compared.
func decodeArgs[A any](approved json.RawMessage) (args A, err error) {
	strict := decoder(approved)
	strict.DisallowUnknownFields()
	if err := strict.Decode(&args); err != nil {
		return args, err
	}
	again, err := encode(&args)
	if err != nil || bytes.Equal(again, approved) {
		return args, err
	}
	var want, got any
	if err := errors.Join(decoder(approved).Decode(&want), decoder(again).Decode(&got)); err != nil {
		return args, err
	}
	return args, checkValue("args", want, got)
}

// checkValue checks that got has every value of want, but for empty ones that it omits.
func checkValue(path string, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return checkMembers(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			return checkElements(path, want, got)
		}
	default:
		if sameScalar(want, got) {
			return nil
		}
	}
	return fmt.Errorf("%s would be changed or dropped", path)
}

func checkMembers(path string, want, got map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		value, present := got[name]
		if !present && isEmpty(want[name]) {
			continue
		}
		if err := checkValue(path+"."+name, want[name], value); err != nil {
			return err
		}
	}
	return nil
}

func checkElements(path string, want, got []any) error {
	for i := range want {
		if err := checkValue(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]); err != nil {
			return err
		}
	}
	return nil
}

// sameScalar allows for the several spellings of a number, and of a time.
func sameScalar(want, got any) bool {
	if want == got {
		return true
	}
	switch want := want.(type) {
	case json.Number:
		got, _ := got.(json.Number)
		a, okA := new(big.Rat).SetString(want.String())
		b, okB := new(big.Rat).SetString(got.String())
		return okA && okB && a.Cmp(b) == 0
	case string:
		got, _ := got.(string)
		a, errA := time.Parse(time.RFC3339, want)
		b, errB := time.Parse(time.RFC3339, got)
		return errA == nil && errB == nil && a.Equal(b)
	default:
		return false
	}
}

// isEmpty reports whether omitempty or omitzero could have left a value out.
func isEmpty(value any) bool {
	notEmpty := func(inner any) bool { return !isEmpty(inner) }
	switch value := value.(type) {
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), notEmpty)
	case []any:
		return !slices.ContainsFunc(value, notEmpty)
	default:
		return value == nil || value == false || value == "" ||
			sameScalar(value, json.Number("0")) || sameScalar(value, time.Time{}.Format(time.RFC3339))
	}
}
