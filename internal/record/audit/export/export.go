// Package export streams the audit record out of the store, in bounded memory.
//
// A full export follows each partition's log, and can be verified offline. A
// selection follows the index by creation, and is for reading. docs/reference/audit.md
// gives the format.
package export

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Options say what to export, and how.
type Options struct {
	Filter Filter
	// CSV is for a spreadsheet. The default is JSON Lines.
	CSV bool
	// Reveal includes what cards mask.
	Reveal bool
	// Meter counts requests and other subjects.
	Meter *progress.Meter
}

// Summary says what an export holds.
type Summary struct {
	Rows int
	// Withheld counts the rows of which anything is masked or left out.
	Withheld int
	// Unreadable counts what could not be exported, and FirstError says why the first could not.
	Unreadable int
	FirstError string
	// CutCells counts the cells that were too long for a spreadsheet.
	CutCells int
}

func (s *Summary) count(line *Line) {
	switch line.Kind {
	case KindRow, KindWithheld:
		if s.Rows++; !line.Erased && (line.Kind == KindWithheld || line.Withheld != nil) {
			s.Withheld++
		}
	case KindUnreadable:
		if s.Unreadable++; s.Unreadable == 1 {
			s.FirstError = line.Error
		}
	}
}

// Write exports the record. It is a full export if it is JSON Lines without a filter.
func Write(ctx context.Context, s *store.Store, out io.Writer, o Options) (summary Summary, err error) {
	total, err := s.CountAll(ctx, audit.Index)
	if err != nil {
		return summary, err
	}
	o.Meter.Expect(total)
	buffered := bufio.NewWriterSize(out, 64<<10)
	switch {
	case o.CSV:
		err = writeCSV(ctx, s, buffered, o, &summary)
	case o.Filter != Filter{}:
		err = writeSelection(ctx, s, buffered, o, &summary)
	default:
		err = writeFull(ctx, s, buffered, o, &summary)
	}
	if err == nil {
		err = buffered.Flush()
	}
	return summary, err
}

// encoder leaves raw fields byte for byte as they are, since the store holds only compact JSON.
func encoder(out io.Writer) *json.Encoder {
	e := json.NewEncoder(out)
	e.SetEscapeHTML(false)
	return e
}

func writeSelection(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	lines := encoder(out)
	if err := lines.Encode(Line{Kind: KindHeader, Format: Format, ExportedAt: s.Now(), Filter: &o.Filter}); err != nil {
		return err
	}
	return selectRows(ctx, s, o, func(line *Line, _ call) error {
		summary.count(line)
		return lines.Encode(line)
	})
}

func writeFull(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	key, err := s.SigningKey(ctx)
	if err != nil {
		return err
	}
	var header bytes.Buffer
	err = encoder(io.MultiWriter(out, &header)).Encode(Line{
		Kind: KindHeader, Format: Format, ExportedAt: s.Now(), PublicKey: key.Public().(ed25519.PublicKey),
	})
	for p := store.Partition(0); p < store.Partitions && err == nil; p++ {
		sum := sha256.New()
		sum.Write(header.Bytes())
		lines := encoder(io.MultiWriter(out, sum))
		err = emitPartition(ctx, s, p, o.Reveal, func(line *Line) error {
			if summary.count(line); line.parsed != nil && line.parsed.Seq == 1 {
				o.Meter.Add(1)
			}
			return lines.Encode(line)
		})
		if err == nil {
			digest := base64.RawURLEncoding.EncodeToString(sum.Sum(nil))
			err = lines.Encode(Line{Kind: KindTrailer, Partition: &p, Digest: digest, Signature: ed25519.Sign(key, TrailerStatement(p, digest))})
		}
	}
	return err
}

func emitPartition(ctx context.Context, s *store.Store, p store.Partition, reveal bool, emit func(*Line) error) error {
	log, err := OpenLog(ctx, s, p, reveal)
	if err == nil {
		err = log.Lines(ctx, emit)
	}
	if err != nil {
		return err
	}
	later, err := log.Later(ctx)
	for _, entry := range later {
		if entry.Purge != nil && err == nil {
			err = emit(&Line{Kind: KindPurge, Purge: entry.Purge})
		}
	}
	return err
}

// Format is the version of the export's format.
const Format = 1

// The kinds of line.
const (
	KindHeader     = "header"
	KindCheckpoint = "checkpoint"
	KindPending    = "pending" // the log's entries that no checkpoint holds yet
	KindRow        = "row"
	KindWithheld   = "withheld" // a row that itself holds content which is masked or erased, as its hash alone
	KindPurge      = "purge"
	KindLoss       = "loss"
	KindReplaced   = "replaced" // an entry whose row is no longer the one that has its number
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
	Loss    *audit.Loss     `json:"loss,omitempty"`

	// Agent and Tool are set in a selection, which may lack the row that holds the call.
	Agent string          `json:"agent,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Row   json.RawMessage `json:"row,omitempty"`
	audit.Content
	Call     json.RawMessage `json:"call,omitempty"`
	Args     json.RawMessage `json:"args,omitempty"`
	Output   json.RawMessage `json:"output,omitempty"`
	Evidence json.RawMessage `json:"evidence,omitempty"`
	// Withheld names the fields of Content that are masked or left out, and have
	// no salt. Without its digest, an attachment is masked.
	Withheld []string `json:"withheld,omitempty"`

	// Subject and Seq name what is withheld, replaced or unreadable, as far as that is known.
	Subject string `json:"subject,omitempty"`
	Seq     int    `json:"seq,omitempty"`
	Hash    string `json:"hash,omitempty"`
	Error   string `json:"error,omitempty"`

	Partition *store.Partition `json:"partition,omitempty"`
	Digest    string           `json:"digest,omitempty"`
	Signature []byte           `json:"signature,omitempty"`

	// parsed is the row with its content, and call is a copy of Call. Filters and
	// CSV read them, so they are set even where the line is a hash alone.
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

// RowHash returns the hash of a row, or of one that is withheld.
func (l *Line) RowHash() string {
	if l.Kind == KindWithheld {
		return l.Hash
	}
	return audit.Hash(l.Row)
}

// addPart adds a row's content or its attachment to its line.
func (l *Line) addPart(name string, part []byte) error {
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
	case "evidence":
		return &l.Evidence
	default:
		return &l.Output
	}
}

// TrailerStatement is what a trailer signs. digest is the hash of the header
// and of the partition's lines, so nothing in a file goes unsigned.
func TrailerStatement(p store.Partition, digest string) []byte {
	return fmt.Appendf(nil, "export of partition %d %s", p, digest)
}

// hashAlone stands for a row whose own bytes cannot be shown.
func hashAlone(line *Line, hash string) *Line {
	row := line.parsed
	return &Line{
		Kind: KindWithheld, Subject: row.Subject, Seq: row.Seq, Hash: hash, Content: audit.Content{Erased: row.ErasedHash != ""},
		parsed: row, call: line.Call,
	}
}

func unreadable(subject string, seq int, err error) *Line {
	return &Line{Kind: KindUnreadable, Subject: subject, Seq: seq, Error: err.Error()}
}
