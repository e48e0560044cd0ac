package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Role is the account that a process's CPU time goes to.
type Role string

// The roles. The benchmark's own process, with its stand-ins, is a Driver.
const (
	Service Role = "service"
	Store   Role = "Redis server"
	Driver  Role = "driver"
)

// Process is a program that a rig started.
type Process struct {
	pid  int
	role Role
	name string
	log  string
}

// Start runs a command in the rig's folder. It inherits PATH and the Go runtime's settings, and nothing else.
func (r *Rig) Start(role Role, command *exec.Cmd) (*Process, error) {
	log, err := os.CreateTemp(r.Dir, "log-")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Dir, command.Stderr = r.Dir, log
	if command.Stdout == nil {
		command.Stdout = log
	}
	command.Env = append(command.Env, "HOME="+r.Dir)
	for _, name := range []string{"PATH", "GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"} {
		if value, ok := os.LookupEnv(name); ok {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{pid: command.Process.Pid, role: role, name: filepath.Base(command.Path), log: log.Name()}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // the state says it all
		r.abort(fmt.Errorf("%s ended (%s)", p.name, command.ProcessState))
	}()
	r.processes = append(r.processes, p)
	r.Cleanup(func() {
		_ = command.Process.Kill()
		<-exited
	})
	return p, nil
}

func (p *Process) lastWords() []byte {
	log, _ := os.ReadFile(p.log)
	return bytes.TrimSpace(log[max(0, len(log)-800):])
}

// cpuTime is the user and system time of a process, and of the children that it has waited for.
func cpuTime(pid int) (time.Duration, error) {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	var total time.Duration
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	for _, field := range afterName[11:15] {
		ticks, err := strconv.Atoi(field)
		if err != nil {
			return 0, err
		}
		total += time.Duration(ticks) * tick
	}
	return total, nil
}

// Memory is what a process has resident, in MiB.
type Memory struct {
	// Resident is VmRSS, which counts the binary's own pages. Anonymous is RssAnon, which does not.
	Resident, Anonymous float64
	// Peak is VmHWM, the most that Resident has been.
	Peak float64
}

// Memory reads the process's memory.
func (p *Process) Memory() (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	kib := numbers(strings.ReplaceAll(string(status), " kB", ""))
	return Memory{Resident: kib["VmRSS"] / 1024, Anonymous: kib["RssAnon"] / 1024, Peak: kib["VmHWM"] / 1024}, err
}

// RunForPeak runs a command, and returns the last Peak that it read. The kernel's own
// count at the exit is no use, since it starts from what the parent had resident.
func RunForPeak(command *exec.Cmd) (peak float64, err error) {
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended, process := make(chan error, 1), Process{pid: command.Process.Pid}
	go func() { ended <- command.Wait() }()
	for {
		memory, _ := process.Memory() // which is empty once it has exited
		peak = max(peak, memory.Peak)
		select {
		case err := <-ended:
			return peak, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// numbers reads the lines "NAME: NUMBER" of a text.
func numbers(text string) map[string]float64 {
	found := map[string]float64{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, ":")
		if number, err := strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil {
			found[name] = number
		}
	}
	return found
}
