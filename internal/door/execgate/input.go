package execgate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
	"unicode/utf8"
)

const (
	// maxShown is the most input that approvers are given to read.
	maxShown = 128 << 10
	// maxHeld is the most input that is kept in memory while the call waits.
	maxHeld = 64 << 20
	// endsWithin is how soon a pipe must end, or else it counts as staying open.
	endsWithin = 2 * time.Second
)

// input is the standard input of a call that waits. The zero value passes the real one on.
type input struct {
	// content is what the command gets first and, if the input has ended, all that it gets.
	content []byte
	ended   bool
	// consumed is set if content was read out of the real input, and not just copied from it.
	consumed bool
	// large is a file that is too large to hold. It is checked like a file in the arguments.
	large *io.SectionReader
	// unseen says why the input cannot be pinned.
	unseen string
}

// readInput takes as little from the real input as it can, since later commands of a script may share it.
func readInput() (in input, err error) {
	info, err := os.Stdin.Stat()
	if err != nil {
		return in, err
	}
	switch null, _ := os.Stat(os.DevNull); {
	case os.SameFile(info, null):
	case info.Mode().IsRegular():
		offset, err := os.Stdin.Seek(0, io.SeekCurrent)
		rest := io.NewSectionReader(os.Stdin, offset, -1)
		if info.Size()-offset > maxHeld {
			return input{large: rest}, err
		}
		content, unread := io.ReadAll(rest)
		return input{content: content, ended: true}, errors.Join(err, unread)
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0:
		in.unseen = "it is a terminal or another device"
	default:
		return readPipe()
	}
	return in, nil
}

func readPipe() (input, error) {
	if content, ok := peekClosedPipe(); ok {
		return input{content: content, ended: true}, nil
	}
	in := input{consumed: true}
	chunk := make([]byte, 64<<10)
	for deadline := time.Now().Add(endsWithin); len(in.content) <= maxHeld && inputArrives(deadline); {
		n, err := os.Stdin.Read(chunk)
		if in.content, in.ended = append(in.content, chunk[:n]...), err == io.EOF; in.ended {
			return in, nil
		} else if err != nil {
			return in, err
		}
	}
	in.unseen = "it is still open"
	return in, nil
}

// describeInput returns the input's text, if it would be run and can be shown, and a note on it.
func (p *pins) describeInput() (text, note string, err error) {
	in, runs := p.input, runsInput(p.words, 0)
	warning := "Not shown, as it may be a password"
	if runs {
		warning = "NOT shown, though the command runs it"
	}
	switch {
	case in.unseen != "" && runs:
		return "", "UNSEEN, and the command runs whatever comes: " + in.unseen, nil
	case in.unseen != "":
		return "", "Unseen and not pinned: " + in.unseen, nil
	case in.large != nil:
		note, err = p.describe(io.NewSectionReader(in.large.Outer()), true)
	case len(in.content) == 0:
		return "", "", nil
	case runs && len(in.content) <= maxShown && utf8.Valid(in.content) && !bytes.Contains(in.content, []byte{0}):
		return string(in.content), "", nil
	default:
		note, err = p.describe(bytes.NewReader(in.content), true)
	}
	return "", fmt.Sprintf("%s. Pinned, %s", warning, note), err
}

// open returns the command's standard input, and what to call once the command has ended.
func (in input) open(progress *progressLine) (stdin *os.File, done func(), err error) {
	if !in.ended && len(in.content) == 0 {
		return os.Stdin, func() {}, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		defer w.Close()
		if _, err := w.Write(in.content); err == nil && !in.ended {
			_, _ = io.Copy(w, os.Stdin) // it fails once the command has ended
		}
	}()
	return r, func() {
		defer r.Close()
		if !in.ended {
			return
		}
		unread, _ := io.Copy(io.Discard, r)
		if !in.consumed {
			_, _ = io.CopyN(io.Discard, os.Stdin, int64(len(in.content))-unread) // the next command reads on from here
		} else if unread > 0 {
			progress.say("the command left some of its input unread, and no later command can read that; in a loop, add </dev/null")
		}
	}, nil
}
