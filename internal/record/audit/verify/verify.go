// Package verify checks the audit record, in Redis or in a full export.
//
// Both go through one checker, partition by partition. It holds a few words for
// each subject of the partition that has not been purged, and no rows.
package verify

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"time"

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

// Kind is a sort of finding.
type Kind string

// The kinds of finding.
const (
	Changed    Kind = "changed"
	Removed    Kind = "removed"
	Reordered  Kind = "reordered"
	Inserted   Kind = "inserted"
	Unreadable Kind = "unreadable"
	Forged     Kind = "forged" // not signed by the key
	Cut        Kind = "cut"    // the end is missing, or was written anew
)

// Finding is one fault in the record. It holds no argument.
type Finding struct {
	Kind Kind `json:"kind"`
	// Line is the line of the file at which the fault showed.
	Line    int    `json:"line,omitempty"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message"`
}

// Report is the outcome. The record is intact if Faults is zero.
type Report struct {
	Faults   int       `json:"faults"`
	Findings []Finding `json:"findings"`

	Rows     int `json:"rows"`
	Subjects int `json:"subjects"`
	Purged   int `json:"purged"`
	// Withheld counts the rows of which an export masks or leaves out anything. That much of them is not checked.
	Withheld int `json:"withheld"`
	// Pending counts the log's entries that no checkpoint holds yet.
	Pending int `json:"pending"`
	// BeyondHeads counts the entries, pending ones too, that none of the heads given stands for.
	BeyondHeads int               `json:"beyond_heads"`
	Checkpoints int64             `json:"checkpoints"`
	PublicKey   ed25519.PublicKey `json:"public_key"`
	Head        string            `json:"head"`
	ExportedAt  time.Time         `json:"exported_at,omitzero"`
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
}

func newChecker(key ed25519.PublicKey, o Options) *checker {
	c := &checker{Options: o, key: key, headTips: make([][store.Partitions]string, len(o.Heads))}
	c.report = Report{PublicKey: key, Findings: []Finding{}}
	if o.Key != nil && !o.Key.Equal(key) {
		c.find(Forged, "", "the record is signed with another key than the one given")
	}
	return c
}

func (c *checker) find(kind Kind, subject, format string, args ...any) {
	if c.report.Faults++; c.report.Faults <= maxListed {
		c.report.Findings = append(c.report.Findings, Finding{Kind: kind, Line: c.line, Subject: subject, Message: fmt.Sprintf(format, args...)})
	}
}

// passCheckpoint notes a partition's next checkpoint.
func (c *checker) passCheckpoint(p store.Partition, hash string, entries int) {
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

func (c *checker) finish() Report {
	c.line = 0
	for i, head := range c.Heads {
		short := false
		for p, wanted := range head.Checkpoints {
			if c.checkpoints[p] < wanted {
				short = true
				c.find(Cut, "", "partition %d has %d checkpoints, and had %d at head %d: its end was cut off, or the head is the later of the two",
					p, c.checkpoints[p], wanted, i+1)
			}
		}
		if !short && audit.NewHead(c.key, head.Checkpoints, c.headTips[i]) != head {
			c.find(Cut, "", "the record does not contain head %d: it was written anew, or the head is another installation's", i+1)
		}
	}
	c.report.Head = audit.NewHead(c.key, c.checkpoints, c.tips).String()
	return c.report
}
