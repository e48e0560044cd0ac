package store

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

func FuzzRecordsDecodeAsTheStandardLibraryWould(f *testing.F) {
	for _, raw := range []string{
		`null`, `-0.0`, `1E+400`, `{"b":12345678901234567890123,"a":1.10}`, `"\ud83d\ude00\u0000\/"`, `["\\","\\\"","<&>"]`, `"\ud800"`,
		"\"\u2028é\u007f\"", `{"raw":{"text":""}}`, strings.Repeat("[", jsonarg.MaxDepth) + strings.Repeat("]", jsonarg.MaxDepth),
	} {
		for _, text := range []string{raw, "", "\x00\b\f\x1f\x7f\u2029\ufffd😀", "\xff\xed\xa0\x80", `eight ch\`} {
			f.Add([]byte(raw), text)
		}
	}
	type head struct {
		Raw  json.RawMessage   `json:"raw"`
		Text string            `json:"text"`
		Keys map[string]string `json:"keys"`
	}
	f.Fuzz(func(t *testing.T, raw []byte, text string) {
		var compact bytes.Buffer
		if json.Compact(&compact, raw) != nil {
			return
		}
		stored := must(jsonarg.Marshal(head{compact.Bytes(), text, map[string]string{text: text}}))
		var got, want head
		if json.Unmarshal(stored, &want) != nil {
			return
		}
		if err := (Record{head: stored}).Decode(&got); err != nil {
			t.Fatal(err)
		}
		clear(stored) // what was decoded must share nothing with a cached record
		if !reflect.DeepEqual(got, want) || !bytes.Equal(got.Raw, compact.Bytes()) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
