//go:build !linux

package execgate

// peekClosedPipe fails here, since only Linux can read a pipe without emptying it.
func peekClosedPipe() (held []byte, ok bool) { return nil, false }
