package inspect

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
)

const (
	// maxPreview keeps a megabyte of arguments out of a listing that has no width.
	maxPreview = 100
	// minTableWidth is the narrowest terminal in which the table is still of use.
	minTableWidth = 76
)

var columns = []terminal.Column{
	{Title: "ID"}, {Title: "STATUS"}, {Title: "AGE", Right: true},
	{Title: "AGENT", Least: 8}, {Title: "TOOL", Least: 12}, {Title: "ARGUMENTS", Least: 9},
}

// rowsAtOnce is how many rows of a List share the widths of their columns.
const rowsAtOnce = 500

// List writes a line for each request, or two on a narrow terminal.
type List struct {
	Out   io.Writer
	Width int
	Now   time.Time

	rows  [][]string
	begun bool
}

// Add lists a request. Its line may wait for Close.
func (l *List) Add(shown Request) error {
	r := &shown.masked
	age := roughly(l.Now.Sub(r.CreatedAt))
	if l.Width != 0 && l.Width < minTableWidth {
		lines := terminal.Wrap(fmt.Sprint(r.ID, " ", r.Status, " ", age), l.Width)
		call := terminal.Clip("  "+strings.TrimSpace(r.Agent+": "+r.Tool+" "+shown.argsPreview()), l.Width)
		_, err := fmt.Fprintln(l.Out, strings.Join(append(lines, call), "\n"))
		return err
	}
	if l.rows = append(l.rows, []string{r.ID, string(r.Status), age, r.Agent, r.Tool, shown.argsPreview()}); len(l.rows) < rowsAtOnce {
		return nil
	}
	return l.flush()
}

// Close writes the lines that wait.
func (l *List) Close() error { return l.flush() }

func (l *List) flush() error {
	rows, write := l.rows, terminal.Table
	if len(rows) == 0 {
		return nil
	}
	if l.begun {
		write = terminal.MoreRows
	}
	l.rows, l.begun = nil, true
	return write(l.Out, l.Width, columns, rows)
}

// argsPreview is the start of the arguments that would run, on one line.
func (r Request) argsPreview() string {
	pair := func(field jsonarg.Field) string { return mask.OneLine(field.Name) + "=" + string(field.Value) }
	return terminal.Clip(lists.Join(jsonarg.Fields(r.masked.CurrentArgs()), " ", pair), maxPreview)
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
