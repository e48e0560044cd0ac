package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/door/mcpgate"
)

func mcpCommand() *cobra.Command {
	var gateway mcpgate.Stdio
	command := &cobra.Command{
		Use:   "mcp [flags] -- CMD...",
		Short: "Gate a stdio MCP server",
		Long: `Start an MCP server, and relay its standard input and output. A tool call
reaches it only once the service at GATEPOST_URL has approved the call.

GATEPOST_API_KEY is the agent's secret, and GATEPOST_REQUESTER the person for
whom it acts. The server gets every variable but those that start with GATEPOST_.`,
		Example: "  gatepost mcp --server files -- npx -y @modelcontextprotocol/server-filesystem ./work",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the server's command after --, as in: gatepost mcp -- npx -y some-server")
			}
			if gateway.Wait < 0 {
				return errors.New("--wait cannot be negative; use 0s to answer pending at once")
			}
			var err error
			if gateway.Client, err = config.LoadClientWithDotenv(cmd.ErrOrStderr()); err != nil {
				return err
			}
			// A client that has gone must not kill us before a result is reported.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			gateway.Command, gateway.In, gateway.Out, gateway.Err = args, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			return gateway.Run(cmd.Context())
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&gateway.Server, "server", "", "the server's `name` for rules and on cards (default: the name that it gives itself)")
	flags.DurationVar(&gateway.Wait, "wait", mcpgate.DefaultWait, "how long a call waits for a decision before it is answered as pending")
	return command
}
