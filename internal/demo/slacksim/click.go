package slacksim

import (
	"fmt"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// A Surface is something with buttons: a [Message] or a [View].
type Surface interface {
	Text() string
	Buttons() []blockkit.Button
	// locate adds to a click's payload where it happened. It needs the lock.
	locate(p *Person, payload object)
}

// Click clicks the first button with the label, and confirms if it asks.
func (p *Person) Click(on Surface, label string) error {
	button, ok := labelled(on.Buttons(), label)
	if !ok {
		return fmt.Errorf("no button %q in:\n%s", label, on.Text())
	}
	return p.Press(on, button)
}

// Press clicks a button, whether or not the surface has it, and returns once the
// app has acknowledged the click. The app hears of URL buttons too.
func (p *Person) Press(on Surface, button blockkit.Button) error {
	var payload object
	p.sim.change(func() {
		action := object{
			"type": "button", "block_id": button.BlockID, "action_id": button.ActionID,
			"text": plainText(button.Label), "action_ts": p.sim.newTS(),
		}
		for key, value := range map[string]string{"value": button.Value, "style": button.Style, "url": button.URL} {
			if value != "" {
				action[key] = value
			}
		}
		payload = p.interaction("block_actions")
		payload["actions"], payload["trigger_id"] = []object{action}, p.sim.newTrigger(p.ID)
		on.locate(p, payload)
	})
	return p.sim.interact(payload).Err
}

// interaction starts a payload. Its team is the app's, whoever acts.
func (p *Person) interaction(kind string) object {
	user := p.account()
	return object{
		"type": kind, "token": verificationToken, "api_app_id": AppID,
		"user":       object{"id": user.ID, "username": user.Name, "name": user.Name, "team_id": user.team()},
		"team":       object{"id": TeamID, "domain": teamDomain},
		"enterprise": nil, "is_enterprise_install": false,
	}
}

func (s *Sim) interact(payload object) Delivery {
	kind, _ := payload["type"].(string)
	return s.deliver(Delivery{Route: Interactions, Type: kind, Payload: encode(payload)})
}

func (m Message) locate(p *Person, payload object) {
	c := p.sim.conversation(m.Channel)
	if c == nil {
		c = &conversation{Channel: Channel{ID: m.Channel}} // forged
	}
	container := object{"type": "message", "message_ts": m.TS, "channel_id": c.ID, "is_ephemeral": m.OnlyFor != ""}
	if m.ThreadTS != "" {
		container["thread_ts"] = m.ThreadTS
	}
	if m.OnlyFor == "" {
		payload["message"] = m.json()
	}
	payload["container"] = container
	payload["channel"] = object{"id": c.ID, "name": c.payloadName()}
	payload["state"] = object{"values": object{}}
	payload["response_url"] = p.sim.newResponseURL(c, p.ID, m.TS)
}

func (v View) locate(p *Person, payload object) {
	// A click carries what was typed since the snapshot was taken.
	if open := p.sim.openView(v.ID, ""); open != nil && open.Hash == v.Hash {
		v.Values = open.Values
	}
	payload["container"] = object{"type": "view", "view_id": v.ID}
	payload["view"] = v.json(p.account().team())
}
