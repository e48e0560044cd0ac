package audit

import (
	"context"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// shortenEntries is about how many entries one call of Shorten removes.
const shortenEntries = 20_000

// Shorten puts one signed note in the place of a partition's oldest checkpoints, as far as they are older
// than keep and their subjects are gone. So each head since then still verifies. It reports whether there may be more.
//
// A subject that outlasts keep by a tenth does not hold the log back: the note takes over its entries. That
// is not done sooner, since no head vouches for the note.
func Shorten(ctx context.Context, s *store.Store, p store.Partition, keep time.Duration) (more bool, err error) {
	tail, err := s.LogTail(ctx, p, 1)
	if err != nil || tail.Splice != "" {
		return false, err
	}
	key, err := s.SigningKey(ctx)
	if err != nil {
		return false, err
	}
	note := Checkpoint{Partition: p, Entries: []string{}}
	var last store.Checkpoint
	var removed int
	for stored, err := range s.Checkpoints(ctx, p, 0, tail.Removable) {
		if err != nil {
			return false, err
		}
		signed, checkpoint, damage := ParseCheckpoint([]byte(stored.Signed))
		age := s.Now().Sub(checkpoint.At)
		if more = removed >= shortenEntries; more || age < keep || damage != nil || !signed.By(key.Public().(ed25519.PublicKey)) {
			break
		}
		left, err := stillStored(ctx, s, checkpoint.Entries)
		if err != nil {
			return false, err
		}
		if len(left) > 0 && age < keep+keep/10 || len(note.Entries)+len(left) > foldLimit {
			break
		}
		if removed += len(checkpoint.Entries) - len(left); last.Signed != "" || checkpoint.StandsFor == nil {
			removed++ // the checkpoint itself, unless it is the earlier note
		}
		last, note.At, note.Entries = stored, checkpoint.At, append(note.Entries, left...)
	}
	if removed == 0 {
		return false, nil
	}
	note.Number, note.StandsFor = last.Number, &Run{Tip: Link([]byte(last.Signed))}
	signed, err := note.sign(key)
	if err != nil {
		return false, err
	}
	return more, s.ShortenLog(ctx, p, last, signed)
}

// stillStored returns the entries whose subjects are not gone.
func stillStored(ctx context.Context, s *store.Store, entries []string) ([]string, error) {
	chains, err := storedChains(ctx, s, subjectsOf(entries))
	return slices.DeleteFunc(slices.Clone(entries), func(text string) bool {
		chain, readable := chains[subjectOf(text)]
		return readable && chain.Rows == 0
	}), err
}
