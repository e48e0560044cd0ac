package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/store"
)

const (
	headPrefix = "gp1."
	sumSize    = 16
	checkSize  = 2
)

// Head is how far the whole record had got at one time. Kept outside Redis, it
// shows if the record's end is later cut off or written anew.
type Head struct {
	// Checkpoints counts those of each partition.
	Checkpoints [store.Partitions]int64
	sum         [sumSize]byte
}

// NewHead makes a head from the public key, and from the number of each partition's checkpoints and the Hash of its last.
func NewHead(key ed25519.PublicKey, checkpoints [store.Partitions]int64, tips [store.Partitions]string) Head {
	sum := sha256.Sum256([]byte(string(key) + strings.Join(tips[:], " ")))
	return Head{Checkpoints: checkpoints, sum: [sumSize]byte(sum[:sumSize])}
}

// ReadHead returns the present head, which no failover of Redis undoes.
func ReadHead(ctx context.Context, s *store.Store) (Head, error) {
	key, err := s.SigningKey(ctx)
	if err != nil {
		return Head{}, err
	}
	var checkpoints [store.Partitions]int64
	var tips [store.Partitions]string
	for p := range store.Partition(store.Partitions) {
		tail, err := s.LogTail(ctx, p, 1)
		if err == nil {
			err = s.ConfirmCheckpoints(ctx, p, tail)
		}
		if err != nil {
			return Head{}, err
		}
		if checkpoints[p] = tail.Checkpoints; tail.Checkpoints > 0 {
			tips[p] = Hash(tail.Last)
		}
	}
	return NewHead(key.Public().(ed25519.PublicKey), checkpoints, tips), nil
}

// Empty reports whether the record had no checkpoint yet.
func (h Head) Empty() bool { return h.Checkpoints == Head{}.Checkpoints }

// String is the form that people copy. It ends in a checksum, so that a slip is not taken for tampering.
func (h Head) String() string {
	var data []byte
	for _, count := range h.Checkpoints {
		data = binary.AppendUvarint(data, uint64(count))
	}
	data = append(data, h.sum[:]...)
	return headPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint16(data, uint16(crc32.ChecksumIEEE(data))))
}

var errNotHead = errors.New("it is incomplete or mistyped; copy all of it from the digest, with the " + headPrefix + " in front")

// ParseHead reads what String wrote.
func ParseHead(text string) (h Head, err error) {
	text = strings.Trim(text, "` \t\r\n")
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(text, headPrefix))
	rest := bytes.NewBuffer(data)
	for p := 0; p < store.Partitions && err == nil; p++ {
		var count uint64
		count, err = binary.ReadUvarint(rest)
		h.Checkpoints[p] = int64(count)
	}
	if copy(h.sum[:], rest.Bytes()); err != nil || rest.Len() != sumSize+checkSize || h.String() != text {
		return Head{}, errNotHead
	}
	return h, nil
}
