package execgate

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// peekClosedPipe copies standard input without taking it, if that is a pipe whose writers soon go.
func peekClosedPipe() (held []byte, ok bool) {
	if !poll(0, time.Now().Add(endsWithin/4)) { // with no events, only a hang-up counts
		return nil, false
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, false
	}
	defer r.Close()
	copied, err := unix.Tee(0, int(w.Fd()), maxHeld, unix.SPLICE_F_NONBLOCK)
	w.Close()
	held, _ = io.ReadAll(r)
	size, _ := unix.IoctlGetInt(0, unix.TIOCINQ)
	return held, err == nil && int(copied) == size && len(held) == size
}
