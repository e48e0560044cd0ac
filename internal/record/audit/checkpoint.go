package audit

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	foldAfter = 5 * time.Second
	foldLimit = 2000
)

// Checkpoint vouches for a run of a partition's log. Its entries outlast a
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

// Signed is a checkpoint as it is stored. It holds no secret and is not sealed.
type Signed struct {
	Format     int             `json:"format"`
	Checkpoint json.RawMessage `json:"checkpoint"`
	// Signature is Ed25519 over the bytes of Checkpoint.
	Signature []byte `json:"signature"`
}

// Folder is the job that turns a partition's new log entries into a signed checkpoint.
func Folder(s *store.Store) jobs.Handler {
	return jobs.Handler{Kind: jobs.Fold, Workers: 2, Do: func(ctx context.Context, subject string) (time.Time, error) {
		return fold(ctx, s, subject)
	}}
}

var logSubjects = func() (subjects [store.Partitions]string) {
	for p := range store.Partition(store.Partitions) {
		subjects[p] = store.DerivedID("log", p)
	}
	return subjects
}()

func foldJob(p store.Partition, now time.Time) store.Job {
	return store.Job{Kind: jobs.Fold, Subject: logSubjects[p], Due: now.Add(foldAfter), KeepEarlier: true}
}

// ParseCheckpoint reads a checkpoint as it is stored, without checking its signature.
func ParseCheckpoint(stored []byte) (signed Signed, checkpoint Checkpoint, err error) {
	if err = json.Unmarshal(stored, &signed); err == nil {
		err = json.Unmarshal(signed.Checkpoint, &checkpoint)
	}
	return signed, checkpoint, err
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
	signed, err := json.Marshal(Signed{Format: store.Format, Checkpoint: body, Signature: ed25519.Sign(key, body)})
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
