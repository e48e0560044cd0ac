// Package hookcmd is the command "hook AGENT", which gatepost and gatepost-hook share.
package hookcmd

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
)

// AgentNames are the values of AGENT.
func AgentNames() []string {
	return lists.Map(hook.Agents, func(agent *hook.Agent) string { return agent.Name })
}

// New returns the command, which ends through exitWith. It takes the agent as an argument. As
// a subcommand, a misspelling of it would print help and exit with 0, which lets the tool run.
func New(exitWith func(status int) error) *cobra.Command {
	var wait time.Duration
	block := func(cmd *cobra.Command, err error) error {
		return exitWith(hook.Block(err, cmd.OutOrStdout(), cmd.ErrOrStderr()))
	}
	command := &cobra.Command{
		Use:       "hook AGENT",
		ValidArgs: AgentNames(),
		Args:      cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent := hook.FindAgent(strings.Join(args, " "))
			switch {
			case agent == nil:
				return block(cmd, errors.New("the hook's command must be `gatepost hook AGENT`, with one of "+strings.Join(AgentNames(), ", ")))
			case wait < 0:
				return block(cmd, errors.New("--wait is negative; give a duration such as 50s"))
			case !cmd.Flags().Changed("wait"):
				wait = agent.DefaultWait
			}
			return exitWith(hook.Run(cmd.Context(), hook.Options{
				Agent: agent, Wait: wait, Lookup: os.LookupEnv, Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(),
			}))
		},
	}
	command.SetFlagErrorFunc(block)
	command.Flags().DurationVar(&wait, "wait", 0, "how long to wait for a person; keep it 10s or more below the hook's timeout (default 50s, or 20s for copilot)")
	return command
}
