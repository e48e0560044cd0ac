// Package config reads gatepost.yaml and the environment.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config/check"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

// File is a valid gatepost.yaml, with defaults applied, groups expanded and
// ${VARIABLES} filled in.
type File struct {
	// OwnCalls are the calls that rules have Gatepost make itself.
	OwnCalls []OwnCall

	Policy    *policy.Policy
	Rules     []policy.Rule // the policy's rules, in order
	Admins    []policy.Member
	Retention Retention
	Digest    *Digest // nil: no digest
	Report    *Digest // nil: no summary of the report
	Servers   map[string]Server
	Agents    map[string]Agent
	// PendingPerAgent bounds the requests of one agent that wait for a person.
	PendingPerAgent int
	// Hash is the hex SHA-256 of the file as it was read.
	Hash string
	// Source is what the file was read from.
	Source Source
	// Warnings are findings that do not stop the service, each with its file and line.
	Warnings []string
}

// Digest is when and where a recurring message is posted.
type Digest struct {
	Schedule cron.Schedule // already in the team's time zone
	Channel  string
}

// Channels lists where cards, the digest and the summary are posted: each once, that of the defaults first.
func (f *File) Channels() []string {
	channels := []string{f.Policy.Default().Channel}
	for _, gate := range f.Policy.Gates() {
		channels = append(channels, gate.Channel)
	}
	for _, post := range []*Digest{f.Digest, f.Report} {
		if post != nil {
			channels = append(channels, post.Channel)
		}
	}
	return slices.DeleteFunc(lists.Distinct(channels), func(channel string) bool { return channel == policy.ToApprovers })
}

const defaultPendingPerAgent = 10_000

var (
	fileKeys  = []string{"groups", "defaults", "rules", "programs", "budgets", "servers", "agents", "aliases", "admins", "limits", "retention", "digest", "report"}
	limitKeys = []string{"pending_per_agent"}
)

// Load reads the config file at path. See Parse.
func Load(path string, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: path, lookup: lookup}).load()
}

// LoadCurrent is Load with the variables as they are now. If .env cannot be
// read, which LoadEnv reports, the file's own problems still show.
func LoadCurrent(path string) (*File, error) {
	lookup, err := environ.Environment()
	if err == nil {
		return Load(path, lookup)
	}
	if _, problems := Inspect(path, os.LookupEnv); problems != nil {
		return nil, problems
	}
	return nil, err
}

// Inspect is Load for commands that only look at the policy: a variable that a
// server or a model needs may be unset, and then stays as it was written.
func Inspect(path string, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: path, lookup: lookup, inspecting: true}).load()
}

// Parse reads a config, filling in each ${VARIABLE} from lookup, which may be
// nil. What is wrong with it comes back as Problems, under name.
func Parse(name string, data []byte, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: name, lookup: lookup}).parse(data)
}

// parser reads on after a problem, so that one run reports them all.
type parser struct {
	name   string
	lookup func(string) (string, bool)
	// inspecting lets a secret variable be unset.
	inspecting bool
	given      *Source // what another process loaded, or nil

	source   Source
	lines    []string
	groups   map[string][]policy.Member
	budgets  []policy.Budget
	ownCalls []ownCall
	problems check.Problems
	warnings check.Problems
}

func (p *parser) load() (*File, error) {
	data, err := os.ReadFile(p.name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; write one with `gatepost init`, or point GATEPOST_CONFIG at yours", err)
	} else if err != nil {
		return nil, err
	}
	return p.parse(data)
}

func (p *parser) parse(data []byte) (*File, error) {
	p.source = Source{Text: data, Variables: map[string]string{}, Secrets: map[string]bool{}}
	root := p.document(data)
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	top := root.fields(fileKeys)
	if len(top.entries) == 0 && len(p.problems) > 0 {
		return nil, p.problems.Sorted()
	}
	digest := sha256.Sum256(data)
	file := &File{Hash: hex.EncodeToString(digest[:])}

	p.readGroups(top.section("groups"))
	defaults := readDefaults(top.need("defaults", "add it, with a channel and approvers"))
	p.readBudgets(top.section("budgets"))
	file.Rules = readRules(top.section("rules"), defaults)
	warnOfUnusedBudgets(top.section("budgets"), file.Rules)
	programs := readPrograms(top.section("programs"))
	file.Servers = readServers(top.section("servers"))
	file.Agents = readAgents(top.section("agents"), file.Servers)
	aliases := readAliases(top.section("aliases"))
	file.Admins = top.section("admins").members()
	file.PendingPerAgent = top.section("limits").fields(limitKeys).get("pending_per_agent").count(defaultPendingPerAgent)
	file.Retention = readRetention(top.section("retention"))
	file.Digest = readDigest(top.section("digest"), defaults.Channel)
	file.Report = readDigest(top.section("report"), defaults.Channel)
	if len(p.problems) > 0 {
		return nil, p.problems.Sorted()
	}

	file.Source = p.source
	var err error
	options := policy.Options{Unattended: file.unattended(), Programs: programs, Budgets: p.budgets, Groups: p.groups, Aliases: aliases, Logins: file.logins()}
	if file.Policy, err = policy.New(file.Rules, defaults, options); err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	if p.checkOwnCalls(file); len(p.problems) > 0 {
		return nil, p.problems.Sorted()
	}
	file.Warnings = lists.Map(p.warnings.Sorted(), check.Problem.String)
	return file, nil
}

// Source is all that another replica needs to arrive at the same rules and people.
type Source struct {
	Text []byte `json:"text"`
	// Variables holds the value of each ${VARIABLE} outside the settings of servers, models and webhooks.
	Variables map[string]string `json:"variables,omitempty"`
	// Secrets names the variables that were set within those. Each replica has its own values for them.
	Secrets map[string]bool `json:"secrets,omitempty"`
}

// ID is the same for two sources that give the same rules and people.
func (s Source) ID() string {
	data, _ := json.Marshal(Source{Text: s.Text, Variables: s.Variables}) // it holds only text
	digest := sha256.Sum256(data)
	return hex.EncodeToString(digest[:])
}

// Parse reads a config that another process loaded. Only its secrets come from lookup.
func (s Source) Parse(lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: "the config in force", lookup: lookup, given: &s}).parse(s.Text)
}

// Inspect is Parse where a secret may be unset, and then stays as it was written.
func (s Source) Inspect(lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: "the config in force", lookup: lookup, given: &s, inspecting: true}).parse(s.Text)
}

// variable returns a variable's value, or "" if it has none, and notes it in the file's source.
func (p *parser) variable(name string, secret bool) (setting string, err error) {
	if p.given != nil && !secret {
		setting = p.given.Variables[name]
	} else {
		setting, err = environ.ReadSecret(p.lookup, name)
	}
	switch {
	case setting != "" && secret:
		p.source.Secrets[name] = true
	case setting != "":
		p.source.Variables[name] = setting
	case err == nil && secret && p.given != nil && p.given.Secrets[name]:
		err = fmt.Errorf("${%s} is set where the config was loaded, but not here; set it, and restart this replica", name) // an error, so that no fallback is used
	}
	return setting, err
}

// document parses the file's one YAML document.
func (p *parser) document(data []byte) value {
	root := value{parser: p, line: 1}
	if p.lines, p.problems = check.TextLines(p.name, data); p.problems != nil {
		return root
	}
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(p.lines, "\n")))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root.absent() {
				root.fail("the file is empty; it needs at least `defaults`, with a channel and approvers")
			}
			return root
		case err != nil:
			p.syntaxProblem(err)
			return root
		case document.Content[0].ShortTag() == "!!null":
		case root.absent():
			root = root.child("", document.Content[0])
		default:
			root.child("", &document).fail("a second YAML document starts here; remove the `---`")
			return root
		}
	}
}

var (
	yamlError = lazy.Regexp(`^yaml: (?:line (\d+): )?(.*)`)
	// syntaxHints pair what a line looks like with what its author probably meant.
	syntaxHints = []struct {
		line *lazy.Pattern
		hint string
	}{
		{lazy.Regexp(`^ *\t`), "indent with spaces, not tabs"},
		{lazy.Regexp(`\x{a0}`), "use plain spaces; this line has a non-breaking one"},
		{lazy.Regexp("^```"), "remove the Markdown fence"},
		{lazy.Regexp(`^[ -]*(when|title): +["'!{]|^[ -]*(when|title): .*: `), "put the whole value in single quotes, or on the next line after >-"},
		{lazy.Regexp(`[\[,:-] *\*`), `put a pattern that starts with * in quotes, like "*_file"`},
		{lazy.Regexp(`[\[{][^"']*(\$\{|#|@)|[:-] +@`), "put a value that holds ${, # or @ in quotes"},
	}
)

func (p *parser) syntaxProblem(err error) {
	line, message := 1, "it cannot be parsed"
	if found := yamlError.FindStringSubmatch(err.Error()); found != nil {
		line, _ = strconv.Atoi(found[1])
		message = found[2]
	}
	if anchor, ok := strings.CutPrefix(message, "unknown anchor '"); ok {
		// The library gives no line for this, and the name may be part of a secret.
		anchor, _, _ = strings.Cut(anchor, "'")
		line = 1 + slices.IndexFunc(p.lines, func(text string) bool { return strings.Contains(text, "*"+anchor) })
		message = "a value starts with * but names no anchor"
	}
	line = min(max(line, 1), len(p.lines))
	if line > 1 && strings.Contains(p.lines[line-2], "\u00a0") {
		line-- // it hides a colon, which the library misses only on the next line
	}
	hint := "check the indentation, brackets and quotes from this line on"
	// The library may name the line before the fault.
	for _, known := range syntaxHints {
		if i := slices.IndexFunc(p.lines[line-1:min(line+1, len(p.lines))], known.line.MatchString); i >= 0 {
			line, hint = line+i, known.hint
			break
		}
	}
	value{parser: p, line: line}.fail("not valid YAML (%s); %s", message, hint)
}
