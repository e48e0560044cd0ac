package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A rebuild keeps Redis's own log true to its records: see Relog. If the archive has checkpoints
// that Redis had forgotten, the log goes on from those, so that earlier heads still hold. They may name
// rows that are lost, and rows that Redis's entries name again. A splice reads them, in steps,
// and then rewrites Redis's entries to follow from them. Until it has, no checkpoint is made.

// ErrSplicing means that a partition's log cannot be read as a whole just now.
var ErrSplicing = errors.New("Redis has lost writes, and a running Gatepost is still noting in the audit log which rows went with them; try again once it has") //nolint:staticcheck // a name

// spliceCursor is how far a splice has got.
type spliceCursor struct {
	Format int `json:"format"`
	// Token tells one splice from the next.
	Token string `json:"token"`
	// It reads the checkpoints from First, and has got to Next.
	First int64  `json:"first"`
	Next  int64  `json:"next"`
	Cause string `json:"cause"`
}

func (c spliceCursor) String() string {
	text, _ := json.Marshal(c) // it has no field that could fail
	return string(text)
}

// One step reads about this many of the archive's entries, in at most this many checkpoints.
const (
	spliceEntries     = 50_000
	spliceCheckpoints = 512
)

// splice takes one step. If that was the last, it returns how many requests were lost with all of their rows.
func splice(ctx context.Context, s *store.Store, p store.Partition, tail store.LogTail) (done bool, lostRequests int, err error) {
	var cursor spliceCursor
	if err := json.Unmarshal([]byte(tail.Splice), &cursor); err != nil {
		return false, 0, fmt.Errorf("the audit log of partition %d has a damaged cursor; run gatepost restore", p)
	}
	if cursor.Next < tail.Checkpoints {
		return false, 0, setAside(ctx, s, p, tail, cursor)
	}
	key, err := s.SigningKey(ctx)
	if err != nil {
		return false, 0, err
	}
	aside, err := s.SetAside(ctx, p)
	if err != nil {
		return false, 0, err
	}
	// The records are read before the entries, which so show any change to them.
	archived := historiesOf(aside, key)
	stored, err := storedChains(ctx, s, slices.Collect(maps.Keys(archived)))
	if err == nil {
		tail, err = rereadTail(ctx, s, p, tail)
	}
	if err != nil {
		return false, 0, err
	}
	returned, err := returnedRows(ctx, s, archived, historiesOf(tail.Entries, key), stored)
	if err != nil {
		return false, 0, err
	}
	losses, entries := rebase(archived, append(returned, tail.Entries...), stored, key)
	var first []string
	for _, loss := range losses {
		loss.Cause, loss.At = cursor.Cause, s.Now() // a date from the cursor could be chosen by whoever can write to Redis
		if first = append(first, signNote(key, loss.statement())); loss.Rows == 0 && store.IsKind(loss.Subject, RequestKind) {
			lostRequests++
		}
	}
	err = s.EndSplice(ctx, p, tail, append(first, entries...))
	return err == nil, lostRequests, err
}

// returnedRows returns an entry for each row that Redis has from before its own entries, and that the archive's log
// does not. A backup brings back rows that were since noted as lost, and a purged subject of which the database has no trace.
func returnedRows(ctx context.Context, s *store.Store, archived, own map[string]*history, stored map[string]Chain) (entries []string, err error) {
	for _, id := range slices.Sorted(maps.Keys(archived)) {
		was, earlier := archived[id], stored[id].Rows
		if is := own[id]; is != nil {
			earlier = min(earlier, is.base)
		}
		if was.purge != nil {
			was = &history{}
		}
		if earlier <= was.base || was.hashes[earlier] == stored[id].Tip {
			continue
		}
		hashes, err := storedHashes(ctx, s, id)
		if err != nil {
			return nil, err
		}
		for seq := was.base + 1; seq <= min(earlier, len(hashes)); seq++ {
			if hashes[seq-1] != was.hashes[seq] {
				entries = append(entries, rowEntry(id, seq, hashes[seq-1]))
			}
		}
	}
	return entries, nil
}

// rereadTail returns all of the log's entries, if the splice is still where it was.
func rereadTail(ctx context.Context, s *store.Store, p store.Partition, was store.LogTail) (store.LogTail, error) {
	tail, err := s.LogTail(ctx, p, store.WholeLog)
	if err == nil && tail.Splice != was.Splice {
		err = store.ErrConflict
	}
	return tail, err
}

// setAside reads the next checkpoints. Most of their entries need no more thought: their
// subjects were archived or purged, which Redis's loss did not touch, and Redis has logged nothing of them.
func setAside(ctx context.Context, s *store.Store, p store.Partition, tail store.LogTail, cursor spliceCursor) error {
	var entries []string
	first := cursor.Next
	cursor.Next = tail.Checkpoints
	for stored, err := range s.Checkpoints(ctx, p, first, tail.Checkpoints) {
		if err != nil {
			return err
		}
		if len(entries) >= spliceEntries || stored.Number >= first+spliceCheckpoints {
			cursor.Next = stored.Number
			break
		}
		_, checkpoint, _ := ParseCheckpoint([]byte(stored.Signed)) // verifying reports one that is damaged
		entries = append(entries, checkpoint.Entries...)
	}
	gone, err := s.ArchivedOrPurged(ctx, subjectsOf(entries))
	if err == nil {
		tail, err = rereadTail(ctx, s, p, tail)
	}
	if err != nil {
		return err
	}
	for _, id := range subjectsOf(tail.Entries) {
		delete(gone, id)
	}
	entries = slices.DeleteFunc(entries, func(text string) bool { return gone[subjectOf(text)] })
	return s.AdvanceSplice(ctx, p, tail, cursor.String(), entries)
}

// storedChains returns the chain of each record, which is empty if it is gone. It leaves out those that cannot be read.
func storedChains(ctx context.Context, s *store.Store, ids []string) (map[string]Chain, error) {
	chains := map[string]Chain{}
	for some := range slices.Chunk(ids, 512) {
		outlines, err := s.Outlines(ctx, some...)
		if err != nil {
			return nil, err
		}
		for i, outline := range outlines {
			if chain, err := ChainOf(outline.Record); err == nil || errors.Is(outline.Err, store.ErrNotFound) {
				chains[some[i]] = chain
			}
		}
	}
	return chains, nil
}

// history is what a stretch of the log says of one subject.
type history struct {
	// The subject has this many rows, and the stretch says nothing of the first base of them.
	base, rows int
	// hashes go by a row's number. Redis's own entries can skip numbers, among rows that a later entry says are lost.
	hashes map[int]string
	purge  *Purge
}

// endAt makes a row the last.
func (h *history) endAt(seq int) {
	if seq < h.rows {
		maps.DeleteFunc(h.hashes, func(later int, _ string) bool { return later > seq })
	}
	h.base, h.rows = min(h.base, seq), seq
}

func historiesOf(entries []string, key ed25519.PrivateKey) map[string]*history {
	histories := map[string]*history{}
	for _, text := range entries {
		entry, ok := parseTrusted(text, key)
		if !ok {
			continue
		}
		h := histories[entry.Subject]
		if h == nil {
			h = &history{base: entry.Seq, hashes: map[int]string{}}
			histories[entry.Subject] = h
		}
		switch h.purge = entry.Purge; {
		case entry.Purge != nil, entry.Loss != nil: // either counts the rows that stand
			h.endAt(entry.Seq)
		default:
			h.endAt(entry.Seq - 1)
			h.rows, h.hashes[entry.Seq] = entry.Seq, entry.Hash
		}
	}
	return histories
}

// parseTrusted is ParseEntry, but also refuses a note that the key has not signed.
func parseTrusted(text string, key ed25519.PrivateKey) (Entry, bool) {
	entry, ok := ParseEntry(text)
	public := key.Public().(ed25519.PublicKey)
	switch {
	case !ok || entry.Seq < 0:
		return entry, false
	case entry.Purge != nil:
		return entry, entry.Purge.SignedBy(public)
	case entry.Loss != nil:
		return entry, entry.Loss.SignedBy(public)
	default:
		return entry, entry.Seq > 0
	}
}

// rebase makes Redis's own entries follow from the archive's histories. It returns the losses to note first, and the
// entries to keep. A subject that Redis's entries do not name has the number of rows that stored gives.
func rebase(archived map[string]*history, own []string, stored map[string]Chain, key ed25519.PrivateKey) (losses []Loss, entries []string) {
	histories := historiesOf(own, key)
	logged := map[string]int{} // how many of its rows the log has by now, for each subject whose entries are rewritten
	for _, id := range slices.Sorted(maps.Keys(archived)) {
		was, is := archived[id], histories[id]
		chain, readable := stored[id]
		rows := chain.Rows
		switch {
		case is == nil && (was.purge != nil || !readable), is != nil && was.purge != nil && is.purge == nil:
			continue
		case is == nil:
		case was.purge != nil, is.purge != nil && is.purge.Retention == NotedAgain:
			logged[id] = -1
			continue
		default:
			for rows = is.base; is.hashes[rows+1] != "" && is.hashes[rows+1] == was.hashes[rows+1]; {
				rows++
			}
		}
		if logged[id] = rows; rows < was.rows {
			losses = append(losses, Loss{Subject: id, Rows: rows})
		}
	}
	for _, text := range own {
		entry, trusted := parseTrusted(text, key)
		switch rows, rewritten := logged[entry.Subject]; {
		case !trusted || !rewritten, entry.Purge != nil && archived[entry.Subject].purge == nil:
			entries = append(entries, text)
		case entry.Hash != "" && entry.Seq == rows+1 && entry.Hash == histories[entry.Subject].hashes[entry.Seq]:
			entries, logged[entry.Subject] = append(entries, text), entry.Seq
		}
	}
	return losses, entries
}

func newSpliceCursor(first int64, cause string) spliceCursor {
	return spliceCursor{Format: 1, Token: rand.Text(), First: first, Next: first, Cause: cause}
}
