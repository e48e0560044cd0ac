package main

import "github.com/spf13/cobra"

func requestsCommand() *cobra.Command { return commandGroup("requests", "List, show or cancel requests") }
