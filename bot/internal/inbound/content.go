package inbound

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Message is a message in an event, in a click or in a thread. What other apps put in
// one stays raw JSON, because slack-go refuses the whole of it for one element that it does not know.
type Message struct {
	Subtype  string `json:"subtype"`
	User     string `json:"user"`
	UserTeam string `json:"user_team"`
	BotID    string `json:"bot_id"`
	// Username and BotProfile name an app or a workflow.
	Username   string `json:"username"`
	BotProfile struct {
		Name string `json:"name"`
	} `json:"bot_profile"`
	TS       string `json:"ts"`
	ThreadTS string `json:"thread_ts"`
	// ParentUserID is who started the thread of a reply.
	ParentUserID string          `json:"parent_user_id"`
	Edited       json.RawMessage `json:"edited"`

	Text        string          `json:"text"`
	Blocks      json.RawMessage `json:"blocks"`
	Attachments []node          `json:"attachments"`
	Files       []File          `json:"files"`
}

// File is a message's reference to a file. In a shared channel it may have no name.
type File struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// WithoutForwards leaves out the forwarded or linked messages that drop picks, by their author's id
// and their JSON, and counts them. An app's message may have no such id.
func (m Message) WithoutForwards(drop func(author string, content []byte) bool) (rest Message, dropped int) {
	rest = m
	rest.Attachments = slices.DeleteFunc(slices.Clone(m.Attachments), func(attachment node) bool {
		content, _ := json.Marshal(attachment) // it was decoded from JSON
		return attachment.isMessage() && drop(attachment.str("author_id"), content)
	})
	return rest, len(m.Attachments) - len(rest.Attachments)
}

// AllFiles are the message's own files, and those of the messages that it forwards.
func (m Message) AllFiles() []File {
	files := slices.Clone(m.Files)
	for _, attachment := range m.Attachments {
		for _, file := range attachment.list("files") {
			if attachment.isMessage() {
				files = append(files, File{file.str("id"), file.str("name")})
			}
		}
	}
	return files
}

// Shared is all that the message shows besides its Text and its files, in Slack's markup.
func (m Message) Shared() string {
	var blocks []node
	_ = json.Unmarshal(m.Blocks, &blocks) // many messages have none
	if m.BotID == "" {
		blocks = slices.DeleteFunc(blocks, func(block node) bool { return block.str("type") == "rich_text" }) // a person's Text says the same
	}
	var parts []string
	if text := lines(blocks); text != m.Text {
		parts = append(parts, text)
	}
	for _, attachment := range m.Attachments {
		parts = append(parts, attachment.attachmentText())
	}
	return joinPresent("\n\n", parts...)
}

// node is a JSON object, in which what is absent or of another type reads as empty.
type node map[string]any

func (n node) str(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) list(key string) []node { return nodesIn(n[key]) }

func nodesIn(value any) (found []node) {
	switch value := value.(type) {
	case map[string]any:
		found = []node{value}
	case []any:
		for _, item := range value {
			found = append(found, nodesIn(item)...)
		}
	}
	return found
}

func (n node) isMessage() bool { return n["is_share"] == true || n["is_msg_unfurl"] == true }

func (n node) attachmentText() string {
	heading := n.str("author_name")
	if link := cmp.Or(n.str("from_url"), n.str("original_url")); n.isMessage() {
		heading = joinPresent(" ", "Forwarded from", cmp.Or(heading, n.str("author_subname"), "someone"), link)
	} else if link != "" {
		heading = "Preview of " + link
	}
	body := []string{n.str("pretext"), joinPresent(" ", n.str("title"), n.str("title_link")), n.str("text")}
	for _, field := range n.list("fields") {
		body = append(body, joinPresent(": ", field.str("title"), field.str("value")))
	}
	blocks := n.list("blocks")
	for _, forwarded := range n.list("message_blocks") {
		for _, message := range forwarded.list("message") {
			blocks = append(blocks, message.list("blocks")...)
		}
	}
	if text := lines(blocks); text != n.str("text") {
		body = append(body, text)
	}
	if n.str("image_url") != "" {
		body = append(body, pictureLeftOut)
	}
	return joinPresent("\n", heading, cmp.Or(joinPresent("\n", body...), n.str("fallback")), n.str("footer"))
}

const pictureLeftOut = "(a picture, which is left out)"

// nestingKeys are those under which any block may hold more, in reading order.
var nestingKeys = []string{"title", "subtitle", "label", "text", "body", "description", "fields", "elements", "child_blocks", "tasks", "details", "output", "accessory"}

func lines(nodes []node) string {
	var parts []string
	for _, n := range nodes {
		parts = append(parts, strings.TrimRight(n.text(), "\n"))
	}
	return joinPresent("\n", parts...)
}

var escapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// text is what a person reads in a block or an element.
func (n node) text() string {
	var parts []string
	switch n.str("type") {
	case "text", "raw_text":
		return escapes.Replace(n.str("text"))
	case "raw_number":
		number, _ := json.Marshal(n["value"]) // it was decoded from JSON
		return cmp.Or(n.str("text"), string(number))
	case "link":
		return "<" + escapes.Replace(joinPresent("|", n.str("url"), n.str("text"))) + ">"
	case "user":
		return "<@" + n.str("user_id") + ">"
	case "channel":
		return "<#" + n.str("channel_id") + ">"
	case "usergroup":
		return "<!subteam^" + n.str("usergroup_id") + ">"
	case "broadcast":
		return "<!" + n.str("range") + ">"
	case "emoji":
		return ":" + n.str("name") + ":"
	case "date":
		return n.str("fallback")
	case "image":
		return joinPresent(" ", n.str("alt_text"), pictureLeftOut)
	case "rich_text_section", "rich_text_quote", "rich_text_preformatted":
		for _, span := range n.list("elements") {
			parts = append(parts, span.text())
		}
		return strings.Join(parts, "")
	case "table", "data_table":
		rows, _ := n["rows"].([]any)
		for _, row := range rows {
			parts = append(parts, rowText(row))
		}
	default:
		for _, key := range nestingKeys {
			parts = append(parts, n.str(key), lines(n.list(key)))
		}
	}
	return joinPresent("\n", parts...)
}

var inCell = strings.NewReplacer("|", `\|`, "\n", " ")

// rowText keeps a place for an empty cell, which is null.
func rowText(row any) string {
	cells, _ := row.([]any)
	text := "|"
	for _, cell := range cells {
		text += fmt.Sprintf(" %s |", inCell.Replace(lines(nodesIn(cell))))
	}
	return text
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
