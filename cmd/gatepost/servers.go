package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/ops/serverlogin"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

func serversLoginCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:  "login NAME",
		Args: cobra.ExactArgs(1),
		RunE: using(openStore, func(cmd *cobra.Command, args []string, db *store.Store) error {
			env, err := config.LoadStoreEnv()
			if err != nil {
				return err
			}
			file, err := config.LoadCurrent(env.ConfigPath)
			if err != nil {
				return err
			}
			login := serverlogin.Login{Store: db, Config: file, Port: port, In: cmd.InOrStdin(), Out: cmd.OutOrStdout()}
			if err := login.Run(cmd.Context(), args[0]); err != nil {
				return fmt.Errorf("cannot log in to %q: %w", args[0], err)
			}
			return nil
		}),
	}
	cmd.Flags().Uint16Var(&port, "port", serverlogin.DefaultPort, "the `PORT` on this machine to which the browser comes back")
	return cmd
}
