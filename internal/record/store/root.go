package store

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/record/database"
)

// The root is a permanent random secret, stored sealed. What derives from it
// outlives any rotation of the encryption keys.
var rootID = DerivedID("root", 0)

// RootID names the record by which Open checks the keys.
func RootID() string { return rootID }

type rootHead struct {
	Secret []byte `json:"secret"`
	// Database is the id of the installation's named database, once it has one.
	Database string `json:"database,omitempty"`
}

// The database's own settings.
const (
	idSetting     = "id"
	prefixSetting = "prefix"
	// copiedSetting is "file" or "named" once the database has all that Redis held before it, as which of the two.
	copiedSetting = "copied"
	// sharedSetting is set in an unnamed file once other hosts have served the installation without it.
	sharedSetting = "shared"
)

var (
	// ErrOtherDatabase means that the installation has a named database, and this process has another or none.
	ErrOtherDatabase = errors.New("this installation keeps its record in another database; give this host the same GATEPOST_DATABASE_URL as the others. " +
		"If that database is lost for good, stop every replica, name an empty one and run gatepost restore --new-database")
	errDatabaseMoved = errors.New("gatepost database copy has moved this file's record to PostgreSQL; give GATEPOST_DATABASE_URL that address")
	// ErrOtherInstallation means that the database belongs with another Redis, prefix or encryption key.
	ErrOtherInstallation = errors.New("the database holds another installation's record")
)

// readRoot reads a root, and reports its format. For none, the head is the zero one.
func (s *Store) readRoot(f fields) (head rootHead, format byte, err error) {
	record, err := s.open(rootID, f, nil)
	if errors.Is(err, ErrNotFound) {
		return head, Format, nil
	}
	if err != nil {
		return head, 0, err
	}
	return head, f[headField][0], record.Decode(&head)
}

// rootInRedis reads the root even from a partition that is behind the database.
func (s *Store) rootInRedis(ctx context.Context) (head rootHead, format byte, err error) {
	f, err := s.readFields(ctx, 0, rootID)
	if err != nil {
		return head, 0, err
	}
	if head, format, err = s.readRoot(f); err != nil {
		err = fmt.Errorf("this Redis already holds Gatepost's data, but its record %w", err)
	}
	return head, format, err
}

// identify finds the root in Redis or else in the database, and checks that the two belong together.
func (s *Store) identify(ctx context.Context, restoring bool) error {
	root, format, err := s.rootInRedis(ctx)
	if err != nil {
		return err
	}
	s.root = root.Secret
	s.sealer.format.Store(uint32(format))
	if s.db != nil {
		if err := s.identifyDatabase(ctx, root); err != nil {
			return err
		}
	}
	if root.Database != "" && root.Database != s.databaseID && (!restoring || !s.named) {
		return ErrOtherDatabase
	}
	return nil
}

func (s *Store) identifyDatabase(ctx context.Context, root rootHead) error {
	var copied rootHead
	row, err := s.db.Record(ctx, rootID)
	if err != nil {
		return s.fromDatabase(err)
	}
	if row.State != 0 {
		f, err := fieldsIn(row)
		if err == nil {
			copied, _, err = s.readRoot(f)
		}
		// With the root in Redis, a copy under a key that has since been retired is only out of date.
		if err != nil && root.Secret == nil {
			return fmt.Errorf("%w: its record %w", ErrOtherInstallation, err)
		}
	}
	if moved, err := s.db.Setting(ctx, database.MovedSetting); err != nil {
		return s.fromDatabase(err)
	} else if moved != "" {
		return errDatabaseMoved
	}
	prefix, err := s.setting(ctx, prefixSetting, s.prefix)
	if err != nil {
		return err
	}
	if prefix != s.prefix || root.Secret != nil && copied.Secret != nil && !slices.Equal(root.Secret, copied.Secret) {
		return ErrOtherInstallation
	}
	if s.databaseID, err = s.setting(ctx, idSetting, strings.ToLower(newToken())); err != nil {
		return err
	}
	if copied.Secret != nil {
		s.root = copied.Secret
	}
	// A file that was once named holds the archive, whatever the variable says now.
	s.named = s.named || copied.Database == s.databaseID || root.Database == s.databaseID
	if f, err := fieldsIn(row); err == nil && !s.named && !s.command {
		if err := s.noticeReseal(ctx, f); err != nil {
			return err
		}
	}
	return s.ReadMarks(ctx)
}

// setting returns one of the database's, which gets the value initial if it has none.
func (s *Store) setting(ctx context.Context, name, initial string) (string, error) {
	value, err := s.db.Setting(ctx, name)
	if value == "" && err == nil {
		value, err = s.db.SetOnce(ctx, name, initial)
	}
	return value, s.fromDatabase(err)
}

// settleRoot gives a new installation its root. An operator's command stores none, since
// that could be taken for the installation's by a Redis that has only lost it.
func (s *Store) settleRoot(ctx context.Context) error {
	isNew := s.root == nil
	if isNew {
		s.root = make([]byte, 32)
		_, _ = rand.Read(s.root) // never fails
	}
	if !isNew || s.command {
		return nil
	}
	head, err := s.updateRoot(ctx, func(*rootHead) bool { return false })
	s.root = head.Secret
	return err
}

// updateRoot stores the root if change reports that it changed it, and puts it back into a Redis that lost it.
func (s *Store) updateRoot(ctx context.Context, change func(*rootHead) bool) (head rootHead, err error) {
	err = Retry(func() error {
		head = rootHead{}
		record, err := s.Load(ctx, rootID)
		if errors.Is(err, ErrNotFound) {
			head.Secret = s.root
		} else if err != nil {
			return err
		} else if err := record.Decode(&head); err != nil {
			return err
		}
		if !change(&head) && record.Version != 0 {
			return nil
		}
		return s.Commit(ctx, Commit{ID: rootID, Version: record.Version, Head: head, Witness: First, EvenIfFull: true})
	})
	return head, err
}

// Register makes a named database the installation's only one. A process that starts with another, or with none, is then refused.
func (s *Store) Register(ctx context.Context, restoring bool) error {
	if !s.named {
		return nil
	}
	if restoring { // or the root's commit would be refused for coming with another database
		if err := s.setGuard(ctx, databaseField, s.databaseID, false); err != nil {
			return err
		}
	}
	head, err := s.updateRoot(ctx, func(head *rootHead) bool {
		changed := head.Database == "" || restoring && head.Database != s.databaseID
		if changed {
			head.Database = s.databaseID
		}
		return changed
	})
	if err == nil && head.Database != s.databaseID {
		return ErrOtherDatabase
	}
	return err
}

// DatabaseIsBehind reports whether the database has lost what Redis knows it to have had.
func (s *Store) DatabaseIsBehind(ctx context.Context) (bool, error) {
	var known [Partitions]int64
	for p := range Partition(Partitions) {
		state, err := redisOf(s).HMGet(ctx, s.journalKey(p), "closed", "mark").Result()
		if err != nil {
			return false, unavailable(err)
		}
		if mark, ok := state[1].(string); ok && state[0] == nil {
			known[p] = markOf(mark).Number
		}
	}
	marks, err := s.db.Marks(ctx) // second, since a mark reaches the database first
	for p, mark := range marks {
		if mark.Number < known[p] {
			return true, nil
		}
	}
	return false, s.fromDatabase(err)
}

func derive(root []byte, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, root)
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// SigningKey is the permanent key that signs the audit log's checkpoints.
func (s *Store) SigningKey(ctx context.Context) (ed25519.PrivateKey, error) {
	secret := s.root
	if s.db == nil && !s.command { // nothing else would put the root back
		head, err := s.updateRoot(ctx, func(*rootHead) bool { return false })
		if secret = head.Secret; err != nil {
			return nil, err
		}
	}
	return ed25519.NewKeyFromSeed(derive(secret, "audit signing key", nil)), nil
}

// Blind digests private words with a secret, for use in a name. Without it,
// someone who reads Redis could confirm a guess at them.
func (s *Store) Blind(words ...string) string {
	return lowercase.EncodeToString(derive(s.root, "blind", digest(words)))
}
