package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

const defaultPendingPerAgent = 10_000

var (
	fileKeys  = []string{"groups", "defaults", "rules", "servers", "agents", "admins", "limits", "retention", "digest", "report"}
	limitKeys = []string{"pending_per_agent"}
)

// Load reads the config file at path. See Parse.
func Load(path string, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: path, lookup: lookup}).load()
}

// Inspect is Load for commands that only look at the policy: a variable that a
// server or a model needs may be unset, and then stays as it was written.
func Inspect(path string, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: path, lookup: lookup, offline: true}).load()
}

// Parse reads a config, filling in each ${VARIABLE} from lookup, which may be
// nil. What is wrong with it comes back as Problems, under name.
func Parse(name string, data []byte, lookup func(string) (string, bool)) (*File, error) {
	return (&parser{name: name, lookup: lookup}).parse(data)
}

// parser reads on after a problem, so that one run reports them all.
type parser struct {
	name    string
	lookup  func(string) (string, bool)
	offline bool
	given   *Source // nil for a file of this process's own

	source   Source
	lines    []string
	groups   map[string][]policy.Member
	ownCalls []ownCall
	problems Problems
	warnings Problems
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
		return nil, p.problems.sorted()
	}
	digest := sha256.Sum256(data)
	file := &File{Hash: hex.EncodeToString(digest[:])}

	p.readGroups(top.section("groups"))
	defaults := readDefaults(top.need("defaults", "add it, with a channel and approvers"))
	file.Rules = readRules(top.section("rules"), defaults)
	file.Servers = readServers(top.section("servers"))
	file.Agents = readAgents(top.section("agents"), file.Servers)
	file.Admins = top.section("admins").members()
	file.Limits.PendingPerAgent = top.section("limits").fields(limitKeys).get("pending_per_agent").count(defaultPendingPerAgent)
	file.Retention = readRetention(top.section("retention"))
	file.Digest = readDigest(top.section("digest"), defaults.Channel)
	file.Report = readDigest(top.section("report"), defaults.Channel)
	if len(p.problems) > 0 {
		return nil, p.problems.sorted()
	}

	file.Source = p.source
	rules := make([]policy.Rule, len(file.Rules))
	for i, rule := range file.Rules {
		rules[i] = rule.Rule
	}
	var err error
	if file.Policy, err = policy.New(rules, defaults, file.unattended()...); err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	if p.checkOwnCalls(file); len(p.problems) > 0 {
		return nil, p.problems.sorted()
	}
	for _, warning := range p.warnings.sorted() {
		file.Warnings = append(file.Warnings, warning.String())
	}
	return file, nil
}
