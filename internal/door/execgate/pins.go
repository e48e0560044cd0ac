package execgate

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

// pins are what a call that waits depends on besides its words: its input and
// its files. They are put into its arguments, where approvers see them, and are
// compared again before the command starts.
type pins struct {
	words, exempt []string
	apiKey        string
	// noInput is set for a command that is given none.
	noInput bool
	// onHashStep is called for each hashStep of a large file. An error ends the hashing.
	onHashStep func() error
	// proposed is the call as this process sees it. Once capturedAt is set, it holds the pins.
	proposed   arguments
	capturedAt time.Time

	input input
	names []string
	files map[string]string
}

// changed says why an approval does not cover what would run now.
func changed(why string) error {
	return exitError{Rejected, errors.New("the command did not run, because " + why)}
}

// capture pins the input and the files, unless it has already.
func (p *pins) capture() (err error) {
	if !p.capturedAt.IsZero() {
		return nil
	}
	// The input comes first, as whatever writes it may be writing the files too.
	if !p.noInput {
		p.input, err = readInput()
	}
	if err == nil {
		p.proposed.Input, p.proposed.InputNote, err = p.describeInput()
	}
	if err != nil {
		return exitError{CannotStart, fmt.Errorf("cannot read standard input (%w); if the command needs none, add </dev/null", err)}
	}
	p.capturedAt, p.names = time.Now(), fileNames(p.words)
	p.files = p.describeFiles(p.names, p.proposed.Dir)
	p.proposed.Files = p.listed()
	return nil
}

// checkSame checks that a request was made, perhaps by another process, with the same pins.
func (p *pins) checkSame(asked arguments) error {
	switch err := p.capture(); {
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

// checkUnchanged reads the input and the files again, for the command as it was approved, with any edit.
func (p *pins) checkUnchanged(approved arguments) error {
	if err := p.checkSame(approved); err != nil {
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
			if info, err := os.Stat(within(approved.Dir, name)); !strings.HasPrefix(now[name], pinnedPrefix) || err == nil && !info.ModTime().After(p.capturedAt) {
				continue
			}
		}
		return changed(fmt.Sprintf("the file %q changed while it waited; ask again, with --unpinned FILE if that file may change", name))
	}
	return nil
}

const (
	// maxListed is how many pinned files a card lists. The others share one entry.
	maxListed = 20
	hashStep  = 256 << 20

	pinnedPrefix = "pinned, "
	exemptNote   = "the caller lets it change before the command runs"
	streamNote   = "a pipe, whose content nobody has seen"
)

// describeFiles returns what approvers are told about each of the names that is a file in dir.
// A file has changed when its description has.
func (p *pins) describeFiles(names []string, dir string) map[string]string {
	files := map[string]string{}
	for _, name := range names {
		path := within(dir, name)
		info, err := os.Stat(path)
		switch {
		case files[name] != "" || name == "/dev/stdin":
		case slices.ContainsFunc(p.exempt, func(e string) bool { return filepath.Clean(within(dir, e)) == filepath.Clean(path) }):
			files[name] = exemptNote
		case err != nil || name == "/dev/stdout" || name == "/dev/stderr":
		case info.Mode()&fs.ModeNamedPipe != 0:
			files[name] = streamNote
		case info.Mode().IsRegular():
			files[name] = pinnedPrefix + p.describeFile(path, info)
		}
	}
	return files
}

// within returns the path of name in dir. filepath.Join would shorten "link/..", which
// the system resolves to the parent of the link's target.
func within(dir, name string) string {
	if filepath.IsAbs(name) || dir == "" {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func (p *pins) describeFile(path string, info fs.FileInfo) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a pipe
	if err == nil {
		defer file.Close()
		// A program's hash can be compared with a release. Any other file may be a password.
		if text, err := p.describe(io.NewSectionReader(file, 0, info.Size()), !isProgramFile(file)); err == nil {
			return text
		}
	}
	// The command may still be able to read it, as under sudo.
	return fmt.Sprintf("by size and date alone, as it cannot be read: %s, %v", figures.Count(int(info.Size()), "byte"), info.ModTime().UTC())
}

// isProgramFile does not go by the mode, as some disks call every file executable.
func isProgramFile(file *os.File) bool {
	var start [4]byte
	_, _ = file.ReadAt(start[:], 0)
	return string(start[:2]) == "#!" || string(start[:]) == "\x7fELF"
}

// describe gives a size and a hash. For what may be secret the hash is keyed with
// the API key, so that no reader of a card or an export can test a guess against it.
func (p *pins) describe(content io.Reader, secret bool) (string, error) {
	hash, format := sha256.New(), "%s, SHA-256 %x"
	if secret {
		hash, format = hmac.New(sha256.New, []byte("gatepost exec "+p.apiKey)), "%s, fingerprint %.8x"
	}
	for size := 0; ; {
		n, err := io.CopyN(hash, content, hashStep)
		if size += int(n); errors.Is(err, io.EOF) {
			return fmt.Sprintf(format, figures.Count(size, "byte"), hash.Sum(nil)), nil
		}
		if err = cmp.Or(err, p.onHashStep()); err != nil {
			return "", err
		}
	}
}

// listed is what the card says of the files. It stays short even for `rm *.log`.
func (p *pins) listed() map[string]string {
	files := map[string]string{}
	var rest []string
	for _, name := range p.names {
		switch text := p.files[name]; {
		case text == "":
		case !strings.HasPrefix(text, pinnedPrefix):
			files[name+" (NOT pinned)"] = text // in the name, since a card masks the value of a name such as "token"
		case len(files) < maxListed:
			files[name] = text
		default:
			rest = append(rest, name+"\x00"+text)
		}
	}
	if rest != nil {
		text, _ := p.describe(strings.NewReader(strings.Join(rest, "\x00")), true)
		_, fingerprint, _ := strings.Cut(text, ", ") // the list's size would tell nobody anything
		files["and "+figures.Count(len(rest), "other file")] = pinnedPrefix + fingerprint
	}
	return files
}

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
