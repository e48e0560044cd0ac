// Package docs tests the manual, and every other Markdown file of the project.
package docs

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`(?:\]\(|(?:src|href)=")([^)"\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkAndAnchorExists(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("..")) {
		t.Error(broken)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	got := brokenLinks(t, fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#the-env-file-1) [b](docs/) [c](https://example.com) `[d](code)`\n" +
			`[e](docs/a.md#comment) [f](#nowhere) <img src="gone.png">`)},
		"docs/a.md": {Data: []byte("# The `.env` file\n```sh\n# comment\n```\n## The `.env` file\n[g](../README.md) [h](b.md)")},
	})
	want := []string{
		"README.md: docs/a.md#comment: no such heading", "README.md: #nowhere: no such heading",
		"README.md: gone.png: no such file", "docs/a.md: b.md: no such file",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(t *testing.T, project fs.FS) (broken []string) {
	pages := readPages(t, project)
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(pages[name], ""), -1) {
			if strings.Contains(match[1], ":") {
				continue // another site
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(project, target); err != nil {
				broken = append(broken, fmt.Sprintf("%s: %s: no such file", name, match[1]))
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				broken = append(broken, fmt.Sprintf("%s: %s: no such heading", name, match[1]))
			}
		}
	}
	return broken
}

// readPages gives each Markdown file by its path, less its blocks of code. It
// leaves out hidden folders and node_modules, which hold other people's files.
func readPages(t *testing.T, project fs.FS) map[string]string {
	pages := map[string]string{}
	err := fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (entry.Name() == "node_modules" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(project, name)
		pages[name] = codeBlock.ReplaceAllString(string(text), "")
		return err
	})
	if err != nil || pages["README.md"] == "" {
		t.Fatalf("read the project's pages, README.md among them: %v", err)
	}
	return pages
}

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
