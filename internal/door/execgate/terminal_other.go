//go:build !unix

package execgate

import "os"

var passedOn = []os.Signal{os.Interrupt}

// fromTerminal is always true here, where the console interrupts all of its processes.
func fromTerminal(os.Signal) bool { return true }
