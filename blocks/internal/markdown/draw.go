package markdown

import (
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Slack's limits.
const (
	maxRows    = 100
	maxColumns = 20
	maxIndent  = 8
)

const (
	// pageBytes bounds a page's blocks as JSON, and leaves a message room for a line of ours.
	pageBytes = 9500
	// spanBytes and chunkBytes bound the pieces into which a long part is cut.
	spanBytes, chunkBytes = 2800, 3000
	// frameBytes is at least the JSON around a chunk.
	frameBytes = 200
)

// Page is as much of a document as fits in one message.
type Page struct {
	Blocks []slack.Block
	// Start is the text with which it begins.
	Start string
	// Formatted is set if it holds more than plain text and code blocks.
	Formatted bool
}

// Draw lays out Markdown that is already masked.
func Draw(masked string) []Page { return paginate(parse(masked)) }

// Literal lays out a masked text as it is.
func Literal(masked string) []Page { return paginate([]part{{line: line{{text: masked}}}}) }

func paginate(parts []part) []Page {
	var w writer
	for _, p := range parts {
		if p.kind == table {
			w.table(p)
		} else {
			w.text(p)
		}
	}
	w.turnPage()
	return w.pages
}

// writer fills pages. Each has some rich text and then at most one table, since Slack takes no more.
type writer struct {
	pages []Page

	page     Page
	size     int
	elements []slack.RichTextElement
	// last is the part that the last of the elements ends with.
	last part
}

// turnPage ends the page, with a table if one is given.
func (w *writer) turnPage(table ...slack.Block) {
	if len(w.elements) > 0 {
		w.page.Blocks = []slack.Block{slack.NewRichTextBlock("", w.elements...)}
	}
	if w.page.Blocks = append(w.page.Blocks, table...); len(w.page.Blocks) > 0 {
		w.pages = append(w.pages, w.page)
	}
	*w = writer{pages: w.pages}
}

// reserve makes room for something that starts with a text.
func (w *writer) reserve(size int, start string) {
	if w.size+size > pageBytes {
		w.turnPage()
	}
	if w.size += size; w.page.Start == "" {
		w.page.Start = strings.TrimSpace(start)
	}
}

func (w *writer) text(p part) {
	if strings.TrimSpace(p.line.String()) == "" {
		if p.kind != item {
			return
		}
		p.line = line{{text: " "}} // it keeps its number
	}
	for i, chunk := range p.line.chunks() {
		content := chunk.elements()
		w.reserve(kit.Size(content)+frameBytes, chunk.String())
		w.page.Formatted = w.page.Formatted || p.quoted || p.kind == item || chunk.styled()
		if i > 0 && len(w.elements) > 0 {
			w.extend(content)
			continue
		}
		if i > 0 && p.kind == item {
			p.kind = paragraph // the rest of an item, on the next page
		}
		w.begin(p, content)
		w.last = p
	}
}

// begin starts a part, within the last element if that is of its sort.
func (w *writer) begin(p part, content kit.Line) {
	last, follows := w.last, len(w.elements) > 0 && w.last.quoted == p.quoted
	switch {
	case p.kind == code:
		w.elements = append(w.elements, &slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: content})
	case p.kind == item:
		next := p.number < 0 && last.number < 0 || last.number > 0 && p.number == last.number+1
		if !follows || last.kind != item || last.depth != p.depth || !next {
			w.elements = append(w.elements, emptyList(p))
		}
		if p.number == 0 { // Slack counts from 1
			content = kit.Text("0. ").Then(content)
		}
		list := w.elements[len(w.elements)-1].(*slack.RichTextList)
		list.Elements = append(list.Elements, slack.NewRichTextSection(content...))
	case follows && last.kind == heading:
		w.extend(kit.Text("\n").Then(content))
	case follows && last.kind == paragraph:
		w.extend(kit.Text("\n\n").Then(content))
	case p.quoted:
		w.elements = append(w.elements, &slack.RichTextQuote{Type: slack.RTEQuote, Elements: content})
	default:
		if follows && last.kind == item {
			content = kit.Text("\n").Then(content)
		}
		w.elements = append(w.elements, slack.NewRichTextSection(content...))
	}
}

func emptyList(first part) *slack.RichTextList {
	list := slack.NewRichTextList(slack.RTEListBullet, min(first.depth, maxIndent))
	if first.number > 0 {
		list.Style, list.Offset = slack.RTEListOrdered, first.number-1
	}
	if first.quoted {
		list.Border = 1
	}
	return list
}

// extend adds to the text with which the page ends.
func (w *writer) extend(content kit.Line) {
	last := w.elements[len(w.elements)-1]
	if list, ok := last.(*slack.RichTextList); ok {
		last = list.Elements[len(list.Elements)-1]
	}
	switch e := last.(type) {
	case *slack.RichTextSection:
		e.Elements = append(e.Elements, content...)
	case *slack.RichTextQuote:
		e.Elements = append(e.Elements, content...)
	case *slack.RichTextPreformatted:
		e.Elements = append(e.Elements, content...)
	}
}

// table draws a long table as several, each under the header. One that is too wide for that becomes lines of text.
func (w *writer) table(p part) {
	rows := lists.Map(p.rows, func(row []line) []slack.TableCell { return lists.Map(row, line.cell) })
	frame := kit.Size(p.columns) + kit.Size(rows[0]) + frameBytes
	if len(p.columns) > maxColumns || slices.ContainsFunc(rows, func(row []slack.TableCell) bool { return frame+kit.Size(row) >= pageBytes }) {
		for _, row := range p.rows {
			w.text(part{line: joinCells(row)})
		}
		return
	}
	for body := rows[1:]; ; {
		size, n := frame, 0
		for ; n < min(len(body), maxRows-1) && size+kit.Size(body[n]) < pageBytes; n++ {
			size += kit.Size(body[n]) + 1
		}
		w.reserve(size, joinCells(p.rows[0]).String())
		w.page.Formatted = true
		w.turnPage(&slack.TableBlock{Type: slack.MBTTable, ColumnSettings: p.columns, Rows: slices.Concat(rows[:1], body[:n])})
		if body = body[n:]; len(body) == 0 {
			return
		}
	}
}

func joinCells(row []line) (joined line) {
	for i, cell := range row {
		if i > 0 {
			joined = joined.add(" | ", style{})
		}
		joined = joined.then(cell)
	}
	return joined
}

func (l line) cell() slack.TableCell {
	switch {
	case len(l) == 0:
		return slack.NewTableRawTextCell(" ") // Slack refuses an empty text
	case l.styled():
		return slack.NewTableRichTextCell(slack.NewRichTextSection(l.elements()...))
	default:
		return slack.NewTableRawTextCell(l.String())
	}
}

func (l line) styled() bool {
	return slices.ContainsFunc(l, func(s span) bool { return s.style != style{} })
}

func (l line) elements() kit.Line { return lists.Map(l, span.element) }

func (s span) element() slack.RichTextSectionElement {
	if s.style == (style{}) {
		return slack.NewRichTextSectionTextElement(s.text, nil)
	}
	return slack.NewRichTextSectionTextElement(s.text, &s.style)
}

// chunks cuts a line into pieces of which several fit on a page.
func (l line) chunks() (chunks []line) {
	size := chunkBytes
	for _, whole := range l {
		for _, text := range kit.Split(whole.text, spanBytes) {
			piece := span{text, whole.style}
			cost := kit.Size(piece.element())
			if size += cost; size > chunkBytes {
				chunks, size = append(chunks, nil), cost
			}
			chunks[len(chunks)-1] = append(chunks[len(chunks)-1], piece)
		}
	}
	return chunks
}
