package report

import (
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

// Row is the figures of one rule, tool or approver.
type Row struct {
	Name string `json:"name"`
	// Server is a tool's, and ID an approver's.
	Server string `json:"server,omitempty"`
	ID     string `json:"id,omitempty"`
	// Calls includes those that waited for nobody.
	Calls int `json:"calls"`
	Counts
	Shares Shares `json:"shares"`
	// Time is nil if no person decided.
	Time *Time `json:"time_to_decision"`
}

// Counts divides the requests that were put to people by their outcome.
type Counts struct {
	Asked     int `json:"asked"`
	Approved  int `json:"approved"`
	Edited    int `json:"edited"`
	Rejected  int `json:"rejected"`
	Expired   int `json:"expired"`
	Responded int `json:"responded"`
	Cancelled int `json:"cancelled"`
	Pending   int `json:"pending"`
	// TooQuick is a part of Approved.
	TooQuick int `json:"too_quick"`
}

// Shares are fractions of Asked, but for TooQuick, which is one of Approved.
type Shares struct {
	Approved float64 `json:"approved"`
	Edited   float64 `json:"edited"`
	Rejected float64 `json:"rejected"`
	Expired  float64 `json:"expired"`
	TooQuick float64 `json:"too_quick"`
}

// Time is how long people took to decide.
type Time struct {
	Median float64 `json:"median_seconds"`
	P90    float64 `json:"p90_seconds"`
}

func (c *Counts) add(outcome history.Outcome, tooQuick bool) {
	if c.Asked++; tooQuick {
		c.TooQuick++
	}
	switch outcome {
	case history.Approved:
		c.Approved++
	case history.Edited:
		c.Edited++
	case history.Rejected:
		c.Rejected++
	case history.Expired:
		c.Expired++
	case history.Responded:
		c.Responded++
	case history.Cancelled:
		c.Cancelled++
	default:
		c.Pending++
	}
}

// Other counts the outcomes that have no column of their own.
func (c Counts) Other() int { return c.Responded + c.Cancelled + c.Pending }

func (c Counts) shares() Shares {
	return Shares{
		Approved: fraction(c.Approved, c.Asked), Edited: fraction(c.Edited, c.Asked), Rejected: fraction(c.Rejected, c.Asked),
		Expired: fraction(c.Expired, c.Asked), TooQuick: fraction(c.TooQuick, c.Approved),
	}
}

func fraction(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// Label is the row's name, with a tool's server.
func (r Row) Label() string {
	if r.Server != "" {
		return r.Name + " on " + r.Server
	}
	return r.Name
}

// Median is the usual time to decision, for people.
func (r Row) Median() string {
	if r.Time == nil {
		return "–"
	}
	return span(r.Time.Median)
}

// P90 is the time within which nine in ten were decided, for people.
func (r Row) P90() string {
	if r.Time == nil {
		return "–"
	}
	return span(r.Time.P90)
}

func span(seconds float64) string { return figures.Span(time.Duration(seconds * float64(time.Second))) }
