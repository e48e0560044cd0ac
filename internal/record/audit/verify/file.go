package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	maxLine    = 64 << 20
	exportHint = "; make one with `gatepost audit export`, without --format or a filter, and keep it as it is written"
	lineEnding = "\n"
)

// File checks a full export. It returns an error for what is no full export.
// Line endings, blank lines and a byte order mark do not count as changes.
func File(ctx context.Context, in io.Reader, o Options) (Report, error) {
	lines := &lineReader{Scanner: bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))}
	lines.Buffer(make([]byte, 64<<10), maxLine)
	text, _ := lines.next()
	header, err := parseHeader(text)
	if err != nil {
		return Report{}, cmp.Or(lines.failure(), err)
	}
	c, headerText := newChecker(header.PublicKey, o), string(text)+lineEnding
	c.report.ExportedAt = header.ExportedAt
	for p := range store.Partition(store.Partitions) {
		sum := sha256.New()
		sum.Write([]byte(headerText))
		ended := c.partition(p).readUntilTrailer(ctx, lines, sum)
		if err := cmp.Or(ctx.Err(), lines.failure()); err != nil {
			return Report{}, err
		}
		if !ended {
			c.fault(Cut, "", "the file ends within partition %d of 0 to %d", p, store.Partitions-1)
			return c.finish(), nil
		}
	}
	if _, more := lines.next(); more {
		c.line = lines.number
		c.fault(Inserted, "", "the file goes on after its last trailer")
	}
	return c.finish(), lines.failure()
}

func parseHeader(text []byte) (header export.Line, err error) {
	switch err := json.Unmarshal(text, &header); {
	case len(text) == 0:
		return header, errors.New("it is empty" + exportHint)
	case err != nil || header.Kind != export.KindHeader:
		return header, errors.New("its first line is not the header of a full export in JSON Lines" + exportHint)
	case header.Format > export.Format:
		return header, fmt.Errorf("it has format %d, and this release reads format %d; upgrade Gatepost", header.Format, export.Format)
	case header.Filter != nil:
		return header, errors.New("it was filtered, and only a full export can be verified" + exportHint)
	case len(header.PublicKey) != ed25519.PublicKeySize:
		return header, errors.New("its header has no public key" + exportHint)
	default:
		return header, nil
	}
}

// readUntilTrailer checks a partition's lines, and reports whether they ended in a trailer.
func (p *partition) readUntilTrailer(ctx context.Context, lines *lineReader, sum hash.Hash) bool {
	for ctx.Err() == nil {
		text, ok := lines.next()
		if !ok {
			break
		}
		p.line = lines.number
		var line export.Line
		switch err := json.Unmarshal(text, &line); {
		case err != nil:
			p.fault(Changed, "", "this line is not the JSON that an export holds")
		case line.Kind == export.KindTrailer:
			p.end()
			digest := base64.RawURLEncoding.EncodeToString(sum.Sum(nil))
			// The trailer alone is under no hash, so it must be spelled as it was written.
			written, _ := json.Marshal(export.Line{Kind: line.Kind, Partition: &p.number, Digest: digest, Signature: line.Signature})
			if !bytes.Equal(text, written) || !ed25519.Verify(p.key, export.TrailerStatement(p.number, digest), line.Signature) {
				p.fault(Changed, "", "the lines of partition %d, which end here, or the header, are not as they were exported: one was changed, removed or added", p.number)
			}
			return true
		default:
			p.check(&line)
		}
		sum.Write(text)
		sum.Write([]byte(lineEnding))
	}
	return false
}

type lineReader struct {
	*bufio.Scanner
	number int
}

// next returns the next line that is not blank.
func (r *lineReader) next() ([]byte, bool) {
	for r.Scan() {
		r.number++
		if text := bytes.TrimSpace(r.Bytes()); len(text) > 0 {
			return text, true
		}
	}
	return nil, false
}

func (r *lineReader) failure() error {
	if errors.Is(r.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than any in an export%s", r.number+1, exportHint)
	}
	return r.Err()
}
