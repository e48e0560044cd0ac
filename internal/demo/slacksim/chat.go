package slacksim

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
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
	case !c.visibleToApp(), c.Private && c.ID != name: // names are documented for public channels only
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
	if draft.ThreadTS != "" {
		if root := c.message(draft.ThreadTS); root != nil && root.locked {
			return nil, refusal("restricted_action_thread_locked")
		}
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
	case len(args["text"]) > 4000: // in bytes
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

// A Message is a snapshot of one message.
type Message struct {
	Channel  string          `json:"channel"`
	TS       string          `json:"ts"`
	ThreadTS string          `json:"threadTs,omitempty"` // set on replies only
	User     string          `json:"user"`
	Fallback string          `json:"text"` // the top-level text, as sent: what a push notification shows
	Blocks   json.RawMessage `json:"blocks,omitempty"`
	OnlyFor  string          `json:"onlyFor,omitempty"` // the user who sees an ephemeral
	Unfurls  bool            `json:"unfurls"`           // false once unfurl_links and unfurl_media were both off
	Parse    string          `json:"parse,omitempty"`   // as sent with the latest post or update
	Edits    int             `json:"edits"`
	Replies  int             `json:"replies"`

	botID       string
	locked      bool
	parentUser  string // who started its thread
	subtype     string
	edited      string // when its author last did
	files       []object
	attachments string
}

// Text is what a person reads: the blocks, or without them the top-level text.
func (m Message) Text() string {
	if len(m.Blocks) == 0 {
		return blockkit.Plain(m.Fallback)
	}
	return blockkit.Text(m.Blocks)
}

// Mentions returns who the message names; see [blockkit.Mentions].
func (m Message) Mentions() []string { return blockkit.Mentions(m.Fallback, m.Blocks) }

// Buttons returns the message's buttons, in order.
func (m Message) Buttons() []blockkit.Button { return blockkit.Buttons(m.Blocks) }

// Button returns the first button with the label.
func (m Message) Button(label string) (blockkit.Button, bool) { return findButton(m.Buttons(), label) }

func findButton(buttons []blockkit.Button, label string) (blockkit.Button, bool) {
	if b := find(buttons, func(b blockkit.Button) bool { return b.Label == label }); b != nil {
		return *b, true
	}
	return blockkit.Button{}, false
}

// A Filter picks messages.
type Filter func(Message) bool

// Says picks messages in which a person reads the text.
func Says(text string) Filter {
	return func(m Message) bool { return strings.Contains(m.Text(), text) }
}

// HasButton picks messages with a button of that label.
func HasButton(label string) Filter {
	return func(m Message) bool {
		_, ok := m.Button(label)
		return ok
	}
}

// Is picks the message of which old is a snapshot.
func Is(old Message) Filter {
	return func(m Message) bool { return m.Channel == old.Channel && m.TS == old.TS }
}

// InThread picks the replies in the thread that other starts or belongs to.
func InThread(other Message) Filter {
	return func(m Message) bool {
		return m.Channel == other.Channel && m.ThreadTS == cmp.Or(other.ThreadTS, other.TS)
	}
}

// TopLevel picks messages that are not replies.
func TopLevel(m Message) bool { return m.ThreadTS == "" }

// FromApp picks the app's own messages.
func FromApp(m Message) bool { return m.User == BotUserID }

// Messages returns the messages of a channel or DM that pass every filter,
// oldest first, with replies and without ephemerals.
func (s *Sim) Messages(channel string, filters ...Filter) []Message {
	return s.collect(channel, func(m *Message) bool { return m.OnlyFor == "" }, filters)
}

// Thread returns the replies to a message, oldest first.
func (s *Sim) Thread(m Message) []Message { return s.Messages(m.Channel, InThread(m)) }

// Latest returns the message as it is now, or the zero Message if it was deleted.
func (s *Sim) Latest(old Message) Message {
	if found := s.collect(old.Channel, func(m *Message) bool { return m.TS == old.TS }, nil); len(found) > 0 {
		return found[0]
	}
	return Message{}
}

// WaitMessage waits until a message passes every filter, and returns the newest
// that does. Its error shows what the channel held instead.
func (s *Sim) WaitMessage(ctx context.Context, channel string, filters ...Filter) (Message, error) {
	return s.waitAmong(ctx, "a message in "+channel, func() []Message { return s.Messages(channel) }, filters)
}

func (s *Sim) waitAmong(ctx context.Context, what string, list func() []Message, filters []Filter) (Message, error) {
	var found []Message
	err := s.Wait(ctx, func() bool {
		found = filtered(list(), filters)
		return len(found) > 0
	})
	if err != nil {
		var seen strings.Builder
		for _, m := range list() {
			fmt.Fprintf(&seen, "\n--- %s %s\n%s", m.TS, m.User, m.Text())
		}
		return Message{}, fmt.Errorf("waiting for %s: %w; saw:%s", what, err, cmp.Or(seen.String(), " nothing"))
	}
	return found[len(found)-1], nil
}

// collect copies messages out of one channel, or out of all if it is "*".
// Filters run outside the lock, so that they may call the Sim.
func (s *Sim) collect(channel string, visible func(*Message) bool, filters []Filter) []Message {
	var found []Message
	s.mu.Lock()
	named := s.conversation(channel)
	for _, c := range s.channels {
		if c != named && channel != "*" {
			continue
		}
		for _, m := range c.messages {
			if visible(m) {
				found = append(found, m.snapshot())
			}
		}
	}
	s.mu.Unlock()
	slices.SortFunc(found, func(a, b Message) int { return cmp.Compare(a.TS, b.TS) })
	return filtered(found, filters)
}

func filtered(messages []Message, filters []Filter) []Message {
	for _, filter := range filters {
		messages = slices.DeleteFunc(messages, func(m Message) bool { return !filter(m) })
	}
	return messages
}

func (m Message) snapshot() Message {
	m.Blocks = bytes.Clone(m.Blocks)
	return m
}

func (m Message) json() object {
	o := object{"type": "message", "user": m.User, "text": m.Fallback, "ts": m.TS, "team": TeamID}
	if m.botID != "" {
		o["bot_id"] = m.botID
	}
	if m.User == BotUserID {
		o["app_id"] = AppID
	}
	if len(m.Blocks) > 0 {
		o["blocks"] = m.Blocks
	}
	if m.subtype != "" {
		o["subtype"] = m.subtype
	}
	if m.edited != "" {
		o["edited"] = object{"user": m.User, "ts": m.edited}
	}
	if m.files != nil {
		o["files"] = m.files
	}
	if m.attachments != "" {
		o["attachments"] = json.RawMessage(m.attachments)
	}
	if m.ThreadTS != "" {
		o["thread_ts"], o["parent_user_id"] = m.ThreadTS, m.parentUser
	}
	if m.Replies > 0 {
		o["thread_ts"], o["reply_count"] = m.TS, m.Replies
	}
	return o
}

// encode marshals values that the Sim built itself. Only raw JSON that a caller
// broke in a snapshot can fail, and that is a bug in the caller.
func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("slacksim: %v", err))
	}
	return data
}

// withIDs gives checked blocks and their elements the ids that they lack, as
// Slack does. An empty list becomes nil.
func (s *Sim) withIDs(raw json.RawMessage) json.RawMessage {
	var blocks []object
	if json.Unmarshal(raw, &blocks) != nil || len(blocks) == 0 {
		return nil
	}
	identify := func(value any, key string) {
		if o, ok := value.(object); ok && o["type"] != "image" && (o[key] == nil || o[key] == "") {
			o[key] = s.newID("auto")
		}
	}
	for _, block := range blocks {
		identify(block, "block_id")
		identify(block["accessory"], "action_id")
		identify(block["element"], "action_id")
		if elements, _ := block["elements"].([]any); block["type"] == "actions" {
			for _, element := range elements {
				identify(element, "action_id")
			}
		}
	}
	return encode(blocks)
}
