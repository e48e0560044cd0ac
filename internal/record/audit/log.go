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
	"hash/crc32"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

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
	// Prev is the Link of the previous checkpoint.
	Prev string `json:"prev,omitempty"`
	// Entries each name a row, a purge or a loss. See ParseEntry.
	Entries []string `json:"entries"`
	// OpenSince is a time before which every subject had been archived or purged. It bounds what a splice reads.
	OpenSince time.Time `json:"open_since,omitzero"`
	// StandsFor is set in a note that takes the place of a run of checkpoints, and has the number of their last.
	StandsFor *Run `json:"stands_for,omitempty"`
}

// Run is checkpoints that are gone.
type Run struct {
	First int64 `json:"first"`
	// Tip is the Link of the last.
	Tip string `json:"tip"`
	// Lost means that they went with the database. Otherwise retention removed them, and First is 0.
	Lost bool `json:"lost,omitempty"`
}

// Link is what the next checkpoint and a head know a stored checkpoint by, or "" if there is none.
func Link(stored []byte) string {
	if len(stored) == 0 {
		return ""
	}
	if bytes.Contains(stored, []byte(`"stands_for"`)) {
		if _, checkpoint, err := ParseCheckpoint(stored); err == nil && checkpoint.StandsFor != nil {
			return checkpoint.StandsFor.Tip
		}
	}
	return Hash(stored)
}

// sign returns the checkpoint as it is stored.
func (c Checkpoint) sign(key ed25519.PrivateKey) ([]byte, error) {
	body, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return json.Marshal(Signed{Format: CheckpointFormat, Checkpoint: body, Signature: ed25519.Sign(key, body)})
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

// By reports whether the holder of the key signed the checkpoint.
func (s Signed) By(key ed25519.PublicKey) bool { return ed25519.Verify(key, s.Checkpoint, s.Signature) }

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

func fold(ctx context.Context, s *store.Store, subject string) (again time.Time, err error) {
	p, err := store.PartitionOf(subject)
	if err != nil {
		return again, err
	}
	tail, err := s.LogTail(ctx, p, foldLimit)
	if err == nil && tail.Splice != "" {
		if _, _, err = splice(ctx, s, p, tail); errors.Is(err, store.ErrConflict) {
			err = nil
		}
		return s.Now(), err
	}
	if err != nil || len(tail.Entries) == 0 {
		return again, err
	}
	key, err := s.SigningKey(ctx)
	if err != nil {
		return again, err
	}
	signed, err := Checkpoint{
		Partition: p, Number: tail.Checkpoints, At: s.Now(), Prev: Link(tail.Last), Entries: tail.Entries, OpenSince: tail.OpenSince,
	}.sign(key)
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

// NewHead makes a head from the public key, and from the number of each partition's checkpoints and the Link of its last.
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
		checkpoints[p], tips[p] = tail.Checkpoints, Link(tail.Last)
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
