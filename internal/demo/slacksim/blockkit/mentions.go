package blockkit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Mentions returns who a message would ping, once each and in order: ids of
// users and groups, "here", "channel" or "everyone". A bare "@name" in mrkdwn
// that is not verbatim comes back as "@name", since Slack would look it up.
func Mentions(text string, blocks json.RawMessage) []string {
	return reachOf(text, blocks).mentions
}

// Links returns what a message would link to, once each and in order: URLs, and
// channels as "#C123" or "#name". Bare URLs, domains and emails count in mrkdwn
// that is not verbatim, and in text, as they do unless parse=none is sent.
func Links(text string, blocks json.RawMessage) []string {
	return reachOf(text, blocks).links
}

var (
	bareLink = regexp.MustCompile(`(?i)\b(?:[a-z][a-z0-9+.-]*://[^\s<>]*[^\s<>.,;:!?)*_~` + "`" + `]|mailto:[^\s<>]+|www\.[\w.-]*\w|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|` +
		`(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|info|biz|io|ai|app|dev|co|me|ly|sh|xyz|uk|de|fr|ru|cn|us|example|test)\b(?:/[^\s<>]*)?)`)
	bareName    = regexp.MustCompile(`(?:^|[^\pL\pN])@([\pL\pN](?:[\pL\pN._-]*[\pL\pN])?)`)
	bareChannel = regexp.MustCompile(`(?:^|[^\pL\pN&])(#\pL[\pL\pN_-]*)`)
	inlineLink  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

type reach struct{ mentions, links []string }

func reachOf(text string, blocks json.RawMessage) reach {
	var r reach
	r.bareLinks(r.controlForms(text))
	walk(parseBlocks(blocks), func(o object) {
		switch kind := o.str("type"); kind {
		case "mrkdwn":
			if rest := r.controlForms(o.str("text")); o["verbatim"] != true {
				r.bareNames(r.bareLinks(rest))
			}
		case "markdown":
			rest := r.controlForms(o.str("text"))
			for _, match := range inlineLink.FindAllStringSubmatch(rest, -1) {
				add(&r.links, match[1])
			}
			r.bareNames(r.bareLinks(rest))
		case "user", "usergroup":
			add(&r.mentions, o.str(kind+"_id"))
		case "broadcast":
			add(&r.mentions, o.str("range"))
		case "channel":
			add(&r.links, "#"+o.str("channel_id"))
		}
		add(&r.links, o.str("url"))
		add(&r.links, o.str("image_url"))
	})
	return r
}

// controlForms records each <…> form, and returns the text without them.
func (r *reach) controlForms(text string) string {
	for _, match := range controlForm.FindAllStringSubmatch(text, -1) {
		target := match[1]
		if who, ok := mentioned(target); ok {
			add(&r.mentions, who)
		} else if date := strings.SplitN(target, "^", 4); date[0] != "!date" {
			add(&r.links, entities.Replace(target))
		} else if len(date) == 4 {
			add(&r.links, entities.Replace(date[3]))
		}
	}
	return entities.Replace(controlForm.ReplaceAllString(text, " "))
}

// bareLinks records what looks like an address, and returns the rest.
func (r *reach) bareLinks(text string) string {
	for _, link := range bareLink.FindAllString(text, -1) {
		add(&r.links, link)
	}
	return bareLink.ReplaceAllString(text, " ")
}

func (r *reach) bareNames(text string) {
	for _, match := range bareName.FindAllStringSubmatch(text, -1) {
		if isBroadcast(match[1]) {
			add(&r.mentions, match[1])
		} else {
			add(&r.mentions, "@"+match[1])
		}
	}
	for _, match := range bareChannel.FindAllStringSubmatch(text, -1) {
		add(&r.links, match[1])
	}
}

// mentioned returns who the target of a control form pings.
func mentioned(target string) (string, bool) {
	for _, prefix := range []string{"@", "!subteam^"} {
		if id, ok := strings.CutPrefix(target, prefix); ok {
			return id, true
		}
	}
	name, ok := strings.CutPrefix(target, "!")
	return name, ok && isBroadcast(name)
}

func isBroadcast(name string) bool { return name == "here" || name == "channel" || name == "everyone" }

func add(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}
