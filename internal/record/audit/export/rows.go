package export

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A group of rows is read before its attachments, and ends at either limit.
const (
	groupRows  = 256
	groupBytes = 4 << 20
)

var errNotJSON = errors.New("it is not what Gatepost wrote")

// rowReader reads the rows of one partition's entries in order, with their attachments.
type rowReader struct {
	store     *store.Store
	partition store.Partition
	entries   []audit.Entry
	rows      *store.PartReader

	group       []*Line
	attachments *store.PartReader
}

func readRows(s *store.Store, p store.Partition, entries []audit.Entry) *rowReader {
	refs := make([]store.PartRef, len(entries))
	for i, entry := range entries {
		refs[i] = store.PartRef{ID: entry.Subject, Name: audit.RowPart(entry.Seq)}
	}
	return &rowReader{store: s, partition: p, entries: entries, rows: s.ReadParts(p, refs)}
}

// next returns the line of the next entry, or nil if its row or attachment is gone.
func (r *rowReader) next(ctx context.Context) (*Line, error) {
	if len(r.group) == 0 {
		if err := r.readGroup(ctx); err != nil {
			return nil, err
		}
	}
	line, entry := r.group[0], r.entries[0]
	r.group[0] = nil // or the group would keep every attachment alive
	r.group, r.entries = r.group[1:], r.entries[1:]
	if line == nil || line.Kind != KindRow || line.parsed.Attachment() == "" {
		return line, nil
	}
	part, err := r.attachments.Next(ctx)
	if err == nil && !json.Valid(part) {
		err = errNotJSON
	}
	if err != nil {
		return lineFor(entry, err)
	}
	*line.Attached(line.parsed.Attachment()) = part
	return line, nil
}

func (r *rowReader) readGroup(ctx context.Context) error {
	var refs []store.PartRef
	for size := 0; size < groupBytes && len(r.group) < min(len(r.entries), groupRows); {
		entry := r.entries[len(r.group)]
		stored, err := r.rows.Next(ctx)
		line := &Line{Kind: KindRow, Row: stored}
		if size += len(stored); err == nil {
			if row, malformed := line.ParseRow(); malformed != nil {
				err = errNotJSON
			} else if name := row.Attachment(); name != "" {
				refs = append(refs, store.PartRef{ID: entry.Subject, Name: name})
			}
		}
		if err != nil {
			if line, err = lineFor(entry, err); err != nil {
				return err
			}
		}
		r.group = append(r.group, line)
	}
	r.attachments = r.store.ReadParts(r.partition, refs)
	return nil
}

// lineFor returns what stands for a row that failed to read, unless the failure is the store's.
func lineFor(entry audit.Entry, err error) (*Line, error) {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, store.ErrUnreadable) || errors.Is(err, errNotJSON):
		return unreadable(entry.Subject, entry.Seq, err), nil
	default:
		return nil, err
	}
}
