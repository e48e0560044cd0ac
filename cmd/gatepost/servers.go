package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/ops/policycheck"
	"github.com/gatepost-bot/gatepost/internal/ops/serverlogin"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/server"
)

func serversLoginCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:  "login NAME",
		Args: cobra.ExactArgs(1),
		RunE: using(openStore, func(cmd *cobra.Command, args []string, db *store.Store) error {
			env, err := environ.LoadStoreEnv()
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

// offeredTools lists the servers' tools. It opens the store only if it needs a login from there.
func offeredTools(ctx context.Context, servers map[string]config.Server) (map[string][]string, error) {
	for name, settings := range servers {
		if settings.OAuth == nil {
			continue
		}
		db, err := openStore(ctx)
		if err != nil {
			return nil, fmt.Errorf("the server %q uses OAuth, and reading its login takes the service's environment: %w", name, err)
		}
		defer db.Close()
		return policycheck.Offered(ctx, servers, server.OAuthLogins(db))
	}
	return policycheck.Offered(ctx, servers, nil)
}
