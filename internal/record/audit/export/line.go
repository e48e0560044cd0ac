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
	KindWithheld   = "withheld" // a row that holds masked content itself, as its hash alone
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
	Agent string          `json:"agent,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Row   json.RawMessage `json:"row,omitempty"`
	audit.Content
	Call   json.RawMessage `json:"call,omitempty"`
	Args   json.RawMessage `json:"args,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	// Withheld names the fields of Content that are masked or left out, and have
	// no salt. Without its digest, an attachment is masked.
	Withheld []string `json:"withheld,omitempty"`

	// Subject and Seq name what is withheld or unreadable, as far as that is known.
	Subject string `json:"subject,omitempty"`
	Seq     int    `json:"seq,omitempty"`
	Hash    string `json:"hash,omitempty"`
	Error   string `json:"error,omitempty"`

	Partition *store.Partition `json:"partition,omitempty"`
	Digest    string           `json:"digest,omitempty"`
	Signature []byte           `json:"signature,omitempty"`

	// parsed is the row with its content, and call is Call, even where the line is a hash alone.
	parsed *audit.Row
	call   json.RawMessage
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

// take adds a row's content or its attachment to its line.
func (l *Line) take(name string, part []byte) error {
	if partKind(name) != "content" {
		*l.Attached(name) = part
		return nil
	}
	if json.Unmarshal(part, &l.Content) != nil {
		return errNotJSON
	}
	l.parsed.Attach(l.Content) // verifying reports content that was changed
	return nil
}

// partKind is a part's name without its number.
func partKind(name string) string {
	kind, _, _ := strings.Cut(name, ":")
	return kind
}

// Attached is the field that holds the part with this name.
func (l *Line) Attached(part string) *json.RawMessage {
	switch partKind(part) {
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
