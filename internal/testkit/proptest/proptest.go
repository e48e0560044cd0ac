// Package proptest runs property tests with a fixed seed, so that a run does not
// pass or fail by chance. To look for new cases, pass -rapid.seed=0.
package proptest

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// The command line is read later, and so can give another seed.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check is rapid.Check with that seed.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
