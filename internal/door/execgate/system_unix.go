//go:build unix

package execgate

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var passedOn = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// fromTerminal reports whether a signal was typed, and so has reached the command
// already. Many tools take a second interrupt as the order to stop uncleanly.
func fromTerminal(arrived os.Signal) bool {
	if arrived != syscall.SIGINT && arrived != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}

// inputArrives reports whether standard input has more, or ends, before the deadline.
func inputArrives(deadline time.Time) bool { return poll(unix.POLLIN, deadline) }

func poll(events int16, deadline time.Time) bool {
	for time.Now().Before(deadline) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: 0, Events: events}}, int(time.Until(deadline).Abs().Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
	return false
}
