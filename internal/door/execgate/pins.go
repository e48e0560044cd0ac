package execgate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"
)

// pins are what a call that waits depends on besides its words: its input and
// its files. They are put into its arguments, where approvers see them, and are
// compared again before the command starts.
type pins struct {
	words, exempt []string
	apiKey        string
	// stillHashing is called for each hashStep of a large file. An error ends the hashing.
	stillHashing func() error
	// proposed is the call as this process sees it. Once taken is set, it holds the pins.
	proposed arguments
	taken    time.Time

	input input
	names []string
	files map[string]string
}

// changed is the reason why an approval does not cover what would run now.
type changed string

func (c changed) Error() string { return "the command did not run, because " + string(c) }

// take pins the input and the files, unless it has already.
func (p *pins) take() (err error) {
	if !p.taken.IsZero() {
		return nil
	}
	// The input comes first, as whatever writes it may be writing the files too.
	if p.input, err = readInput(); err == nil {
		p.proposed.Input, p.proposed.InputNote, err = p.describeInput()
	}
	if err != nil {
		return unfit{CannotStart, fmt.Errorf("cannot read standard input (%w); if the command needs none, add </dev/null", err)}
	}
	p.taken, p.names = time.Now(), fileNames(p.words)
	p.files = p.describeFiles(p.names, p.proposed.Dir)
	p.proposed.Files = p.listed()
	return nil
}

// matches checks that a request was made, perhaps by another process, with the pins that this one has.
func (p *pins) matches(asked arguments) error {
	switch err := p.take(); {
	case err != nil:
		return err
	case asked.Input != p.proposed.Input || asked.InputNote != p.proposed.InputNote:
		return changed("its input is not the one that approvers were asked about; ask again, with a new --key")
	case !maps.Equal(asked.Files, p.proposed.Files):
		return changed("its files are not those that approvers were asked about; ask again, with a new --key")
	default:
		return nil
	}
}

// hold checks that nothing has changed for the command as approved, with any edit.
func (p *pins) hold(approved arguments) error {
	if err := p.matches(approved); err != nil {
		return err
	}
	if _, note, err := p.describeInput(); err != nil || note != p.proposed.InputNote {
		return errors.Join(changed("the file that is its input changed while it waited; ask again"), err)
	}
	names := p.names
	if approved.Command != p.proposed.Command {
		names = fileNames([]string{"sh", "-c", approved.Command})
	}
	now := p.describeFiles(names, approved.Dir)
	for _, name := range names {
		if now[name] == p.files[name] {
			continue
		}
		// A file that an edit brought in has no pin, so only its date can tell.
		if p.files[name] == "" && !approved.sameCommand(p.proposed) {
			if info, err := os.Stat(within(approved.Dir, name)); !strings.HasPrefix(now[name], pinnedPrefix) || err == nil && !info.ModTime().After(p.taken) {
				continue
			}
		}
		return changed(fmt.Sprintf("the file %q changed while it waited; ask again, with --unpinned FILE if that file may change", name))
	}
	return nil
}
