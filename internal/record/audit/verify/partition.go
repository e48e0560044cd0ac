package verify

import (
	"crypto/ed25519"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// subject is what the log has said of one request, run, grant or event so far.
type subject struct {
	chain audit.Chain
	// missing counts the rows that did not come. Only a purge excuses them.
	missing, firstMissing int
	// began is the time of its first row, in milliseconds.
	began   int64
	purged  bool
	indexed bool
}

type rowID struct {
	subject string
	seq     int
}

// promise is an entry of the open checkpoint, whose row is to follow.
type promise struct {
	place      int
	hash, prev string
}

// partition checks the lines of one partition.
type partition struct {
	*checker
	number   store.Partition
	subjects map[string]*subject
	// next is the number that the next checkpoint should have.
	next int64

	promised map[rowID]promise
	place    int // of the last row that came
	purges   []string
}

func (c *checker) partition(p store.Partition) *partition {
	return &partition{checker: c, number: p, subjects: map[string]*subject{}, promised: map[rowID]promise{}}
}

func (p *partition) take(line *export.Line) {
	switch {
	case line.Kind == export.KindCheckpoint:
		p.checkpoint(line.Signed)
	case line.Kind == export.KindPending:
		p.report.Pending += len(line.Entries)
		p.report.BeyondHeads += len(line.Entries)
		p.open(line.Entries)
	case line.Kind == export.KindRow || line.Kind == export.KindWithheld:
		p.row(line)
	case line.Kind == export.KindPurge && line.Purge != nil:
		p.purge(*line.Purge)
	case line.Kind == export.KindUnreadable:
		delete(p.promised, rowID{line.Subject, line.Seq})
		p.find(Unreadable, line.Subject, "%s", line.Error)
	default:
		p.find(Inserted, "", "this is no line of an export")
	}
}

func (p *partition) checkpoint(stored []byte) {
	signed, checkpoint, err := audit.ParseCheckpoint(stored)
	switch {
	case err != nil || !ed25519.Verify(p.key, signed.Checkpoint, signed.Signature):
		p.find(Forged, "", "checkpoint %d of partition %d is not as it was signed", p.next, p.number)
		checkpoint.Number = p.next
	case checkpoint.Partition != p.number:
		p.find(Inserted, "", "a checkpoint of partition %d is among those of partition %d", checkpoint.Partition, p.number)
		checkpoint.Number = p.next - 1
	case checkpoint.Number > p.next:
		p.find(Removed, "", "checkpoint %d of partition %d is missing from its place, where %d is", p.next, p.number, checkpoint.Number)
	case checkpoint.Number < p.next:
		p.find(Reordered, "", "checkpoint %d of partition %d comes after %d", checkpoint.Number, p.number, p.next-1)
	case checkpoint.Prev != p.tips[p.number]:
		p.find(Changed, "", "checkpoint %d of partition %d does not follow from the one before it", checkpoint.Number, p.number)
	}
	p.next = checkpoint.Number + 1
	p.passCheckpoint(p.number, audit.Hash(stored), len(checkpoint.Entries))
	p.open(checkpoint.Entries)
}

// open takes the entries whose rows are to follow.
func (p *partition) open(entries []string) {
	p.close()
	for place, text := range entries {
		entry, ok := audit.ParseEntry(text)
		if !ok {
			p.find(Inserted, "", "the log of partition %d holds something that Gatepost did not write", p.number)
		}
		if !ok || entry.Purge != nil {
			continue
		}
		s := p.subjects[entry.Subject]
		if s == nil {
			s = &subject{}
			p.subjects[strings.Clone(entry.Subject)] = s
		}
		if entry.Seq != s.chain.Rows+1 {
			p.find(Reordered, entry.Subject, "the log has row %d where row %d should be", entry.Seq, s.chain.Rows+1)
		}
		p.promised[rowID{entry.Subject, entry.Seq}] = promise{place: place, hash: entry.Hash, prev: s.chain.Tip}
		s.chain = audit.Chain{Rows: entry.Seq, Tip: entry.Hash}
	}
}

// close notes the rows that did not come, and forgets the subjects that were purged.
func (p *partition) close() {
	for id := range p.promised {
		s := p.subjects[id.subject]
		if s.missing++; s.missing == 1 || id.seq < s.firstMissing {
			s.firstMissing = id.seq
		}
	}
	for _, id := range p.purges {
		delete(p.subjects, id)
	}
	clear(p.promised)
	p.place, p.purges = 0, nil
}

func (p *partition) row(line *export.Line) {
	p.Meter.Add(1)
	row, hash := &audit.Row{Subject: line.Subject, Seq: line.Seq}, line.Hash
	hashAlone := line.Kind == export.KindWithheld
	if !hashAlone {
		var err error
		if row, err = line.ParseRow(); err != nil {
			p.find(Changed, "", "a row is malformed")
			return
		}
		hash = audit.Hash(line.Row)
	}
	id := rowID{row.Subject, row.Seq}
	promised, ok := p.promised[id]
	if !ok {
		p.find(Inserted, row.Subject, "row %d is where no checkpoint names it: it was inserted, repeated or moved", row.Seq)
		return
	}
	delete(p.promised, id)
	switch part := row.Attachment(); {
	case hash != promised.hash:
		p.find(Changed, row.Subject, "row %d is not as it was written", row.Seq)
	case !hashAlone && row.Prev != promised.prev:
		p.find(Changed, row.Subject, "row %d does not follow from the row before it", row.Seq)
	case !row.Attach(line.Content, line.Withheld...):
		p.find(Changed, row.Subject, "the content of row %d is not as it was written", row.Seq)
	case part == "" && len(line.Call)+len(line.Args)+len(line.Output) > 0:
		p.find(Changed, row.Subject, "row %d has a part that it does not name", row.Seq)
	case part != "" && row.Digest != "" && audit.Hash(*line.Attached(part)) != row.Digest:
		p.find(Changed, row.Subject, "the part %q of row %d is not as it was written", part, row.Seq)
	case promised.place < p.place:
		p.find(Reordered, row.Subject, "row %d comes after a row that was written later", row.Seq)
	}
	p.place = promised.place
	if hashAlone || len(line.Withheld) > 0 {
		p.report.Withheld++
	}
	if p.report.Rows++; row.Seq == 1 {
		p.report.Subjects++
		p.subjects[row.Subject].began = row.At.UnixMilli()
	}
}

func (p *partition) purge(purge audit.Purge) {
	switch s := p.subjects[purge.Subject]; {
	case !purge.SignedBy(p.key):
		p.find(Forged, purge.Subject, "its purge is not Gatepost's")
	case s == nil || s.purged: // it came and went while the log was being read
	case purge.Rows < s.chain.Rows:
		p.find(Removed, purge.Subject, "it was purged with %d of its %d rows, so the others had been removed before", purge.Rows, s.chain.Rows)
		s.purged, p.purges = true, append(p.purges, purge.Subject)
	default:
		p.report.Purged++
		s.purged, p.purges = true, append(p.purges, purge.Subject)
	}
}

// end reports what is missing, now that no purge can follow.
func (p *partition) end() {
	p.close()
	line := p.line
	p.line = 0
	for _, id := range slices.Sorted(maps.Keys(p.subjects)) {
		switch s := p.subjects[id]; {
		case s.missing == s.chain.Rows:
			p.find(Removed, id, "all of its rows are gone (%d), and retention did not purge it", s.missing)
		case s.missing > 0:
			p.find(Removed, id, "row %d or a part of it is gone (%d of %d rows are)", s.firstMissing, s.missing, s.chain.Rows)
		}
	}
	p.line = line
}
