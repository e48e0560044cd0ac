package schema_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

func TestProblemsNameTheArgumentAndNeverItsValue(t *testing.T) {
	compiled, err := schema.Compile([]byte(`{
		"type": "object", "required": ["id"],
		"properties": {
			"id": {"type": "integer", "maximum": 9007199254740992},
			"code": {"type": "string", "pattern": "^[A-Z]+$"},
			"email": {"type": "string", "pattern": "^(?!\\.)"},
			"items": {"type": "array", "items": {"$ref": "#/$defs/item"}}
		},
		"$defs": {"item": {"properties": {"count": {"minimum": 0.5}}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]map[string]string{
		`{"id":9007199254740992,"email":"a"}`: {},
		`{"id":9007199254740993}`:             {"id": "Must be at most 9007199254740992."},
		`{"id":1e999999}`:                     {"id": "This number is too large to check."},
		`{"code":"secret"}`:                   {"id": "The tool requires this.", "code": "Must match the pattern ^[A-Z]+$"},
		`{"id":"1","items":[{"count":0}]}`:    {"id": "Must be of type integer, not string.", "items": "At 0.count: Must be at least 0.5."},
	} {
		if got := compiled.Problems([]byte(args)); !maps.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestASchemaReadsNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, keyword := range []string{"$ref", "$schema"} {
		_, err := schema.Compile([]byte(`{"` + keyword + `": "file://` + filepath.ToSlash(file) + `"}`))
		if err == nil || !strings.Contains(err.Error(), "fetches nothing") {
			t.Errorf("%s gives %v", keyword, err)
		}
	}
}
