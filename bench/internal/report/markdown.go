package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Markdown gives each value as its median, with the least and the most of the rounds in brackets.
func (r *Report) Markdown() string {
	var out strings.Builder
	for _, line := range r.Setting {
		fmt.Fprintf(&out, "- %s\n", line)
	}
	for _, table := range r.Tables {
		table.write(&out)
	}
	if len(r.Targets) > 0 {
		heading(&out, "Targets", "Target", "Bound", "Measured", "Met")
	}
	for _, t := range r.Targets {
		met := "**no**"
		if t.Met {
			met = "yes"
		}
		row(&out, t.Name, fmt.Sprintf("%s %v", t.Relation, t.Bound), t.text(), met)
	}
	return out.String()
}

func (t *Table) write(out *strings.Builder) {
	var subjects, measures []string
	for _, figure := range t.Figures {
		if !slices.Contains(subjects, figure.Subject) {
			subjects = append(subjects, figure.Subject)
		}
		if !slices.Contains(measures, figure.Measure) {
			measures = append(measures, figure.Measure)
		}
	}
	if len(subjects) == 0 {
		return
	}
	heading(out, t.Title, append([]string{""}, subjects...)...)
	for _, measure := range measures {
		cells := []string{measure}
		for _, subject := range subjects {
			cell := ""
			if figure := t.find(subject, measure); figure != nil {
				cell = figure.text()
			}
			cells = append(cells, cell)
		}
		row(out, cells...)
	}
}

func heading(out *strings.Builder, title string, columns ...string) {
	fmt.Fprintf(out, "\n### %s\n\n", title)
	row(out, columns...)
	fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(columns)))
}

func row(out *strings.Builder, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

func (s Spread) text() string {
	if Number(s.Min) == Number(s.Max) {
		return Number(s.Median)
	}
	return fmt.Sprintf("%s (%s–%s)", Number(s.Median), Number(s.Min), Number(s.Max))
}

// Number writes three significant digits, or all that come before the point.
func Number(value float64) string {
	if math.Abs(value) < 100 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
