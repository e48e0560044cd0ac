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
	if p.input, err = readInput(); err == nil {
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
