package store

import (
	"context"
	"errors"
)

// The store only notices that Redis or the database is away or behind. It raises a doubt,
// and package keeper then looks at both, rebuilds what it must, and sets or clears the Trouble.

// unavailableError is an ErrUnavailable with words of its own.
type unavailableError struct{ error }

func (e unavailableError) Is(target error) bool { return target == ErrUnavailable }
func (e unavailableError) Unwrap() error        { return e.error }

var (
	// ErrRedisBehind means that a partition has lost what the database has witnessed. A running replica rebuilds it.
	ErrRedisBehind error = unavailableError{errors.New("Redis has lost writes, which a running Gatepost puts back from the database; try again once it has")} //nolint:staticcheck // a name
	// ErrDatabaseBehind means that the database has lost what it had witnessed.
	ErrDatabaseBehind error = unavailableError{errors.New("the database is older than Redis knows it to be; if it was restored from a backup, stop Gatepost and run gatepost restore")}

	errEntryLost error = unavailableError{errors.New("Redis lost a write before the database had it")} //nolint:staticcheck // a name
)

// fromDatabase makes an error of the database an ErrUnavailable too, and has the database checked.
func (s *Store) fromDatabase(err error) error {
	if err == nil {
		return nil
	}
	s.raiseDoubt()
	return unavailableError{err}
}

// Doubts signals when something has happened after which Redis or the database should be checked.
// From the first call on, the store counts on someone to do that.
func (s *Store) Doubts() <-chan struct{} {
	s.hasKeeper.Store(true)
	return s.doubts
}

func (s *Store) raiseDoubt() {
	select {
	case s.doubts <- struct{}{}:
	default:
	}
}

// SetTrouble makes every commit that needs the database fail at once with err, until it is called with nil.
// Otherwise each would be written to Redis first, and a claim that nobody was granted would end as unknown.
func (s *Store) SetTrouble(err error) { s.trouble.Store(&err) }

// hanging is the Trouble of a database that does not answer at all, or nil. One that is full or behind can still be read.
func (s *Store) hanging() error {
	if err := s.Trouble(); errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// Trouble is why the database cannot be used just now, or nil.
func (s *Store) Trouble() error {
	if err := s.trouble.Load(); err != nil && *err != nil {
		return unavailableError{*err}
	}
	return nil
}
