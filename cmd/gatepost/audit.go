package main

import "github.com/spf13/cobra"

func auditCommand() *cobra.Command {
	return commandGroup("audit", "Export or verify the audit record", auditExportCommand(), auditVerifyCommand())
}
