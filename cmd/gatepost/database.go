package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/terminal"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/server"
)

func databaseBackupCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "backup FILE",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			env, err := environ.LoadStoreEnv()
			if err != nil {
				return err
			}
			address := cmp.Or(env.DatabaseURL, server.UnnamedDatabase)
			switch file := args[0]; {
			case file == "-" && terminal.Is(cmd.OutOrStdout()):
				return errors.New("a backup is not text; redirect it to a file, or name one")
			case file == "-":
				err = connect.StreamBackup(cmd.Context(), address, cmd.OutOrStdout())
			default:
				if err = connect.Backup(cmd.Context(), address, file); err == nil {
					fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s\n", file)
				}
			}
			if errors.Is(err, connect.ErrNotSQLite) {
				return fmt.Errorf("%w; back PostgreSQL up with pg_dump, or with your provider's snapshots", err)
			}
			return err
		},
	}
}

func databaseCopyCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "copy URL",
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if scheme, _, _ := strings.Cut(args[0], "://"); scheme != "postgres" && scheme != "postgresql" {
				return errors.New("the copy goes to PostgreSQL; write its address like postgres://USER@HOST:5432/DATABASE")
			}
			env, err := environ.LoadStoreEnv()
			if err == nil {
				err = checkReadyToCopy(cmd.Context(), env)
			}
			if err != nil {
				return err
			}
			rows, err := connect.CopyToPostgres(cmd.Context(), cmp.Or(env.DatabaseURL, server.UnnamedDatabase), args[0])
			if errors.Is(err, connect.ErrNotSQLite) {
				return fmt.Errorf("%w; move one PostgreSQL to another with pg_dump", err)
			} else if err != nil {
				return incomplete(err, "The copy is not complete, so keep GATEPOST_DATABASE_URL as it is.")
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Copied %s. Set GATEPOST_DATABASE_URL to that address on every host, and start Gatepost.\n"+
				"The file is refused from now on, and you can remove it.\n", figures.Count(int(rows), "row"))
			return nil
		},
	}
}

// checkReadyToCopy makes sure that the database is the installation's own, and that no replica still writes to it.
func checkReadyToCopy(ctx context.Context, env environ.Env) error {
	db, err := server.OpenStore(ctx, env)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, named := db.Database(); !named {
		return errors.New("no database is named, so Redis still has everything and there is nothing to copy; " +
			"set GATEPOST_DATABASE_URL to that address, and restart the replicas in turn")
	}
	// A Redis that withholds PUBSUB cannot tell. If a replica then goes on with the file, the copy is found to be behind.
	if peers, _ := db.Peers(ctx); len(peers) > 0 {
		return errors.New("another Gatepost process is connected, and the copy would lack what it writes; stop every replica, and run this again")
	}
	return nil
}
