package bot

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/search"
)

const (
	foundAtOnce = 10
	// findReserve is what a search leaves of the time in which Slack must have its answer.
	findReserve = time.Second
)

var beforeOption = regexp.MustCompile(`(^| )before:(\d\S*)$`)

// find answers "/gatepost find TEXT [before:TIME]".
func (b *Bot) find(ctx context.Context, person request.Person, typed string) (blocks.Message, error) {
	find := approvals.Find{Limit: foundAtOnce}
	if option := beforeOption.FindStringSubmatch(strings.ReplaceAll(typed, "`", "")); option != nil {
		var err error
		if find.Before, err = time.Parse(time.RFC3339, option[2]); err != nil {
			find.Before, err = time.Parse(time.DateOnly, option[2])
		}
		if err != nil || find.Before.Unix() <= 0 {
			return blocks.Plain("After before: write a date, like before:2026-03-01."), nil //nolint:nilerr // the person is told
		}
		typed = typed[:strings.LastIndex(typed, "before:")]
	}
	var err error
	if find.Text, err = search.For(strings.Trim(plainText(typed, ""), "`*\"“” ")); err != nil {
		return blocks.Plain("Say what to look for, as in /gatepost find ada@example.com"), nil //nolint:nilerr // the person is told
	}
	if deadline, ok := ctx.Deadline(); ok {
		find.StopAt = deadline.Add(-findReserve)
	}
	found, lookedBackTo, err := b.Approvals.Find(ctx, person, find)
	return blocks.Found(found, lookedBackTo), err
}
