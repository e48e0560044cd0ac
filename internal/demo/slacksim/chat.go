package slacksim

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// compose checks the content of a new message from the app.
func (s *Sim) compose(args arguments) (Message, error) {
	blocks := json.RawMessage(args["blocks"])
	if args["blocks"] == "null" {
		blocks = nil
	}
	if err := blockkit.CheckBlocks(blocks); err != nil {
		return Message{}, err
	}
	m := Message{
		User: BotUserID, botID: BotID, ThreadTS: args["thread_ts"],
		Fallback: args["text"], Blocks: s.withIDs(blocks), Parse: args["parse"],
		Unfurls: !args.off("unfurl_links") || !args.off("unfurl_media"),
	}
	if m.Fallback == "" && m.Blocks == nil {
		return Message{}, refusal("no_text")
	}
	if text := []rune(m.Fallback); len(text) > 40_000 {
		m.Fallback = string(text[:40_000])
	}
	return m, nil
}

// destination finds the conversation that the app wants to post in.
func (s *Sim) destination(name string) (*conversation, error) {
	c := s.conversation(name)
	if c == nil {
		c = s.conversation("#" + name)
	}
	switch {
	case !c.visibleToApp():
		return nil, refusal("channel_not_found")
	case c.Archived:
		return nil, refusal("is_archived")
	case c.BotAbsent && !s.granted("chat:write.public"):
		return nil, refusal("not_in_channel")
	case c.with != "":
		return c, checkCanDM(s.user(c.with))
	}
	return c, nil
}

func checkCanDM(user *User) error {
	switch {
	case user == nil:
		return refusal("user_not_found")
	case user.Deactivated:
		return refusal("user_disabled")
	case user.Kind == Bot:
		return refusal("cannot_dm_bot")
	}
	return nil
}

func (s *Sim) chatPostMessage(args arguments) (object, error) {
	c, err := s.destination(args["channel"])
	if err != nil {
		return nil, err
	}
	draft, err := s.compose(args)
	if err != nil {
		return nil, err
	}
	m := s.post(c, draft)
	return object{"channel": c.ID, "ts": m.TS, "message": m.json()}, nil
}

// post adds a message from the app, and echoes it to the app if all can see it.
func (s *Sim) post(c *conversation, draft Message) *Message {
	m := s.add(c, draft)
	s.config.OnMessage(m.snapshot())
	if m.OnlyFor == "" {
		s.emitLater(s.messageEvent(c, m.json()))
	}
	return m
}

func (s *Sim) chatPostEphemeral(args arguments) (object, error) {
	c, err := s.destination(args["channel"])
	if err != nil {
		return nil, err
	}
	switch user := s.user(args["user"]); {
	case user == nil:
		return nil, refusal("user_not_found")
	case user.Deactivated || !c.Has(user.ID):
		return nil, refusal("user_not_in_channel")
	}
	draft, err := s.compose(args)
	if err != nil {
		return nil, err
	}
	draft.OnlyFor = args["user"]
	return object{"message_ts": s.post(c, draft).TS}, nil
}

// chatUpdate finds a message by its channel's ID. Unlike a post, it takes neither a channel's name nor a user's ID.
func (s *Sim) chatUpdate(args arguments) (object, error) {
	c := s.conversationByID(args["channel"])
	if !c.visibleToApp() {
		return nil, refusal("channel_not_found")
	}
	m := c.message(args["ts"])
	switch {
	case m == nil:
		return nil, refusal("message_not_found")
	case c.Archived:
		return nil, refusal("is_inactive")
	case m.User != BotUserID:
		return nil, refusal("cant_update_message")
	case blockkit.Length(args["text"]) > 4000:
		return nil, refusal("msg_too_long")
	}
	draft, err := s.compose(args)
	if err != nil {
		return nil, err
	}
	s.replace(c, m, draft)
	return object{"channel": c.ID, "ts": m.TS, "text": m.Fallback, "message": m.json()}, nil
}

// replace gives m the draft's content. Blocks that the draft lacks are gone.
func (s *Sim) replace(c *conversation, m *Message, draft Message) {
	previous := m.json()
	m.Fallback, m.Blocks, m.Parse = draft.Fallback, draft.Blocks, draft.Parse
	m.Edits++
	s.config.OnMessage(m.snapshot())
	if m.OnlyFor == "" {
		s.emitLater(s.messageEvent(c, object{
			"type": "message", "subtype": "message_changed", "hidden": true, "ts": s.newTS(),
			"message": m.json(), "previous_message": previous,
		}))
	}
}

const (
	responseUses = 5
	responseLife = 30 * time.Minute
)

// A responder says where the posts to one response URL go, and counts them.
type responder struct {
	in      *conversation
	user    string
	source  string // the timestamp of the clicked message; empty for a command
	expires time.Time
	uses    int
}

func (s *Sim) newResponseURL(in *conversation, user, source string) string {
	id := rand.Text()
	s.responders[id] = &responder{in: in, user: user, source: source, expires: s.config.Now().Add(responseLife)}
	return "http://" + s.addr + "/respond/" + id
}

func (s *Sim) serveResponseURL(w http.ResponseWriter, r *http.Request) {
	args, err := jsonArguments(json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)))
	s.serveCall(w, r, ResponseURL, args, func() (object, error) {
		to := s.responders[r.PathValue("id")]
		switch {
		case err != nil:
			return nil, httpFailure(http.StatusBadRequest, "invalid_payload")
		case to == nil || s.config.Now().After(to.expires):
			return nil, httpFailure(http.StatusNotFound, "expired_url")
		case to.uses == responseUses:
			return nil, httpFailure(http.StatusNotFound, "used_url")
		}
		to.uses++
		if err := s.respond(to, args); err != nil {
			return nil, httpFailure(http.StatusBadRequest, err.Error())
		}
		return object{}, nil
	})
}

// respond shows a response. After a click it replaces the clicked message, unless
// replace_original is false. Otherwise it is a new message, which is ephemeral
// unless response_type is in_channel.
func (s *Sim) respond(to *responder, args arguments) error {
	isSource := func(m *Message) bool { return m.TS == to.source }
	draft, err := s.compose(args)
	if err != nil {
		return err
	}
	if source := find(to.in.messages, isSource); source != nil && !args.off("replace_original") {
		s.replace(to.in, *source, draft)
		return nil
	}
	if args["response_type"] != "in_channel" {
		draft.OnlyFor = to.user
	}
	s.post(to.in, draft)
	return nil
}
