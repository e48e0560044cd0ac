// Package project finds the project in which a command runs.
package project

import (
	"os"
	"path/filepath"
	"strings"
)

// Root gives the project of a directory: the one that the agent names, if it names
// one, or else the git checkout that holds the directory, or else the directory itself.
// It gives "" for the home directory or one above it, where a policy must not allow edits.
func Root(dir, named string) string {
	if named == "" {
		named = checkout(dir)
	}
	if !filepath.IsAbs(named) || holdsHome(named) {
		return ""
	}
	return filepath.Clean(named)
}

func checkout(dir string) string {
	for at := dir; filepath.IsAbs(at) && !holdsHome(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

func holdsHome(dir string) bool {
	dir = filepath.Clean(dir)
	home, _ := os.UserHomeDir() // without one, only the root counts
	down, err := filepath.Rel(dir, home)
	return dir == filepath.Dir(dir) || err == nil && !strings.HasPrefix(down, "..")
}
