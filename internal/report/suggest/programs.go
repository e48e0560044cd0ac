package suggest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/policy/shell"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/report/history"
)

const (
	maxPrograms     = 2000
	maxProgramWords = 3
)

// plainWord is a program's name or path, or a subcommand. It needs no quotes, and is no flag.
var plainWord = lazy.Regexp(`^[A-Za-z./][\w./:-]{0,39}$`)

// program is the evidence for one entry under `programs`.
type program struct {
	tally
	// added is today's policy with the entry, which tells which calls it would let run.
	added *policy.Policy
}

// addPrograms counts a call for each entry that would cover one of its unknown commands.
func (ev *Evidence) addPrograms(e history.Entry, call policy.Call, today policy.Gate) {
	objected := e.Objection() != ""
	if !objected && (!needsOneVote(today) || today.Risk == policy.HighStakes || today.Causes == nil) {
		return
	}
	for _, entry := range entriesIn(call.Args, slices.Concat(today.Redact, e.Gate.Redact), objected) {
		p := ev.programs[entry]
		if p == nil {
			if len(ev.programs) == maxPrograms {
				continue // an entry is followed from its first call or not at all, so no objection is missed
			}
			p = &program{added: ev.withProgram(entry)}
			ev.programs[entry] = p
		}
		if p.ruledOut = p.ruledOut || objected; !p.ruledOut && p.added != nil && p.added.Match(call).Action.RunsAtOnce() {
			p.count(e, today)
		}
	}
}

// withProgram gives nil after an error, so that the entry gets no suggestion.
func (ev *Evidence) withProgram(entry string) *policy.Policy {
	options := ev.today.Policy.Options()
	options.Programs = maps.Collect(maps.All(options.Programs))
	options.Programs[shell.Local] = append(slices.Clip(options.Programs[shell.Local]), strings.Fields(entry))
	p, _ := policy.New(ev.today.Rules, ev.today.Policy.Default(), options)
	return p
}

// entriesIn lists the first words, in each length, of the unknown commands in a call's argument "command".
// Those of a command that a card would mask in part are listed only to be ruled out.
func entriesIn(args json.RawMessage, redact []string, evenMasked bool) (entries []string) {
	var line string
	for _, field := range jsonarg.Fields(args) {
		if field.Name == "command" && (evenMasked || !mask.Argument(field.Name, field.Value, redact).Hides()) {
			_ = json.Unmarshal(field.Value, &line) // anything but text holds no command
		}
	}
	for _, command := range shell.Judge(line, shell.Setting{}).Commands {
		words := command.Words[:min(len(command.Words), maxProgramWords)]
		if i := slices.IndexFunc(words, func(word string) bool { return !plainWord.MatchString(word) }); i >= 0 {
			words = words[:i]
		}
		for n := range words {
			// An entry replaces what the catalogue says, so it must not cover what that knows, as "git" would.
			entry := strings.Join(words[:n+1], " ")
			if (n > 0 || !shell.Knows(words[0])) && isUnknown(entry) && !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

func isUnknown(command string) bool {
	effects := shell.Judge(command, shell.Setting{Dir: "/project", Project: "/project"}).Effects()
	return slices.Contains(effects, shell.Unknown) && !slices.ContainsFunc(effects, func(effect shell.Effect) bool {
		return effect == shell.Publish || effect == shell.Destroy || effect == shell.Secret
	})
}

// Programs suggests entries for `programs`, where people always approve a command that asks only because it is unknown.
func (ev *Evidence) Programs() (suggestions []Suggestion) {
	var entries []string
	for _, entry := range slices.Sorted(maps.Keys(ev.programs)) {
		if p := ev.programs[entry]; !p.ruledOut && p.approved >= Needed {
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		// The entry with the most words that the evidence supports allows the least.
		if slices.ContainsFunc(entries, func(longer string) bool { return strings.HasPrefix(longer, entry+" ") }) {
			continue
		}
		t := ev.programs[entry].tally
		s := newSuggestion(kind{tool: entry}, policy.Rule{}, &t)
		s.Heading = "Count " + entry + " as local"
		s.Evidence = fmt.Sprintf("%s of %[1]s commands that asked only because of `%s` were approved unchanged; the rate of refusal is under %s at 95%% confidence.",
			figures.Number(s.Approved), entry, percentAbove(s.RefusalBound))
		s.Effect = strings.Replace(s.Effect, "rule", "entry", 1)
		s.Where = "Add it under `programs` only if the command changes nothing but the project, whatever words follow these."
		s.YAML = fmt.Sprintf("programs:\n  local: [%q]\n", entry)
		suggestions = append(suggestions, s)
	}
	slices.SortStableFunc(suggestions, func(a, b Suggestion) int { return b.FewerCards - a.FewerCards })
	return suggestions
}
