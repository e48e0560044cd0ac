package slacksim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// A Person uses Slack as one user. Nothing stops a guest, an outsider or a
// deactivated user from clicking: refusing them is the app's job.
type Person struct {
	ID  string
	sim *Sim
}

// Person returns the driver for a user. One that was never added acts as a
// member whom users.info does not know.
func (s *Sim) Person(id string) *Person { return &Person{ID: id, sim: s} }

// account is the person's user, or a made-up one if they were never added. It needs the lock.
func (p *Person) account() User {
	if user := p.sim.user(p.ID); user != nil {
		return *user
	}
	return User{ID: p.ID, Name: strings.ToLower(p.ID)}
}

// DMChannel is the ID of the person's DM with the app.
func (p *Person) DMChannel() string { return dmID(p.ID) }

// DMs returns the messages between the person and the app.
func (p *Person) DMs(filters ...Filter) []Message { return p.sim.Messages(p.DMChannel(), filters...) }

// Sees returns what the person sees in a channel: its messages and their own ephemerals.
func (p *Person) Sees(channel string, filters ...Filter) []Message {
	return p.sim.collect(channel, func(m *Message) bool { return m.OnlyFor == "" || m.OnlyFor == p.ID }, filters)
}

// Ephemerals returns what only this person was shown, in any channel, oldest first.
func (p *Person) Ephemerals(filters ...Filter) []Message {
	return p.sim.collect("*", func(m *Message) bool { return m.OnlyFor == p.ID }, filters)
}

// WaitEphemeral is [Sim.WaitMessage] for the person's ephemerals.
func (p *Person) WaitEphemeral(ctx context.Context, filters ...Filter) (Message, error) {
	return p.sim.waitAmong(ctx, "an ephemeral for "+p.ID, func() []Message { return p.Ephemerals() }, filters)
}

// Say posts text, which is in Slack's wire form: "<@U123>", "&amp;". As in
// Slack, the person does not learn whether the app heard it.
func (p *Person) Say(channel, text string) (Message, error) {
	return p.Send(channel, Draft{Text: text})
}

// Mention posts text after a mention of the app.
func (p *Person) Mention(channel, text string) (Message, error) {
	return p.Say(channel, "<@"+BotUserID+"> "+text)
}

// DM sends text to the app.
func (p *Person) DM(text string) (Message, error) { return p.Say(p.DMChannel(), text) }

// Reply posts text in the thread that a message starts or belongs to.
func (p *Person) Reply(to Message, text string) (Message, error) {
	return p.Send(to.Channel, Draft{Text: text}, to)
}

func (p *Person) say(channel, thread string, content Draft) (said Message, err error) {
	s := p.sim
	var events []Delivery
	s.change(func() {
		c := s.conversation(channel)
		if c == nil || c.Archived {
			err = fmt.Errorf("no open channel %q", channel)
			return
		}
		user := p.account()
		draft := content.message(s)
		draft.User, draft.ThreadTS = p.ID, thread
		if user.Kind == Bot {
			draft.botID = "B" + p.ID
		}
		said = *s.add(c, draft)
		inner := func() object {
			o := said.json()
			o["channel"], o["team"], o["client_msg_id"] = c.ID, user.team(), "client-"+said.TS
			if user.Kind == Outsider {
				o["user_team"], o["source_team"] = user.team(), user.team()
			}
			return o
		}
		events = append(s.messageEvent(c, inner()), s.mentionEvent(c, &said, inner())...)
	})
	s.emit(events)
	return said, err
}

// Command runs a line such as "/gatepost pending" in a channel. What the app
// answers appears among the person's [Person.Ephemerals].
func (p *Person) Command(channel, line string) (err error) {
	s := p.sim
	command, text, _ := strings.Cut(strings.TrimSpace(line), " ")
	var c *conversation
	var payload json.RawMessage
	s.change(func() {
		user := p.account()
		switch c = s.conversation(channel); {
		case c == nil:
			err = fmt.Errorf("no channel %q", channel)
		case user.Kind == Outsider || !s.granted("commands") || !strings.HasPrefix(command, "/"):
			err = fmt.Errorf("%s is not a valid command", command)
		default:
			payload = encode(object{
				"token": verificationToken, "api_app_id": AppID, "is_enterprise_install": "false",
				"team_id": TeamID, "team_domain": teamDomain, "channel_id": c.ID, "channel_name": c.payloadName(),
				"user_id": p.ID, "user_name": user.Name, "command": command, "text": strings.TrimSpace(text),
				"response_url": s.newResponseURL(c, p.ID, ""), "trigger_id": s.newTrigger(p.ID),
			})
		}
	})
	if err != nil {
		return err
	}
	d := s.deliver(Delivery{Route: Commands, Type: command, Payload: payload})
	reply := bytes.TrimSpace(d.Reply)
	if d.Err != nil || len(reply) == 0 || string(reply) == "{}" {
		return d.Err
	}
	args, notJSON := jsonArguments(json.NewDecoder(bytes.NewReader(reply)))
	if notJSON != nil {
		args = arguments{"text": string(reply)}
	}
	s.change(func() { err = s.respond(&responder{in: c, user: p.ID}, args) })
	return err
}

// OpenHome opens the app's Home tab. The app publishes it in its own time; see
// [Person.WaitHome].
func (p *Person) OpenHome() {
	var events []Delivery
	p.sim.change(func() {
		inner := object{"type": "app_home_opened", "user": p.ID, "channel": p.DMChannel(), "tab": "home"}
		if home := p.sim.homes[p.ID]; home != nil {
			inner["view"] = home.json(TeamID)
		}
		events = p.sim.event("app_home_opened", inner)
	})
	p.sim.emit(events)
}

// Home returns the person's Home tab, if the app has published one.
func (p *Person) Home() (View, bool) {
	p.sim.mu.Lock()
	defer p.sim.mu.Unlock()
	if home := p.sim.homes[p.ID]; home != nil {
		return home.snapshot(), true
	}
	return View{}, false
}

// WaitHome waits for a Home tab in which the person reads all the texts.
func (p *Person) WaitHome(ctx context.Context, texts ...string) (View, error) {
	return p.waitView(ctx, "Home tab", p.Home, texts)
}

func (p *Person) waitView(ctx context.Context, what string, current func() (View, bool), texts []string) (View, error) {
	var v View
	var shown string
	err := p.sim.Wait(ctx, func() (ok bool) {
		v, ok = current()
		shown = v.Title + "\n" + v.Text()
		return ok && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, text) })
	})
	if err != nil {
		return View{}, fmt.Errorf("waiting for a %s of %s with %q: %w; saw: %s", what, p.ID, texts, err, shown)
	}
	return v, nil
}

// A Surface is something with buttons: a [Message] or a [View].
type Surface interface {
	Text() string
	Buttons() []blockkit.Button
	// addOrigin adds to a click's payload where it happened. It needs the lock.
	addOrigin(p *Person, payload object)
}

// Click clicks the first button with the label, and confirms if it asks.
func (p *Person) Click(on Surface, label string) error {
	button, ok := findButton(on.Buttons(), label)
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
		on.addOrigin(p, payload)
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

func (m Message) addOrigin(p *Person, payload object) {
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

func (v View) addOrigin(p *Person, payload object) {
	// A click carries what was typed since the snapshot was taken.
	if open := p.sim.openView(v.ID); open != nil && open.Hash == v.Hash {
		v.Values = open.Values
	}
	payload["container"] = object{"type": "view", "view_id": v.ID}
	payload["view"] = v.json(p.account().team())
}
