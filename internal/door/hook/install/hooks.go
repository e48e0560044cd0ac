package install

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// handler is one hook in an agent's settings.
type handler struct {
	Matcher   string  `json:"matcher,omitempty"`
	Type      string  `json:"type"`
	Command   string  `json:"command"`
	Timeout   float64 `json:"timeout,omitempty"`
	OnFailure string  `json:"onFailure,omitempty"`
}

// group is an item in an event's list: hooks with their matcher.
type group struct {
	Matcher string    `json:"matcher"`
	Hooks   []handler `json:"hooks"`
}

// agentOf returns the agent that a command line of our hook names, or "" for any other command.
// It knows a line that was pasted by hand too, and a binary with a version in its name.
func agentOf(command string) string {
	if found := regexp.MustCompile(`(?i)gatepost[^\s/]*\s+hook\s+([\w-]+)`).FindStringSubmatch(command); found != nil {
		return found[1]
	}
	return ""
}

// ours returns Gatepost's hooks in an item of an event's list, each with its matcher.
func ours(item hujson.Value) (found []handler) {
	in := decode[group](item)
	for _, h := range append(in.Hooks, decode[handler](item)) {
		if h.Matcher = in.Matcher; agentOf(h.Command) != "" {
			found = append(found, h)
		}
	}
	return found
}

// hooksAt returns Gatepost's hooks for an event.
func (f *file) hooksAt(event string) (found []handler) {
	for _, item := range itemsOf(f.root.Find("/hooks/" + event)) {
		found = append(found, ours(item)...)
	}
	return found
}

// setHooks takes Gatepost's hooks out of every event, and puts these in. One that
// was there keeps its place, and any further tools that its matcher names.
func (f *file) setHooks(l layout, events []string, hooks map[string]handler) {
	if l.flat && hooks != nil {
		f.member(&f.root, 0, "version", "1")
	}
	for _, event := range events {
		h, wanted := hooks[event]
		if !wanted {
			continue
		}
		matcher := strings.Join(l.tools, "|")
		if earlier := f.hooksAt(event); len(earlier) > 0 {
			matcher = strings.Join(append([]string{earlier[0].Matcher}, unmatched(earlier[0].Matcher, l.tools)...), "|")
		}
		var item any = group{matcher, []handler{h}}
		if l.flat {
			h.Matcher = matcher
			item = h
		}
		list := f.member(f.member(&f.root, 0, "hooks", "{}"), 1, event, "[]").Value.(*hujson.Array)
		f.insertItem(list, 2, dropOurs(list), item)
	}

	all := f.root.Find("/hooks")
	for _, event := range slices.Clone(membersOf(all)) {
		name := decode[string](event.Name)
		if _, wanted := hooks[name]; wanted || !slices.ContainsFunc(itemsOf(&event.Value), hasOurs) {
			continue
		}
		list := event.Value.Value.(*hujson.Array)
		if dropOurs(list); len(list.Elements) == 0 && dropMember(all, name) == 0 {
			dropMember(&f.root, "hooks")
			f.emptied = len(membersOf(&f.root)) == 0 || l.flat && len(membersOf(&f.root)) == 1
		}
	}
}

func hasOurs(item hujson.Value) bool { return ours(item) != nil }

// dropOurs removes Gatepost's hooks from an event's list, and the groups that they leave empty.
// It returns where the first such group was, or else the list's end.
func dropOurs(list *hujson.Array) (place int) {
	place = len(list.Elements)
	for i, item := range slices.Backward(slices.Clone(list.Elements)) {
		if !hasOurs(item) {
			continue
		}
		if inner := item.Find("/hooks"); itemsOf(inner) != nil {
			if dropOurs(inner.Value.(*hujson.Array)); len(itemsOf(inner)) > 0 {
				continue
			}
		}
		dropItem(list, i)
		place = i
	}
	return place
}

// unmatched returns the tools that a matcher does not send to its hook.
func unmatched(matcher string, tools []string) []string {
	if matcher == "" || matcher == "*" {
		return nil
	}
	pattern, err := regexp.Compile("^(?:" + matcher + ")$")
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
		return slices.Contains(strings.Split(matcher, "|"), tool) || err == nil && pattern.MatchString(tool)
	})
}
