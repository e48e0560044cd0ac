package slacksim

import (
	"errors"
	"slices"
)

// verificationToken is the obsolete shared secret that payloads still carry.
const verificationToken = "deprecated"

// An event is a delivery that is retried until the app acknowledges it.
type event = Delivery

// eventScopes are the subscriptions that the Sim knows, and the scope that each needs.
var eventScopes = map[string]string{
	"app_home_opened":         "",
	"app_mention":             "app_mentions:read",
	"message.channels":        "channels:history",
	"message.groups":          "groups:history",
	"message.im":              "im:history",
	"subteam_members_changed": "usergroups:read",
	"user_change":             "users:read",
}

// event wraps inner for delivery. It returns nothing unless the app would hear of it.
func (s *Sim) event(subscription string, inner object) []event {
	if s.need(eventScopes[subscription]) != nil || s.config.Events != nil && !slices.Contains(s.config.Events, subscription) {
		return nil
	}
	if inner["event_ts"] = inner["ts"]; inner["ts"] == nil {
		inner["event_ts"] = s.newTS()
	}
	kind, _ := inner["type"].(string)
	channel, _ := inner["channel"].(string)
	c := s.conversationByID(channel)
	return []event{{Route: Events, Type: kind, Payload: encode(object{
		"type": "event_callback", "token": verificationToken, "team_id": TeamID, "api_app_id": AppID,
		"event": inner, "event_id": s.newID("Ev"), "event_time": s.config.Now().Unix(),
		"is_ext_shared_channel": c != nil && c.Shared,
		"authorizations": []object{{
			"enterprise_id": nil, "team_id": TeamID, "user_id": BotUserID, "is_bot": true, "is_enterprise_install": false,
		}},
	})}}
}

func (s *Sim) messageEvent(c *conversation, inner object) []event {
	if c.BotAbsent {
		return nil
	}
	inner["channel"], inner["channel_type"] = c.ID, c.kind().event
	return s.event("message."+c.kind().scope, inner)
}

// emit makes the first attempt at each event, and leaves retries to the background.
func (s *Sim) emit(events []event) {
	for _, e := range events {
		if e = s.deliver(e); worthRetrying(e.Err) {
			s.mu.Lock()
			s.spawn(func() { s.retry(e) })
			s.mu.Unlock()
		}
	}
}

// emitLater is emit for those who hold the lock.
func (s *Sim) emitLater(events []event) {
	if len(events) > 0 {
		s.spawn(func() { s.emit(events) })
	}
}

func (s *Sim) retry(e event) {
	for _, wait := range s.config.EventRetries {
		if !worthRetrying(e.Err) || !s.pause(wait) {
			return
		}
		e = s.Redeliver(e)
	}
}

func worthRetrying(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return !status.noRetry
	}
	return err != nil && !errors.Is(err, errNoSocket)
}
