package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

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
	return (&parser{name: "the config in force", lookup: lookup, given: &s, offline: true}).parse(s.Text)
}

// variable returns a variable's value, or "" if it has none, and notes it in the file's source.
func (p *parser) variable(name string, secret bool) (setting string, err error) {
	if p.given != nil && !secret {
		setting = p.given.Variables[name]
	} else {
		setting, err = Secret(p.lookup, name)
	}
	switch {
	case setting != "" && secret:
		p.source.Secrets[name] = true
	case setting != "":
		p.source.Variables[name] = setting
	case err == nil && secret && p.given != nil && p.given.Secrets[name]:
		err = fmt.Errorf("${%s} is set where the config was loaded, but not here; set it, and restart this replica", name) // no fallback stands in for it
	}
	return setting, err
}
