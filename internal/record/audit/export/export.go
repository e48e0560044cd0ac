package export

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"

	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Options say what to export, and how.
type Options struct {
	Filter Filter
	// CSV is for a spreadsheet. The default is JSON Lines.
	CSV bool
	// Reveal includes what cards mask.
	Reveal bool
	// Meter counts requests and other subjects.
	Meter *progress.Meter
}

// Summary says what an export holds.
type Summary struct {
	Rows int
	// Withheld counts the rows of which anything is masked or left out.
	Withheld int
	// Unreadable counts what could not be exported, and FirstError says why the first could not.
	Unreadable int
	FirstError string
	// CutCells counts the cells that were too long for a spreadsheet.
	CutCells int
}

func (s *Summary) count(line *Line) {
	switch line.Kind {
	case KindRow, KindWithheld:
		if s.Rows++; line.Kind == KindWithheld || line.Withheld != nil {
			s.Withheld++
		}
	case KindUnreadable:
		if s.Unreadable++; s.Unreadable == 1 {
			s.FirstError = line.Error
		}
	}
}

// Write exports the record. It is a full export if it is JSON Lines without a filter.
func Write(ctx context.Context, s *store.Store, out io.Writer, o Options) (summary Summary, err error) {
	total, err := s.Count(ctx, audit.Index)
	if err != nil {
		return summary, err
	}
	o.Meter.Expect(total)
	buffered := bufio.NewWriterSize(out, 64<<10)
	switch {
	case o.CSV:
		err = writeCSV(ctx, s, buffered, o, &summary)
	case o.Filter != Filter{}:
		err = writeSelection(ctx, s, buffered, o, &summary)
	default:
		err = writeFull(ctx, s, buffered, o, &summary)
	}
	if err == nil {
		err = buffered.Flush()
	}
	return summary, err
}

// encoder leaves raw fields byte for byte as they are, since the store holds only compact JSON.
func encoder(out io.Writer) *json.Encoder {
	e := json.NewEncoder(out)
	e.SetEscapeHTML(false)
	return e
}

func writeSelection(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	lines := encoder(out)
	if err := lines.Encode(Line{Kind: KindHeader, Format: Format, ExportedAt: s.Now(), Filter: &o.Filter}); err != nil {
		return err
	}
	return selectRows(ctx, s, o, func(line *Line, _ call) error {
		summary.count(line)
		return lines.Encode(line)
	})
}

func writeFull(ctx context.Context, s *store.Store, out io.Writer, o Options, summary *Summary) error {
	key, err := s.SigningKey(ctx)
	if err != nil {
		return err
	}
	var header bytes.Buffer
	err = encoder(io.MultiWriter(out, &header)).Encode(Line{
		Kind: KindHeader, Format: Format, ExportedAt: s.Now(), PublicKey: key.Public().(ed25519.PublicKey),
	})
	for p := store.Partition(0); p < store.Partitions && err == nil; p++ {
		sum := sha256.New()
		sum.Write(header.Bytes())
		lines := encoder(io.MultiWriter(out, sum))
		err = emitPartition(ctx, s, p, o.Reveal, func(line *Line) error {
			if summary.count(line); line.parsed != nil && line.parsed.Seq == 1 {
				o.Meter.Add(1)
			}
			return lines.Encode(line)
		})
		if err == nil {
			digest := base64.RawURLEncoding.EncodeToString(sum.Sum(nil))
			err = lines.Encode(Line{Kind: KindTrailer, Partition: &p, Digest: digest, Signature: ed25519.Sign(key, TrailerStatement(p, digest))})
		}
	}
	return err
}

func emitPartition(ctx context.Context, s *store.Store, p store.Partition, reveal bool, emit func(*Line) error) error {
	log, err := OpenLog(ctx, s, p, reveal)
	if err == nil {
		err = log.Lines(ctx, emit)
	}
	if err != nil {
		return err
	}
	return log.Later(ctx, func(entry audit.Entry) error {
		if entry.Purge == nil {
			return nil
		}
		return emit(&Line{Kind: KindPurge, Purge: entry.Purge})
	})
}
