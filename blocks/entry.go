package blocks

import (
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
)

const entryLines = 16

// entry is a call as one of several, on a batch's card or in the inbox.
type entry struct {
	*call
	outline string
}

func newEntry(r *approvals.Request) entry {
	c := prepare(r)
	return entry{c, sheet.Compact(c.arguments)}
}

// drawOutline adds the arguments in one box, and reports whether they fit in room.
func (e entry) drawOutline(to *kit.Rich, room int) (whole bool) {
	excerpt, whole := kit.Excerpt(e.outline, room, entryLines)
	to.Box(excerpt)
	return whole
}
