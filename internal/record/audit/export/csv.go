package export

import (
	"context"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/sheet"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// cells lays out one row. New columns go at the end.
func cells(row *audit.Row, line *Line, about call) []sheet.Cell {
	args, evidence, changes := line.Args, line.Evidence, []byte(nil)
	if line.Call != nil {
		args, evidence = about.Args, about.Attachments
	} else {
		about.Reason, about.Context = "", nil
	}
	if len(row.Changes) > 0 {
		changes, _ = jsonarg.Marshal(row.Changes) // they were just decoded
	}
	by := lists.Join(row.By, ", ", func(person audit.Actor) string {
		names := []string{person.ID, person.Name, person.Email}
		if person.For != "" {
			names = append(names, "for", person.For, person.ForName, person.ForEmail)
		}
		return strings.Join(strings.Fields(strings.Join(names, " ")), " ")
	})
	at, hash, unknown := time.Time{}, line.Hash, ""
	if line.Kind == KindRow {
		at, hash = row.At, audit.Hash(line.Row)
	}
	if row.RequesterUnknown {
		unknown = "yes"
	}
	text := sheet.Text
	return []sheet.Cell{
		sheet.Time("at", at), text("subject", row.Subject), sheet.Number("seq", number(row.Seq)), text("type", row.Type),
		text("actor", row.ID), text("actor_name", row.Name), text("actor_email", row.Email),
		text("agent", about.Agent), text("server", about.Server), text("tool", about.Tool), text("requester", about.Requester),
		text("rule", row.Rule), text("status", row.Status), sheet.Number("revision", number(row.Revision)),
		text("decision", row.Decision), text("by", by), text("message", row.Message), text("reason", about.Reason),
		text("args", string(args)), text("changes", string(changes)), text("output", string(line.Output)),
		text("approvers", strings.Join(row.Approvers, ", ")), text("requester_unknown", unknown),
		text("context", string(about.Context)), text("run_id", about.RunID), text("grant", row.Grant), text("linked", row.Linked),
		text("claimant", row.Claimant), text("model", row.Model), text("instructions_hash", row.InstructionsHash),
		text("policy_hash", row.PolicyHash), text("digest", row.Digest), text("hash", hash),
		text("withheld", withheldFrom(line)), text("deputy_for", strings.TrimSpace(row.For+" "+row.ForName+" "+row.ForEmail)), text("evidence", string(evidence)),
	}
}

func withheldFrom(line *Line) string {
	if line.Erased {
		return "erased"
	}
	return strings.Join(line.Withheld, ", ")
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func writeCSV(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	w, err := sheet.NewWriter(out, cells(&audit.Row{}, &Line{}, call{}))
	if err != nil {
		return err
	}
	defer func() { summary.CutCells = w.Cut }()
	return selectRows(ctx, s, o, func(line *Line, about call) error {
		summary.count(line)
		row := line.parsed
		if line.Kind != KindRow {
			row = &audit.Row{Subject: line.Subject, Seq: line.Seq, Type: line.Kind, Message: line.Error}
		}
		return w.Write(cells(row, line, about))
	})
}
