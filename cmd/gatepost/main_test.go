package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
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

func TestEveryLazyPatternCompiles(t *testing.T) {
	if lazy.CompileAll() == 0 {
		t.Error("no pattern was checked")
	}
}

func TestBadArgumentsAreExplained(t *testing.T) {
	for typed, want := range map[string]string{
		"database backup":       "Usage: gatepost database backup FILE",
		"policy replay a b":     "Usage: gatepost policy replay FILE",
		"erase ada@example.com": "Usage: gatepost erase --find TEXT",
		"erase":                 "--find needs the text to look for",
	} {
		root := rootCommand()
		root.SetArgs(strings.Fields(typed))
		if err := root.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", typed, err)
		}
	}
}
