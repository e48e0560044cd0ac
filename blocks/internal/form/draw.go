package form

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// UnfoldAction is the action id of a form's buttons. Their value says what to unfold or add.
const UnfoldAction = "gp1.unfold"

var (
	// A view holds 100 blocks and 250 kB. The rest is left to the modal around the form.
	fullSize = size{blocks: 86, bytes: 200_000}
	// easySize is how far a form is unfolded unasked.
	easySize = size{blocks: 70, bytes: 50_000}
)

const (
	// runLength is how many entries are unfolded together. It is Slack's limit on checkboxes.
	runLength     = 10
	maxFixedLines = 100
	// maxOutlined is the most entries that are laid out for an excerpt. Slack waits three seconds for a form.
	maxOutlined = 1000
	// Of a value that cannot be shown whole, only so much is.
	excerpt      = 300
	excerptLines = 6
)

// View is a form as it is drawn.
type View struct {
	// Blocks hold inputs for what can be edited, and show the rest.
	Blocks []slack.Block
	// Complete reports whether Blocks show every argument in full.
	Complete bool
}

// Draw draws the form as it opens.
func (f *Form) Draw() View { return (&drawing{}).draw(f) }

// Unfold draws an open form again after a click on one of its buttons.
// The modal has blocks with these ids, and its inputs hold values.
func (f *Form) Unfold(blockIDs []string, values Values, button string) (View, error) {
	touched := f.read(values).touched
	if view, fits := f.redraw(blockIDs, touched, button); fits {
		return view, nil
	}
	view, fits := f.redraw(blockIDs, touched, "")
	if !fits {
		return view, errors.New("the form is too full to be drawn again")
	}
	view.Blocks = append(view.Blocks, kit.Small("Slack has no room for more fields in this form. What you have changed so far is kept."))
	return view, nil
}

// redraw reports whether there is room for both the inputs that were touched and what the button asks for.
func (f *Form) redraw(blockIDs, touched []string, button string) (view View, fits bool) {
	d := &drawing{shown: idSet{}, kept: idSet{}}
	for _, id := range slices.Concat(blockIDs, touched, []string{button}) {
		d.shown.add(id)
	}
	for _, id := range slices.Concat(touched, []string{button}) {
		d.kept.add(id)
	}
	view = d.draw(f)
	lost := func(id string) bool {
		return !slices.ContainsFunc(view.Blocks, func(block slack.Block) bool { return block.ID() == id })
	}
	return view, !d.full && !slices.ContainsFunc(touched, lost)
}

// drawing is what is known of the open modal while a form is drawn.
type drawing struct {
	// shown is what it has blocks for, and kept is what must stay unfolded.
	shown, kept idSet
	// full is set if some of that did not fit.
	full bool
}

type size struct{ blocks, bytes int }

func (s size) within(limit size) bool { return s.blocks <= limit.blocks && s.bytes <= limit.bytes }

// piece is a few blocks that stay together.
type piece struct {
	blocks []slack.Block
	bytes  int
	// partial is set if the blocks leave out some of a value or a name.
	partial bool
	// unfold, if set, gives what takes the piece's place. That must happen if kept, and may if eager.
	unfold      func() []piece
	kept, eager bool
	// argument is the index of the argument that it belongs to.
	argument int
}

func pieceOf(blocks ...slack.Block) piece { return piece{blocks: blocks, bytes: kit.Size(blocks)} }

func sizeOf(pieces ...piece) (total size) {
	for _, p := range pieces {
		total.blocks, total.bytes = total.blocks+len(p.blocks), total.bytes+p.bytes
	}
	return total
}

func (d *drawing) draw(f *Form) View {
	var pieces []piece
	for i := 0; i < f.count() && len(pieces) <= fullSize.blocks; i++ {
		var p piece
		if field := f.field(i, false); field != nil {
			p = d.field(field)
		} else if i < len(f.arguments) {
			p = fixed(f.arguments[i].Label(), f.arguments[i].Masked.JSON, "cannot be changed")
		} else {
			continue
		}
		p.argument = i
		pieces = append(pieces, p)
	}
	pieces = unfold(pieces, fullSize, func(p piece) bool { return p.kept })
	d.full = slices.ContainsFunc(pieces, func(p piece) bool { return p.kept })
	pieces = unfold(pieces, easySize, func(p piece) bool { return p.eager })

	view := View{Complete: true}
	for i, p := range pieces {
		if left := len(f.arguments) - p.argument; !sizeOf(pieces[:i+1]...).within(fullSize) {
			if left > 0 {
				view.Blocks, view.Complete = append(view.Blocks, kit.Small("… "+figures.Count(left, "argument")+" not shown, and kept unchanged.")), false
			}
			break
		}
		view.Blocks, view.Complete = append(view.Blocks, p.blocks...), view.Complete && !p.partial
	}
	return view
}

// unfold unfolds the wanted pieces for as long as there is room, the outer ones first.
func unfold(pieces []piece, limit size, wanted func(piece) bool) []piece {
	for again := true; again; {
		again = false
		for i := 0; i < len(pieces); i++ {
			if pieces[i].unfold == nil || !wanted(pieces[i]) {
				continue
			}
			inside := pieces[i].unfold()
			for j := range inside {
				inside[j].argument = pieces[i].argument
			}
			if unfolded := slices.Concat(pieces[:i], inside, pieces[i+1:]); sizeOf(unfolded...).within(limit) {
				pieces, i, again = unfolded, i+len(inside)-1, true
			} else {
				pieces[i].unfold = nil
			}
		}
	}
	return pieces
}

// field draws a field's input, or a container folded.
func (d *drawing) field(f *field) (p piece) {
	switch {
	case f.schema.readOnly:
		p = fixed(f.label, f.shown, "cannot be changed")
	case f.kind < asObject && f.fits():
		p = pieceOf(f.input())
	case f.kind < asObject:
		p = fixed(f.label, f.shown, "too long to edit here")
	case f.raw == nil:
		p = pieceOf(button(f.id, "Add "+f.label))
	default:
		p = folded(f.id, f.label, len(f.entries), func() []byte { return f.shown })
	}
	if f.kind >= asObject && !f.schema.readOnly {
		p.unfold = func() []piece { return d.contents(f) }
		p.kept = d.kept[f.id] || f.blank() && d.shown[f.id]
		p.eager = !f.blank() || f.required || f.purpose == answering && f.depth == 0
	}
	p.partial = p.partial || f.shortened
	return p
}

// fixed shows a value without an input, with a note if there is one.
func fixed(label string, shown []byte, note string) piece {
	full := layout.Argument{Masked: &mask.Value{JSON: shown}}.Row()
	row, whole := full.Shorten(kit.MaxExcerpt, maxFixedLines)
	if !whole {
		row, _ = full.Shorten(excerpt, excerptLines)
	}
	row.Name, row.Note = kit.Clip(label, kit.MaxLabel), strings.Trim(row.Note+"; "+note, "; ")
	var rich kit.Rich
	row.Draw(&rich)
	p := pieceOf(rich.Blocks()...)
	p.partial = !whole || row.Name != label
	return p
}

// folded shows a value of so many entries with a button that unfolds it.
func folded(id, label string, entries int, shown func() []byte) piece {
	p := piece{blocks: kit.Bold(kit.Clip(label, kit.MaxLabel)).Text(" (too long to show)").Blocks(), partial: true}
	if entries <= maxOutlined {
		p = fixed(label, shown(), "")
	}
	p.blocks = append(p.blocks, button(id, "Edit "+label))
	p.bytes = kit.Size(p.blocks)
	return p
}

func button(value, label string) *slack.ActionBlock {
	// Slack cuts a label's end off near 30 characters, and the end of a path says most.
	if verb, path, _ := strings.Cut(label, " "); kit.Length(label) > 30 && strings.Contains(path, separator) {
		label = verb + " " + path[strings.LastIndex(path, separator)+len(separator):]
	}
	return slack.NewActionBlock("", slack.NewButtonBlockElement(UnfoldAction, value, kit.Plain(label, kit.MaxOption)))
}

// contents draws a container unfolded.
func (d *drawing) contents(f *field) []piece {
	var pieces []piece
	if f.kind != asParts {
		pieces = append(pieces, pieceOf(d.heading(f)))
	}
	pieces = append(pieces, d.run(f, 0, len(f.entries))...)
	if pieces[0].partial = pieces[0].partial || f.shortened; f.kind == asParts {
		return pieces
	}
	if !d.showsMore(f) {
		if f.hasMore() {
			pieces = append(pieces, pieceOf(button(f.id+moreSuffix, "Add or remove fields")))
		}
		return pieces
	}
	next := f.firstNew()
	for i := len(f.entries); i < next && len(pieces) <= fullSize.blocks; i++ {
		if property := f.entry(i); property != nil {
			pieces = append(pieces, d.field(property))
		}
	}
	indexes := slices.DeleteFunc(d.shown.entriesOf(f.id), func(i int) bool { return i < next })
	if len(indexes) == 0 && f.blank() && next == 0 {
		indexes = []int{0} // whoever adds a container wants something in it
	}
	for _, i := range indexes {
		if added := f.entry(i); added != nil {
			if next = i + 1; added.unnamed {
				pieces = append(pieces, pieceOf(added.nameInput()))
			}
			pieces = append(pieces, d.field(added))
		}
	}
	if f.entry(next) != nil {
		pieces = append(pieces, pieceOf(button(f.id+"."+strconv.Itoa(next), map[kind]string{asObject: "Add a field", asList: "Add an item"}[f.kind])))
	}
	if f.depth == 0 && !f.blank() && f.clearable() {
		pieces = append(pieces, checkboxes(f.id+dropInfix+dropAll, "Leave out "+f.label, option(dropAll, "Leave all of it out")))
	}
	return pieces
}

// showsMore reports whether a container shows what can be added and removed. An object that has members waits to be asked.
func (d *drawing) showsMore(f *field) bool {
	return f.kind == asList || f.kind == asObject && (len(f.entries) == 0 || d.shown[f.id+moreSuffix])
}

func (d *drawing) heading(f *field) slack.Block {
	id := f.id + headingSuffix
	if d.shown[f.id+moreSuffix] {
		id = f.id + moreSuffix
	}
	if f.kind == asObject && len(f.entries) > 0 && f.description() == "" {
		return &slack.DividerBlock{Type: slack.MBTDivider, BlockID: id} // each member's label names the object
	}
	line := kit.Bold(kit.Clip(f.label, kit.MaxLabel))
	switch {
	case f.raw == nil:
		line = line.Text(" (new)")
	case f.blank():
		line = line.Text(" (now null)")
	case len(f.entries) == 0:
		line = line.Text(" (empty)")
	case f.kind == asList:
		line = line.Text(" (" + figures.Count(len(f.entries), "item") + ")")
	}
	block := new(kit.Rich).Line(line).Line(kit.Text(f.description())).Blocks()[0].(*slack.RichTextBlock)
	block.BlockID = id
	return block
}

// run draws a container's entries from one index up to another. More than runLength are drawn as shorter runs, folded.
func (d *drawing) run(f *field, from, to int) (pieces []piece) {
	step := 1
	for to-from > step*runLength {
		step *= runLength
	}
	if step == 1 {
		return d.entries(f, from, to)
	}
	for start := from; start < to; start += step {
		end := min(start+step, to)
		id := fmt.Sprintf("%s.from-%d-%d", f.id, start, end)
		p := folded(id, fmt.Sprintf("%s%s%d to %d", f.label, separator, start+1, end), end-start, func() []byte { return f.join(f.entries[start:end]).shown })
		p.unfold, p.eager, p.kept = func() []piece { return d.run(f, start, end) }, len(f.entries) <= 3*runLength, d.keepsAny(f, start, end)
		pieces = append(pieces, p)
	}
	return pieces
}

// keepsAny reports whether anything in a run of entries must stay unfolded.
func (d *drawing) keepsAny(f *field, from, to int) bool {
	for id := range d.kept {
		rest, within := strings.CutPrefix(id, f.id)
		for _, format := range []string{".%d", ".from-%d-%d", dropInfix + "%d"} {
			var start, end int
			if n, _ := fmt.Sscanf(rest, format, &start, &end); within && n > 0 && start >= from && start < to && end <= to {
				return true
			}
		}
	}
	return false
}

func (d *drawing) entries(f *field, from, to int) (pieces []piece) {
	var removable []*slack.OptionBlockObject
	for i := from; i < to; i++ {
		e := f.entry(i)
		if pieces = append(pieces, d.field(e)); f.removable(e) && d.showsMore(f) {
			removable = append(removable, option(strconv.Itoa(i), strings.TrimPrefix(e.label, f.label+separator)+": "+summary(e.shown)))
		}
	}
	if removable != nil {
		label := "Remove from " + f.label
		if to-from < len(f.entries) {
			label += fmt.Sprintf(", %d to %d", from+1, to)
		}
		pieces = append(pieces, checkboxes(f.id+dropInfix+strconv.Itoa(from), label, removable...))
	}
	return pieces
}

// summary is enough of a value to tell it from its neighbours.
func summary(shown []byte) string {
	var values []string
	for _, member := range jsonarg.Fields(shown) {
		if !isContainer(typeOf(member.Value)) {
			values = append(values, layout.Inline(member.Value))
		}
	}
	if values != nil {
		return strings.Join(values, ", ")
	}
	return strings.Join(strings.Fields(kit.Clip(layout.Outline(shown), excerpt)), " ")
}

func option(value, label string) *slack.OptionBlockObject {
	return slack.NewOptionBlockObject(value, kit.Plain(label, kit.MaxOption), nil)
}

func checkboxes(blockID, label string, options ...*slack.OptionBlockObject) piece {
	element := slack.NewCheckboxGroupsBlockElement(ActionID, options...)
	return pieceOf(slack.NewInputBlock(blockID, kit.Plain(label, kit.MaxLabel), nil, element).WithOptional(true))
}
