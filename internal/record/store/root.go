package store

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
)

// The root is a permanent random secret, stored sealed. What derives from it
// outlives any rotation of the encryption keys.
var rootID = DerivedID("root", 0)

// RootID names the record by which Open checks the keys.
func RootID() string { return rootID }

type rootHead struct {
	Secret []byte `json:"secret"`
}

// loadRoot reads the root, or stores one if there is none. A process that
// already has a root puts that one back into a Redis that lost it.
func (s *Store) loadRoot(ctx context.Context) ([]byte, error) {
	for {
		var head rootHead
		record, err := s.Load(ctx, rootID)
		if err == nil {
			err = record.Decode(&head)
			return head.Secret, err
		}
		if errors.Is(err, ErrUnreadable) {
			return nil, fmt.Errorf("this Redis already holds Gatepost's data, but its record %w", err)
		}
		if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if head.Secret = s.root; head.Secret == nil {
			head.Secret = make([]byte, 32)
			_, _ = rand.Read(head.Secret) // never fails
		}
		if err := s.Commit(ctx, Commit{ID: rootID, Head: head}); !errors.Is(err, ErrConflict) {
			return head.Secret, err
		}
	}
}

func derive(root []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, root)
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// SigningKey is the permanent key that signs the audit log's checkpoints.
func (s *Store) SigningKey(ctx context.Context) (ed25519.PrivateKey, error) {
	root, err := s.loadRoot(ctx)
	if err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(derive(root, "audit signing key", nil)), nil
}

// Blind digests private words with a secret, for use in a name. Without it,
// someone who reads Redis could confirm a guess at them.
func (s *Store) Blind(words ...string) string {
	return lowercase.EncodeToString(derive(s.root, "blind", digest(words)))
}
