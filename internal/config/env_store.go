package config

import (
	"errors"
	"slices"
	"strings"
)

// LoadStoreEnv is LoadEnv for a command that works on the store alone, so that
// an auditor needs no Slack credentials or API keys, and a guessable key still opens what it sealed.
func LoadStoreEnv() (Env, error) {
	env, err := LoadEnv()
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return env, err
	}
	serviceOnly := []string{"GATEPOST_SLACK_", "GATEPOST_API_KEYS", "GATEPOST_METRICS_", "GATEPOST_ENCRYPTION_KEYS " + noRandomKey}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
		return slices.ContainsFunc(serviceOnly, func(start string) bool { return strings.HasPrefix(p.Message, start) })
	})
	if len(problems) == 0 {
		return env, nil
	}
	return env, problems
}
