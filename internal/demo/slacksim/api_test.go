package slacksim_test

import (
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

// A workspace is a Sim with one channel and one member, on a clock that only the test moves.
type workspace struct {
	*slacksim.Sim
	api     *slack.Client
	ana     *slacksim.Person
	elapsed atomic.Int64
}

func newWorkspace(t *testing.T, config slacksim.Config) *workspace {
	t.Helper()
	w, start := &workspace{}, time.Now()
	config.Now = func() time.Time { return start.Add(time.Duration(w.elapsed.Load())) }
	if config.AckTimeout == 0 {
		config.AckTimeout = time.Minute
	}
	w.Sim = must(slacksim.Start(config))
	t.Cleanup(w.Close)
	w.SetChannel(slacksim.Channel{ID: "C1", Name: "approvals"})
	w.ana = w.SetUser(slacksim.User{ID: "U1", Name: "ana", Email: "ana@example.com"})
	w.api = slack.New(w.BotToken(), slack.OptionAPIURL(w.APIURL()), slack.OptionAppLevelToken(w.AppToken()))
	return w
}

func (w *workspace) post(channel string, options ...slack.MsgOption) error {
	_, _, err := w.api.PostMessage(channel, append([]slack.MsgOption{slack.MsgOptionText("hello", false)}, options...)...)
	return err
}

func (w *workspace) card(t *testing.T, options ...slack.MsgOption) slacksim.Message {
	t.Helper()
	buttons := slack.NewActionBlock("", slack.NewButtonBlockElement("edit", "r1", plain("Edit")))
	check(t, w.post("#approvals", append(options, slack.MsgOptionBlocks(buttons))...))
	return must(w.WaitMessage(t.Context(), "C1", slacksim.HasButton("Edit")))
}

func plain(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, text, false, false)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func refused(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), code) {
		t.Errorf("got %v, want %s", err, code)
	}
}

func TestRefusals(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	w.SetChannel(slacksim.Channel{ID: "C2", BotAbsent: true})
	w.SetChannel(slacksim.Channel{ID: "C3", BotAbsent: true, Private: true})
	w.SetChannel(slacksim.Channel{ID: "C4", Archived: true})
	w.SetChannel(slacksim.Channel{ID: "C5", Members: []string{"U2"}})
	refused(t, w.post("C2"), "not_in_channel")
	refused(t, w.post("C3"), "channel_not_found")
	refused(t, w.post("C4"), "is_archived")
	refused(t, w.post("C1", slack.MsgOptionBlocks(slack.NewHeaderBlock(plain("")))), "invalid_blocks")
	refused(t, errOf(w.api.PostEphemeral("C5", "U1", slack.MsgOptionText("hi", false))), "user_not_in_channel")
	refused(t, errOf(w.api.GetUserGroupMembers("S9")), "no_such_subteam")
	refused(t, errOf(slack.New("xoxb-wrong", slack.OptionAPIURL(w.APIURL())).AuthTest()), "invalid_auth")
	restore := w.RevokeToken()
	refused(t, w.post("C1"), "token_revoked")
	restore()
	w.SetScopes("users:read")
	refused(t, w.post("C1"), "missing_scope")
	equal(t, "scopes", must(w.api.AuthTest()).Header.Get("X-OAuth-Scopes"), "users:read")
	equal(t, "email without its scope", must(w.api.GetUserInfo("U1")).Profile.Email, "")
	equal(t, "messages", len(w.Messages("C1")), 0)
}

func TestUpdateDropsBlocks(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	card := w.card(t, slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())
	equal(t, "unfurls", card.Unfurls, false)
	update := func(channel, text string) error {
		_, _, _, err := w.api.UpdateMessage(channel, card.TS, slack.MsgOptionText(text, false))
		return err
	}
	refused(t, update("#approvals", "done"), "channel_not_found")
	refused(t, update("C1", strings.Repeat("x", 4001)), "msg_too_long")
	check(t, update("C1", "done"))
	equal(t, "text", w.Latest(card).Text(), "done")
}

func TestThreadsDMsAndChannels(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	card := w.card(t)
	check(t, w.post("C1", slack.MsgOptionTS(card.TS)))
	reply := must(w.ana.Reply(w.Thread(card)[0], "thanks"))
	equal(t, "thread", []any{w.Latest(card).Replies, w.Thread(card)[1].TS}, []any{2, reply.TS})

	check(t, w.post(must(w.api.GetUserByEmail("Ana@Example.com")).ID))
	equal(t, "DM", w.ana.DMs()[0].Channel, w.ana.DMChannel())
	channels, _, err := w.api.GetConversations(&slack.GetConversationsParameters{})
	check(t, err)
	equal(t, "listed", []any{len(channels), channels[0].IsMember}, []any{1, true})
}

func TestRateLimitsAreForEachChannelAndMethod(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{RateLimits: true})
	for range 3 {
		check(t, w.post("C1"))
	}
	limited, ok := errors.AsType[*slack.RateLimitedError](w.post("#approvals"))
	if !ok {
		t.Fatal("a fourth post at once was not limited")
	}
	check(t, w.post("U1"))
	w.elapsed.Add(int64(limited.RetryAfter))
	check(t, w.post("C1"))

	w.SetGroup(slacksim.Group{ID: "S1", Members: []string{"U1"}})
	for range 20 {
		equal(t, "members", must(w.api.GetUserGroupMembers("S1")), []string{"U1"})
	}
	refused(t, errOf(w.api.GetUserGroupMembers("S1")), "rate limit")
}

func TestFaults(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	w.Inject(slacksim.Fault{Channel: "#approvals", Times: 1, Error: "internal_error"})
	w.Inject(slacksim.Fault{Channel: "#approvals", Times: 1, LoseReply: true})
	check(t, w.post("U1"))
	refused(t, w.post("C1"), "internal_error")
	refused(t, w.post("C1"), "EOF")
	equal(t, "posted although the reply was lost", len(w.Messages("C1")), 1)
	remove := w.Inject(slacksim.Fault{Method: "chat.postMessage", Status: 503})
	refused(t, w.post("C1"), "503")
	remove()
	check(t, w.post("C1"))
	equal(t, "calls", len(w.Calls("chat.postMessage")), 5)
}
