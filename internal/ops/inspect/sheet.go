package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/base/sheet"
)

// Sheet writes CSV with one row for each request.
type Sheet struct {
	*sheet.Writer
	paths []string
	// filled has the paths at which some request had a value.
	filled map[string]bool
}

// sources are where the path of a column may start.
var sources = map[string]func(*request.Request) json.RawMessage{
	"args":     (*request.Request).CurrentArgs,
	"proposed": func(r *request.Request) json.RawMessage { return r.Args },
	"meta":     func(r *request.Request) json.RawMessage { return r.Meta },
	"context":  func(r *request.Request) json.RawMessage { return r.Context },
	"output":   func(r *request.Request) json.RawMessage { return r.Output },
}

// CheckPaths refuses a path that cannot be a column of a Sheet.
func CheckPaths(paths []string) error {
	for _, path := range paths {
		if source, rest, dotted := strings.Cut(path, "."); sources[source] == nil || dotted && rest == "" {
			return fmt.Errorf("%.60q is not a path like args.amount; start it with args, proposed, meta, context or output", path)
		}
	}
	return nil
}

// NewSheet writes the header. paths have passed CheckPaths, and each adds a column.
func NewSheet(out io.Writer, paths []string) (s *Sheet, err error) {
	s = &Sheet{paths: paths, filled: map[string]bool{}}
	s.Writer, err = sheet.NewWriter(out, s.cells(&request.Request{}))
	return s, err
}

// Add writes a request's row.
func (s *Sheet) Add(shown Request) error { return s.Write(s.cells(&shown.masked)) }

// Empty lists the paths at which no request has had a value, and which may be misspelt.
func (s *Sheet) Empty() (paths []string) {
	for _, path := range s.paths {
		if !s.filled[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

func (s *Sheet) cells(r *request.Request) []sheet.Cell {
	decision, proposed, finished := cmp.Or(r.Decision, &request.Decision{}), "", time.Time{}
	if r.Edited != nil {
		proposed = string(r.Args)
	}
	if r.Result != nil {
		finished = r.Result.At
	}
	card, _ := r.Card()
	text := sheet.Text
	cells := []sheet.Cell{
		text("id", r.ID), sheet.Time("created_at", r.CreatedAt), text("status", string(r.Status)),
		text("agent", r.Agent), text("server", r.Server), text("tool", r.Tool), text("requester", r.Requester),
		text("rule", r.Gate.Rule), text("risk", string(r.Gate.Risk)), text("reason", r.Reason),
		text("args", string(r.CurrentArgs())), text("proposed", proposed), text("edited_by", people(r.Editors)),
		text("decision", string(decision.Type)), text("decided_by", people(decision.By)), sheet.Time("decided_at", decision.At),
		text("message", decision.Message), text("grant", decision.Grant), sheet.Time("finished_at", finished),
		text("note", r.Note), text("run_id", r.RunID), text("card", card.Permalink), sheet.Time("erased_at", r.ErasedAt),
	}
	for _, path := range s.paths {
		source, rest, _ := strings.Cut(path, ".")
		value := valueAt(sources[source](r), rest)
		s.filled[path] = s.filled[path] || len(value) > 0
		cells = append(cells, cellOf(path, value))
	}
	return cells
}

func people(all []request.Person) string {
	return lists.Join(all, ", ", func(p request.Person) string {
		return mask.Name(strings.Join(strings.Fields(p.ID+" "+p.Name+" "+p.Email), " "))
	})
}

// valueAt follows a dotted path of names, which may hold dots themselves, and of places in lists. It returns nil where there is nothing.
func valueAt(value json.RawMessage, path string) json.RawMessage {
	if path == "" || bytes.HasPrefix(value, []byte(`"`+strings.TrimSuffix(mask.Redacted, mask.Close))) {
		return value // all that is inside a redacted value is redacted, not absent
	}
	members := jsonarg.Fields(value)
	var items []json.RawMessage
	if members == nil && json.Unmarshal(value, &items) == nil {
		for i, item := range items {
			members = append(members, jsonarg.Field{Name: strconv.Itoa(i), Value: item})
		}
	}
	var nested json.RawMessage
	for _, member := range members {
		if member.Name == path {
			return member.Value
		}
		if rest, ok := strings.CutPrefix(path, member.Name+"."); ok && nested == nil {
			nested = valueAt(member.Value, rest)
		}
	}
	return nested
}

func cellOf(column string, value json.RawMessage) sheet.Cell {
	var text string
	if json.Unmarshal(value, &text) == nil { // a string, or null
		return sheet.Text(column, text)
	}
	return sheet.Number(column, string(value)) // whatever is no number stays text
}
