package slacksim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a user's account.
type Kind string

// The kinds of user.
const (
	Member   Kind = ""
	Guest    Kind = "guest"
	Bot      Kind = "bot"
	Outsider Kind = "outsider" // from another workspace, through Slack Connect
)

// A User is an account. Only ID is required.
type User struct {
	ID          string `json:"id"`
	Name        string `json:"name"` // the handle
	RealName    string `json:"realName"`
	Title       string `json:"title"`
	Email       string `json:"email"`
	Zone        string `json:"zone"` // an IANA name, or "" for UTC
	Kind        Kind   `json:"kind"`
	Deactivated bool   `json:"deactivated"`
}

// A Group is a user group.
type Group struct {
	ID      string   `json:"id"`
	Handle  string   `json:"handle"`
	Members []string `json:"members"`
}

// SetUser adds a user, or replaces the one with that ID and tells the app.
func (s *Sim) SetUser(user User) *Person {
	user.Name = cmp.Or(user.Name, strings.ToLower(user.ID))
	user.RealName = cmp.Or(user.RealName, user.Name)
	var events []Delivery
	s.change(func() {
		if known := s.user(user.ID); known != nil {
			*known = user
			events = s.event("user_change", object{"type": "user_change", "user": s.userJSON(user)})
			return
		}
		s.users = append(s.users, user)
		s.channels = append(s.channels, &conversation{Channel: Channel{ID: dmID(user.ID), Members: []string{user.ID}}, with: user.ID})
	})
	s.emit(events)
	return s.Person(user.ID)
}

// SetGroup adds a group, or replaces the one with that ID and tells the app.
func (s *Sim) SetGroup(group Group) {
	group.Members = slices.Clone(group.Members)
	var events []Delivery
	s.change(func() {
		known := s.group(group.ID)
		if known == nil {
			s.groups = append(s.groups, group)
			return
		}
		added, removed := without(group.Members, known.Members), without(known.Members, group.Members)
		*known = group
		events = s.event("subteam_members_changed", object{
			"type": "subteam_members_changed", "subteam_id": group.ID, "team_id": TeamID,
			"date_update": s.config.Now().Unix(),
			"added_users": added, "added_users_count": len(added),
			"removed_users": removed, "removed_users_count": len(removed),
		})
	})
	s.emit(events)
}

// Users returns every account in the order added, the app's own first.
func (s *Sim) Users() []User {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.users)
}

// Groups returns every user group.
func (s *Sim) Groups() []Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	groups := slices.Clone(s.groups)
	for i := range groups {
		groups[i].Members = slices.Clone(groups[i].Members)
	}
	return groups
}

func without(ids, unwanted []string) []string {
	return slices.DeleteFunc(append([]string{}, ids...), func(id string) bool { return slices.Contains(unwanted, id) })
}

func find[T any](items []T, match func(T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return &items[i]
	}
	return nil
}

func (s *Sim) user(id string) *User { return find(s.users, func(u User) bool { return u.ID == id }) }

func (s *Sim) group(id string) *Group {
	return find(s.groups, func(g Group) bool { return g.ID == id })
}

func (u User) team() string {
	if u.Kind == Outsider {
		return OtherTeamID
	}
	return TeamID
}

func (s *Sim) userJSON(u User) object {
	profile := object{"real_name": u.RealName, "display_name": u.Name, "title": u.Title, "team": u.team()}
	if u.Email != "" && s.granted("users:read.email") {
		profile["email"] = u.Email
	}
	return object{
		"id": u.ID, "team_id": u.team(), "name": u.Name, "real_name": u.RealName, "profile": profile,
		"tz": cmp.Or(u.Zone, "UTC"), "deleted": u.Deactivated, "is_bot": u.Kind == Bot,
		"is_restricted": u.Kind == Guest, "is_ultra_restricted": false,
	}
}

func (s *Sim) usersInfo(args arguments) (object, error) {
	user := s.user(args["user"])
	if user == nil {
		return nil, refusal("user_not_found")
	}
	return object{"user": s.userJSON(*user)}, nil
}

func (s *Sim) usersLookupByEmail(args arguments) (object, error) {
	user := find(s.users, func(u User) bool {
		return u.Email != "" && strings.EqualFold(u.Email, args["email"]) && u.Kind != Outsider && !u.Deactivated
	})
	if user == nil {
		return nil, refusal("users_not_found")
	}
	return object{"user": s.userJSON(*user)}, nil
}

func (s *Sim) usergroupsUsersList(args arguments) (object, error) {
	group := s.group(args["usergroup"])
	if group == nil {
		return nil, refusal("no_such_subteam")
	}
	return object{"users": append([]string{}, group.Members...)}, nil
}

// A Channel is a place to post. Wherever a channel is named, its ID and its
// "#name" both work, and a user's ID stands for their DM with the app.
type Channel struct {
	ID        string   `json:"id"`
	Name      string   `json:"name"` // without the "#"
	Topic     string   `json:"topic"`
	Private   bool     `json:"private"`
	GroupDM   bool     `json:"groupDM"`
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
// The app is told when a channel that it is in is archived.
func (s *Sim) SetChannel(channel Channel) {
	channel.Members = slices.Clone(channel.Members)
	var events []Delivery
	s.change(func() {
		known := s.conversationByID(channel.ID)
		if known == nil {
			s.channels = append(s.channels, &conversation{Channel: channel})
			return
		}
		if kind := known.kind().event + "_archive"; channel.Archived && !known.Archived && !known.BotAbsent {
			events = s.event(kind, object{"type": kind, "channel": channel.ID})
		}
		known.Channel = channel
	})
	s.emit(events)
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
	case c.GroupDM:
		return conversationKind{"mpim", "mpim", "mpim"}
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
			m.ThreadTS, m.parentUser = parent.TS, parent.User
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
	return s.listChannels(args, (*conversation).visibleToApp)
}

func (s *Sim) usersConversations(args arguments) (object, error) {
	return s.listChannels(args, func(c *conversation) bool { return !c.BotAbsent })
}

func (s *Sim) listChannels(args arguments, listed func(*conversation) bool) (object, error) {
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
		if listed(c) && slices.Contains(types, c.kind().listed) && (!c.Archived || !args.on("exclude_archived")) {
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
