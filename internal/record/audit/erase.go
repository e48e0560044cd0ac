package audit

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// ErasedType is the type of the row that an erasure appends.
const ErasedType = "erased"

// IsErasure reports whether an erasure appended the row.
func (r Row) IsErasure() bool { return r.Type == ErasedType }

// Erase destroys a subject's contents, and in the same step appends a row that says who did.
//
// rewrite has the subject's id, the version that was read, and the new head, which must point to c. Its
// Parts and Replace are the caller's own changes, and take precedence. Each content is overwritten with a
// sealed marker and never removed, so that one which is missing is still damage. The call keeps
// its agent, server, tool and run. Arguments become {}, and outputs null.
func (c *Chain) Erase(ctx context.Context, s *store.Store, rewrite store.Purge, by Actor) error {
	record, err := s.Load(ctx, rewrite.ID, append(c.Parts(), "call")...)
	if err != nil {
		return err
	}
	if record.Version != rewrite.Version {
		return store.ErrConflict
	}
	commit := store.Commit{ID: rewrite.ID}
	if commit.Parts, err = c.erasedParts(record); err != nil {
		return err
	}
	if err := c.Append(&commit, s.Now(), Row{Type: ErasedType, Actor: by}); err != nil {
		return err
	}
	maps.Copy(commit.Parts, rewrite.Replace)
	for _, name := range rewrite.Parts {
		delete(commit.Parts, name)
	}
	rewrite.Replace, rewrite.Log = commit.Parts, append(rewrite.Log, commit.Log...)
	if err := s.Schedule(ctx, commit.Jobs[0]); err != nil {
		return err
	}
	return s.Purge(ctx, rewrite)
}

// erasedParts returns what is to take the place of each part that has content.
func (c *Chain) erasedParts(record store.Record) (map[string][]byte, error) {
	rows, err := c.Read(record)
	if err != nil {
		return nil, err
	}
	parts := map[string][]byte{}
	for _, row := range rows {
		if name := row.Attachment(); name != "" {
			parts[name] = erasedAttachment(row.Type, record.Parts[name])
		}
		switch name := RowPart(row.Seq); {
		case row.Commitments != nil:
			parts[ContentPart(row.Seq)], err = jsonarg.Marshal(Content{Erased: true})
		case row.Digest != "" || row.Message != "" || row.Changes != nil:
			row.ErasedHash = Hash(record.Parts[name])
			row.Digest, row.Message, row.Changes, row.Salt = "", "", nil, ""
			parts[name], err = jsonarg.Marshal(row)
		}
		if err != nil {
			return nil, err
		}
	}
	return parts, nil
}

func erasedAttachment(rowType string, attachment []byte) []byte {
	switch rowType {
	case "requested":
		kept := slices.DeleteFunc(jsonarg.Fields(attachment), func(field jsonarg.Field) bool {
			return !slices.Contains([]string{"agent", "server", "tool", "run_id"}, field.Name)
		})
		return jsonarg.Object(append(kept, jsonarg.Field{Name: "args", Value: json.RawMessage(`{}`)}))
	case "edited":
		return []byte(`{}`)
	default:
		return []byte(`null`)
	}
}

// hashOf returns the hash under which the log has a stored row.
func hashOf(stored []byte, row *Row) string {
	if row.ErasedHash != "" {
		return row.ErasedHash
	}
	return Hash(stored)
}
