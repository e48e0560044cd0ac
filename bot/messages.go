package bot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/bot/internal/inbound"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/config"
)

// said is a person's message.
type said struct {
	request.Remark
	agent.Extras
	to addressee
	// near is where its sender is answered.
	near request.Message
}

// noWords is the text of a message that has only a file, or something forwarded.
const noWords = "(no words, only what is attached)"

func saidIn(delivery inbound.Event, person request.Person, botUser string) said {
	message, channel := delivery.Posted(), string(delivery.Event.Channel)
	s := said{Extras: extrasOf(message, botUser), to: addresseeOf(message.Text, botUser), near: request.Message{Channel: channel, TS: message.ThreadTS}}
	if delivery.Event.ChannelType == "im" {
		s.to = theAgent
	} else if message.Text == "" {
		s.to = unnamed
	}
	s.Remark = request.Remark{
		By: person, Thread: request.Message{Channel: channel, TS: cmp.Or(message.ThreadTS, message.TS)},
		TS: message.TS, Text: plainText(message.Text, botUser), Aside: s.to == someoneElse,
	}
	if s.Text == "" && !s.Empty() {
		s.Text = noWords
	}
	return s
}

func (s said) heardBy(name string) agent.Heard {
	return agent.Heard{Agent: name, Thread: s.Thread, TS: s.TS, From: s.By.ID, Text: s.Text, Extras: s.Extras, Mention: s.to == theAgent}
}

// onMessage sorts out which messages are for the app.
func (b *Bot) onMessage(ctx context.Context, person request.Person, botUser string, delivery inbound.Event) (inbound.Answer, error) {
	event := delivery.Event
	if person.ID == botUser {
		return inbound.Answer{}, nil
	}
	s := saidIn(delivery, person, botUser)
	// Slack reports most mentions twice, as a message and as an app_mention, but cannot be relied on to for these.
	onlyAsMessage := event.Subtype == "file_share" || event.Subtype == "me_message" || event.ChannelType == "im" || event.ChannelType == "mpim"
	addressed := event.Type == "app_mention" || onlyAsMessage && s.to == theAgent
	typed := slices.Contains([]string{"", "thread_broadcast", "file_share", "me_message"}, event.Subtype)
	switch byApp := person.ID == "" || delivery.Posted().BotID != ""; {
	case byApp && event.Type == "app_mention":
		return b.answerApp(s.Thread), nil
	case byApp, event.Edited != nil: // an edit also comes as message_changed
		return inbound.Answer{}, nil
	case event.Subtype == "message_changed":
		return b.onEdit(ctx, s, botUser, delivery)
	case !typed && event.Type == "app_mention": // in a canvas, or in a channel's topic
		return b.tellSender(s, "The agent reads only messages. Mention it in one, and attach what it should read."), nil
	case !typed, !addressed && s.near.TS == "":
		return inbound.Answer{}, nil
	}
	return b.hear(ctx, s, addressed, event.ParentUserID == botUser)
}

// onEdit takes an edited message as new if no run has had it, and it is for the app. An old one
// is not taken for a mended typing mistake, since its run may have been purged.
func (b *Bot) onEdit(ctx context.Context, s said, botUser string, delivery inbound.Event) (inbound.Answer, error) {
	before, after := delivery.Event.Previous, delivery.Posted()
	reworded, wasAddressed := after.Text != before.Text, addresseeOf(before.Text, botUser) == theAgent || delivery.Event.ChannelType == "im"
	if !reworded && len(after.Attachments) <= len(before.Attachments) || s.to != theAgent && !wasAddressed && s.near.TS == "" {
		return inbound.Answer{}, nil
	}
	const notRead = "The agent does not read this edit. Send it a new message."
	switch heard, err := b.Host.HasHeard(ctx, s.Thread, s.TS); {
	case err != nil:
		return inbound.Answer{}, err
	case heard && reworded:
		return b.tellSender(s, notRead), nil
	case heard:
		return b.tellSender(s, "Slack added a preview after the agent got your message, so the agent has only the link. Paste or forward what it should read."), nil
	case !reworded || s.to != theAgent:
		return inbound.Answer{}, nil
	case wasAddressed && b.Store.Now().Sub(timeOf(s.TS)) > time.Hour:
		return b.tellSender(s, notRead), nil
	default:
		return b.hear(ctx, s, true, false)
	}
}

// hear takes a reply to a card to its request, and a mention, a DM or a reply in a run's thread to its hosted agent.
func (b *Bot) hear(ctx context.Context, s said, addressed, underOurs bool) (inbound.Answer, error) {
	var onlyComment bool
	run, err := b.Host.InThread(ctx, s.Thread)
	if err == nil {
		onlyComment, err = b.passToRun(ctx, run, s)
	} else if request.CodeOf(err) == request.NotFound {
		if err = nil; s.near.TS != "" && (addressed || underOurs) {
			onlyComment, err = b.commentUnderCard(ctx, s.Remark)
		}
		if err == nil && addressed && !onlyComment {
			err = b.startRun(ctx, s)
		}
	}
	refusal, ok := errors.AsType[*request.Error](err)
	switch {
	case err == nil && onlyComment && !s.Aside && !s.Empty():
		return b.tellSender(s, "Under a card the agent gets only your words, and not what you attached or forwarded."), nil
	case !ok || refusal.Code == request.Unavailable:
		return inbound.Answer{}, err
	case !addressed && refusal.Code != request.WrongStatus && refusal.Code != request.TooLarge: // those are for someone who would have been heard
		return inbound.Answer{}, nil // people may talk among themselves in a thread
	}
	return b.tellSender(s, refusal.Message), nil
}

func (b *Bot) tellSender(s said, text string) inbound.Answer {
	return b.once(s.Thread.Channel+s.TS+text, func(ctx context.Context) {
		if err := b.Slack.postEphemeral(ctx, s.By.ID, s.near, "", blocks.Plain(text)); err != nil {
			b.Log.Warn("cannot answer a message", "user", s.By.ID, "error", err)
		}
	})
}

// answerApp says why nothing comes of another app's mention. It does so once in a thread, or two apps could talk for ever.
func (b *Bot) answerApp(thread request.Message) inbound.Answer {
	if !slices.ContainsFunc(slices.Collect(maps.Values(b.Config().Agents)), func(a config.Agent) bool { return a.Model != nil }) {
		return inbound.Answer{}
	}
	return b.once(thread.Channel+thread.TS, func(ctx context.Context) {
		words := blocks.Plain("An agent takes no orders from an app or a workflow. If one of its users mentions it in this thread, it will read that message.")
		if _, err := b.Slack.postWaiting(ctx, thread, words); err != nil {
			b.Log.Warn("cannot answer another app", "channel", thread.Channel, "error", err)
		}
	})
}

// once follows a delivery up, unless this replica has lately done so under the same key.
func (b *Bot) once(key string, then func(context.Context)) inbound.Answer {
	return inbound.Answer{Then: func(ctx context.Context) {
		if first, err := b.answered.Get(key, time.Second); err == nil {
			first.Do(func() { then(ctx) })
		}
	}}
}

func newOnces() *cache[*sync.Once] {
	return newCache(time.Hour, func(context.Context, string) (*sync.Once, error) { return new(sync.Once), nil })
}

// passToRun gives a message to the run of its thread, and to the cards that are open there. It reports whether only the cards took it.
func (b *Bot) passToRun(ctx context.Context, run *agent.Run, s said) (onlyComment bool, err error) {
	notUser := b.checkUser(ctx, run.Agent, s.Remark)
	if notUser != nil && request.CodeOf(notUser) != request.Forbidden {
		return false, notUser
	}
	asked, err := b.commentInRun(ctx, run, s.Remark, notUser == nil)
	if err != nil || asked && notUser != nil {
		return true, err
	} else if notUser != nil {
		return false, notUser
	}
	heard := s.heardBy(run.Agent)
	// A reply that names nobody is for the agent only if it is from the run's requester.
	heard.Question, heard.Aside = asked, s.to == someoneElse || s.to == unnamed && s.By.ID != run.Requester
	_, err = b.Host.Hear(ctx, heard)
	return false, err
}

func (b *Bot) startRun(ctx context.Context, s said) (err error) {
	var name string
	if name, s.Text, err = b.chooseAgent(ctx, s.By, s.Text); err != nil {
		return err
	}
	if s.Text == "" && !s.Empty() {
		s.Text = noWords
	}
	if err = b.checkUser(ctx, name, s.Remark); err == nil {
		_, err = b.Host.Hear(ctx, s.heardBy(name))
	}
	return err
}

// checkUser refuses a message that a hosted agent is not to hear.
func (b *Bot) checkUser(ctx context.Context, name string, remark request.Remark) error {
	switch admitted, err := b.Approvals.Admits(ctx, remark.By, b.Config().Agents[name].Users); {
	case err != nil:
		return err
	case !admitted:
		return request.Refuse(request.Forbidden, "You are not among the users of the agent %q. Whoever runs Gatepost can add you.", name)
	case remark.Text == "":
		return request.Refuse(request.Forbidden, "Write what you would like %q to do in the same message.", name)
	default:
		return nil
	}
}

// chooseAgent finds whom a first message is for: the agent that it starts by
// naming, or else the only one that its author may talk to.
func (b *Bot) chooseAgent(ctx context.Context, person request.Person, text string) (name, rest string, err error) {
	agents := b.Config().Agents
	hosted := slices.DeleteFunc(slices.Sorted(maps.Keys(agents)), func(name string) bool { return agents[name].Model == nil })
	first, rest, _ := strings.Cut(text, ":")
	if i := slices.IndexFunc(hosted, func(name string) bool { return strings.EqualFold(name, first) }); i >= 0 {
		return hosted[i], strings.TrimSpace(rest), nil
	}
	var theirs []string
	for _, name := range hosted {
		if admitted, err := b.Approvals.Admits(ctx, person, agents[name].Users); err != nil {
			return "", "", err
		} else if admitted {
			theirs = append(theirs, name)
		}
	}
	switch {
	case len(hosted) == 0:
		return "", "", request.Refuse(request.Forbidden, "No agent is hosted here, so nobody reads this. Type /gatepost help to see what the app does.")
	case len(theirs) == 0:
		return "", "", request.Refuse(request.Forbidden, "You are not among the users of any agent here. Whoever runs Gatepost can add you.")
	case len(theirs) > 1:
		return "", "", request.Refuse(request.Forbidden, "Start with the agent's name, as in \"%s: …\". You can talk to %s.", theirs[0], strings.Join(theirs, ", "))
	default:
		return theirs[0], text, nil
	}
}

// addressee is whom a message is written to.
type addressee int

const (
	unnamed addressee = iota
	theAgent
	someoneElse
)

// addresseeOf looks at the mentions outside quotations and code. The type of the event
// would not tell, because Slack sends a mention as two events, in either order.
func addresseeOf(text, botUser string) addressee {
	switch own := strings.TrimSpace(quoted.ReplaceAllString(text, "")); {
	case strings.Contains(own, "<@"+botUser+">"):
		return theAgent
	case own == "" || mention.MatchString(own):
		return someoneElse
	default:
		return unnamed
	}
}

var (
	quoted     = lazy.Regexp("(?s:```.*?```)|`[^`\n]*`|(?m:^&gt;.*)")
	mention    = lazy.Regexp(`<(@|!(subteam|here|channel|everyone))`)
	linkMarkup = lazy.Regexp(`<((?:https?|mailto|tel):[^|>]*)(?:\|([^>]*))?>`)
	entities   = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// plainText gives back what a person typed, without the mention of the app and
// the markup that Slack puts around addresses.
func plainText(text, botUser string) string {
	text = linkMarkup.ReplaceAllStringFunc(strings.ReplaceAll(text, "<@"+botUser+">", ""), func(markup string) string {
		parts := linkMarkup.FindStringSubmatch(markup)
		address, label := parts[1], parts[2]
		if label == "" || strings.HasSuffix(address, label) {
			return cmp.Or(label, address)
		}
		return label + " (" + address + ")"
	})
	return strings.TrimSpace(entities.Replace(text))
}
