package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
	"github.com/gatepost-bot/gatepost/internal/door/hook/install"
)

func agentNames() []string {
	return lists.Map(hook.Agents, func(agent *hook.Agent) string { return agent.Name })
}

// hookCommand takes the agent as an argument. As a subcommand, a misspelling
// of it would print help and exit with 0, which lets the tool run.
func hookCommand() *cobra.Command {
	var wait time.Duration
	block := func(cmd *cobra.Command, err error) error {
		return exitWith(hook.Block(err, cmd.OutOrStdout(), cmd.ErrOrStderr()))
	}
	command := &cobra.Command{
		Use:       "hook AGENT",
		ValidArgs: agentNames(),
		Args:      cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent := hook.FindAgent(strings.Join(args, " "))
			switch {
			case agent == nil:
				return block(cmd, errors.New("the hook's command must be `gatepost hook AGENT`, with one of "+strings.Join(agentNames(), ", ")))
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
	command.AddCommand(hookInstallCommand(), setupCommand("uninstall", func(cmd *cobra.Command, setup *install.Setup) error {
		return setup.Uninstall(cmd.Context(), cmd.OutOrStdout())
	}))
	return command
}

func hookInstallCommand() *cobra.Command {
	var wait time.Duration
	command := setupCommand("install", func(cmd *cobra.Command, setup *install.Setup) error {
		if wait < 0 || wait > 24*time.Hour {
			return errors.New("--wait must be from 0s to 24h")
		}
		// The path by which we were started outlasts an upgrade, where the target of its link may not.
		binary, err := exec.LookPath(os.Args[0])
		if err == nil {
			binary, err = filepath.Abs(binary)
		}
		if err != nil {
			return fmt.Errorf("cannot tell where gatepost is; run it by its full path: %w", err)
		}
		return setup.Install(cmd.Context(), binary, wait, cmd.OutOrStdout())
	})
	command.Flags().DurationVar(&wait, "wait", install.DefaultWait, "how long a call waits for a person before the model is told to call again")
	return command
}

// setupCommand is a command that changes one agent's settings.
func setupCommand(name string, run func(*cobra.Command, *install.Setup) error) *cobra.Command {
	command := &cobra.Command{
		Use:       name + " " + strings.Join(agentNames(), "|"),
		ValidArgs: agentNames(),
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			setup, err := install.For(hook.FindAgent(args[0]), os.LookupEnv)
			if err != nil {
				return err
			}
			return run(cmd, setup)
		},
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return err }) // a person runs this, and no agent
	return command
}
