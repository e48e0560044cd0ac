// Package scaffold writes the files that a new installation starts from.
package scaffold

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/deploy"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

//go:embed gatepost.yaml.tmpl
var starterConfig string

//go:embed coding.yaml.tmpl
var codingConfig string

// presets are the configs to start from, by name.
var presets = map[string]string{"": starterConfig, "coding": codingConfig}

// starterEnv is a format for an encryption key and an API key.
//
//go:embed env.tmpl
var starterEnv string

// File is one file of a new installation.
type File struct {
	Name    string
	Created bool // false: it was there already, and is untouched
}

// Write creates gatepost.yaml from a preset, which may be "", and .env with fresh keys, in dir. It overwrites nothing.
func Write(dir, preset string) ([]File, error) {
	if presets[preset] == "" {
		return nil, fmt.Errorf("there is no preset %q; use --preset coding, or leave it out", preset)
	}
	key := make([]byte, 32)
	rand.Read(key)
	env := fmt.Sprintf(starterEnv, base64.StdEncoding.EncodeToString(key), "gp_"+rand.Text())

	var files []File
	for _, starter := range []struct {
		name, content string
		mode          fs.FileMode
	}{
		{environ.DefaultPath, presets[preset], 0o644},
		{".env", env, 0o600},
	} {
		err := create(filepath.Join(dir, starter.name), starter.content, starter.mode)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return files, err
		}
		files = append(files, File{Name: starter.name, Created: err == nil})
	}
	return files, nil
}

// private are the files that must stay out of version control. SQLite keeps two beside its database.
var private = []string{".env", "gatepost.db", "gatepost.db-wal", "gatepost.db-shm"}

// Ignore adds to dir's .gitignore those of the private files that it does not list, and returns them.
func Ignore(dir string) (added []string, err error) {
	path := filepath.Join(dir, ".gitignore")
	has, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listed, lines := strings.Fields(string(has)), ""
	for _, name := range private {
		if !slices.Contains(listed, name) && !slices.Contains(listed, "/"+name) {
			added, lines = append(added, name), lines+"/"+name+"\n"
		}
	}
	if len(added) == 0 {
		return nil, nil
	}
	if len(has) > 0 && !bytes.HasSuffix(has, []byte("\n")) {
		lines = "\n" + lines
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(lines)
	return added, errors.Join(err, file.Close())
}

func create(path, content string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		// Half a file would be kept by the next run.
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// SlackAppLink returns the address at which Slack offers to create the app from its manifest.
func SlackAppLink() (string, error) {
	var manifest bytes.Buffer
	if err := json.Compact(&manifest, []byte(deploy.SlackManifest)); err != nil {
		return "", fmt.Errorf("read the Slack manifest: %w", err)
	}
	// Every decoder reads %20 as a space; not every one reads + so.
	escaped := strings.ReplaceAll(url.QueryEscape(manifest.String()), "+", "%20")
	return "https://api.slack.com/apps?new_app=1&manifest_json=" + escaped, nil
}
