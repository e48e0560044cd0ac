package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

const maxChannelName = 80

var (
	memberID = regexp.MustCompile(`^[UWS][A-Z0-9]+$`)
	// personID is longer than a channel's name in capitals such as SUPPORT, or has a digit.
	personID    = regexp.MustCompile(`^[UWS](?:[A-Z]*\d[A-Z0-9]*|[A-Z]{8,})$`)
	email       = regexp.MustCompile(`^[\pL\pN._%+'=&/-]+@[\pL\pN-]+(\.[\pL\pN-]+)+$`)
	channelID   = regexp.MustCompile(`^[CGD][A-Z0-9]+$`)
	channelName = regexp.MustCompile(`^#?[\pL\pN_][\pL\pM\pN_.-]*$`) // a counted repeat would compile to megabytes
	// commentedChannel is what follows the colon in an unquoted `channel: #approvals`.
	commentedChannel = regexp.MustCompile(`^\s+(#[\pL\pN_][\pL\pM\pN_.-]*)(\s+#.*|\s*)$`)
)

func (p *parser) readGroups(v value) {
	all := v.mapping()
	p.groups = map[string][]policy.Member{}
	for _, group := range all.entries {
		p.groups[group.key] = nil // known by name, for suggestions
	}
	for _, group := range all.entries {
		expandGroup(group, all, nil)
	}
}

// expandGroup lists a group's members, and those of the groups that it names.
func expandGroup(group value, all mapping, within []string) []policy.Member {
	if known := group.parser.groups[group.key]; known != nil {
		return known
	}
	within = append(within, group.key)
	members := []policy.Member{}
	for _, item := range group.nonEmptyList("name at least one person") {
		switch inner := all.get(item.node.Value); {
		case inner.absent():
			members = append(members, item.member()...)
		case slices.Contains(within, inner.key):
			item.fail("the group %s would contain itself; list people instead", item.written())
		default:
			members = append(members, expandGroup(inner, all, within)...)
		}
	}
	group.parser.groups[group.key] = lists.Distinct(members)
	return group.parser.groups[group.key]
}

// members reads an allowlist, with its groups expanded.
func (v value) members() []policy.Member {
	return lists.Distinct(slices.Concat(lists.Map(v.list(), value.member)...))
}

// approvers is members where somebody must be named.
func (v value) approvers() []policy.Member {
	v.nonEmptyList("name the groups or people who may decide")
	return v.members()
}

func (v value) member() []policy.Member {
	text, ok := v.text()
	if group, isGroup := v.parser.groups[text]; isGroup || !ok {
		return group
	}
	similar := closest(text, slices.Sorted(maps.Keys(v.parser.groups)))
	switch {
	case email.MatchString(text):
		return []policy.Member{policy.Member(strings.ToLower(text))}
	case memberID.MatchString(text) && !strings.EqualFold(text, similar):
		if text[0] == 'S' && !strings.ContainsAny(text, "0123456789") {
			v.warn("%s is not under `groups`, so it is taken for a Slack user group's id; define it if it is a name", v.written())
		}
		return []policy.Member{policy.Member(text)}
	case strings.ContainsAny(text, ",; "):
		v.fail("%s is not one group or person; write several as a list, like [support, sam@example.com]", v.written())
	case similar != "":
		v.fail("there is no group %s; did you mean %q?", v.written(), similar)
	default:
		v.fail("%s is not a name under `groups`, an email, a Slack user id (U0123ABCD) or a user group id (S0123ABCD)", v.written())
	}
	return nil
}

func (v value) channel(fallback string) string {
	if v.null() {
		if found := commentedChannel.FindStringSubmatch(v.source()); found != nil {
			return strings.ToLower(found[1])
		}
	}
	switch text, ok := v.text(); {
	case !ok:
	case channelID.MatchString(text):
		return text
	case personID.MatchString(text), email.MatchString(text), strings.HasPrefix(text, "@"):
		v.fail(`%s names people, not a channel; use a channel's id (C0123ABCD) or its name ("#approvals")`, v.written())
	case channelName.MatchString(text) && utf8.RuneCountInString(strings.TrimPrefix(text, "#")) <= maxChannelName:
		return "#" + strings.ToLower(strings.TrimPrefix(text, "#"))
	default:
		v.fail(`%s is not a channel; use its id (C0123ABCD) or its name ("#approvals")`, v.written())
	}
	return fallback
}
