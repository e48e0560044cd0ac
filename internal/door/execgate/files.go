package execgate

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gatepost-bot/gatepost/internal/base/figures"
)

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
