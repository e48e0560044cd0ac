package store

import (
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/chacha20poly1305"
)

// Format is the version of the stored format, and the first byte of every sealed value.
// Values are still sealed as firstFormat until no process of that release is left; see Upgrade.
const (
	Format      = 2
	firstFormat = 1
)

// A sealed value is the format, the key's fingerprint, a nonce and the ciphertext.
const (
	fingerprintSize = 4
	headerSize      = 1 + fingerprintSize
	bodyAt          = headerSize + chacha20poly1305.NonceSizeX
)

// ErrUnreadable wraps every failure to open a stored value. It concerns that record alone.
var ErrUnreadable = errors.New("cannot be read")

// ErrDamaged is the ErrUnreadable that no key and no upgrade will mend.
var ErrDamaged = fmt.Errorf("%w, as it is damaged", ErrUnreadable)

type fingerprint [fingerprintSize]byte

// sealer uses XChaCha20-Poly1305, whose nonces are long enough to be random
// for any number of records.
type sealer struct {
	current fingerprint
	ciphers map[fingerprint]cipher.AEAD
	format  atomic.Uint32
}

func newSealer(keys [][]byte) (*sealer, error) {
	if len(keys) == 0 {
		return nil, errors.New("GATEPOST_ENCRYPTION_KEYS is empty; make a key with: openssl rand -base64 32")
	}
	s := &sealer{ciphers: map[fingerprint]cipher.AEAD{}}
	s.format.Store(Format)
	for i, key := range keys {
		aead, err := chacha20poly1305.NewX(key)
		if err != nil {
			return nil, fmt.Errorf("GATEPOST_ENCRYPTION_KEYS: key %d is not 32 bytes long", i+1)
		}
		sum := sha256.Sum256(append([]byte("gatepost key fingerprint\x00"), key...))
		s.ciphers[fingerprint(sum[:fingerprintSize])] = aead
		if i == 0 {
			s.current = fingerprint(sum[:fingerprintSize])
		}
	}
	return s, nil
}

// associatedData binds a value to its record and field, so that it opens nowhere else.
func associatedData(header []byte, id, field string) []byte {
	return slices.Concat(header, []byte(id+"\x00"+field))
}

func (s *sealer) seal(id, field string, plain []byte) []byte {
	aead := s.ciphers[s.current]
	sealed := make([]byte, headerSize+aead.NonceSize(), headerSize+aead.NonceSize()+len(plain)+aead.Overhead())
	sealed[0] = byte(s.format.Load())
	copy(sealed[1:], s.current[:])
	nonce := sealed[headerSize:]
	_, _ = rand.Read(nonce) // never fails
	return aead.Seal(sealed, nonce, plain, associatedData(sealed[:headerSize], id, field))
}

func (s *sealer) open(id, field string, sealed []byte) ([]byte, error) {
	if len(sealed) < bodyAt {
		return nil, damaged(id, field)
	}
	if sealed[0] != Format && sealed[0] != firstFormat {
		return nil, fmt.Errorf("%s %w: it has format %d and this release reads format %d; upgrade Gatepost",
			id, ErrUnreadable, sealed[0], Format)
	}
	aead, ok := s.ciphers[fingerprint(sealed[1:headerSize])]
	if !ok {
		return nil, fmt.Errorf("%s %w: it was sealed with a key (fingerprint %x) that GATEPOST_ENCRYPTION_KEYS lacks; add that key",
			id, ErrUnreadable, sealed[1:headerSize])
	}
	plain, err := aead.Open([]byte{}, sealed[headerSize:bodyAt], sealed[bodyAt:], associatedData(sealed[:headerSize], id, field))
	if err != nil {
		return nil, damaged(id, field)
	}
	return plain, nil
}

// isCurrent reports whether a value names the key that seals.
func (s *sealer) isCurrent(sealed []byte) bool {
	return len(sealed) >= headerSize && fingerprint(sealed[1:headerSize]) == s.current
}

func damaged(id, field string) error {
	return fmt.Errorf("%s %w in its field %q; no other record is affected", id, ErrDamaged, field)
}
