package inspect

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

const (
	// maxGist keeps a megabyte of arguments out of a listing that has no width.
	maxGist = 100
	// tableFrom is the narrowest terminal in which the table is still of use.
	tableFrom = 76
)

var columns = []terminal.Column{
	{Title: "ID"}, {Title: "STATUS"}, {Title: "AGE", Right: true},
	{Title: "AGENT", Least: 8}, {Title: "TOOL", Least: 12}, {Title: "ARGUMENTS", Least: 9},
}

// List writes a line for each request, or two on a narrow terminal.
func List(out io.Writer, width int, requests []Request, now time.Time) error {
	var rows [][]string
	var narrow strings.Builder
	for _, shown := range requests {
		r := &shown.masked
		age := roughly(now.Sub(r.CreatedAt))
		rows = append(rows, []string{r.ID, string(r.Status), age, r.Agent, r.Tool, shown.gist()})
		fmt.Fprintln(&narrow, strings.Join(terminal.Wrap(fmt.Sprint(r.ID, " ", r.Status, " ", age), width), "\n"))
		fmt.Fprintln(&narrow, terminal.Clip("  "+strings.TrimSpace(r.Agent+": "+r.Tool+" "+shown.gist()), width))
	}
	if width == 0 || width >= tableFrom {
		return terminal.Table(out, width, columns, rows)
	}
	_, err := io.WriteString(out, narrow.String())
	return err
}

// gist is the start of the arguments that would run, on one line.
func (r Request) gist() string {
	var pairs []string
	for _, field := range jsonarg.Fields(r.masked.CurrentArgs()) {
		pairs = append(pairs, mask.OneLine(field.Name)+"="+string(field.Value))
	}
	return terminal.Clip(strings.Join(pairs, " "), maxGist)
}

// roughly writes a length of time in its largest unit.
func roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d.Round(time.Hour)/time.Hour)
	default:
		return fmt.Sprintf("%dd", d.Round(day)/day)
	}
}
