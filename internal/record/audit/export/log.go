package export

import (
	"context"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const checkpointsPerRead = 64

// Log is a partition's log as far as it had got when it was opened. Reading it writes nothing.
type Log struct {
	store     *store.Store
	partition store.Partition
	end       store.LogTail
	reveal    bool
}

// OpenLog fixes the end of a partition's log. Its rows are masked unless reveal is set.
func OpenLog(ctx context.Context, s *store.Store, p store.Partition, reveal bool) (*Log, error) {
	end, err := s.LogTail(ctx, p, store.WholeLog)
	return &Log{store: s, partition: p, end: end, reveal: reveal}, err
}

// section is a checkpoint or the pending end of the log: its line, and the entries that it lists.
type section struct {
	line    *Line
	entries []string
}

// Lines emits each checkpoint, and last the entries that have none yet, each
// followed by the rows and purges that it names. A row that is gone has no line.
func (l *Log) Lines(ctx context.Context, emit func(*Line) error) error {
	err := l.eachPage(ctx, 0, l.end.Checkpoints, func(page []section) error { return l.emitPage(ctx, page, emit) })
	if err != nil || len(l.end.Entries) == 0 {
		return err
	}
	return l.emitPage(ctx, []section{{&Line{Kind: KindPending, Entries: l.end.Entries}, l.end.Entries}}, emit)
}

// Later returns the entries that were logged since the log was opened. They
// account for whatever was written or purged while it was being read.
func (l *Log) Later(ctx context.Context) ([]audit.Entry, error) {
	now, err := l.store.LogTail(ctx, l.partition, store.WholeLog)
	if err != nil {
		return nil, err
	}
	var entries []string
	err = l.eachPage(ctx, l.end.Checkpoints, now.Checkpoints, func(page []section) error {
		for _, s := range page {
			entries = append(entries, s.entries...)
		}
		return nil
	})
	entries = append(entries, now.Entries...)
	return parseEntries(entries[min(len(l.end.Entries), len(entries)):]), err
}

func (l *Log) eachPage(ctx context.Context, first, end int64, visit func([]section) error) error {
	for ; first < end; first += checkpointsPerRead {
		stored, err := l.store.Checkpoints(ctx, l.partition, first, min(checkpointsPerRead, end-first))
		if err != nil {
			return err
		}
		page := make([]section, len(stored))
		for i, text := range stored {
			if _, checkpoint, err := audit.ParseCheckpoint([]byte(text)); err == nil {
				page[i] = section{&Line{Kind: KindCheckpoint, Signed: []byte(text)}, checkpoint.Entries}
			} else {
				page[i].line = unreadable("", 0, fmt.Errorf("checkpoint %d of partition %d is damaged", first+int64(i), l.partition))
			}
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) emitPage(ctx context.Context, page []section, emit func(*Line) error) error {
	entries := lists.Map(page, func(s section) []audit.Entry { return parseEntries(s.entries) })
	wanted := slices.DeleteFunc(slices.Concat(entries...), func(entry audit.Entry) bool { return entry.Purge != nil })
	rows := readRows(l.store, l.partition, wanted, l.reveal)
	for i, s := range page {
		if err := emit(s.line); err != nil {
			return err
		}
		for _, entry := range entries[i] {
			var err error
			line := &Line{Kind: KindPurge, Purge: entry.Purge}
			if entry.Purge == nil {
				line, err = rows.next(ctx)
			}
			if line != nil {
				err = emit(line)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// parseEntries leaves out what is no entry, which verifying reports.
func parseEntries(texts []string) (entries []audit.Entry) {
	for _, text := range texts {
		if entry, ok := audit.ParseEntry(text); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}
