// Package markdown draws a model's Markdown as Slack's rich text and tables.
//
// All that it makes is styled text. It has no way to make a mention, a link, a
// header or a button, and a link's address is written out beside its label.
package markdown

import (
	"bytes"
	"strings"

	"github.com/slack-go/slack"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// dialect is GitHub's Markdown without HTML and link definitions, which therefore stay as they were written.
var dialect = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 1), util.Prioritized(parser.NewThematicBreakParser(), 2),
			util.Prioritized(parser.NewListParser(), 3), util.Prioritized(parser.NewListItemParser(), 4),
			util.Prioritized(parser.NewCodeBlockParser(), 5), util.Prioritized(parser.NewATXHeadingParser(), 6),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 7), util.Prioritized(parser.NewBlockquoteParser(), 8),
			util.Prioritized(parser.NewParagraphParser(), 9),
		),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(parser.NewAutoLinkParser(), 3), util.Prioritized(parser.NewEmphasisParser(), 4),
		),
	)),
	goldmark.WithExtensions(extension.Table, extension.Strikethrough),
).Parser()

type style = slack.RichTextSectionTextStyle

type span struct {
	text  string
	style style
}

// line is styled text, which may hold line breaks.
type line []span

func (l line) add(text string, s style) line {
	if n := len(l); n > 0 && l[n-1].style == s {
		l[n-1].text += text
	} else if text != "" {
		l = append(l, span{text, s})
	}
	return l
}

func (l line) then(more line) line {
	for _, s := range more {
		l = l.add(s.text, s.style)
	}
	return l
}

func (l line) String() string { return lists.Join(l, "", func(s span) string { return s.text }) }

var betweenMarks = lazy.Regexp("[^" + mask.Open + mask.Close + "]+")

// masked hides a credential that reads as one only once its markup is gone, as in ghp\_… or **password:** …
func (l line) masked() line {
	plain := l.String()
	if hidden := betweenMarks.ReplaceAllStringFunc(plain, mask.Text); hidden != plain {
		return line{{text: hidden}}
	}
	return l
}

type kind int

const (
	paragraph kind = iota
	heading
	code
	item
	table
)

// part is one block of a document. Slack's rich text does not nest, so a part carries what it lay within.
type part struct {
	kind   kind
	line   line
	quoted bool
	// depth counts the lists around an item's own. number is -1 for a bullet.
	depth, number int
	rows          [][]line
	columns       []slack.ColumnSetting
}

// document flattens a syntax tree into parts.
type document struct {
	source []byte
	parts  []part
}

func parse(masked string) []part {
	d := document{source: []byte(masked)}
	d.blocks(dialect.Parse(text.NewReader(d.source)).FirstChild(), false, 0)
	return d.parts
}

// blocks adds a node and its later siblings.
func (d *document) blocks(node ast.Node, quoted bool, depth int) {
	add := func(k kind, l line) { d.parts = append(d.parts, part{kind: k, line: l, quoted: quoted}) }
	for ; node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Heading:
			add(heading, d.text(n, style{Bold: true}))
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			add(code, line{}.add(d.code(n), style{}))
		case *ast.ThematicBreak:
			add(paragraph, line{{text: "———"}})
		case *ast.Blockquote:
			d.blocks(n.FirstChild(), true, depth)
		case *ast.List:
			d.list(n, quoted, depth)
		case *gfm.Table:
			d.table(n)
		default:
			add(paragraph, d.text(n, style{}))
		}
	}
}

var languageName = lazy.Regexp(`^[\w+#.-]{1,16}$`)

// code keeps what follows an opening fence, unless that names a language.
func (d *document) code(block ast.Node) string {
	lines := string(block.Lines().Value(d.source))
	if fenced, ok := block.(*ast.FencedCodeBlock); ok && fenced.Info != nil && !languageName.Match(fenced.Info.Value(d.source)) {
		lines = string(fenced.Info.Value(d.source)) + "\n" + lines
	}
	return strings.Trim(lines, "\n")
}

func (d *document) list(list *ast.List, quoted bool, depth int) {
	for i, entry := 0, list.FirstChild(); entry != nil; i, entry = i+1, entry.NextSibling() {
		p := part{kind: item, quoted: quoted, depth: depth, number: -1}
		if list.IsOrdered() {
			p.number = list.Start + i
		}
		rest := entry.FirstChild()
		for ; rest != nil && (ast.IsParagraph(rest) || rest.Kind() == ast.KindTextBlock); rest = rest.NextSibling() {
			if len(p.line) > 0 {
				p.line = p.line.add("\n", style{})
			}
			p.line = p.line.then(d.text(rest, style{}))
		}
		d.parts = append(d.parts, p)
		d.blocks(rest, quoted, depth+1)
	}
}

func (d *document) table(t *gfm.Table) {
	p := part{kind: table}
	for _, alignment := range t.Alignments {
		column := slack.ColumnSetting{Align: slack.ColumnAlignmentLeft, IsWrapped: true}
		if alignment != gfm.AlignNone {
			column.Align = slack.ColumnAlignment(alignment.String())
		}
		p.columns = append(p.columns, column)
	}
	for row := t.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []line
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			content := d.inline(nil, cell, style{Bold: row == t.FirstChild()})
			if cell == row.LastChild() {
				content = content.add(d.surplusAfter(cell), style{})
			}
			for i := range content {
				content[i].text = strings.ReplaceAll(content[i].text, "<br>", "\n") // a cell has no other way to break a line
			}
			cells = append(cells, content.masked())
		}
		p.rows = append(p.rows, cells)
	}
	d.parts = append(d.parts, p)
}

// surplusAfter returns the cells that a row has beyond its header's. Markdown would drop them.
func (d *document) surplusAfter(last ast.Node) string {
	if last.Lines().Len() == 0 {
		return ""
	}
	rest, _, _ := bytes.Cut(d.source[last.Lines().At(0).Stop:], []byte("\n"))
	return string(bytes.TrimRight(rest, "| \t"))
}

func (d *document) text(block ast.Node, s style) line { return d.inline(nil, block, s).masked() }

// inline adds the children of a node to a line.
func (d *document) inline(l line, parent ast.Node, outer style) line {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		s := outer
		switch n := node.(type) {
		case *ast.Text:
			value := n.Value(d.source)
			if !s.Code {
				value = util.UnescapePunctuations(value)
			}
			if l = l.add(string(value), s); n.SoftLineBreak() || n.HardLineBreak() {
				l = l.add("\n", s)
			}
			continue
		case *ast.AutoLink:
			l = l.add(string(n.Label(d.source)), s)
		case *ast.Link:
			l = l.then(d.link(n, n.Destination, s))
			continue
		case *ast.Image:
			l = l.then(d.link(n, n.Destination, s))
			continue
		case *ast.CodeSpan:
			s.Code = true
		case *gfm.Strikethrough:
			s.Strike = true
		case *ast.Emphasis:
			s.Italic, s.Bold = s.Italic || n.Level == 1, s.Bold || n.Level == 2
		}
		l = d.inline(l, node, s)
	}
	return l
}

func (d *document) link(node ast.Node, address []byte, s style) line {
	switch label := d.inline(nil, node, s); {
	case len(label) == 0:
		return label.add(string(address), s)
	case len(address) == 0, label.String() == string(address):
		return label
	default:
		return label.add(" ("+string(address)+")", s)
	}
}
