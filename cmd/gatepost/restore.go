package main

import "github.com/spf13/cobra"

func restoreCommand() *cobra.Command { return commandGroup("restore", "Make a restored backup safe to serve") }
