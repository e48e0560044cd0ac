//go:build !linux

package tools

import (
	"os"
	"os/exec"
)

// dieWithParent has no help from the kernel here. A server learns of Gatepost's death
// from the end of its input, on which the protocol tells it to exit.
func dieWithParent(*exec.Cmd) {}

func killGroup(server *os.Process) { _ = server.Kill() }
