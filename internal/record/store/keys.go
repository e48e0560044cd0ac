package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strings"
)

// Partitions is the number of hash tags over which the keys are spread.
const Partitions = 16

// Partition is a group of keys that one script may touch together.
type Partition int

// tags hash to the middles of 16 equal ranges of Redis Cluster's slots.
var tags = [Partitions]string{
	"ms3", "mws", "pt6", "arf", "mb1", "eoi", "pe4", "acd", "gxm", "ou5", "c0h", "ky8", "gio", "qn", "ceb", "rc2",
}

func (s *Store) key(p Partition, kind, name string) string {
	return s.prefix + ":{" + tags[p] + "}:" + kind + ":" + name
}

func (s *Store) recordKey(p Partition, id string) string  { return s.key(p, "r", id) }
func (s *Store) nameKey(p Partition, name string) string  { return s.key(p, "name", name) }
func (s *Store) indexKey(p Partition, name string) string { return s.key(p, "index", name) }
func (s *Store) jobsKey(p Partition, kind string) string  { return s.key(p, "jobs", kind) }
func (s *Store) leaseKey(p Partition, kind string) string { return s.key(p, "leases", kind) }
func (s *Store) scheduledKey(p Partition) string          { return s.key(p, "scheduled", "last") }
func (s *Store) guardsKey(p Partition) string             { return s.key(p, "guards", "all") }
func (s *Store) logKey(p Partition) string                { return s.key(p, "audit", "log") }
func (s *Store) checkpointsKey(p Partition) string        { return s.key(p, "audit", "checkpoints") }
func (s *Store) spliceKey(p Partition) string             { return s.key(p, "audit", "splice") }
func (s *Store) journalKey(p Partition) string            { return s.key(p, "journal", s.databaseID) }
func (s *Store) replacedKey(p Partition) string           { return s.key(p, "replaced", s.databaseID) }
func (s *Store) wakeChannel() string                      { return s.prefix + ":wake" }

// An id is a kind, "_", its partition as one hex digit, and 95 more bits.
const (
	hexDigits = "0123456789abcdef"
	letters   = "abcdefghijklmnopqrstuvwxyz"
	alphabet  = letters + "234567"
	idLetters = 19
)

var lowercase = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)

// NewID returns a random id in a partition.
func NewID(kind string, p Partition) string {
	return kind + "_" + hexDigits[p:p+1] + strings.ToLower(rand.Text()[:idLetters])
}

// DerivedID returns the one id that these words have in a partition.
func DerivedID(kind string, p Partition, words ...string) string {
	return kind + "_" + hexDigits[p:p+1] + Name(words...)[:idLetters]
}

// Name digests words of any length into a short name that is safe in a key.
func Name(words ...string) string { return lowercase.EncodeToString(digest(words)[:20]) }

// PartitionFor spreads words evenly over the partitions.
func PartitionFor(words ...string) Partition { return Partition(digest(words)[31] % Partitions) }

func digest(words []string) []byte {
	hash := sha256.New()
	for _, word := range words {
		hash.Write(binary.AppendUvarint(nil, uint64(len(word))))
		hash.Write([]byte(word))
	}
	return hash.Sum(nil)
}

// PartitionOf returns an id's partition, or ErrNotFound if it is not an id.
func PartitionOf(id string) (Partition, error) {
	kind, rest, _ := strings.Cut(id, "_")
	if kind == "" || len(rest) != 1+idLetters {
		return 0, ErrNotFound
	}
	p := strings.IndexByte(hexDigits, rest[0])
	if p < 0 || strings.TrimLeft(kind, letters) != "" || strings.TrimLeft(rest[1:], alphabet) != "" {
		return 0, ErrNotFound
	}
	return Partition(p), nil
}

// IsKind reports whether id names a record of this kind.
func IsKind(id, kind string) bool { return strings.HasPrefix(id, kind+"_") }
