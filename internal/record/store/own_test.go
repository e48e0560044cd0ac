package store

import (
	"bytes"
	"maps"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/database"
	opener "github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestTheDatabaseGetsAllThatRedisHoldsWhoeverSealedIt(t *testing.T) {
	ctx, url, file := t.Context(), testenv.RealRedis(t), "sqlite:"+t.TempDir()+"/record.db"
	var stores []*Store
	for range 2 {
		s := must(Open(ctx, Options{URL: url, Keys: [][]byte{make([]byte, 32)}, Database: must(opener.Open(ctx, file, true)), Named: true}))
		t.Cleanup(func() { _ = s.Close() })
		stores = append(stores, s)
	}
	here, elsewhere := stores[0], stores[1]
	small, large := []byte("small"), bytes.Repeat([]byte("large"), sealedRecordBytes)
	for name, steps := range map[string][]struct {
		by   *Store
		part []byte
		kept bool
	}{
		"all here":       {{here, small, true}, {here, small, true}, {here, small, true}},
		"one elsewhere":  {{here, small, true}, {elsewhere, small, false}, {here, small, false}},
		"one that grows": {{here, small, true}, {here, large, false}, {here, small, false}},
	} {
		c := Commit{ID: NewID("test", 1), TakeName: Name(name), Witness: First}
		for i, step := range steps {
			c.Head, c.Parts = i, map[string][]byte{string(rune('a' + i)): step.part}
			commit(t, step.by, c)
			c.Version, c.TakeName = must(here.Load(ctx, c.ID)).Version, ""
			inRedis, copied := must(here.readFields(ctx, 1, c.ID)), must(fieldsIn(must(here.db.Record(ctx, c.ID))))
			if !maps.Equal(inRedis, copied) {
				t.Errorf("%s, step %d: the copy has the parts %q, and differs from Redis's record", name, i, copied.partNames())
			}
			if _, kept := step.by.journals[1].sealed.get(c.ID); kept != step.kept {
				t.Errorf("%s, step %d: kept is %v", name, i, kept)
			}
		}
	}
}

func TestOwnEntriesAreTakenOnlyInAnUnbrokenRunFromTheMark(t *testing.T) {
	mark := func(number int64, entry string) database.Mark { return database.Mark{Number: number, Entry: entry} }
	var own ownEntries
	for _, e := range []ownEntry{
		{Mark: mark(3, "c"), previous: "b", row: database.Record{ID: "x", Name: "later"}},
		{Mark: mark(2, "b"), previous: "a", row: database.Record{ID: "x", Name: "earlier"}},
		{Mark: mark(4, "d"), previous: "after a rollback", row: database.Record{ID: "y"}},
	} {
		own.add(e)
	}
	next, ok := own.stretch(1, mark(1, "a"), mark(2, "b"))
	if !ok || next.To != mark(3, "c") || len(next.Records) != 1 || next.Records[0].Name != "later" {
		t.Errorf("got %+v, %v", next, ok)
	}
	if _, ok := own.stretch(1, mark(1, "a"), mark(4, "d")); ok {
		t.Error("an entry from another history was taken")
	}
	if _, ok := own.stretch(1, mark(1, "another"), mark(2, "b")); ok {
		t.Error("entries were taken on top of a mark that they do not follow")
	}
}
