package main

import (
	_ "embed"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/demo"
	"github.com/gatepost-bot/gatepost/internal/ops/scaffold"
)

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "serve",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reload := make(chan os.Signal, 1)
			signal.Notify(reload, syscall.SIGHUP)
			log := environ.Logger(cmd.ErrOrStderr())
			slog.SetDefault(log) // libraries log there
			return gatepost.Serve(cmd.Context(), gatepost.Options{Log: log, Reload: reload})
		},
	}
}

func demoCommand() *cobra.Command {
	var options demo.Options
	command := &cobra.Command{
		Use:  "demo",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Out = cmd.OutOrStdout()
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
			return demo.Run(cmd.Context(), options)
		},
	}
	command.Flags().StringVar(&options.Listen, "listen", "", "a loopback `ADDR` (default 127.0.0.1:8080, or the next free port)")
	command.Flags().StringVar(&options.ConfigPath, "config", "", "your own gatepost.yaml, as a `FILE`")
	return command
}

//go:embed after-init.txt
var afterInit string

func initCommand() *cobra.Command {
	var preset string
	cmd := &cobra.Command{
		Use:  "init",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, err := scaffold.SlackAppLink()
			if err != nil {
				return err
			}
			files, err := scaffold.Write(".", preset)
			for _, file := range files {
				switch {
				case file.Created:
					fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s\n", file.Name)
				case preset != "" && file.Name == environ.DefaultPath:
					fmt.Fprintf(cmd.OutOrStdout(), "Kept %s as it was, without the preset; run this in an empty folder, and copy its rules\n", file.Name)
				default:
					fmt.Fprintf(cmd.OutOrStdout(), "Kept %s as it was; docs/reference/configuration.md lists what it needs\n", file.Name)
				}
			}
			if err != nil {
				return err
			}
			if added, err := scaffold.Ignore("."); err != nil {
				return err
			} else if len(added) > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "Added to .gitignore: %s\n", strings.Join(added, ", "))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n%s\n", afterInit, link)
			return err
		},
	}
	cmd.Flags().StringVar(&preset, "preset", "", "start from the policy of this `NAME`: coding, for a coding agent's commands and edits")
	return cmd
}
