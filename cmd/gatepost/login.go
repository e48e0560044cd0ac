package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/door/login"
)

func loginCommand() *cobra.Command {
	var agent string
	command := &cobra.Command{
		Use:  "login [URL]",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options := loginOptions(cmd, args)
			options.Agent = agent
			if options.Machine, err = os.Hostname(); err != nil {
				return fmt.Errorf("cannot tell this machine's name: %w", err)
			}
			return login.Login(cmd.Context(), options)
		},
	}
	command.Flags().StringVar(&agent, "agent", "", "the agent that is to act for you, where several have users")
	return command
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "logout [URL]",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return login.Logout(cmd.Context(), loginOptions(cmd, args))
		},
	}
}

func loginOptions(cmd *cobra.Command, args []string) login.Options {
	options := login.Options{Lookup: os.LookupEnv, Out: cmd.OutOrStdout()}
	if len(args) > 0 {
		options.URL = args[0]
	}
	return options
}
