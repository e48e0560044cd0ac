package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

func TestHelpAndCommandsMatch(t *testing.T) {
	var help map[string]helpText
	decoder := yaml.NewDecoder(strings.NewReader(string(helpYAML)))
	decoder.KnownFields(true)
	if err := decoder.Decode(&help); err != nil {
		t.Fatal(err)
	}
	commands := []*cobra.Command{rootCommand()}
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		if cmd.Short == "" {
			t.Errorf("help.yaml does not describe %q", cmd.CommandPath())
		}
		delete(help, cmd.CommandPath())
		commands = append(commands, cmd.Commands()...)
	}
	for path := range help {
		t.Errorf("help.yaml describes %q, which is no command", path)
	}
}
