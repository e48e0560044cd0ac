package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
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
	statement := Purge{Subject: removal.ID, Rows: c.Rows, Retention: retention, At: s.Now()}.statement()
	removal.Log = []string{statement + " " + base64.RawURLEncoding.EncodeToString(ed25519.Sign(key, []byte(statement)))}
	removal.Unindex = append(removal.Unindex, Index)
	// The job is due in a few seconds. If the purge lands after it, the next checkpoint takes the entry.
	if err := s.Schedule(ctx, foldJob(p, s.Now())); err != nil {
		return err
	}
	return s.Purge(ctx, removal)
}

const (
	foldAfter = 5 * time.Second
	foldLimit = 2000
)

// Checkpoint is a signed stretch of a partition's log. Its entries outlast a
// purge of the rows, so a removed request leaves a trace.
type Checkpoint struct {
	Partition store.Partition `json:"partition"`
	Number    int64           `json:"number"`
	At        time.Time       `json:"at"`
	// Prev is the Hash of the previous checkpoint as it is stored.
	Prev string `json:"prev,omitempty"`
	// Entries each name a row or a purge. See ParseEntry.
	Entries []string `json:"entries"`
}

// CheckpointFormat is the version of Signed.
const CheckpointFormat = 1

// Signed is a checkpoint as it is stored. It holds no secret and is not sealed.
type Signed struct {
	Format     int             `json:"format"`
	Checkpoint json.RawMessage `json:"checkpoint"`
	// Signature is Ed25519 over the bytes of Checkpoint.
	Signature []byte `json:"signature"`
}

// CheckpointJob is the job that turns a partition's new log entries into a signed checkpoint.
func CheckpointJob(s *store.Store) jobs.Handler {
	return jobs.Handler{Kind: jobs.Fold, Workers: 2, Do: func(ctx context.Context, subject string) (time.Time, error) {
		return fold(ctx, s, subject)
	}}
}

func foldJob(p store.Partition, now time.Time) store.Job {
	return store.Job{Kind: jobs.Fold, Subject: store.DerivedID("log", p), Due: now.Add(foldAfter), KeepEarlier: true}
}

// ParseCheckpoint reads a checkpoint as it is stored, without checking its signature.
func ParseCheckpoint(stored []byte) (signed Signed, checkpoint Checkpoint, err error) {
	if err = json.Unmarshal(stored, &signed); err == nil {
		err = json.Unmarshal(signed.Checkpoint, &checkpoint)
	}
	return signed, checkpoint, err
}

// FoldAll puts all that a partition's log now holds into checkpoints.
func FoldAll(ctx context.Context, s *store.Store, p store.Partition) error {
	for {
		if again, err := fold(ctx, s, foldJob(p, s.Now()).Subject); err != nil || again.IsZero() {
			return err
		}
	}
}

// Relog returns the entries that the log lacks when a rebuild puts the record is in place of was. Both have all of their parts.
func Relog(was, is store.Record) (entries []string) {
	for seq := 1; is.Parts[RowPart(seq)] != nil; seq++ {
		if row := is.Parts[RowPart(seq)]; !bytes.Equal(row, was.Parts[RowPart(seq)]) {
			entries = append(entries, is.ID+" "+strconv.Itoa(seq)+" "+Hash(row))
		}
	}
	return entries
}

func fold(ctx context.Context, s *store.Store, subject string) (again time.Time, err error) {
	p, err := store.PartitionOf(subject)
	if err != nil {
		return again, err
	}
	tail, err := s.LogTail(ctx, p, foldLimit)
	if err != nil || len(tail.Entries) == 0 {
		return again, err
	}
	key, err := s.SigningKey(ctx)
	if err != nil {
		return again, err
	}
	checkpoint := Checkpoint{Partition: p, Number: tail.Checkpoints, At: s.Now(), Entries: tail.Entries}
	if tail.Checkpoints > 0 {
		checkpoint.Prev = Hash(tail.Last)
	}
	body, err := json.Marshal(checkpoint)
	if err != nil {
		return again, err
	}
	signed, err := json.Marshal(Signed{Format: CheckpointFormat, Checkpoint: body, Signature: ed25519.Sign(key, body)})
	if err != nil {
		return again, err
	}
	if len(tail.Entries) == foldLimit {
		again = s.Now()
	}
	if err = s.FoldLog(ctx, p, tail, signed); errors.Is(err, store.ErrConflict) {
		return s.Now(), nil
	}
	return again, err
}

const (
	headPrefix = "gp1."
	sumSize    = 16
	checkSize  = 2
)

// Head is how far the whole record had got at one time. Kept outside Redis, it
// shows if the record's end is later cut off or written anew.
type Head struct {
	// Checkpoints counts those of each partition.
	Checkpoints [store.Partitions]int64
	sum         [sumSize]byte
}

// NewHead makes a head from the public key, and from the number of each partition's checkpoints and the Hash of its last.
func NewHead(key ed25519.PublicKey, checkpoints [store.Partitions]int64, tips [store.Partitions]string) Head {
	sum := sha256.Sum256([]byte(string(key) + strings.Join(tips[:], " ")))
	return Head{Checkpoints: checkpoints, sum: [sumSize]byte(sum[:sumSize])}
}

// ReadHead returns the present head, which no failover of Redis undoes.
func ReadHead(ctx context.Context, s *store.Store) (Head, error) {
	key, err := s.SigningKey(ctx)
	if err != nil {
		return Head{}, err
	}
	var checkpoints [store.Partitions]int64
	var tips [store.Partitions]string
	for p := range store.Partition(store.Partitions) {
		tail, err := s.LogTail(ctx, p, 1)
		if err == nil {
			err = s.ConfirmCheckpoints(ctx, p, tail)
		}
		if err != nil {
			return Head{}, err
		}
		if checkpoints[p] = tail.Checkpoints; tail.Checkpoints > 0 {
			tips[p] = Hash(tail.Last)
		}
	}
	return NewHead(key.Public().(ed25519.PublicKey), checkpoints, tips), nil
}

// Empty reports whether the record had no checkpoint yet.
func (h Head) Empty() bool { return h.Checkpoints == Head{}.Checkpoints }

// String is the form that people copy. It ends in a checksum, so that a typing mistake is not taken for tampering.
func (h Head) String() string {
	var data []byte
	for _, count := range h.Checkpoints {
		data = binary.AppendUvarint(data, uint64(count))
	}
	data = append(data, h.sum[:]...)
	return headPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint16(data, uint16(crc32.ChecksumIEEE(data))))
}

var errNotHead = errors.New("it is incomplete or mistyped; copy all of it from the digest, with the " + headPrefix + " in front")

// ParseHead reads what String wrote.
func ParseHead(text string) (h Head, err error) {
	text = strings.Trim(text, "` \t\r\n")
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, headPrefix))
	rest := bytes.NewBuffer(data)
	for p := 0; p < store.Partitions && err == nil; p++ {
		var count uint64
		count, err = binary.ReadUvarint(rest)
		h.Checkpoints[p] = int64(count)
	}
	if copy(h.sum[:], rest.Bytes()); err != nil || rest.Len() != sumSize+checkSize || h.String() != text {
		return Head{}, errNotHead
	}
	return h, nil
}
