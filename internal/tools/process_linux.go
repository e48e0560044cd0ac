package tools

import (
	"os"
	"os/exec"
	"syscall"
)

// dieWithParent has the kernel kill the server when Gatepost dies. Its own process
// group keeps a terminal's Ctrl-C from it while calls drain.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// killGroup ends whatever the server started and left behind.
func killGroup(server *os.Process) { _ = syscall.Kill(-server.Pid, syscall.SIGKILL) }
