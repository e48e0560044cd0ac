package execgate

import (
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

	"github.com/gatepost-bot/gatepost/internal/base/figures"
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

const (
	// maxListed is how many pinned files a card lists. The others share one entry.
	maxListed = 20
	hashStep  = 256 << 20

	pinnedPrefix = "pinned, "
	exemptNote   = "the caller lets it change before the command runs"
	streamNote   = "a pipe, whose content nobody has seen"
)

// describeFiles says, of each name that is a file in dir, what approvers are told of it.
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

// within is not filepath.Join, which takes "link/.." for the directory that holds the link.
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
		if err = cmp.Or(err, p.stillHashing()); err != nil {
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
