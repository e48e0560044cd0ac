package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Entry is one line of a partition's log: "SUBJECT SEQ HASH" for a row, "SUBJECT ROWS purged
// RETENTION TIME SIGNATURE" for a purge, and "SUBJECT ROWS lost CAUSE TIME SIGNATURE" for a loss.
type Entry struct {
	Subject string
	Seq     int
	// One of these three is set.
	Hash  string
	Purge *Purge
	Loss  *Loss
}

func rowEntry(subject string, seq int, hash string) string {
	return subject + " " + strconv.Itoa(seq) + " " + hash
}

func signNote(key ed25519.PrivateKey, statement string) string {
	return statement + " " + base64.RawURLEncoding.EncodeToString(ed25519.Sign(key, []byte(statement)))
}

func subjectOf(entry string) string {
	subject, _, _ := strings.Cut(entry, " ")
	return subject
}

// subjectsOf lists each subject once.
func subjectsOf(entries []string) []string {
	subjects := lists.Map(entries, subjectOf)
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

// NotedAgain is the Retention of a purge whose own note may have been lost with Redis. Its Rows are not known.
const NotedAgain = "unknown"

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

// The causes of a Loss.
const (
	LostWithRedis = "redis"
	LostInRestore = "restore"
)

// Loss says that of the rows that the log has named so far, a subject has only the first Rows.
// Later entries may give their numbers to other rows. It is signed for the same reason as a Purge.
type Loss struct {
	Subject   string    `json:"subject"`
	Rows      int       `json:"rows"`
	Cause     string    `json:"cause"`
	At        time.Time `json:"at"`
	Signature []byte    `json:"signature"`
}

func (l Loss) statement() string {
	return fmt.Sprintf("%s %d lost %s %d", l.Subject, l.Rows, l.Cause, l.At.UnixMilli())
}

// SignedBy reports whether the holder of the key noted the loss.
func (l Loss) SignedBy(key ed25519.PublicKey) bool {
	return ed25519.Verify(key, []byte(l.statement()), l.Signature)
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
	if len(words) != 6 {
		return entry, false
	}
	milliseconds, badTime := strconv.ParseInt(words[4], 10, 64)
	at := time.UnixMilli(milliseconds).UTC()
	signature, err := base64.RawURLEncoding.DecodeString(words[5])
	switch words[2] {
	case "purged":
		entry.Purge = &Purge{Subject: entry.Subject, Rows: seq, Retention: words[3], At: at, Signature: signature}
	case "lost":
		entry.Loss = &Loss{Subject: entry.Subject, Rows: seq, Cause: words[3], At: at, Signature: signature}
	default:
		return entry, false
	}
	return entry, badTime == nil && err == nil && at.Year() >= 1970 && at.Year() <= 9999
}

// LastAt returns the time of a subject's last row, and fails if its rows do not form the chain.
func (c *Chain) LastAt(ctx context.Context, s *store.Store, id string) (time.Time, error) {
	if c.Rows == 0 {
		return time.Time{}, nil
	}
	rows, err := c.Load(ctx, s, id)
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
	removal.Log = []string{signNote(key, Purge{Subject: removal.ID, Rows: c.Rows, Retention: retention, At: s.Now()}.statement())}
	removal.Unindex = append(removal.Unindex, Index)
	// The job is due in a few seconds. If the purge lands after it, the next checkpoint takes the entry.
	if err := s.Schedule(ctx, foldJob(p, s.Now())); err != nil {
		return err
	}
	return s.Purge(ctx, removal)
}
