package report

import (
	_ "embed" // the page
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// WritePage writes the report as one HTML page, which has no script and fetches nothing.
func (r *Report) WritePage(out io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"number": figures.Number, "share": figures.Share, "segments": segments,
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"code":  func(text string) []string { return strings.Split(text, "`") },
		"odd":   func(i int) bool { return i%2 == 1 },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(out, struct {
		*Report
		Charts []chart
		Tables []pageTable
	}{
		r, []chart{r.timelineChart(), r.waitChart()},
		[]pageTable{{"Rule", r.Rules, true}, {"Tool", r.Tools, true}, {"Approver", r.Approvers, false}},
	})
}

type pageTable struct {
	Of        string
	Rows      []Row
	WithCalls bool
}

// chart is stacked columns, which the page draws with CSS alone.
type chart struct {
	Title  string
	Legend []segment
	// Top is the value at the top of the axis. It is even, so that the middle is whole.
	Top     int
	Columns []column
	// Ranges puts each label where its column starts, as in a histogram.
	Ranges bool
}

type column struct {
	// Label is on the axis, and may be empty. Title is for a pointer or a screen reader.
	Label, Title string
	Segments     []segment
}

type segment struct {
	Class, Name string
	Count       int
}

// segments divides what was asked, without overlap.
func segments(c Counts) []segment {
	return []segment{
		{"approved", "approved", c.Approved - c.TooQuick}, {"quick", "approved too quickly", c.TooQuick},
		{"edited", "edited", c.Edited}, {"rejected", "rejected", c.Rejected}, {"expired", "expired", c.Expired}, {"other", "other", c.Other()},
	}
}

// Middle is the value halfway up the axis.
func (c chart) Middle() int { return c.Top / 2 }

// Height is the percentage of the axis that a segment takes.
func (c chart) Height(s segment) string { return fmt.Sprintf("%.2f", 100*fraction(s.Count, c.Top)) }

func (c *chart) add(label, title string, parts []segment) {
	total, words := 0, []string{}
	parts = slices.DeleteFunc(parts, func(s segment) bool { return s.Count == 0 })
	for _, part := range parts {
		total, words = total+part.Count, append(words, figures.Number(part.Count)+" "+part.Name)
	}
	if total == 0 {
		words = []string{"none"}
	}
	c.Top = max(c.Top, roundUp(total))
	c.Columns = append(c.Columns, column{label, title + ": " + strings.Join(words, ", "), parts})
}

// roundUp gives the next even number that is round enough for an axis.
func roundUp(n int) int {
	for scale := 1; ; scale *= 10 {
		for _, top := range []int{2, 4, 6, 8, 10, 12, 16} {
			if top*scale >= n {
				return top * scale
			}
		}
	}
}

func (r *Report) timelineChart() chart {
	const labels = 5
	unit, layout := figures.Count(r.Timeline.StepHours/(7*24), "week"), "2 Jan 06"
	switch r.Timeline.StepHours {
	case 1:
		unit, layout = "hour", "Mon 15:04"
	case 24:
		unit, layout = "day", "2 Jan"
	case 7 * 24:
		unit = "week"
	}
	c := chart{Title: "Requests put to people, by " + unit, Legend: segments(Counts{})}
	every := (len(r.Timeline.Steps) + labels - 1) / labels
	for i, step := range r.Timeline.Steps {
		start, label := step.Start.Format(layout), ""
		if i%every == every/2 {
			label = start
		}
		c.add(label, start, segments(step.Counts))
	}
	return c
}

func (r *Report) waitChart() chart {
	divide := func(b Band) []segment {
		return []segment{{"decided", "decided", b.Decided - b.TooQuick}, {"quick", "approved too quickly", b.TooQuick}}
	}
	seconds := func(n int) string { return strings.Replace(figures.Span(time.Duration(n)*time.Second), ".0", "", 1) }
	c := chart{Title: "Time to decision", Legend: divide(Band{}), Ranges: true}
	for i, band := range r.Waits {
		from, to := seconds(band.FromSeconds), " or more"
		if i+1 < len(r.Waits) {
			to = " to " + seconds(r.Waits[i+1].FromSeconds)
		}
		c.add(from, from+to, divide(band))
	}
	return c
}
