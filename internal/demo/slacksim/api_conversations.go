package slacksim

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

func (s *Sim) conversationsOpen(args arguments) (object, error) {
	if args["users"] == "" {
		return nil, refusal("users_list_not_supplied")
	}
	if err := reachable(s.user(args["users"])); err != nil {
		return nil, err
	}
	return object{"channel": s.conversation(args["users"]).json()}, nil
}

// readable finds a conversation, given the "read" or "history" scope of its kind.
func (s *Sim) readable(id, access string) (*conversation, error) {
	c := s.conversationByID(id)
	if !c.visibleToApp() {
		return nil, refusal("channel_not_found")
	}
	if err := s.need(c.kind().scope + ":" + access); err != nil {
		return nil, err
	}
	if access == "history" && c.BotAbsent {
		return nil, refusal("not_in_channel")
	}
	return c, nil
}

func (s *Sim) conversationsInfo(args arguments) (object, error) {
	c, err := s.readable(args["channel"], "read")
	if err != nil {
		return nil, err
	}
	return object{"channel": c.json()}, nil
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
		if err := s.need(listScopes[kind]); err != nil {
			return nil, err
		}
	}
	var channels []object
	for _, c := range s.channels {
		if c.visibleToApp() && slices.Contains(types, c.kind().listed) && (!c.Archived || !args.on("exclude_archived")) {
			channels = append(channels, c.json())
		}
	}
	return page("channels", channels, "id", args)
}

func (s *Sim) conversationsHistory(args arguments) (object, error) {
	c, err := s.readable(args["channel"], "history")
	if err != nil {
		return nil, err
	}
	messages := c.history(args, func(m Message) bool { return m.ThreadTS == "" || m.Broadcast })
	slices.Reverse(messages)
	return page("messages", messages, "ts", args)
}

func (s *Sim) conversationsReplies(args arguments) (object, error) {
	c, err := s.readable(args["channel"], "history")
	if err != nil {
		return nil, err
	}
	if c.message(args["ts"]) == nil {
		return nil, refusal("thread_not_found")
	}
	messages := c.history(args, func(m Message) bool { return m.TS == args["ts"] || m.ThreadTS == args["ts"] })
	return page("messages", messages, "ts", args)
}

func (c *conversation) history(args arguments, wanted Filter) []object {
	var messages []object
	for _, m := range c.messages {
		if m.OnlyFor != "" || !wanted(*m) || !inRange(m.TS, args) {
			continue
		}
		o := m.json()
		var meta metadata
		if !args.on("include_all_metadata") && json.Unmarshal(m.Metadata, &meta) == nil {
			o["metadata"] = metadata{EventType: meta.EventType}
		}
		messages = append(messages, o)
	}
	return messages
}

func inRange(ts string, args arguments) bool {
	at, _ := strconv.ParseFloat(ts, 64)
	oldest, _ := strconv.ParseFloat(args["oldest"], 64)
	latest, _ := strconv.ParseFloat(args["latest"], 64)
	if at == oldest || at == latest {
		return args.on("inclusive")
	}
	return at > oldest && (latest == 0 || at < latest)
}

// page answers with one page of items. A cursor is the key of the page's first
// item, so that it stays good while messages arrive.
func page(name string, items []object, key string, args arguments) (object, error) {
	if cursor := args["cursor"]; cursor != "" {
		start := slices.IndexFunc(items, func(item object) bool { return item[key] == cursor })
		if start < 0 {
			return nil, refusal("invalid_cursor")
		}
		items = items[start:]
	}
	limit, _ := strconv.Atoi(args["limit"])
	if limit <= 0 {
		limit = 100
	}
	var next any = ""
	if limit = min(limit, 1000); len(items) > limit {
		items, next = items[:limit], items[limit][key]
	}
	return object{
		name: append([]object{}, items...), "has_more": next != "", "response_metadata": object{"next_cursor": next},
	}, nil
}
