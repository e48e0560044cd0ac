package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// entriesPerPage is about how many entries are in memory at a time.
const entriesPerPage = 1024

var errShortened = errors.New("retention shortened the audit log while it was being read; run this again")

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
	if err == nil && end.Splice != "" {
		err = audit.ErrSplicing
	}
	return &Log{store: s, partition: p, end: end, reveal: reveal}, err
}

// section is a checkpoint or the pending end of the log: its line, and the entries that it lists.
type section struct {
	line    *Line
	entries []string
}

// Lines emits each checkpoint, and last the entries that have none yet, each
// followed by the rows, purges and losses that it names. A row that is gone has no line.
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
	var page []section
	size, next := 0, first
	for stored, err := range l.store.Checkpoints(ctx, l.partition, first, end) {
		if err != nil {
			return err
		}
		_, checkpoint, damage := audit.ParseCheckpoint([]byte(stored.Signed))
		switch run := checkpoint.StandsFor; {
		case run != nil && !run.Lost && next > run.First && next < stored.Number:
			return errShortened
		case run == nil && stored.Number > next:
			page = append(page, section{line: unreadable("", 0, fmt.Errorf(
				"checkpoints %d to %d of partition %d are missing; if the database is from a backup, run gatepost restore", next, stored.Number-1, l.partition))})
		}
		line := &Line{Kind: KindCheckpoint, Signed: []byte(stored.Signed)}
		if damage != nil {
			line, checkpoint.Entries = unreadable("", 0, fmt.Errorf("checkpoint %d of partition %d is damaged", stored.Number, l.partition)), nil
		}
		page, size, next = append(page, section{line, checkpoint.Entries}), size+1+len(checkpoint.Entries), stored.Number+1
		if size >= entriesPerPage {
			if err := visit(page); err != nil {
				return err
			}
			page, size = nil, 0
		}
	}
	return visit(page)
}

func (l *Log) emitPage(ctx context.Context, page []section, emit func(*Line) error) error {
	entries := lists.Map(page, func(s section) []audit.Entry { return withoutLost(parseEntries(s.entries)) })
	wanted := slices.DeleteFunc(slices.Concat(entries...), func(entry audit.Entry) bool { return entry.Purge != nil || entry.Loss != nil })
	rows := readRows(l.store, l.partition, wanted, l.reveal)
	for i, s := range page {
		if err := emit(s.line); err != nil {
			return err
		}
		for _, entry := range entries[i] {
			line, err := lineOf(ctx, entry, rows)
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

// lineOf returns an entry's line, or nil if its row is gone.
func lineOf(ctx context.Context, entry audit.Entry, rows *rowReader) (*Line, error) {
	switch {
	case entry.Purge != nil:
		return &Line{Kind: KindPurge, Purge: entry.Purge}, nil
	case entry.Loss != nil:
		return &Line{Kind: KindLoss, Loss: entry.Loss}, nil
	}
	line, err := rows.next(ctx)
	if line != nil && line.Kind != KindUnreadable && line.RowHash() != entry.Hash {
		// The row that has this number now is shown under its own entry.
		return &Line{Kind: KindReplaced, Subject: entry.Subject, Seq: entry.Seq, Hash: entry.Hash}, nil
	}
	return line, err
}

// withoutLost leaves out the rows that a later one of the entries says are lost.
func withoutLost(entries []audit.Entry) (standing []audit.Entry) {
	kept := map[string]int{}
	for _, entry := range slices.Backward(entries) {
		rows, lost := kept[entry.Subject]
		switch {
		case entry.Loss != nil && (!lost || entry.Seq < rows):
			kept[entry.Subject] = entry.Seq
		case entry.Hash != "" && lost && entry.Seq > rows:
			continue
		}
		standing = append(standing, entry)
	}
	slices.Reverse(standing)
	return standing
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
