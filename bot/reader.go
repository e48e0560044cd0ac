package bot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/base/slackerr"
)

// How much comes with one message.
const (
	maxThreadMessages = 50
	maxThreadBytes    = 32 << 10
	maxMessageBytes   = 8 << 10
	readWithin        = time.Minute
)

// reading gathers the briefing for one message.
type reading struct {
	slack  *Slack
	posted agent.Posted
	zone   *time.Location
	agent.Briefing
	// textRoom is how much more attached text fits.
	textRoom int
	// withheld counts the forwarded messages of Gatepost's own, in the message and in its thread.
	withheld int
}

// Read makes Slack an [agent.Reader].
func (s *Slack) Read(ctx context.Context, posted agent.Posted) agent.Briefing {
	ctx, cancel := context.WithTimeout(ctx, readWithin)
	defer cancel()
	r := reading{slack: s, posted: posted, textRoom: maxAttachedBytes, withheld: posted.Withheld}
	r.Speaker, r.zone = s.speaker(posted)
	if posted.Shared != "" {
		r.attach("what the message shares", posted.Shared, false)
	}
	files := lists.Map(posted.Files, func(file agent.File) sharedFile { return sharedFile{file, "attached to the message"} })
	if posted.CatchUp {
		files = append(files, r.readThread(ctx)...)
	}
	r.readFiles(ctx, files)
	if r.withheld > 0 {
		r.leaveOut(figures.Count(r.withheld, "forwarded message")+" of Gatepost's own", "a card can show what is only for approvers. Write what the agent should know")
	}
	r.Names = s.mentioned(ctx, posted.Thread.Channel, posted.Text+posted.Shared+lists.Join(r.Thread, "", func(q agent.Quote) string { return q.Text }))
	return r.Briefing
}

func (r *reading) leaveOut(what, why string) { r.LeftOut = append(r.LeftOut, what+": "+why+".") }

// extrasOf is what a message has besides its author's words. It has none of Gatepost's
// own messages, since a card may show a preview's result, which no agent is given.
func extrasOf(message inbound.Message, botUser string) agent.Extras {
	message, withheld := message.WithoutForwards(func(author string, content []byte) bool {
		byApp := author == "" || author[0] == 'B'
		return author == botUser || byApp && requestID.Match(content)
	})
	return agent.Extras{
		Withheld: withheld,
		Shared:   plainText(message.Shared(), ""),
		Files:    lists.Map(message.AllFiles(), func(file inbound.File) agent.File { return agent.File(file) }),
	}
}

// readThread quotes the latest messages that the run has not had, and always the first of them, which
// says what the thread is about. It returns their files, newest first.
func (r *reading) readThread(ctx context.Context) (files []sharedFile) {
	installed, err := r.slack.installation(ctx)
	var messages []inbound.Message
	var more bool
	if err == nil {
		err = twice(ctx, func() (err error) {
			messages, more, err = r.slack.between(ctx, r.posted.Thread, r.posted.After, r.posted.TS)
			return err
		})
	}
	if err != nil {
		r.leaveOut("The earlier messages of this thread", whyNot(err))
		return nil
	}
	if r.CaughtUp = true; more {
		r.leaveOut("The latest messages of this thread", "it is too long to be read to its end")
	}
	messages = slices.DeleteFunc(messages, func(m inbound.Message) bool {
		return m.User == installed.botUser || m.Subtype == "tombstone" || m.TS <= r.posted.After || slices.Contains(r.posted.Heard, m.TS)
	})
	if len(messages) == 0 {
		return nil
	}
	slices.Reverse(messages[1:])
	room, long := maxThreadBytes, 0
	for _, message := range messages[:min(len(messages), maxThreadMessages)] {
		extras := extrasOf(message, installed.botUser)
		parts := []string{plainText(message.Text, ""), extras.Shared}
		for _, file := range extras.Files {
			parts = append(parts, "(attached: "+file.Name+")")
		}
		whole := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
		text := outcome.Cut(whole, maxMessageBytes)
		if room -= len(text); room < 0 {
			break
		}
		if text != whole {
			long++
		}
		r.withheld += extras.Withheld
		author := r.slack.author(ctx, message)
		r.Thread = append(r.Thread, agent.Quote{About: author + ", " + timeOf(message.TS).In(r.zone).Format("2 January 2006 15:04"), Text: text})
		files = append(files, lists.Map(extras.Files, func(file agent.File) sharedFile { return sharedFile{file, "shared earlier by " + author} })...)
	}
	slices.Reverse(r.Thread[1:])
	if skipped := len(messages) - len(r.Thread); skipped > 0 {
		r.leaveOut(figures.Count(skipped, "older message"), fmt.Sprintf("the agent reads the first and the latest, up to %d messages or %d KiB", maxThreadMessages, maxThreadBytes>>10))
	}
	if long > 0 {
		r.leaveOut("The end of "+figures.Count(long, "long message"), fmt.Sprintf("the agent reads %d KiB of each", maxMessageBytes>>10))
	}
	return files
}

func timeOf(ts string) time.Time {
	seconds, _ := strconv.ParseFloat(ts, 64)
	return time.Unix(int64(seconds), 0)
}

// twice tries again after a failure that may pass.
func twice(ctx context.Context, try func() error) error {
	err := try()
	if wait := slackerr.RetryAfter(err); err != nil && (wait > 0 || slackerr.Code(err) == "") && wait < readWithin/2 && pause.For(ctx, max(wait, time.Second)) {
		return try()
	}
	return err
}

// missingScopeError names a scope that the installation lacks.
type missingScopeError string

func (scope missingScopeError) Error() string {
	return "the app lacks the scope " + string(scope) + ". Whoever runs Gatepost can add it, and reinstall the app"
}

func (missingScopeError) Unwrap() error { return slack.SlackErrorResponse{Err: "missing_scope"} }

// whyNot words a failed call for the thread.
func whyNot(err error) string {
	switch code := slackerr.Code(err); {
	case code == "missing_scope":
		return err.Error()
	case code != "" && slackerr.RetryAfter(err) == 0:
		return "Slack refused (" + code + ")"
	default:
		return "Slack did not give it, so try again"
	}
}

// between returns a thread's first message and its replies between two timestamps, oldest first. more is set if it gave up before the last.
func (s *Slack) between(ctx context.Context, thread request.Message, oldest, latest string) (messages []inbound.Message, more bool, err error) {
	const pages = 5
	args := url.Values{"oldest": {cmp.Or(oldest, "0")}, "latest": {latest}, "limit": {"999"}}
	for range pages {
		page, next, err := s.replies(ctx, thread, args)
		for _, message := range page {
			if len(messages) == 0 || message.TS > messages[len(messages)-1].TS { // each page may start with the first message
				messages = append(messages, message)
			}
		}
		if err != nil || next == "" {
			return messages, false, err
		}
		args.Set("cursor", next)
	}
	return messages, true, nil
}

// replies calls conversations.replies without slack-go, for the reason that [inbound.Message] gives.
func (s *Slack) replies(ctx context.Context, thread request.Message, args url.Values) (messages []inbound.Message, cursor string, err error) {
	const maxAnswer = 32 << 20
	args.Set("channel", thread.Channel)
	args.Set("ts", thread.TS)
	body, err := s.get(ctx, s.env.SlackAPIURL+"conversations.replies?"+args.Encode(), maxAnswer)
	if err != nil {
		return nil, "", err
	}
	var answer struct {
		slack.SlackResponse
		Messages []inbound.Message
	}
	switch err := json.Unmarshal(body, &answer); {
	case answer.Error == "missing_scope":
		return nil, "", missingScopeError(answer.Needed)
	case err != nil || !answer.Ok:
		return nil, "", cmp.Or(err, answer.Err(), errNoAnswer)
	default:
		return answer.Messages, answer.ResponseMetadata.Cursor, nil
	}
}

// get reads up to limit bytes with the bot's token. It follows no redirect, so the token goes to that address alone.
func (s *Slack) get(ctx context.Context, address string, limit int64) ([]byte, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	get.Header.Set("Authorization", "Bearer "+s.env.SlackBotToken)
	client := *s.http
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(get)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil && response.StatusCode == http.StatusTooManyRequests {
		return nil, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	if response.StatusCode != http.StatusOK {
		return nil, slack.StatusCodeError{Code: response.StatusCode, Status: response.Status}
	}
	return io.ReadAll(io.LimitReader(response.Body, limit))
}
