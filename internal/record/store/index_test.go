package store

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestPagesEndWithTheIndexOrAnError(t *testing.T) {
	s := open(t, testenv.Redis(t))
	for p := range Partition(6) {
		commit(t, s, Commit{ID: NewID("test", p), Index: map[string]time.Time{"all": time.UnixMilli(1 + int64(p)/4)}})
	}
	for limit, want := range map[int][]int{3: {3, 3}, 4: {4, 2}, 7: {6}} {
		var sizes []int
		for page, err := range s.Pages(t.Context(), Query{Indexes: []string{"all"}, Limit: limit}) {
			sizes = append(sizes, len(must(page, err)))
			clear(page) // it is the caller's to change
		}
		if !slices.Equal(sizes, want) {
			t.Errorf("with a limit of %d the pages hold %v, want %v", limit, sizes, want)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var errs []error
	for _, err := range s.Pages(ctx, Query{Indexes: []string{"all"}, Limit: 1}) {
		errs = append(errs, err)
		cancel()
	}
	if len(errs) != 2 || errs[0] != nil || !errors.Is(errs[1], ErrUnavailable) {
		t.Errorf("got %v, want a page and then one error", errs)
	}
}
