package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
)

func policyCommand() *cobra.Command {
	return commandGroup("policy", "Check a policy, see which rule a call meets, or try a new one",
		policyCheckCommand(), policyExplainCommand(), policyReplayCommand())
}

// loadPolicyFile reads path, or else the service's config, with load. It returns the path that it read.
func loadPolicyFile(path string, load func(string, func(string) (string, bool)) (*config.File, error)) (*config.File, string, error) {
	lookup, err := config.Environment()
	if err != nil {
		return nil, path, err
	}
	configured, _ := lookup("GATEPOST_CONFIG")
	path = cmp.Or(path, configured, config.DefaultPath)
	file, err := load(path, lookup)
	return file, path, err
}
