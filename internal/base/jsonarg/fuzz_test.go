package jsonarg_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// read is a second reader. It keeps digits, and counts levels and repeated keys.
func read(t *testing.T, decoder *json.Decoder) (value any, depth int, repeats bool) {
	token, err := decoder.Token()
	if err != nil {
		t.Fatal(err)
	}
	open, nested := token.(json.Delim)
	if !nested {
		return token, 0, false
	}
	members := map[any]any{}
	for i := 0; decoder.More(); i++ {
		var key any = i
		if open == '{' {
			key, _ = decoder.Token()
		}
		member, below, within := read(t, decoder)
		_, seen := members[key]
		members[key], depth, repeats = member, max(depth, below), repeats || within || seen
	}
	_, _ = decoder.Token()
	return []any{open, members}, depth + 1, repeats
}

func meaning(t *testing.T, data []byte) (value any, depth int, repeats bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return read(t, decoder)
}

func FuzzClean(f *testing.F) {
	for _, seed := range []string{
		`{"id": 9007199254740993, "b": [1.0, 1E3, -0, null], "a": "\u00e9\/<"}`, `{"a":1,"\u0061":2}`, `{"a":"\ud800"}`,
		`{"a":{"b":1,"b":2}}`, "{\"a\":\"\xff\"}", `{} {}`, `[]`, ` `, `1e999`, `{"":{"😀":1,"\uffff":2}}`,
		strings.Repeat("[", 64) + strings.Repeat("]", 64), strings.Repeat("[", 65) + strings.Repeat("]", 65),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		clean, err := jsonarg.CleanValue(raw)
		if !json.Valid(raw) || !utf8.Valid(raw) {
			if err == nil {
				t.Fatal("took what is not JSON")
			}
			return
		}
		want, depth, repeats := meaning(t, raw)
		unfit := repeats || depth > jsonarg.MaxDepth
		mayBeUnfit := bytes.Contains(bytes.ToLower(raw), []byte(`\ud`)) || len(raw) > jsonarg.MaxBytes // half a surrogate pair
		if unfit != (err != nil) && (unfit || !mayBeUnfit) {
			t.Fatalf("%d levels, repeats %v, error %v", depth, repeats, err)
		}
		if err != nil {
			return
		}
		forms := [][]byte{clean, jsonarg.Canonical(clean)}
		if _, err := jsonarg.Clean(raw); (err == nil) != (clean[0] == '{') {
			t.Fatalf("Clean gives %v", err)
		} else if err == nil {
			forms = append(forms, jsonarg.Object(jsonarg.Fields(clean)))
		}
		for _, form := range forms {
			again, err := jsonarg.CleanValue(form)
			if got, _, _ := meaning(t, form); !reflect.DeepEqual(got, want) || err != nil || !bytes.Equal(again, form) || !jsonarg.Equal(form, clean) {
				t.Fatalf("%s is not the same value (%v)", form, err)
			}
		}
	})
}
