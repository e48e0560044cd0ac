// Package verify checks the audit record, as it is stored or in a full export.
//
// Both go through one checker, partition by partition. It holds a few words for
// each subject of the partition that has not been purged, and no rows.
package verify

import (
	"crypto/ed25519"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// maxListed bounds the findings that a report lists. It counts them all.
const maxListed = 100

// Options are what the verifier knows from outside the record.
type Options struct {
	// Key, if set, is the public key that must have signed the record.
	Key ed25519.PublicKey
	// Heads are earlier heads, all of which the record must contain.
	Heads []audit.Head
	// Meter counts rows.
	Meter *progress.Meter
}

// checker follows the record through all of its partitions.
type checker struct {
	Options
	report Report
	key    ed25519.PublicKey
	line   int

	checkpoints [store.Partitions]int64
	tips        [store.Partitions]string
	// headTips are the tips at the places that each of Heads names.
	headTips [][store.Partitions]string
	// gone has, for each of Heads that names a checkpoint which is gone, the run that it was in.
	gone map[int]*audit.Run
}

func newChecker(key ed25519.PublicKey, o Options) *checker {
	c := &checker{Options: o, key: key, headTips: make([][store.Partitions]string, len(o.Heads)), gone: map[int]*audit.Run{}}
	c.report = Report{PublicKey: key, Findings: []Finding{}, Losses: []Loss{}}
	if o.Key != nil && !o.Key.Equal(key) {
		c.fault(Forged, "", "the record is signed with another key than the one given")
	}
	return c
}

func (c *checker) fault(kind Kind, subject, format string, args ...any) {
	if c.report.Faults++; c.report.Faults <= maxListed {
		c.report.Findings = append(c.report.Findings, Finding{Kind: kind, Line: c.line, Subject: subject, Message: fmt.Sprintf(format, args...)})
	}
}

// noteCheckpoint notes a partition's next checkpoint.
func (c *checker) noteCheckpoint(p store.Partition, hash string, entries int) {
	c.report.Checkpoints++
	c.checkpoints[p]++
	c.tips[p] = hash
	for i, head := range c.Heads {
		if head.Checkpoints[p] == c.checkpoints[p] {
			c.headTips[i][p] = hash
		}
	}
	if !slices.ContainsFunc(c.Heads, func(head audit.Head) bool { return head.Checkpoints[p] >= c.checkpoints[p] }) {
		c.report.BeyondHeads += entries
	}
}

// noteRun notes what a partition's next checkpoint stands for.
func (c *checker) noteRun(note audit.Checkpoint) {
	run := note.StandsFor
	for i, head := range c.Heads {
		if count := head.Checkpoints[note.Partition]; count > run.First && count <= note.Number {
			c.gone[i] = run
		}
	}
	switch {
	case run.Lost:
		c.report.loss(audit.LostInRestore, note.At).Checkpoints += note.Number + 1 - run.First
	case note.At.After(c.report.ShortenedUntil):
		c.report.ShortenedUntil = note.At
	}
	c.checkpoints[note.Partition] = note.Number
	c.noteCheckpoint(note.Partition, run.Tip, 0)
	c.report.BeyondHeads += len(note.Entries)
}

func (c *checker) finish() Report {
	c.line = 0
	for i, head := range c.Heads {
		short := false
		for p, wanted := range head.Checkpoints {
			if c.checkpoints[p] < wanted {
				short = true
				c.fault(Cut, "", "partition %d has %d checkpoints, and had %d at head %d: its end was cut off, or the head is the later of the two",
					p, c.checkpoints[p], wanted, i+1)
			}
		}
		switch run := c.gone[i]; {
		case short:
		case run != nil && run.Lost:
			c.fault(Cut, "", "head %d cannot be checked: its checkpoints were lost when the database was restored from an older backup; "+
				"give a head from before that backup, or from after the restore", i+1)
		case run != nil:
			c.fault(Cut, "", "head %d cannot be checked: retention has removed its checkpoints; give a later head, or verify an export of that time", i+1)
		case audit.NewHead(c.key, head.Checkpoints, c.headTips[i]) != head:
			c.fault(Cut, "", "the record does not contain head %d: it was written anew, or the head is another installation's", i+1)
		}
	}
	c.report.Head = audit.NewHead(c.key, c.checkpoints, c.tips).String()
	return c.report
}
