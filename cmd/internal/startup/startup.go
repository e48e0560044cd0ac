// Package startup holds the garbage collector back while the program's packages
// are initialised. Our libraries allocate just enough then to start a collection,
// which is a fifth of a hook's whole run. Go initialises this package before
// those, because it imports so little.
package startup

import "runtime/debug"

var gcPercent = debug.SetGCPercent(-1)

// Done lets the collector work as the environment says.
func Done() { debug.SetGCPercent(gcPercent) }
