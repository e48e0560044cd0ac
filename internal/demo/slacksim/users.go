package slacksim

import (
	"cmp"
	"slices"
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
		"tz": "UTC", "deleted": u.Deactivated, "is_bot": u.Kind == Bot,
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
