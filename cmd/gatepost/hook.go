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

	"github.com/gatepost-bot/gatepost/cmd/internal/hookcmd"
	"github.com/gatepost-bot/gatepost/internal/door/hook"
	"github.com/gatepost-bot/gatepost/internal/door/hook/install"
)

func hookCommand() *cobra.Command {
	command := hookcmd.New(exitWith)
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
		if small, err := exec.LookPath(filepath.Join(filepath.Dir(binary), "gatepost-hook")); err == nil {
			binary = small // it starts sooner
		}
		return setup.Install(cmd.Context(), binary, wait, cmd.OutOrStdout())
	})
	command.Flags().DurationVar(&wait, "wait", install.DefaultWait, "how long a call waits for a person before the model is told to call again")
	return command
}

// setupCommand is a command that changes one agent's settings.
func setupCommand(name string, run func(*cobra.Command, *install.Setup) error) *cobra.Command {
	command := &cobra.Command{
		Use:       name + " " + strings.Join(hookcmd.AgentNames(), "|"),
		ValidArgs: hookcmd.AgentNames(),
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
