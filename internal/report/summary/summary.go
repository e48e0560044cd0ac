// Package summary posts the last week's report to Slack when the config's schedule says.
package summary

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/report"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/scheduler/recurring"
)

const (
	week = 7 * history.Day
	// grace is how long after its time a summary is still posted, as after downtime.
	grace = history.Day
)

// New returns the summary's recurring post. today returns today's config.
func New(db *store.Store, today func() *config.File, post func(ctx context.Context, channel string, m blocks.Message) error) recurring.Post {
	send := func(ctx context.Context, o recurring.Occasion) (string, error) {
		r, err := report.Build(ctx, history.Source{Store: db}, history.Period{Since: o.Due.Add(-week), Until: o.Due}, today())
		if err != nil || r.Total.Asked+r.Damaged == 0 {
			return "", err
		}
		return "", post(ctx, o.Channel, message(r))
	}
	return recurring.Post{Store: db, Kind: jobs.Summary, Grace: grace, Send: send, Setting: func() *config.Digest { return today().Report }}
}

const (
	listedRows = 5
	nameRunes  = 40
	// messageBytes keeps under Slack's undocumented limit on a message's blocks.
	messageBytes = 10_000
)

// message sums up a report, with as many rows as fit. Every name is rich text,
// in which Slack reads no markup, and none is in the notification.
func message(r *report.Report) blocks.Message {
	m := blocks.Message{Text: "The week in approvals. " + r.Volume()}
	for rows := listedRows; rows >= 0; rows-- {
		m.Blocks = draw(r, rows)
		if encoded, err := json.Marshal(m.Blocks); err == nil && len(encoded) <= messageBytes {
			break
		}
	}
	return m
}

func draw(r *report.Report, rows int) []slack.Block {
	return slices.Concat(
		[]slack.Block{slack.NewHeaderBlock(plain("The week in approvals"))},
		small(fmt.Sprint(r.Period)),
		[]slack.Block{slack.NewSectionBlock(plain(r.Volume()+"\n"+r.Outcomes()), nil, nil)},
		list("Rules that asked most", rowLines(r.Rules, rows)),
		list("Tools", rowLines(r.Tools, rows)),
		list("Approvers", rowLines(r.Approvers, rows)),
		list("Could stop asking", suggestionLines(r, rows)),
		small(r.Gaps()),
		small(r.Method+" The command gatepost report has every row, and the suggested rules as YAML."),
	)
}

// line is a name that others chose, and our text about it.
type line struct{ name, words string }

func rowLines(rows []report.Row, limit int) []line {
	var lines []line
	for _, r := range rows[:min(len(rows), limit)] {
		if r.Asked == 0 {
			break
		}
		words := figures.Number(r.Asked) + " asked"
		for _, part := range []struct {
			count int
			name  string
		}{{r.Approved, "approved"}, {r.Edited, "edited"}, {r.Rejected, "rejected"}, {r.Expired, "expired"}} {
			if part.count > 0 {
				words += " · " + figures.Share(part.count, r.Asked) + " " + part.name
			}
		}
		if r.Time != nil {
			words += " · median " + r.Median()
		}
		if r.TooQuick > 0 {
			words += " · " + figures.Number(r.TooQuick) + " too quick"
		}
		lines = append(lines, line{r.Label(), words})
	}
	return lines
}

func suggestionLines(r *report.Report, limit int) []line {
	var lines []line
	for _, s := range r.Suggestions[:min(len(r.Suggestions), limit)] {
		words := fmt.Sprintf("%s of %[1]s approved unchanged this week. %s", figures.Number(s.Approved), s.Warning)
		lines = append(lines, line{s.Tool + " by " + s.Agent, words})
	}
	return lines
}

func list(heading string, lines []line) []slack.Block {
	if len(lines) == 0 {
		return nil
	}
	elements := []slack.RichTextSectionElement{slack.NewRichTextSectionTextElement(heading+"\n", &slack.RichTextSectionTextStyle{Bold: true})}
	for _, l := range lines {
		if runes := []rune(l.name); len(runes) > nameRunes {
			l.name = string(runes[:nameRunes-1]) + "…"
		}
		elements = append(elements,
			slack.NewRichTextSectionTextElement(l.name, &slack.RichTextSectionTextStyle{Code: true}),
			slack.NewRichTextSectionTextElement("  "+l.words+"\n", nil))
	}
	return []slack.Block{slack.NewRichTextBlock("", slack.NewRichTextSection(elements...))}
}

func small(text string) []slack.Block {
	if text == "" {
		return nil
	}
	return []slack.Block{slack.NewContextBlock("", plain(text))}
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}
