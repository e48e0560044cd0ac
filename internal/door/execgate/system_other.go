//go:build !unix

package execgate

import (
	"os"
	"time"
)

var passedOn = []os.Signal{os.Interrupt}

// fromTerminal is always true here, where the console interrupts all of its processes.
func fromTerminal(os.Signal) bool { return true }

// inputArrives cannot tell here, so every pipe counts as staying open.
func inputArrives(time.Time) bool { return false }
