package main

import "github.com/spf13/cobra"

func keysCommand() *cobra.Command { return commandGroup("keys", "Rotate the encryption key") }
