package project

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRoot(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	at := func(name string) string { return filepath.Join(home, name) }
	for _, dir := range []string{".git", "app/.git", "app/src", "notes"} {
		if err := os.MkdirAll(at(dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ dir, named, want string }{
		{at("app/src"), "", at("app")},
		{at("notes"), "", at("notes")},
		{at("notes"), at("app"), at("app")},
		{at("app"), home, ""},
		{home, "", ""},
		{filepath.Dir(home), "", ""},
		{"/", "", ""},
		{"", "", ""},
	} {
		if got := Root(c.dir, c.named); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
