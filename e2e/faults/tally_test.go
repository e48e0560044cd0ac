//go:build linux

package faults

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// clock is how a time is printed, to match the replicas' logs.
const clock = "15:04:05.000"

// tally is what a round counted and found.
type tally struct {
	mu       sync.Mutex
	figures  map[string]int
	findings []finding
	timeline []string
}

type finding struct {
	violation violation
	call      *call // nil if it concerns no one call
	detail    string
}

func (t *tally) count(figure string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.figures == nil {
		t.figures = map[string]int{}
	}
	t.figures[figure] += n
}

func (t *tally) found(v violation, c *call, format string, args ...any) {
	t.count(string(v), 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.findings = append(t.findings, finding{v, c, fmt.Sprintf(format, args...)})
}

func (t *tally) struck(fault string, target int, began time.Time) {
	t.count("faults", 1)
	t.count(fault, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timeline = append(t.timeline, fmt.Sprintf("%s–%s %s (%d)", began.Format(clock), time.Now().Format(clock), fault, target))
}

// hopeless reports whether the round has failed already, so that going on would only take time.
func (r *round) hopeless() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.findings) > 0 && !r.undaunted || r.t.Failed()
}

// complain fails the test with the first findings, each with its request's history and log lines.
func (r *round) complain() {
	for _, f := range r.findings[:min(len(r.findings), 5)] {
		r.t.Errorf("%s: %s%s", f.violation, f.detail, r.story(f.call))
	}
	if r.t.Failed() {
		r.t.Logf("%d findings with -seed %d, and these faults:\n%s", len(r.findings), *seedFlag, strings.Join(slices.Sorted(slices.Values(r.timeline)), "\n"))
	}
}

// keepLogs prints the end of each replica's log after a failure, and saves all of it for go test -artifacts.
func (r *round) keepLogs() {
	if !r.t.Failed() {
		return
	}
	for _, replica := range r.replicas {
		log := replica.output()
		must(r.t, os.WriteFile(filepath.Join(r.t.ArtifactDir(), replica.name+".log"), []byte(log), 0o600))
		lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Contains(line, "INFO") })
		r.t.Logf("the last complaints of %s:\n%s", replica.name, strings.Join(lines[max(len(lines)-8, 0):], "\n"))
	}
}

func (r *round) story(c *call) string {
	if c == nil || c.id() == "" {
		return ""
	}
	var lines []string
	operations := r.history.of(c)
	slices.SortFunc(operations, func(a, b operation) int { return a.sent.Compare(b.sent) })
	sameRead := func(a, b operation) bool {
		return a.verb == reading && b.verb == reading && reflect.DeepEqual(a.seen, b.seen)
	}
	for _, op := range slices.CompactFunc(operations, sameRead) {
		lines = append(lines, op.String())
	}
	for _, replica := range r.replicas {
		for line := range strings.SplitSeq(replica.output(), "\n") {
			if slices.ContainsFunc(c.ids, func(id string) bool { return strings.Contains(line, strings.TrimPrefix(id, "req")) }) {
				lines = append(lines, line)
			}
		}
	}
	return fmt.Sprintf("\n%s, %s of %s, %s:\n%s", c.ids, c.args.Order, c.agent, c.rule.name, strings.Join(lines[:min(len(lines), 100)], "\n"))
}

// summary adds up the rounds' figures by setup.
type summary map[*setup]*tally

func (s summary) add(r *round) {
	for figure, n := range r.figures {
		s[r.setup].count(figure, n)
	}
}

func (s summary) print(out io.Writer) {
	rows := []string{
		"rounds on sqlite", "rounds on postgres", "requests on sqlite", "requests on postgres",
		"requests", "needed a person", "ended succeeded", "ended failed", "ended rejected", "ended expired", "edited", "refused clicks",
		"outcome unknown for a time", "side effects", "operations checked", "cards checked", "twin cards that needed a click",
		"claims that a freeze refused", "asked again after a loss", "lost with the archive", "credits within a budget", "credits that did not run", "", "faults",
	}
	for _, f := range catalogue {
		rows = append(rows, f.name)
	}
	rows = append(rows, "")
	for _, v := range violations {
		rows = append(rows, string(v))
	}
	var columns []string
	for _, setup := range setups {
		columns = append(columns, setup.name)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\t%s\tall\t\n", strings.Join(columns, "\t"))
	for _, row := range rows {
		if row == "" {
			fmt.Fprintln(table, strings.Repeat("\t", len(columns)+2))
			continue
		}
		all := 0
		fmt.Fprintf(table, "%-32s\t", row)
		for _, column := range setups {
			all += s[column].figures[row]
			fmt.Fprintf(table, "%d\t", s[column].figures[row])
		}
		fmt.Fprintf(table, "%d\t\n", all)
	}
	_ = table.Flush()
}
