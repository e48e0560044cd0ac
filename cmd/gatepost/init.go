package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/ops/scaffold"
)

const nextSteps = `
Next:
  1. Create the Slack app with the link below, and install it in your workspace.
  2. Copy two tokens into .env:
       GATEPOST_SLACK_BOT_TOKEN  OAuth & Permissions > Bot User OAuth Token
       GATEPOST_SLACK_APP_TOKEN  Basic Information > App-Level Tokens, with connections:write
  3. In gatepost.yaml, set your email and channel. In that channel: /invite @Gatepost
  4. Start Redis: redis-server --bind 127.0.0.1 --appendonly yes --appendfsync always
  5. Run gatepost doctor, then gatepost serve.

%s
`

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write gatepost.yaml and .env, and print the link that creates the Slack app",
		Long:  "Writes gatepost.yaml, and .env with fresh keys, in the working directory. A file that exists is left as it is.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, err := scaffold.SlackAppLink()
			if err != nil {
				return err
			}
			files, err := scaffold.Write(".")
			for _, file := range files {
				if file.Created {
					fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s\n", file.Name)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "Kept %s as it was; docs/configuration.md lists what it needs\n", file.Name)
				}
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), nextSteps, link)
			return err
		},
	}
}
