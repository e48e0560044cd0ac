package verify

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// subject is what the log has said of one request, run, grant or event so far.
type subject struct {
	// chain has no tip after a loss.
	chain audit.Chain
	// missing counts the rows that did not come. Only a purge or a loss excuses them.
	missing, firstMissing int
	// replaced is the first of those whose number another row has.
	replaced int
	// began is the time of its first row, in milliseconds.
	began   int64
	purged  bool
	indexed bool
}

type rowID struct {
	subject string
	seq     int
}

// expectedRow is an entry of the checkpoint being read, whose row is to follow.
type expectedRow struct {
	position   int
	hash, prev string
}

// partition checks the lines of one partition.
type partition struct {
	*checker
	number   store.Partition
	subjects map[string]*subject
	// losses has the signatures of the notes that have been applied to each subject.
	losses map[string][][]byte
	// next is the number that the next checkpoint should have.
	next int64

	expected map[rowID]expectedRow
	position int // of the last row that came
	purges   []string
}

func (c *checker) partition(p store.Partition) *partition {
	return &partition{checker: c, number: p, subjects: map[string]*subject{}, losses: map[string][][]byte{}, expected: map[rowID]expectedRow{}}
}

func (p *partition) check(line *export.Line) {
	switch {
	case line.Kind == export.KindCheckpoint:
		p.checkpoint(line.Signed)
	case line.Kind == export.KindPending:
		p.report.Pending += len(line.Entries)
		p.report.BeyondHeads += len(line.Entries)
		p.expectRows(line.Entries)
	case line.Kind == export.KindRow || line.Kind == export.KindWithheld:
		p.row(line)
	case line.Kind == export.KindPurge && line.Purge != nil:
		p.purge(*line.Purge)
	case line.Kind == export.KindLoss: // its entry has been checked
	case line.Kind == export.KindReplaced:
		if expected, ok := p.expected[rowID{line.Subject, line.Seq}]; ok && expected.hash == line.Hash {
			p.subjects[line.Subject].replaced = cmp.Or(p.subjects[line.Subject].replaced, line.Seq)
		}
	case line.Kind == export.KindUnreadable:
		delete(p.expected, rowID{line.Subject, line.Seq})
		p.fault(Unreadable, line.Subject, "%s", line.Error)
	default:
		p.fault(Inserted, "", "this is no line of an export")
	}
}

func (p *partition) checkpoint(stored []byte) {
	signed, checkpoint, err := audit.ParseCheckpoint(stored)
	first := checkpoint.Number
	if checkpoint.StandsFor != nil {
		first = checkpoint.StandsFor.First
	}
	switch {
	case err != nil || !signed.By(p.key):
		p.fault(Forged, "", "checkpoint %d of partition %d is not as it was signed", p.next, p.number)
		checkpoint.Number, checkpoint.StandsFor = p.next, nil
	case checkpoint.Partition != p.number:
		p.fault(Inserted, "", "a checkpoint of partition %d is among those of partition %d", checkpoint.Partition, p.number)
		checkpoint.Number, checkpoint.StandsFor = p.next-1, nil
	case first > p.next:
		p.fault(Removed, "", "checkpoint %d of partition %d is missing from its place, where %d is", p.next, p.number, first)
	case first < p.next:
		p.fault(Reordered, "", "checkpoint %d of partition %d comes after %d", first, p.number, p.next-1)
	case checkpoint.Prev != p.tips[p.number]:
		p.fault(Changed, "", "checkpoint %d of partition %d does not follow from the one before it", checkpoint.Number, p.number)
	}
	if p.next = checkpoint.Number + 1; checkpoint.StandsFor != nil {
		p.noteRun(checkpoint)
	} else {
		p.noteCheckpoint(p.number, audit.Hash(stored), len(checkpoint.Entries))
	}
	p.expectRows(checkpoint.Entries)
}

// expectRows notes the entries of a checkpoint, whose rows are to follow.
func (p *partition) expectRows(entries []string) {
	p.endCheckpoint()
	for position, text := range entries {
		entry, ok := audit.ParseEntry(text)
		if !ok {
			p.fault(Inserted, "", "the log of partition %d holds something that Gatepost did not write", p.number)
		}
		if ok && entry.Loss != nil {
			p.loss(*entry.Loss)
		}
		if !ok || entry.Purge != nil || entry.Loss != nil {
			continue
		}
		s := p.subjects[entry.Subject]
		if s == nil { // the log may have been shortened by the first rows of one that is purged further on
			before := max(entry.Seq-1, 0)
			s = &subject{chain: audit.Chain{Rows: before}, missing: before, firstMissing: 1}
			p.subjects[strings.Clone(entry.Subject)] = s
		}
		if entry.Seq != s.chain.Rows+1 {
			p.fault(Reordered, entry.Subject, "the log has row %d where row %d should be", entry.Seq, s.chain.Rows+1)
		}
		p.expected[rowID{entry.Subject, entry.Seq}] = expectedRow{position: position, hash: entry.Hash, prev: s.chain.Tip}
		s.chain = audit.Chain{Rows: entry.Seq, Tip: strings.Clone(entry.Hash)}
	}
}

// endCheckpoint notes the rows that did not come, and forgets the subjects that were purged.
func (p *partition) endCheckpoint() {
	for id := range p.expected {
		s := p.subjects[id.subject]
		if s.missing++; s.missing == 1 || id.seq < s.firstMissing {
			s.firstMissing = id.seq
		}
	}
	for _, id := range p.purges {
		delete(p.subjects, id)
		delete(p.losses, id)
	}
	clear(p.expected)
	p.position, p.purges = 0, nil
}

func (p *partition) row(line *export.Line) {
	p.Meter.Add(1)
	row := &audit.Row{Subject: line.Subject, Seq: line.Seq}
	hashAlone := line.Kind == export.KindWithheld
	if !hashAlone {
		var err error
		if row, err = line.ParseRow(); err != nil {
			p.fault(Changed, "", "a row is malformed")
			return
		}
	}
	id := rowID{row.Subject, row.Seq}
	expected, ok := p.expected[id]
	if !ok {
		p.fault(Inserted, row.Subject, "row %d is where no checkpoint names it: it was inserted, repeated or moved", row.Seq)
		return
	}
	delete(p.expected, id)
	switch part := row.Attachment(); {
	case line.RowHash() != expected.hash:
		p.fault(Changed, row.Subject, "row %d is not as it was written", row.Seq)
	case !hashAlone && row.Prev != expected.prev && (expected.prev != "" || row.Seq == 1):
		p.fault(Changed, row.Subject, "row %d does not follow from the row before it", row.Seq)
	case !row.Attach(line.Content, line.Withheld...):
		p.fault(Changed, row.Subject, "the content of row %d is not as it was written", row.Seq)
	case part == "" && len(line.Call)+len(line.Args)+len(line.Output) > 0:
		p.fault(Changed, row.Subject, "row %d has a part that it does not name", row.Seq)
	case part != "" && row.Digest != "" && audit.Hash(*line.Attached(part)) != row.Digest:
		p.fault(Changed, row.Subject, "the part %q of row %d is not as it was written", part, row.Seq)
	case expected.position < p.position:
		p.fault(Reordered, row.Subject, "row %d comes after a row that was written later", row.Seq)
	}
	p.position = expected.position
	if line.Erased {
		p.report.Erased++
	} else if hashAlone || len(line.Withheld) > 0 {
		p.report.Withheld++
	}
	if p.report.Rows++; row.Seq == 1 {
		p.report.Subjects++
	}
	if row.Seq == 1 && !hashAlone {
		p.subjects[row.Subject].began = row.At.UnixMilli()
	}
}

func (p *partition) purge(purge audit.Purge) {
	switch s := p.subjects[purge.Subject]; {
	case !purge.SignedBy(p.key):
		p.fault(Forged, purge.Subject, "its purge is not Gatepost's")
	case s == nil || s.purged: // it came and went while the log was being read
	case purge.Retention == audit.NotedAgain:
		p.report.Purged++
		p.report.loss(audit.LostWithRedis, purge.At).Purges++
		s.purged, p.purges = true, append(p.purges, purge.Subject)
	case purge.Rows < s.chain.Rows:
		p.fault(Removed, purge.Subject, "it was purged with %d of its %d rows, so the others had been removed before", purge.Rows, s.chain.Rows)
		s.purged, p.purges = true, append(p.purges, purge.Subject)
	default:
		p.report.Purged++
		s.purged, p.purges = true, append(p.purges, purge.Subject)
	}
}

// loss forgets the rows that a note says are lost.
func (p *partition) loss(loss audit.Loss) {
	if !loss.SignedBy(p.key) {
		p.fault(Forged, loss.Subject, "the note that it lost rows is not Gatepost's")
		return
	}
	// A note counts once. Whoever can write to Redis could copy it to the log's end, to be rid of later rows.
	if slices.ContainsFunc(p.losses[loss.Subject], func(signature []byte) bool { return bytes.Equal(signature, loss.Signature) }) {
		return
	}
	p.losses[loss.Subject] = append(p.losses[loss.Subject], loss.Signature)
	s := p.subjects[loss.Subject]
	if s == nil || loss.Rows >= s.chain.Rows {
		return
	}
	maps.DeleteFunc(p.expected, func(id rowID, _ expectedRow) bool { return id.subject == loss.Subject && id.seq > loss.Rows })
	s.chain, s.missing = audit.Chain{Rows: loss.Rows}, min(s.missing, max(loss.Rows+1-s.firstMissing, 0))
	if s.replaced > loss.Rows {
		s.replaced = 0
	}
	count := p.report.loss(loss.Cause, loss.At)
	if count.Subjects++; loss.Rows == 0 {
		count.Whole++
		delete(p.subjects, loss.Subject)
	}
}

// end reports what is missing, now that no purge can follow.
func (p *partition) end() {
	p.endCheckpoint()
	line := p.line
	p.line = 0
	for _, id := range slices.Sorted(maps.Keys(p.subjects)) {
		switch s := p.subjects[id]; {
		case s.replaced > 0:
			p.fault(Changed, id, "row %d is not as it was written", s.replaced)
		case s.missing == s.chain.Rows:
			p.fault(Removed, id, "all of its rows are gone (%d), and retention did not purge it", s.missing)
		case s.missing > 0:
			p.fault(Removed, id, "row %d or a part of it is gone (%d of %d rows are)", s.firstMissing, s.missing, s.chain.Rows)
		}
	}
	p.line = line
}
