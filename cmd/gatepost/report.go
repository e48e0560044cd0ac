package main

import "github.com/spf13/cobra"

func reportCommand() *cobra.Command { return commandGroup("report", "Show how approvals went, and suggest rules") }
