package main

import (
	"context"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/gatepost-bot/gatepost/internal/config/environ"
	"github.com/gatepost-bot/gatepost/internal/door/citoken"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// replyTime ends the retries of a service that is down.
const replyTime = 30 * time.Second

func replyCommand() *cobra.Command {
	return &cobra.Command{
		Use:  "reply ID TEXT",
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := environ.LoadClientWithDotenv(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			client, err := gatepost.New(gatepost.Options{
				URL: settings.URL, APIKey: settings.APIKey, HTTPClient: &http.Client{Transport: citoken.Transport(settings, http.DefaultTransport)},
			})
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), replyTime)
			defer cancel()
			if _, err = client.Reply(ctx, args[0], args[1]); err == nil {
				cmd.PrintErrln("Your answer goes under the card of", args[0])
			}
			return err
		},
	}
}
