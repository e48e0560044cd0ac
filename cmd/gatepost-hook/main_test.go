package main

import (
	"os/exec"
	"strings"
	"testing"
)

// These take more than half of the hook's time to initialise.
func TestTheHookLinksNoLibraryThatIsSlowToStart(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, library := range []string{"cel-go", "protobuf", "jsonschema", "sqlite"} {
		if strings.Contains(string(linked), library) {
			t.Errorf("it links %s", library)
		}
	}
}
