package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// A group of rows is read before the parts that go with them, and ends at either limit.
const (
	groupRows  = 256
	groupBytes = 4 << 20
)

var errNotJSON = errors.New("it is not what Gatepost wrote")

// rowReader reads the rows of one partition's entries in order, with their contents and attachments.
type rowReader struct {
	records *store.Reader
	reveal  bool
	entries []audit.Entry
	rows    *store.PartReader

	group []groupRow
	parts *store.PartReader

	// masker is that of the last row's subject, unless maskErr says why there is none.
	masker  masker
	maskErr error
}

// groupRow is a row whose parts are still to be read.
type groupRow struct {
	line *Line
	err  error
	// subject is set where a new masker is needed.
	subject *store.Outline
}

func readRows(s *store.Store, p store.Partition, entries []audit.Entry, reveal bool) *rowReader {
	refs := lists.Map(entries, func(entry audit.Entry) store.PartRef {
		return store.PartRef{ID: entry.Subject, Name: audit.RowPart(entry.Seq)}
	})
	records := s.NewReader(p)
	return &rowReader{records: records, reveal: reveal, entries: entries, rows: records.Parts(refs)}
}

// next returns the line of the next entry, or nil if its row or a part that it needs is gone.
func (r *rowReader) next(ctx context.Context) (*Line, error) {
	if len(r.group) == 0 {
		if err := r.readGroup(ctx); err != nil {
			return nil, err
		}
	}
	row, entry := r.group[0], r.entries[0]
	r.group[0] = groupRow{} // or the group would keep every attachment alive
	r.group, r.entries = r.group[1:], r.entries[1:]
	if row.subject != nil {
		if r.maskErr = r.readMasker(ctx, row.subject); isStoreFailure(r.maskErr) {
			return nil, r.maskErr
		}
	}
	if row.err == nil {
		row.err = cmp.Or(r.readParts(ctx, ownParts(row.line), row.line.addPart), r.maskErr)
	}
	switch {
	case isStoreFailure(row.err):
		return nil, row.err
	case errors.Is(row.err, store.ErrNotFound):
		return nil, nil
	case row.err != nil:
		return unreadable(entry.Subject, entry.Seq, row.err), nil //nolint:nilerr // the line reports it, and the export goes on
	case row.line.parsed.ErasedHash != "":
		return hashAlone(row.line, row.line.parsed.ErasedHash), nil
	case r.reveal || row.line.Erased:
		row.line.call = row.line.Call
		return row.line, nil
	default:
		return r.masker.mask(row.line), nil
	}
}

func (r *rowReader) readMasker(ctx context.Context, subject *store.Outline) error {
	var head struct {
		Gate struct {
			Redact []string `json:"redact"`
		} `json:"gate"`
	}
	err := cmp.Or(subject.Err, subject.Decode(&head))
	r.masker = masker{Call: mask.Call{Redact: head.Gate.Redact}}
	return cmp.Or(r.readParts(ctx, argumentParts(subject), func(name string, part []byte) error {
		r.masker.learn(name, part)
		return nil
	}), err)
}

// readParts goes on after a part that is gone or damaged, to stay in step with the group.
func (r *rowReader) readParts(ctx context.Context, names []string, take func(name string, part []byte) error) (first error) {
	for _, name := range names {
		part, err := r.parts.Next(ctx)
		switch {
		case isStoreFailure(err):
			return err
		case err != nil:
		case !json.Valid(part):
			err = errNotJSON
		default:
			err = take(name, part)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (r *rowReader) readGroup(ctx context.Context) error {
	r.records.Forget()
	var ids []string
	for size := 0; size < groupBytes && len(r.group) < min(len(r.entries), groupRows); {
		stored, err := r.rows.Next(ctx)
		if isStoreFailure(err) {
			return err
		}
		line := &Line{Kind: KindRow, Row: stored}
		if _, malformed := line.ParseRow(); err == nil && malformed != nil {
			err = errNotJSON
		}
		if !r.reveal {
			ids = append(ids, r.entries[len(r.group)].Subject)
		}
		size, r.group = size+len(stored), append(r.group, groupRow{line: line, err: err})
	}
	subjects, err := r.records.Outlines(ctx, slices.Compact(ids)...)
	if err != nil {
		return err
	}
	var refs []store.PartRef
	for i, row := range r.group {
		var names []string
		if !r.reveal && (i == 0 || r.entries[i].Subject != r.entries[i-1].Subject) {
			r.group[i].subject, names, subjects = &subjects[0], argumentParts(&subjects[0]), subjects[1:]
		}
		if row.err == nil {
			names = append(names, ownParts(row.line)...)
		}
		for _, name := range names {
			refs = append(refs, store.PartRef{ID: r.entries[i].Subject, Name: name})
		}
	}
	r.parts = r.records.Parts(refs)
	return nil
}

// ownParts names a row's content and its attachment, as far as it has them.
func ownParts(line *Line) (names []string) {
	if line.parsed.Commitments != nil {
		names = append(names, audit.ContentPart(line.parsed.Seq))
	}
	if name := line.parsed.Attachment(); name != "" {
		names = append(names, name)
	} else if line.parsed.ErasedHash != "" && line.parsed.Type == "requested" {
		names = append(names, "call") // for filters
	}
	return names
}

// argumentParts names a request's call and its edits. Without the call, nothing of a request can be masked.
func argumentParts(subject *store.Outline) []string {
	if !store.IsKind(subject.ID, audit.RequestKind) {
		return nil
	}
	return append(slices.DeleteFunc(slices.Clone(subject.PartNames), func(name string) bool { return partKind(name) != "args" }), "call")
}

// isStoreFailure tells an error that ends the export from one about a single record.
func isStoreFailure(err error) bool {
	return err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrUnreadable) && !errors.Is(err, errNotJSON)
}
