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
	return targetsOf(text, blocks).mentions
}

// Links returns what a message would link to, once each and in order: URLs, and
// channels as "#C123" or "#name". Bare URLs, domains and emails count in mrkdwn
// that is not verbatim, and in text, as they do unless parse=none is sent.
func Links(text string, blocks json.RawMessage) []string {
	return targetsOf(text, blocks).links
}

var (
	bareLink = regexp.MustCompile(`(?i)\b(?:[a-z][a-z0-9+.-]*://[^\s<>]*[^\s<>.,;:!?)*_~` + "`" + `]|mailto:[^\s<>]+|www\.[\w.-]*\w|[\w.+-]+@[\w-]+(?:\.[\w-]+)+|` +
		`(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|info|biz|io|ai|app|dev|co|me|ly|sh|xyz|uk|de|fr|ru|cn|us|example|test)\b(?:/[^\s<>]*)?)`)
	bareName    = regexp.MustCompile(`(?:^|[^\pL\pN])@([\pL\pN](?:[\pL\pN._-]*[\pL\pN])?)`)
	bareChannel = regexp.MustCompile(`(?:^|[^\pL\pN&])(#\pL[\pL\pN_-]*)`)
	inlineLink  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

// targets is whom a message pings and what it links to.
type targets struct{ mentions, links []string }

func targetsOf(text string, blocks json.RawMessage) targets {
	var r targets
	r.bareLinks(r.controlForms(text))
	walk("", parseBlocks(blocks), func(_ string, o object) {
		switch kind := o.str("type"); kind {
		case "mrkdwn":
			if rest := r.controlForms(o.str("text")); o["verbatim"] != true {
				r.bareNames(r.bareLinks(rest))
			}
		case "markdown":
			rest := r.controlForms(o.str("text"))
			for _, match := range inlineLink.FindAllStringSubmatch(rest, -1) {
				addNew(&r.links, match[1])
			}
			r.bareNames(r.bareLinks(rest))
		case "user", "usergroup":
			addNew(&r.mentions, o.str(kind+"_id"))
		case "broadcast":
			addNew(&r.mentions, o.str("range"))
		case "channel":
			addNew(&r.links, "#"+o.str("channel_id"))
		}
		addNew(&r.links, o.str("url"))
		addNew(&r.links, o.str("image_url"))
	})
	return r
}

// controlForms records each <…> form, and returns the text without them.
func (r *targets) controlForms(text string) string {
	for _, match := range controlForm.FindAllStringSubmatch(text, -1) {
		target := match[1]
		if who, ok := mentioned(target); ok {
			addNew(&r.mentions, who)
		} else if date := strings.SplitN(target, "^", 4); date[0] != "!date" {
			addNew(&r.links, entities.Replace(target))
		} else if len(date) == 4 {
			addNew(&r.links, entities.Replace(date[3]))
		}
	}
	return entities.Replace(controlForm.ReplaceAllString(text, " "))
}

// bareLinks records what looks like an address, and returns the rest.
func (r *targets) bareLinks(text string) string {
	for _, link := range bareLink.FindAllString(text, -1) {
		addNew(&r.links, link)
	}
	return bareLink.ReplaceAllString(text, " ")
}

func (r *targets) bareNames(text string) {
	for _, match := range bareName.FindAllStringSubmatch(text, -1) {
		if isBroadcast(match[1]) {
			addNew(&r.mentions, match[1])
		} else {
			addNew(&r.mentions, "@"+match[1])
		}
	}
	for _, match := range bareChannel.FindAllStringSubmatch(text, -1) {
		addNew(&r.links, match[1])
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

func addNew(list *[]string, item string) {
	if item != "" && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}
