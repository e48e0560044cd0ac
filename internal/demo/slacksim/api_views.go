package slacksim

import (
	"crypto/rand"
	"encoding/json"
	"time"
)

const maxModalStack = 3

// A trigger lets the app open one modal for the user who just acted.
type trigger struct {
	user    string
	expires time.Time
	used    bool
}

func (s *Sim) newTrigger(user string) string {
	id := s.newTS() + "." + rand.Text()
	s.triggers[id] = &trigger{user: user, expires: s.config.Now().Add(s.config.Patience)}
	return id
}

// triggered checks the view and the trigger of a call, and uses the trigger up.
func (s *Sim) triggered(args arguments) (user string, v *View, err error) {
	if v, err = s.readView(json.RawMessage(args["view"]), "modal"); err != nil {
		return "", nil, err
	}
	t := s.triggers[args["trigger_id"]]
	switch {
	case t == nil:
		return "", nil, refusal("invalid_trigger_id")
	case t.used:
		return "", nil, refusal("exchanged_trigger_id")
	case s.config.Now().After(t.expires):
		return "", nil, refusal("expired_trigger_id")
	}
	t.used = true
	return t.user, v, nil
}

func (s *Sim) viewsOpen(args arguments) (object, error) {
	user, v, err := s.triggered(args)
	if err != nil {
		return nil, err
	}
	s.modals[user] = []*View{v}
	return object{"view": v.json(TeamID)}, nil
}

func (s *Sim) viewsPush(args arguments) (object, error) {
	user, v, err := s.triggered(args)
	if err == nil {
		err = s.push(user, v)
	}
	if err != nil {
		return nil, err
	}
	return object{"view": v.json(TeamID)}, nil
}

func (s *Sim) push(user string, v *View) error {
	stack := s.modals[user]
	switch len(stack) {
	case 0:
		return refusal("not_found")
	case maxModalStack:
		return refusal("push_limit_reached")
	}
	v.rootID, v.previousID = stack[0].ID, stack[len(stack)-1].ID
	s.modals[user] = append(stack, v)
	return nil
}

func (s *Sim) openView(id, externalID string) *View {
	named := func(v *View) bool { return v.ID == id || externalID != "" && v.externalID == externalID }
	for _, stack := range s.modals {
		if v := find(stack, named); v != nil {
			return *v
		}
	}
	for _, v := range s.homes {
		if named(v) {
			return v
		}
	}
	return nil
}

func (s *Sim) viewsUpdate(args arguments) (object, error) {
	v := s.openView(args["view_id"], args["external_id"])
	if v == nil {
		return nil, refusal("not_found")
	}
	return s.update(v, args)
}

func (s *Sim) update(v *View, args arguments) (object, error) {
	next, err := s.readView(json.RawMessage(args["view"]), v.Type)
	if err != nil {
		return nil, err
	}
	if args["hash"] != "" && args["hash"] != v.Hash {
		return nil, refusal("hash_conflict")
	}
	v.become(next)
	return object{"view": v.json(TeamID)}, nil
}

func (s *Sim) viewsPublish(args arguments) (object, error) {
	user := args["user_id"]
	if s.user(user) == nil {
		return nil, refusal("user_not_found")
	}
	if v := s.homes[user]; v != nil {
		return s.update(v, args)
	}
	v, err := s.readView(json.RawMessage(args["view"]), "home")
	if err != nil {
		return nil, err
	}
	s.homes[user] = v
	return object{"view": v.json(TeamID)}, nil
}
