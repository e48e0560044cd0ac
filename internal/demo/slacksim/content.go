package slacksim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// A Draft is a message with more in it than words. Only its text, in Slack's wire form, is needed.
type Draft struct {
	Text string
	// Subtype is "me_message", "thread_broadcast", "channel_topic" or, for a canvas, "document_mention". Files make it "file_share".
	Subtype string
	Files   []File
	// Blocks and Attachments are JSON arrays. A forwarded message, a link's preview and a pasted table are attachments.
	Blocks, Attachments string
}

// A File is an upload, a snippet, a canvas, a clip, or a reference to a file that is kept elsewhere.
type File struct {
	Name, Mimetype string
	Content        []byte
	// Thumbnail is the smaller copy that Slack makes of a large image.
	Thumbnail []byte
	// ExternalURL is where a file is that Slack does not hold.
	ExternalURL string

	id string
}

// Send posts a draft in a channel, or in the thread of a message there if one is given.
func (p *Person) Send(channel string, draft Draft, under ...Message) (Message, error) {
	if len(under) > 0 {
		return p.say(channel, cmp.Or(under[0].ThreadTS, under[0].TS), draft)
	}
	return p.say(channel, "", draft)
}

// message is the draft as Slack stores it, with its files uploaded.
func (d Draft) message(s *Sim) Message {
	m := Message{Fallback: d.Text, Blocks: json.RawMessage(d.Blocks), Unfurls: true, subtype: d.Subtype, attachments: d.Attachments}
	for _, file := range d.Files {
		file.id = s.newID("F")
		s.files, m.subtype = append(s.files, file), "file_share"
		m.files = append(m.files, s.fileJSON(file))
	}
	return m
}

// Edit changes the text of a message. Slack reports a mention in it again, as edited.
func (p *Person) Edit(m Message, text string) error {
	return p.sim.amend(m, func(m *Message) { m.Fallback, m.edited = text, p.sim.newTS() })
}

// Unfurl adds the previews of a message's links, which Slack does some time after it has reported the message.
func (s *Sim) Unfurl(m Message, attachments string) error {
	return s.amend(m, func(m *Message) { m.attachments = attachments })
}

func (s *Sim) amend(old Message, edit func(*Message)) (err error) {
	var events []Delivery
	s.change(func() {
		c := s.conversationByID(old.Channel)
		if c == nil || c.message(old.TS) == nil {
			err = fmt.Errorf("there is no message %s in %s", old.TS, old.Channel)
			return
		}
		m := c.message(old.TS)
		previous, wasEdited := m.json(), m.edited
		edit(m)
		events = s.messageEvent(c, object{
			"type": "message", "subtype": "message_changed", "hidden": true, "ts": s.newTS(), "message": m.json(), "previous_message": previous,
		})
		if m.edited != wasEdited {
			events = append(events, s.mentionEvent(c, m, m.json())...)
		}
	})
	s.emit(events)
	return err
}

// mentionEvent reports a mention of the app. Slack sends none for a DM, and has been seen to send none
// for a shared file. Nothing says that it does for /me or in a group DM.
func (s *Sim) mentionEvent(c *conversation, m *Message, inner object) []Delivery {
	if c.with != "" || c.GroupDM || c.BotAbsent || m.subtype == "file_share" || m.subtype == "me_message" ||
		!slices.Contains(blockkit.Mentions(m.Fallback, m.Blocks), BotUserID) {
		return nil
	}
	inner["type"], inner["channel"] = "app_mention", c.ID
	return s.event("app_mention", inner)
}

func (s *Sim) fileJSON(f File) object {
	o := object{"id": f.id, "name": f.Name, "title": f.Name, "mimetype": f.Mimetype, "size": len(f.Content), "mode": "hosted", "is_external": false}
	path := "/" + TeamID + "-" + f.id + "/" + url.PathEscape(f.Name)
	o["url_private"] = "http://" + s.addr + "/files-pri" + path
	if f.Thumbnail != nil {
		o["thumb_1024"] = "http://" + s.addr + "/files-tmb" + path
	}
	if f.ExternalURL != "" {
		o["mode"], o["is_external"], o["url_private"] = "external", true, f.ExternalURL
	}
	return o
}

func (s *Sim) file(id string) *File { return find(s.files, func(f File) bool { return f.id == id }) }

func (s *Sim) filesInfo(args arguments) (object, error) {
	file := s.file(args["file"])
	if file == nil {
		return nil, refusal("file_not_found")
	}
	return object{"file": s.fileJSON(*file)}, nil
}

// serveFile sends whoever may not read a file to the page for signing in.
func (s *Sim) serveFile(thumbnail bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		file, allowed := s.file(r.PathValue("id")[min(len(TeamID)+1, len(r.PathValue("id"))):]), s.granted("files:read")
		s.mu.Unlock()
		switch {
		case !allowed || r.Header.Get("Authorization") != "Bearer "+s.botToken:
			http.Redirect(w, r, "/?redir="+url.QueryEscape(r.URL.Path), http.StatusFound)
		case file == nil:
			http.NotFound(w, r)
		case thumbnail:
			_, _ = w.Write(file.Thumbnail)
		default:
			_, _ = w.Write(file.Content)
		}
	}
}

func (s *Sim) usergroupsList(arguments) (object, error) {
	groups := []object{}
	for _, group := range s.groups {
		groups = append(groups, object{"id": group.ID, "team_id": TeamID, "handle": group.Handle, "name": group.Handle})
	}
	return object{"usergroups": groups}, nil
}
