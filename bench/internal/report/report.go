// Package report collects figures over rounds, and writes them as Markdown and as JSON.
package report

import (
	"math"
	"slices"
	"time"
)

// Report is all that one run of the benchmark found.
type Report struct {
	// Setting describes the machine, the programs and the flags.
	Setting []string  `json:"setting"`
	Tables  []*Table  `json:"tables"`
	Targets []*Target `json:"targets"`
}

// Table holds one scenario's figures.
type Table struct {
	Title   string    `json:"title"`
	Figures []*Figure `json:"figures"`
}

// Figure is one measure of one subject.
type Figure struct {
	Subject string `json:"subject"`
	Measure string `json:"measure"`
	Spread
}

// Spread sums up a value over the rounds.
type Spread struct {
	Median float64   `json:"median"`
	Min    float64   `json:"min"`
	Max    float64   `json:"max"`
	Rounds []float64 `json:"rounds"`
}

func spread(rounds []float64) Spread {
	sorted := slices.Sorted(slices.Values(rounds))
	last := len(sorted) - 1
	return Spread{Median: (sorted[last/2] + sorted[(last+1)/2]) / 2, Min: sorted[0], Max: sorted[last], Rounds: rounds}
}

// Relation is the side of its bound on which a target's median must be.
type Relation string

// The relations.
const (
	AtLeast Relation = "at least"
	AtMost  Relation = "at most"
)

// Target is a value and the bound that it should keep.
type Target struct {
	Name     string   `json:"name"`
	Relation Relation `json:"relation"`
	Bound    float64  `json:"bound"`
	Met      bool     `json:"met"`
	Spread
}

// Table starts a table.
func (r *Report) Table(title string) *Table {
	table := &Table{Title: title}
	r.Tables = append(r.Tables, table)
	return table
}

// Target judges a value. It leaves out one with no rounds, whose subject was not run.
func (r *Report) Target(name string, rounds []float64, relation Relation, bound float64) {
	if len(rounds) == 0 {
		return
	}
	t := &Target{Name: name, Relation: relation, Bound: bound, Spread: spread(rounds)}
	t.Met = relation == AtLeast && t.Median >= bound || relation == AtMost && t.Median <= bound
	r.Targets = append(r.Targets, t)
}

// Add records values of further rounds.
func (t *Table) Add(subject, measure string, values ...float64) {
	if figure := t.find(subject, measure); figure != nil {
		figure.Spread = spread(append(figure.Rounds, values...))
	} else if len(values) > 0 {
		t.Figures = append(t.Figures, &Figure{subject, measure, spread(values)})
	}
}

// Rounds returns what was added, if anything.
func (t *Table) Rounds(subject, measure string) []float64 {
	if figure := t.find(subject, measure); figure != nil {
		return figure.Rounds
	}
	return nil
}

func (t *Table) find(subject, measure string) *Figure {
	for _, figure := range t.Figures {
		if figure.Subject == subject && figure.Measure == measure {
			return figure
		}
	}
	return nil
}

// Ratio divides one subject's measure by another's, round by round, so that the machine's drift cancels.
func (t *Table) Ratio(measure, subject, other string) (ratios []float64) {
	above, below := t.Rounds(subject, measure), t.Rounds(other, measure)
	for i := range min(len(above), len(below)) {
		if below[i] != 0 { // a very short round can end within one tick of the CPU clock
			ratios = append(ratios, above[i]/below[i])
		}
	}
	return ratios
}

// Difference subtracts another subject's measure from this one's, round by round.
func (t *Table) Difference(measure, subject, other string) (differences []float64) {
	whole, part := t.Rounds(subject, measure), t.Rounds(other, measure)
	for i := range min(len(whole), len(part)) {
		differences = append(differences, whole[i]-part[i])
	}
	return differences
}

// Percentile is the nearest-rank percentile of some latencies, in milliseconds.
func Percentile(latencies []time.Duration, percent float64) float64 {
	rank := int(math.Ceil(percent * float64(len(latencies)) / 100))
	return Milliseconds(slices.Sorted(slices.Values(latencies))[rank-1])
}

// Milliseconds keeps the fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
