package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// file is a settings file. It is changed as a syntax tree, so that its order, spacing and comments stay.
type file struct {
	path string
	// stored is what is on disk, and text is that as it was parsed.
	stored, text []byte
	root         hujson.Value
	// newline and indent are the file's own.
	newline, indent string
	// emptied is set once the file has lost all that it was for.
	emptied bool
}

// read refuses settings that the agent would not read, since it would then run without the hook.
func (s *Setup) read() (*file, error) {
	f, err := readFile(s.path)
	if err == nil && !s.comments && !f.root.IsStandard() {
		err = fmt.Errorf("it has a comment or a trailing comma, which %s does not accept", s.agent.Title)
	}
	if err == nil {
		err = f.checkShape(s.agent.Events)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used, and is left as it was: %w", s.path, err)
	}
	return f, nil
}

// readFile takes a file that is missing or blank for an empty object.
func readFile(path string) (f *file, err error) {
	f = &file{path: path, newline: "\n"}
	if f.stored, err = os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if f.text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), f.stored); len(bytes.TrimSpace(f.text)) == 0 {
		f.text = []byte("{}\n")
	} else if err != nil {
		return nil, err
	}
	if f.root, err = hujson.Parse(bytes.Clone(f.text)); err != nil {
		return nil, fmt.Errorf("it is not valid JSON at %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if _, err := jsonarg.Clean(standard(f.root)); err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	if bytes.Contains(f.text, []byte("\r\n")) {
		f.newline = "\r\n"
	}
	if members := membersOf(&f.root); len(members) > 0 {
		before := string(members[0].Name.BeforeExtra)
		f.indent = before[len(strings.TrimRight(before, " \t")):]
	}
	f.indent = cmp.Or(f.indent, "  ")
	return f, nil
}

func (f *file) checkShape(events []string) error {
	if hooks := f.root.Find("/hooks"); hooks != nil && hooks.Value.Kind() != '{' {
		return errors.New("its hooks must be an object, such as {}")
	}
	for _, event := range events {
		if list := f.root.Find("/hooks/" + event); list != nil && list.Value.Kind() != '[' {
			return fmt.Errorf("its hooks.%s must be a list, such as []", event)
		}
	}
	return nil
}

// save writes UTF-8 without a byte order mark, which is all that every agent reads.
func (f *file) save() (changed bool, err error) {
	text := f.root.Pack()
	if bytes.Equal(text, f.stored) || bytes.Equal(text, f.text) && !f.hasHook() {
		return false, nil
	}
	// People link their settings into a repository, and the link must stay.
	path, mode := f.path, fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return false, err
		}
	}
	if link, _ := os.Readlink(f.path); f.emptied && link == "" && f.root.IsStandard() {
		return true, os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".gatepost-*")
	if err != nil {
		return false, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err = errors.Join(err, draft.Chmod(mode), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	return err == nil, err
}

// hasHook reports whether any event has a hook of Gatepost's.
func (f *file) hasHook() bool {
	return slices.ContainsFunc(membersOf(f.root.Find("/hooks")), func(event hujson.ObjectMember) bool {
		return slices.ContainsFunc(itemsOf(&event.Value), hasOurs)
	})
}

func standard(v hujson.Value) []byte {
	v = v.Clone()
	v.Standardize()
	return v.Pack()
}

// decode leaves empty whatever has another shape.
func decode[T any](v hujson.Value) (decoded T) {
	_ = json.Unmarshal(standard(v), &decoded)
	return decoded
}

func membersOf(v *hujson.Value) []hujson.ObjectMember {
	if v == nil || v.Value.Kind() != '{' {
		return nil
	}
	return v.Value.(*hujson.Object).Members
}

func itemsOf(v *hujson.Value) []hujson.Value {
	if v == nil || v.Value.Kind() != '[' {
		return nil
	}
	return v.Value.(*hujson.Array).Elements
}

// line starts a line at a depth.
func (f *file) line(depth int) hujson.Extra {
	return hujson.Extra(f.newline + strings.Repeat(f.indent, depth))
}

// member returns a member of an object at a depth. If there is none, it adds one with the initial JSON.
func (f *file) member(v *hujson.Value, depth int, name, initial string) *hujson.Value {
	if v.Find("/"+name) == nil {
		object := v.Value.(*hujson.Object)
		if len(object.Members) == 0 && isBlank(object.AfterExtra) {
			object.AfterExtra = f.line(depth)
		}
		value, _ := hujson.Parse([]byte(" " + initial))
		object.Members = append(object.Members, hujson.ObjectMember{
			Name: hujson.Value{BeforeExtra: f.line(depth + 1), Value: hujson.String(name)}, Value: value,
		})
	}
	return v.Find("/" + name)
}

// insertItem puts an item into a list at a depth.
func (f *file) insertItem(list *hujson.Array, depth, place int, item any) {
	if len(list.Elements) == 0 && isBlank(list.AfterExtra) {
		list.AfterExtra = f.line(depth)
	}
	var text bytes.Buffer
	compact, _ := jsonarg.Marshal(item) // our own types encode
	_ = json.Indent(&text, compact, "", f.indent)
	value, _ := hujson.Parse(bytes.ReplaceAll(append([]byte("\n"), text.Bytes()...), []byte("\n"), f.line(depth+1)))
	list.Elements = slices.Insert(list.Elements, place, value)
}

// dropItem removes an item of a list. A comment before it moves on to what follows.
func dropItem(list *hujson.Array, i int) {
	next := &list.AfterExtra
	if i+1 < len(list.Elements) {
		next = &list.Elements[i+1].BeforeExtra
	}
	passOn(list.Elements[i].BeforeExtra, next)
	list.Elements = slices.Delete(list.Elements, i, i+1)
}

// dropMember is dropItem for an object. It returns how many members are left.
func dropMember(v *hujson.Value, name string) int {
	object := v.Value.(*hujson.Object)
	i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return decode[string](m.Name) == name })
	next := &object.AfterExtra
	if i+1 < len(object.Members) {
		next = &object.Members[i+1].Name.BeforeExtra
	}
	passOn(object.Members[i].Name.BeforeExtra, next)
	object.Members = slices.Delete(object.Members, i, i+1)
	return len(object.Members)
}

func passOn(comment hujson.Extra, next *hujson.Extra) {
	if !isBlank(comment) {
		*next = slices.Concat(bytes.TrimRight(comment, " \t"), bytes.TrimLeft(*next, "\r\n"))
	}
}

func isBlank(space hujson.Extra) bool { return len(bytes.TrimSpace(space)) == 0 }
