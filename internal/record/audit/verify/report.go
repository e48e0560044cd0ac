package verify

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"time"
)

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
	// Erased counts the rows whose content has been erased.
	Erased int `json:"erased"`
	// Losses are what Gatepost has noted as lost, by cause and day.
	Losses []Loss `json:"losses"`
	// ShortenedUntil is the time of the last checkpoint that retention has removed.
	ShortenedUntil time.Time `json:"shortened_until,omitzero"`
	// Pending counts the log's entries that no checkpoint holds yet.
	Pending int `json:"pending"`
	// BeyondHeads counts the entries, pending ones too, that none of the heads given stands for.
	BeyondHeads int               `json:"beyond_heads"`
	Checkpoints int64             `json:"checkpoints"`
	PublicKey   ed25519.PublicKey `json:"public_key"`
	Head        string            `json:"head"`
	ExportedAt  time.Time         `json:"exported_at,omitzero"`
}

// Loss is what went with Redis, or in a restore, on one day.
type Loss struct {
	Day   string `json:"day"`
	Cause string `json:"cause"`
	// Subjects counts those that lost any rows, and Whole those of them that lost all.
	Subjects int `json:"subjects"`
	Whole    int `json:"whole"`
	// Checkpoints counts those that a restored database lacked. What only they named is lost without a trace.
	Checkpoints int64 `json:"checkpoints"`
	// Purges counts those that had to be noted again.
	Purges int `json:"purges"`
}

// loss returns the count to add to.
func (r *Report) loss(cause string, at time.Time) *Loss {
	day := at.UTC().Format(time.DateOnly)
	i, found := slices.BinarySearchFunc(r.Losses, day+cause, func(l Loss, key string) int { return strings.Compare(l.Day+l.Cause, key) })
	if !found {
		r.Losses = slices.Insert(r.Losses, i, Loss{Day: day, Cause: cause})
	}
	return &r.Losses[i]
}
