package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// keepNotesFor outlasts any tool. Notes are left behind by calls that the agent itself then refused.
const keepNotesFor = 7 * 24 * time.Hour

// notes is a folder of small files that one run of the hook leaves for a later
// one. They hold no arguments, and none can let a call run.
type notes string

// claimNote tells the hook after a tool use which request to report on.
type claimNote struct {
	Request  string `json:"request"`
	Claimant string `json:"claimant"`
	Edited   bool   `json:"edited,omitempty"`
}

// refusalNote says during which prompt the model was told of a refusal.
type refusalNote struct {
	Prompt string `json:"prompt"`
}

// editNote names the request that approved an edited input, which the model was told to send itself.
type editNote struct {
	Request string `json:"request"`
}

func openNotes(agent string) (notes, error) {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "gatepost", agent)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	return notes(dir), unwritable(err)
}

// unwritable adds the fix to an error, if there is one.
func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the hook needs a cache folder that it can write to; set HOME or XDG_CACHE_HOME: %w", err)
}

func (n notes) path(ids []string) string {
	name := sha256.Sum256([]byte(strings.Join(ids, "\x00")))
	return filepath.Join(string(n), hex.EncodeToString(name[:16]))
}

func (n notes) write(note any, ids ...string) error {
	n.sweep()
	data, err := json.Marshal(note)
	if err == nil {
		err = os.WriteFile(n.path(ids), data, 0o600)
	}
	return unwritable(err)
}

func (n notes) read(note any, ids ...string) (found bool) {
	data, err := os.ReadFile(n.path(ids))
	return err == nil && json.Unmarshal(data, note) == nil
}

func (n notes) remove(ids ...string) { _ = os.Remove(n.path(ids)) }

func (n notes) sweep() {
	entries, _ := os.ReadDir(string(n))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepNotesFor {
			_ = os.Remove(filepath.Join(string(n), entry.Name()))
		}
	}
}
