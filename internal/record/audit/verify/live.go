package verify

import (
	"context"
	"crypto/ed25519"
	"errors"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Live checks the stored record. The service may write and purge meanwhile.
func Live(ctx context.Context, s *store.Store, o Options) (Report, error) {
	key, err := s.SigningKey(ctx)
	if err != nil {
		return Report{}, err
	}
	c := newChecker(key.Public().(ed25519.PublicKey), o)
	for p := range store.Partition(store.Partitions) {
		if err := c.partition(p).live(ctx, s); err != nil {
			return Report{}, err
		}
	}
	return c.finish(), nil
}

// live goes from the log to the rows, which finds what was changed or removed,
// and from the records to the log, which finds what was inserted. A commit logs
// its rows in the same step, so the log's later entries explain whatever was written meanwhile.
func (p *partition) live(ctx context.Context, s *store.Store) error {
	log, err := export.OpenLog(ctx, s, p.number, true)
	if err != nil {
		return err
	}
	err = log.Lines(ctx, func(line *export.Line) error {
		p.check(line)
		return nil
	})
	if err != nil {
		return err
	}
	p.endCheckpoint()

	unlogged := map[string]int{} // the last row of each record that is ahead of the log
	err = export.EachSubject(ctx, s, []store.Partition{p.number}, func(entries []store.Entry, outlines []store.Outline) (bool, error) {
		for i, outline := range outlines {
			p.record(entries[i], outline, unlogged)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	later, err := log.Later(ctx)
	if err != nil {
		return err
	}
	for _, entry := range later {
		if entry.Purge != nil {
			p.purge(*entry.Purge)
		} else if unlogged[entry.Subject] == entry.Seq {
			delete(unlogged, entry.Subject)
		}
	}

	p.end()
	for _, id := range slices.Sorted(maps.Keys(unlogged)) {
		p.fault(Inserted, id, "its row %d is not in the log: the row was inserted, or the log's end was cut off", unlogged[id])
	}
	for _, id := range slices.Sorted(maps.Keys(p.subjects)) {
		if s := p.subjects[id]; !s.indexed && s.missing == 0 {
			p.fault(Removed, id, "its rows are there, but not its head or its place in the index, so listings leave it out")
		}
	}
	return nil
}

// record compares a stored record with what the log has said of it.
func (p *partition) record(entry store.Entry, outline store.Outline, unlogged map[string]int) {
	id, err := entry.ID, outline.Err
	if errors.Is(err, store.ErrNotFound) {
		return
	}
	logged := p.subjects[id]
	if logged == nil {
		logged = &subject{}
	}
	logged.indexed = true
	var chain audit.Chain
	if err == nil {
		chain, err = audit.ChainOf(outline.Record)
	}
	if err != nil {
		p.fault(Unreadable, id, "%v", err)
		return
	}
	named := map[string]bool{}
	for _, name := range chain.Parts() {
		named[name] = true
	}
	switch {
	case slices.ContainsFunc(outline.PartNames, func(name string) bool { return audit.IsRowPart(name) && !named[name] }):
		p.fault(Inserted, id, "it holds a row beyond the %d that its head counts", chain.Rows)
	case chain.Rows > logged.chain.Rows:
		unlogged[id] = chain.Rows
	case logged.missing == 0 && (chain.Rows != logged.chain.Rows || logged.chain.Tip != "" && chain.Tip != logged.chain.Tip):
		p.fault(Changed, id, "its head is not the one that was written with its last row")
	}
	if logged.began != 0 && entry.Score.UnixMilli() > logged.began+clockSlack {
		p.fault(Reordered, id, "the index has it at a later time than its first row, so an export by time may leave it out")
	}
}

// clockSlack, in milliseconds, allows for a record and its first row being dated by two Redis servers.
const clockSlack = 60_000
