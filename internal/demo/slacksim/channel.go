package slacksim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Channel is a place to post. Wherever a channel is named, its ID and its
// "#name" both work, and a user's ID stands for their DM with the app.
type Channel struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"` // without the "#"
	Topic     string   `json:"topic"`
	Private   bool     `json:"private"`
	Archived  bool     `json:"archived"`
	BotAbsent bool     `json:"botAbsent"` // nobody has invited the app
	Members   []string `json:"members"`   // nil means everyone
}

// A conversation is a channel or a DM, with all that was said in it.
type conversation struct {
	Channel
	with     string     // the user, in a DM
	messages []*Message // oldest first, with replies and ephemerals
}

// SetChannel adds a channel, or changes the one with that ID and keeps its messages.
func (s *Sim) SetChannel(channel Channel) {
	channel.Members = slices.Clone(channel.Members)
	s.change(func() {
		if known := s.conversationByID(channel.ID); known != nil {
			known.Channel = channel
			return
		}
		s.channels = append(s.channels, &conversation{Channel: channel})
	})
}

// Channels returns every channel in the order added, without DMs.
func (s *Sim) Channels() []Channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	var channels []Channel
	for _, c := range s.channels {
		if c.with == "" {
			channel := c.Channel
			channel.Members = slices.Clone(channel.Members)
			channels = append(channels, channel)
		}
	}
	return channels
}

func dmID(user string) string { return "D" + user }

func (s *Sim) conversation(name string) *conversation {
	for _, c := range s.channels {
		if c.ID == name || c.with == "" && "#"+c.Name == name || c.with != "" && c.with == name {
			return c
		}
	}
	return nil
}

func (s *Sim) conversationByID(id string) *conversation {
	if c := s.conversation(id); c != nil && c.ID == id {
		return c
	}
	return nil
}

func (c *conversation) visibleToApp() bool { return c != nil && (!c.Private || !c.BotAbsent) }

// Has reports whether the user is in the channel.
func (c Channel) Has(user string) bool { return c.Members == nil || slices.Contains(c.Members, user) }

// A conversationKind holds what Slack calls a kind of conversation in scopes, in
// events and in conversations.list.
type conversationKind struct{ scope, event, listed string }

func (c *conversation) kind() conversationKind {
	switch {
	case c.with != "":
		return conversationKind{"im", "im", "im"}
	case c.Private:
		return conversationKind{"groups", "group", "private_channel"}
	}
	return conversationKind{"channels", "channel", "public_channel"}
}

// payloadName is the channel's name in interactions and commands.
func (c *conversation) payloadName() string {
	switch {
	case c.with != "":
		return "directmessage"
	case c.Private:
		return "privategroup"
	}
	return c.Name
}

func (c *conversation) json() object {
	if c.with != "" {
		return object{"id": c.ID, "is_im": true, "user": c.with, "is_archived": false}
	}
	return object{
		"id": c.ID, "name": c.Name, "name_normalized": c.Name, "topic": object{"value": c.Topic},
		"is_channel": true, "is_im": false, "is_private": c.Private, "is_archived": c.Archived,
		"is_member": !c.BotAbsent, "is_shared": false, "is_ext_shared": false,
	}
}

// message finds a message that the Web API can see, which an ephemeral is not.
func (c *conversation) message(ts string) *Message {
	for _, m := range slices.Backward(c.messages) {
		if m.TS == ts && m.OnlyFor == "" {
			return m
		}
	}
	return nil
}

// add appends a message. A reply to a reply joins its thread, and one to a
// message that does not exist lands in the channel.
func (s *Sim) add(c *conversation, m Message) *Message {
	m.Channel, m.TS = c.ID, s.newTS()
	if m.ThreadTS != "" {
		parent := c.message(m.ThreadTS)
		if parent != nil && parent.ThreadTS != "" {
			parent = c.message(parent.ThreadTS)
		}
		m.ThreadTS = ""
		if parent != nil {
			m.ThreadTS = parent.TS
			if m.OnlyFor == "" {
				parent.Replies++
			}
		}
	}
	c.messages = append(c.messages, &m)
	return &m
}

// Seed puts back a message that an earlier Sim held, so that the app can update it and reply to it.
func (s *Sim) Seed(m Message) (err error) {
	s.change(func() {
		c := s.conversationByID(m.Channel)
		if c == nil {
			err = fmt.Errorf("there is no channel %s", m.Channel)
			return
		}
		if m = m.snapshot(); FromApp(m) {
			m.botID = BotID
		}
		c.messages = append(c.messages, &m)
	})
	return err
}

func (s *Sim) conversationsInfo(args arguments) (object, error) {
	c := s.conversationByID(args["channel"])
	if !c.visibleToApp() {
		return nil, refusal("channel_not_found")
	}
	return object{"channel": c.json()}, s.checkScope(c.kind().scope + ":read")
}

var listScopes = map[string]string{
	"public_channel": "channels:read", "private_channel": "groups:read", "im": "im:read", "mpim": "mpim:read",
}

func (s *Sim) conversationsList(args arguments) (object, error) {
	types := strings.Split(cmp.Or(args["types"], "public_channel"), ",")
	for _, kind := range types {
		if listScopes[kind] == "" {
			return nil, refusal("invalid_types")
		}
		if err := s.checkScope(listScopes[kind]); err != nil {
			return nil, err
		}
	}
	var channels []object
	for _, c := range s.channels {
		if c.visibleToApp() && slices.Contains(types, c.kind().listed) && (!c.Archived || !args.on("exclude_archived")) {
			channels = append(channels, c.json())
		}
	}
	return page(channels, args)
}

// page answers with one page of channels. A cursor is the ID of the page's first.
func page(channels []object, args arguments) (object, error) {
	if cursor := args["cursor"]; cursor != "" {
		start := slices.IndexFunc(channels, func(c object) bool { return c["id"] == cursor })
		if start < 0 {
			return nil, refusal("invalid_cursor")
		}
		channels = channels[start:]
	}
	limit, _ := strconv.Atoi(args["limit"])
	if limit <= 0 {
		limit = 100
	}
	var next any = ""
	if limit = min(limit, 1000); len(channels) > limit {
		channels, next = channels[:limit], channels[limit]["id"]
	}
	return object{"channels": append([]object{}, channels...), "response_metadata": object{"next_cursor": next}}, nil
}
