package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Entry is one line of a partition's log: "SUBJECT SEQ HASH" for a row, and
// "SUBJECT ROWS purged RETENTION TIME SIGNATURE" for a purge.
type Entry struct {
	Subject string
	Seq     int
	Hash    string
	Purge   *Purge
}

// Purge says that retention removed a subject. It has a signature of its own,
// because whoever can write to Redis can add to the log, and a checkpoint would sign that.
type Purge struct {
	Subject string `json:"subject"`
	// Rows is how many rows the subject had.
	Rows int `json:"rows"`
	// Retention is the config key under which it was kept.
	Retention string    `json:"retention"`
	At        time.Time `json:"at"`
	Signature []byte    `json:"signature"`
}

// statement is what is signed. It cannot be mistaken for a checkpoint, which is JSON.
func (p Purge) statement() string {
	return fmt.Sprintf("%s %d purged %s %d", p.Subject, p.Rows, p.Retention, p.At.UnixMilli())
}

// SignedBy reports whether the holder of the key made the purge.
func (p Purge) SignedBy(key ed25519.PublicKey) bool {
	return ed25519.Verify(key, []byte(p.statement()), p.Signature)
}

// ParseEntry reads a line of the log, and reports whether it is one.
func ParseEntry(text string) (entry Entry, ok bool) {
	words := strings.Split(text, " ")
	if len(words) < 3 {
		return entry, false
	}
	seq, err := strconv.Atoi(words[1])
	if entry.Subject, entry.Seq = words[0], seq; err != nil {
		return entry, false
	}
	if len(words) == 3 {
		entry.Hash = words[2]
		return entry, true
	}
	if len(words) != 6 || words[2] != "purged" {
		return entry, false
	}
	at, badTime := strconv.ParseInt(words[4], 10, 64)
	signature, err := base64.RawURLEncoding.DecodeString(words[5])
	entry.Purge = &Purge{Subject: entry.Subject, Rows: seq, Retention: words[3], At: time.UnixMilli(at).UTC(), Signature: signature}
	return entry, badTime == nil && err == nil && entry.Purge.At.Year() >= 1970 && entry.Purge.At.Year() <= 9999
}

// LastAt returns the time of a subject's last row, and fails if its rows do not form the chain.
func (c *Chain) LastAt(ctx context.Context, s *store.Store, id string) (time.Time, error) {
	if c.Rows == 0 {
		return time.Time{}, nil
	}
	record, err := s.Load(ctx, id, c.Parts()...)
	if err != nil {
		return time.Time{}, err
	}
	rows, err := c.Read(record)
	if err != nil {
		return time.Time{}, err
	}
	return rows[len(rows)-1].At, nil
}

// Purge removes the chain's subject, and in the same step logs that it did.
func (c *Chain) Purge(ctx context.Context, s *store.Store, removal store.Purge, retention string) error {
	p, err := store.PartitionOf(removal.ID)
	if err != nil {
		return err
	}
	key, err := s.SigningKey(ctx)
	if err != nil {
		return err
	}
	statement := Purge{Subject: removal.ID, Rows: c.Rows, Retention: retention, At: s.Now()}.statement()
	removal.Log = []string{statement + " " + base64.RawURLEncoding.EncodeToString(ed25519.Sign(key, []byte(statement)))}
	removal.Unindex = append(removal.Unindex, Index)
	// The job is due in a few seconds. Should the purge come later still, the next row's job folds it.
	if err := s.Schedule(ctx, foldJob(p, s.Now())); err != nil {
		return err
	}
	return s.Purge(ctx, removal)
}
