package export

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	// byteOrderMark is what makes Excel read UTF-8.
	byteOrderMark = "\uFEFF"
	// maxCell is within Excel's 32,767 characters, beyond which a cell spills into the next rows.
	maxCell = 32_000
)

type cell struct {
	column, value string
	// typed marks Gatepost's own numbers and times, which need no apostrophe (see asText).
	typed bool
}

// cells lays out one row. New columns go at the end.
func cells(row *audit.Row, line *Line, about call) []cell {
	args, changes := line.Args, []byte(nil)
	if line.Call != nil {
		args = about.Args
	} else {
		about.Reason, about.Context = "", nil
	}
	if len(row.Changes) > 0 {
		changes, _ = jsonarg.Marshal(row.Changes) // they were just decoded
	}
	by := lists.Join(row.By, ", ", func(person audit.Actor) string {
		return strings.Join(strings.Fields(person.ID+" "+person.Name+" "+person.Email), " ")
	})
	at, hash, unknown := "", line.Hash, ""
	if line.Kind == KindRow {
		at, hash = row.At.UTC().Format("2006-01-02T15:04:05.000Z"), audit.Hash(line.Row)
	}
	if row.RequesterUnknown {
		unknown = "yes"
	}
	text := func(column, value string) cell { return cell{column: column, value: value} }
	return []cell{
		{"at", at, true}, text("subject", row.Subject), {"seq", number(row.Seq), true}, text("type", row.Type),
		text("actor", row.ID), text("actor_name", row.Name), text("actor_email", row.Email),
		text("agent", about.Agent), text("server", about.Server), text("tool", about.Tool), text("requester", about.Requester),
		text("rule", row.Rule), text("status", row.Status), {"revision", number(row.Revision), true},
		text("decision", row.Decision), text("by", by), text("message", row.Message), text("reason", about.Reason),
		text("args", string(args)), text("changes", string(changes)), text("output", string(line.Output)),
		text("approvers", strings.Join(row.Approvers, ", ")), text("requester_unknown", unknown),
		text("context", string(about.Context)), text("run_id", about.RunID), text("grant", row.Grant), text("linked", row.Linked),
		text("claimant", row.Claimant), text("model", row.Model), text("instructions_hash", row.InstructionsHash),
		text("policy_hash", row.PolicyHash), text("digest", row.Digest), text("hash", hash),
		text("withheld", strings.Join(line.Withheld, ", ")),
	}
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func writeCSV(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	record := lists.Map(cells(&audit.Row{}, &Line{}, call{}), func(c cell) string { return c.column })
	record[0] = byteOrderMark + record[0]
	writeRecord := func() error {
		_, err := io.WriteString(out, strings.Join(record, ",")+"\n")
		return err
	}
	if err := writeRecord(); err != nil {
		return err
	}
	return selectRows(ctx, s, o, func(line *Line, about call) error {
		summary.count(line)
		row := line.parsed
		if line.Kind != KindRow {
			row = &audit.Row{Subject: line.Subject, Seq: line.Seq, Type: line.Kind, Message: line.Error}
		}
		for i, c := range cells(row, line, about) {
			if len(c.value) > maxCell {
				summary.CutCells++
				c.value = fmt.Sprintf("%s… [cut: %d bytes in all]", strings.ToValidUTF8(c.value[:maxCell], ""), len(c.value))
			}
			if record[i] = c.value; !c.typed && c.value != "" {
				record[i] = quoted(asText(c.value))
			}
		}
		return writeRecord()
	})
}

// quoted quotes any text. encoding/csv leaves a semicolon or a tab bare, and a
// spreadsheet that also splits at those would start a cell there, without the apostrophe of asText.
func quoted(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }

// The pieces of a date or an amount, in any language.
const (
	word     = `\pL{1,10}`
	gap      = `[\s\pZ,./:$-]`
	figures  = `\d(\d|` + gap + `)*`
	meridiem = `([ap]m)?`
)

var (
	plainStart = regexp.MustCompile(`^[\pL{\["]`)
	// wordyValue is what starts with a letter, and is still read as a truth value, a date or an amount.
	wordyValue = regexp.MustCompile(`(?i)^(` + strings.Join([]string{
		`true|false`,
		word + figures + meridiem, // Mar3
		`(` + word + gap + `+){1,2}` + figures + meridiem,                  // Tue, Mar 3 1:00 PM
		word + gap + `+` + figures + word + gap + `*` + figures + meridiem, // Tue 3 Mar 2026
	}, "|") + `)[\s\pZ]*$`)
)

// asText puts an apostrophe before whatever a spreadsheet might run or convert.
// A value that starts with one gets another, so removing the first always gives it back.
func asText(value string) string {
	if plainStart.MatchString(value) && !wordyValue.MatchString(value) {
		return value
	}
	return "'" + value
}
