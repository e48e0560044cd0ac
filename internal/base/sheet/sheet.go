// Package sheet writes CSV in which a spreadsheet neither runs nor converts anyone's text.
package sheet

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

const (
	// byteOrderMark is what makes Excel read UTF-8.
	byteOrderMark = "\uFEFF"
	// maxCell is within Excel's 32,767 characters, beyond which a cell spills into the next rows.
	maxCell = 32_000
)

// Cell is one value of a row, with the name of its column.
type Cell struct {
	Column, Value string
	// typed marks a number or a time, which needs no apostrophe (see asText).
	typed bool
}

// Text is a cell that stays text.
func Text(column, value string) Cell { return Cell{Column: column, Value: value} }

// Time is a cell in UTC. It is empty for the zero time.
func Time(column string, t time.Time) Cell {
	if t.IsZero() {
		return Cell{Column: column}
	}
	return Cell{column, t.UTC().Format("2006-01-02T15:04:05.000Z"), true}
}

var plainNumber = lazy.Regexp(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// Number is a cell that can be summed. One with an exponent, or with more digits than a spreadsheet keeps, stays text.
func Number(column, digits string) Cell {
	const precision = 15
	count := len(digits) - strings.Count(digits, "-") - strings.Count(digits, ".")
	return Cell{column, digits, count <= precision && plainNumber.MatchString(digits)}
}

// Writer writes rows that all have the same columns.
type Writer struct {
	out io.Writer
	// Cut counts the cells that were too long, and are marked as cut.
	Cut int
}

// NewWriter writes the names of the columns of any row.
func NewWriter(out io.Writer, row []Cell) (*Writer, error) {
	names := make([]string, len(row))
	for i, c := range row {
		if names[i] = c.Column; !plainName.MatchString(c.Column) {
			names[i] = quoted(asText(c.Column))
		}
	}
	_, err := io.WriteString(out, byteOrderMark+strings.Join(names, ",")+"\n")
	return &Writer{out: out}, err
}

var plainName = lazy.Regexp(`^[a-z][\w.]*$`)

// Write writes a row.
func (w *Writer) Write(row []Cell) error {
	values := make([]string, len(row))
	for i, c := range row {
		if len(c.Value) > maxCell {
			w.Cut++
			c.Value = fmt.Sprintf("%s… [cut: %d bytes in all]", strings.ToValidUTF8(c.Value[:maxCell], ""), len(c.Value))
		}
		if values[i] = c.Value; !c.typed && c.Value != "" {
			values[i] = quoted(asText(c.Value))
		}
	}
	_, err := io.WriteString(w.out, strings.Join(values, ",")+"\n")
	return err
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
	plainStart = lazy.Regexp(`^[\pL{\["]`)
	// wordyValue is what starts with a letter, and is still read as a truth value, a date or an amount.
	wordyValue = lazy.Regexp(`(?i)^(` + strings.Join([]string{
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
