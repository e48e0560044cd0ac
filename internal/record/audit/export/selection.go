package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Filter selects rows. The times select each row by itself. The other fields
// select whole subjects, so that no decision comes without its call.
type Filter struct {
	// Since is inclusive, and Until exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Agent string    `json:"agent,omitempty"`
	Tool  string    `json:"tool,omitempty"`
	Rule  string    `json:"rule,omitempty"`
	// Person is the Slack user id or email of someone who acted or was the requester.
	Person string `json:"person,omitempty"`
	// Alias is that person's other name, where Slack gave it: the email for an id, or the reverse.
	Alias string `json:"alias,omitempty"`
	// Request is the id of a request, or of any other subject.
	Request string `json:"request,omitempty"`
}

func (f Filter) covers(at time.Time) bool {
	return !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

func (f Filter) selects(about call, rows []*audit.Row) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	underRule := func(row *audit.Row) bool { return row.Rule == f.Rule }
	return is(f.Agent, about.Agent) && is(f.Tool, about.Tool) &&
		(f.Rule == "" || slices.ContainsFunc(rows, underRule)) &&
		(f.Person == "" || slices.ContainsFunc(peopleIn(about, rows), f.isPerson))
}

func (f Filter) isPerson(name string) bool {
	return name != "" && (strings.EqualFold(name, f.Person) || strings.EqualFold(name, f.Alias))
}

// peopleIn lists every name that the record has for those who asked for a call or acted on it.
func peopleIn(about call, rows []*audit.Row) []string {
	names := slices.AppendSeq(append([]string{about.Requester}, about.Directors...), maps.Values(about.Aliases))
	for _, row := range rows {
		for _, actor := range append([]audit.Actor{row.Actor}, row.By...) {
			names = append(names, actor.ID, actor.Email)
		}
	}
	return names
}

const subjectsPerRead = 512

// call holds the fields by which a subject is selected and described. They come
// from a request's call, or from the head of a grant or a run.
type call struct {
	Agent       string            `json:"agent"`
	Server      string            `json:"server"`
	Tool        string            `json:"tool"`
	Requester   string            `json:"requester"`
	Directors   []string          `json:"directors"`
	Aliases     map[string]string `json:"aliases"`
	RunID       string            `json:"run_id"`
	Reason      string            `json:"reason"`
	Args        json.RawMessage   `json:"args"`
	Context     json.RawMessage   `json:"context"`
	Attachments json.RawMessage   `json:"attachments"`
}

// EachSubject visits the index of subjects by creation, a page at a time, with their outlines.
func EachSubject(ctx context.Context, s *store.Store, within []store.Partition, visit func([]store.Entry, []store.Outline) (more bool, err error)) error {
	for entries, err := range s.Pages(ctx, store.Query{Indexes: []string{audit.Index}, Within: within, Limit: subjectsPerRead, Archived: true}) {
		if err != nil {
			return err
		}
		outlines, err := s.Outlines(ctx, lists.Map(entries, func(entry store.Entry) string { return entry.ID })...)
		if err != nil {
			return err
		}
		if more, err := visit(entries, outlines); err != nil || !more {
			return err
		}
	}
	return nil
}

// selectRows emits the rows that the filter selects, subject by subject, oldest first.
func selectRows(ctx context.Context, s *store.Store, o Options, emit func(*Line, call) error) error {
	if id := o.Filter.Request; id != "" {
		outlines, err := s.Outlines(ctx, id)
		if err != nil {
			return err
		}
		if errors.Is(outlines[0].Err, store.ErrNotFound) {
			return fmt.Errorf("there is no %.40q: check the id; if it was purged, a full export says when", id)
		}
		return selectAmong(ctx, s, o, outlines, emit)
	}
	return EachSubject(ctx, s, nil, func(entries []store.Entry, outlines []store.Outline) (bool, error) {
		o.Meter.Add(len(entries))
		more := o.Filter.Until.IsZero() || entries[len(entries)-1].Score.Before(o.Filter.Until)
		return more, selectAmong(ctx, s, o, outlines, emit)
	})
}

// subject is a record whose rows are being read.
type subject struct {
	store.Outline
	partition store.Partition
	chain     audit.Chain
}

func selectAmong(ctx context.Context, s *store.Store, o Options, outlines []store.Outline, emit func(*Line, call) error) error {
	subjects := make([]subject, len(outlines))
	var entries [store.Partitions][]audit.Entry
	for i, outline := range outlines {
		one := subject{Outline: outline}
		if one.Err == nil {
			one.partition, _ = store.PartitionOf(one.ID) // it was found there
			one.chain, one.Err = audit.ChainOf(one.Record)
		}
		for seq := 1; one.Err == nil && seq <= one.chain.Rows; seq++ {
			entries[one.partition] = append(entries[one.partition], audit.Entry{Subject: one.ID, Seq: seq})
		}
		subjects[i] = one
	}
	var readers [store.Partitions]*rowReader
	for p := range store.Partition(store.Partitions) {
		readers[p] = readRows(s, p, entries[p], o.Reveal)
	}
	for _, one := range subjects {
		lines, err := one.read(ctx, s, readers[one.partition])
		if err == nil {
			err = one.emit(lines, o.Filter, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read returns the subject's lines, or none if it has been purged meanwhile.
func (one subject) read(ctx context.Context, s *store.Store, rows *rowReader) (lines []*Line, err error) {
	if errors.Is(one.Err, store.ErrNotFound) {
		return nil, nil
	}
	if one.Err != nil {
		return []*Line{unreadable(one.ID, 0, one.Err)}, nil //nolint:nilerr // the line reports it, and the export goes on
	}
	incomplete := false
	for seq := 1; seq <= one.chain.Rows; seq++ {
		line, err := rows.next(ctx)
		if err != nil {
			return nil, err
		}
		if line == nil {
			incomplete, line = true, unreadable(one.ID, seq, fmt.Errorf("row %d of %s, or a part of it, is missing", seq, one.ID))
		}
		lines = append(lines, line)
	}
	if incomplete {
		if now, err := s.Outlines(ctx, one.ID); err != nil || errors.Is(now[0].Err, store.ErrNotFound) {
			return nil, err
		}
	}
	return lines, nil
}

// emit emits what the filter selects. An unreadable line is always emitted, since it might have matched.
func (one subject) emit(lines []*Line, filter Filter, emit func(*Line, call) error) error {
	var about call
	var rows []*audit.Row
	for _, line := range lines {
		if line.parsed != nil {
			rows = append(rows, line.parsed)
		}
	}
	// Whatever does not decode is only missing from the columns: the line has it all.
	if len(lines) > 0 && lines[0].call != nil {
		_ = json.Unmarshal(lines[0].call, &about)
	} else if len(rows) > 0 {
		_ = one.Decode(&about)
	}
	selected := filter.selects(about, rows)
	for _, line := range lines {
		if line.parsed != nil && (!selected || !filter.covers(line.parsed.At)) {
			continue
		}
		line.Agent, line.Tool = about.Agent, about.Tool
		if err := emit(line, about); err != nil {
			return err
		}
	}
	return nil
}
