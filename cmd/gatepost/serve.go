package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost"
	"github.com/gatepost-bot/gatepost/internal/config"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run the service",
		Long: `Run the service, as the environment, .env and gatepost.yaml describe it.

SIGHUP reads the API keys again, and puts gatepost.yaml in force on every replica.
SIGTERM finishes what is under way, and exits.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			log := config.Logger(cmd.ErrOrStderr())
			slog.SetDefault(log) // libraries log there
			return gatepost.Serve(cmd.Context(), gatepost.Options{Log: log, Reload: reload})
		},
	}
}
