// Package export streams the audit record out of the store, in bounded memory.
//
// A full export follows each partition's log, and can be verified offline. A
// selection follows the index by creation, and is for reading. docs/audit.md
// gives the format.
package export

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Format is the version of the export's format.
const Format = 1

// The kinds of line.
const (
	KindHeader     = "header"
	KindCheckpoint = "checkpoint"
	KindPending    = "pending" // the log's entries that no checkpoint holds yet
	KindRow        = "row"
	KindPurge      = "purge"
	KindUnreadable = "unreadable"
	KindTrailer    = "trailer"
)

// Line is one line of an export. Raw fields hold the very bytes that were hashed.
type Line struct {
	Kind string `json:"kind"`

	Format     int               `json:"format,omitempty"`
	ExportedAt time.Time         `json:"exported_at,omitzero"`
	PublicKey  ed25519.PublicKey `json:"public_key,omitempty"`
	// Filter is set unless the export is a full one.
	Filter *Filter `json:"filter,omitempty"`

	Signed  json.RawMessage `json:"signed,omitempty"`
	Entries []string        `json:"entries,omitempty"`
	Purge   *audit.Purge    `json:"purge,omitempty"`

	// Agent and Tool are set in a selection, which may lack the row that holds the call.
	Agent  string          `json:"agent,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Row    json.RawMessage `json:"row,omitempty"`
	Call   json.RawMessage `json:"call,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`

	// Subject and Seq name what is unreadable, as far as that is known.
	Subject string `json:"subject,omitempty"`
	Seq     int    `json:"seq,omitempty"`
	Error   string `json:"error,omitempty"`

	Partition *store.Partition `json:"partition,omitempty"`
	Digest    string           `json:"digest,omitempty"`
	Signature []byte           `json:"signature,omitempty"`

	parsed *audit.Row
}

// ParseRow reads the line's row.
func (l *Line) ParseRow() (*audit.Row, error) {
	if l.parsed == nil {
		row := &audit.Row{}
		if err := json.Unmarshal(l.Row, row); err != nil {
			return nil, err
		}
		l.parsed = row
	}
	return l.parsed, nil
}

// Attached is the field that holds the part with this name.
func (l *Line) Attached(part string) *json.RawMessage {
	switch kind, _, _ := strings.Cut(part, ":"); kind {
	case "call":
		return &l.Call
	case "args":
		return &l.Args
	default:
		return &l.Output
	}
}

// TrailerStatement is what a trailer signs. digest is the hash of the header
// and of the partition's lines, so nothing in a file goes unsigned.
func TrailerStatement(p store.Partition, digest string) []byte {
	return fmt.Appendf(nil, "export of partition %d %s", p, digest)
}

func unreadable(subject string, seq int, err error) *Line {
	return &Line{Kind: KindUnreadable, Subject: subject, Seq: seq, Error: err.Error()}
}
