package slacksim

import (
	"fmt"
	"slices"
	"strconv"
)

// Delete deletes a message, as a workspace's admin may, and returns once the app has been told.
func (s *Sim) Delete(m Message) (err error) {
	var events []Delivery
	s.change(func() {
		if c := s.conversationByID(m.Channel); c != nil && c.message(m.TS) != nil {
			events = s.remove(c, c.message(m.TS))
		} else {
			err = fmt.Errorf("there is no message %s in %s", m.TS, m.Channel)
		}
	})
	s.emit(events)
	return err
}

// remove deletes a message. One with replies leaves a tombstone, under which its
// thread goes on, and the app hears of that as a change.
func (s *Sim) remove(c *conversation, m *Message) []Delivery {
	event := object{"type": "message", "hidden": true, "ts": s.newTS(), "previous_message": m.json()}
	if m.Replies > 0 {
		m.User, m.botID, m.Fallback, m.Blocks = "USLACKBOT", "", "This message was deleted.", nil
		tombstone := m.json()
		tombstone["subtype"] = "tombstone"
		event["subtype"], event["message"] = "message_changed", tombstone
		return s.messageEvent(c, event)
	}
	if root := c.message(m.ThreadTS); root != nil {
		root.Replies--
	}
	c.messages = slices.DeleteFunc(c.messages, func(other *Message) bool { return other == m })
	event["subtype"], event["deleted_ts"] = "message_deleted", m.TS
	return s.messageEvent(c, event)
}

func (s *Sim) chatDelete(args arguments) (object, error) {
	c := s.conversationByID(args["channel"])
	if !c.visibleToApp() {
		return nil, refusal("channel_not_found")
	}
	m := c.message(args["ts"])
	switch {
	case m == nil:
		return nil, refusal("message_not_found")
	case m.User != BotUserID:
		return nil, refusal("cant_delete_message")
	}
	s.emitLater(s.remove(c, m))
	return object{"channel": c.ID, "ts": m.TS}, nil
}

// LockThread makes Slack refuse further replies to a message.
func (s *Sim) LockThread(root Message) {
	s.change(func() { s.conversationByID(root.Channel).message(root.TS).locked = true })
}

// conversationsReplies answers with a thread's root, and then the oldest of the replies asked for. A cursor is the next one's timestamp.
func (s *Sim) conversationsReplies(args arguments) (object, error) {
	c := s.conversationByID(args["channel"])
	switch {
	case !c.visibleToApp():
		return nil, refusal("channel_not_found")
	case c.BotAbsent:
		return nil, refusal("not_in_channel")
	case c.message(args["ts"]) == nil:
		return nil, refusal("thread_not_found")
	}
	within := func(ts string) bool {
		return ts > args["oldest"] && ts >= args["cursor"] && (args["latest"] == "" || ts < args["latest"])
	}
	var messages []object
	for _, m := range c.messages {
		if m.OnlyFor == "" && (m.TS == args["ts"] || m.ThreadTS == args["ts"] && within(m.TS)) {
			messages = append(messages, m.json())
		}
	}
	limit, _ := strconv.Atoi(args["limit"])
	var next any = ""
	if limit > 0 && limit < len(messages) {
		messages, next = messages[:limit], messages[limit]["ts"]
	}
	return object{"messages": messages, "has_more": next != "", "response_metadata": object{"next_cursor": next}}, s.checkScope(c.kind().scope + ":history")
}
