package environ

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const keyFileFormat = 1

// KeyFile holds a user's personal keys, one for each service, with the latest first.
type KeyFile struct {
	Path   string        `json:"-"`
	Format int           `json:"format"`
	Keys   []PersonalKey `json:"keys"`
}

// PersonalKey is what a login leaves on the user's machine.
type PersonalKey struct {
	// URL is the service that issued the key, and the only one to which it is sent.
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// ErrKeyFileExposed comes with the keys of a file that other users can read or change.
var ErrKeyFileExposed = errors.New("other users can read it; run `gatepost login` again, which replaces the key")

// ReadKeyFile reads the user's file, which need not exist. It is always in
// ~/.config/gatepost, since the shell catalogue knows that folder as a secret.
func ReadKeyFile(lookup func(string) (string, bool)) (file KeyFile, err error) {
	home, _ := lookup("HOME")
	profile, _ := lookup("USERPROFILE")
	if home = cmp.Or(home, profile); !filepath.IsAbs(home) {
		return file, nil
	}
	file.Path = filepath.Join(home, ".config", "gatepost", "credentials.json")
	data, err := os.ReadFile(file.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	} else if err != nil {
		return file, err
	}
	if json.Unmarshal(data, &file) != nil || file.Format != keyFileFormat {
		return file, fmt.Errorf("%s is damaged, or from a later release; remove it, and run `gatepost login`", file.Path)
	}
	info, err := os.Stat(file.Path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 { // Windows keeps a profile private by other means
		err = fmt.Errorf("%s is not used, as %w", file.Path, ErrKeyFileExposed)
	}
	return file, err
}

// ServiceURL is the one spelling of a service's address.
func ServiceURL(address string) string { return strings.TrimRight(cmp.Or(address, defaultURL), "/") }

// Find returns the key that a service issued, or the latest of all for "".
func (f KeyFile) Find(address string) (PersonalKey, bool) {
	for _, key := range f.Keys {
		if address == "" || key.URL == ServiceURL(address) {
			return key, true
		}
	}
	return PersonalKey{}, false
}

// Put stores a key in place of its service's last.
func (f KeyFile) Put(key PersonalKey) error {
	return f.write(append([]PersonalKey{key}, f.without(key.URL)...))
}

// Remove drops a service's key.
func (f KeyFile) Remove(address string) error {
	if others := f.without(address); len(others) > 0 {
		return f.write(others)
	}
	return os.Remove(f.Path)
}

func (f KeyFile) without(address string) []PersonalKey {
	return slices.DeleteFunc(slices.Clone(f.Keys), func(key PersonalKey) bool { return key.URL == address })
}

// write replaces the file in one step, with one that was private from its creation.
func (f KeyFile) write(keys []PersonalKey) error {
	data, _ := json.MarshalIndent(KeyFile{Format: keyFileFormat, Keys: keys}, "", "  ") // it holds only text
	folder := filepath.Dir(f.Path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, "credentials-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(append(data, '\n'))
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.Path)
}
