package config

import (
	"errors"
	"slices"
	"strings"
)

// LoadStoreEnv is LoadEnv for a command that works on the store alone, so that
// an auditor needs no Slack credentials or API keys.
func LoadStoreEnv() (Env, error) {
	env, err := LoadEnv()
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return env, err
	}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
		return slices.ContainsFunc([]string{"SLACK_", "API_KEYS", "METRICS_"}, func(name string) bool { return strings.HasPrefix(p.Message, "GATEPOST_"+name) })
	})
	if len(problems) == 0 {
		return env, nil
	}
	return env, problems
}
