package recovery

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// fixtureKey sealed every set, and protects nothing.
var fixtureKey = []byte("a public key for the test dumps.")

var fixtureEnv = "GATEPOST_ENCRYPTION_KEYS=" + base64.StdEncoding.EncodeToString(fixtureKey)

// dumpedKey is a line of redis.jsonl: one member of a hash, sorted set or list, or a string.
// Times to live are left out, so that nothing in a dump ages away.
type dumpedKey struct {
	Key   string `json:"key"`
	Type  string `json:"type"`
	Field string `json:"field,omitempty"`
	Score int64  `json:"score,omitempty"`
	// Plain is what a sealed value must open to. Only Text or Bytes is loaded.
	Plain json.RawMessage `json:"plain,omitempty"`
	Text  string          `json:"text,omitempty"`
	Bytes []byte          `json:"bytes,omitempty"`
}

func (d dumpedKey) holding(value string) dumpedKey {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		d.Bytes = []byte(value)
	} else {
		d.Text = value
	}
	return d
}

// sealedIn returns the id of the record that the line is a sealed field of, or "".
func (d dumpedKey) sealedIn() string {
	if _, id, _ := strings.Cut(d.Key, "}:r:"); d.Field == "head" || strings.HasPrefix(d.Field, ".") {
		return id
	}
	return ""
}

func openStore(t testing.TB, url, mode string) *store.Store {
	t.Helper()
	db, err := store.Open(t.Context(), store.Options{URL: url, Mode: mode, Keys: [][]byte{fixtureKey}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// databaseFile is a set's SQLite database, as gatepost database backup wrote it. Format 1 had none.
const databaseFile = "database.sqlite"

// namedDatabase is where a world that reads or writes such a set keeps its database.
const namedDatabase = "named.db"

// openRecord opens the world's Redis, with its named database if it has one.
func (w world) openRecord() *store.Store {
	w.T.Helper()
	witness, err := connect.Open(w.Context(), "sqlite:"+filepath.Join(w.Dir, namedDatabase), false)
	if errors.Is(err, connect.ErrNoDatabase) {
		return openStore(w.T, w.RedisURL, "single")
	}
	w.Check(err)
	db, err := store.Open(w.Context(), store.Options{URL: w.RedisURL, Keys: [][]byte{fixtureKey}, Database: witness, Named: true, Command: true})
	w.Check(err)
	w.T.Cleanup(func() { _ = db.Close() })
	return db
}

// dumpArchive lists what each archived record's sealed fields must open to, as lines of archive.jsonl.
func (w world) dumpArchive() (dump []dumpedKey) {
	w.T.Helper()
	db := w.openRecord()
	witness, _ := db.Database()
	rows, err := witness.RecordsAfter(w.Context(), "", math.MaxInt32)
	w.Check(err)
	for _, row := range rows {
		if row.State != database.Archived {
			continue
		}
		outlines, err := db.Outlines(w.Context(), row.ID)
		w.Check(err)
		fields := []string{"head"}
		for _, name := range slices.Sorted(slices.Values(outlines[0].PartNames)) {
			fields = append(fields, "."+name)
		}
		for _, field := range fields {
			line := dumpedKey{Key: "{archive}:r:" + row.ID, Type: "archived", Field: field}
			line.Plain = w.unseal(db, line)
			dump = append(dump, line)
		}
	}
	return dump
}

// unseal opens a line's field through today's store.
func (w world) unseal(db *store.Store, d dumpedKey) (plain json.RawMessage) {
	w.T.Helper()
	part, isPart := strings.CutPrefix(d.Field, ".")
	record, err := db.Load(w.T.Context(), d.sealedIn(), part)
	w.Check(err)
	if isPart {
		w.Check(record.DecodePart(part, &plain))
	} else {
		w.Check(record.Decode(&plain))
	}
	return plain
}

func (w world) dumpRedis() (dump []dumpedKey) {
	w.T.Helper()
	ctx, db := w.Context(), w.openRecord()
	for _, key := range slices.Sorted(slices.Values(w.redis.Keys(ctx, "*").Val())) {
		switch line := (dumpedKey{Key: key, Type: w.redis.Type(ctx, key).Val()}); line.Type {
		case "string":
			dump = append(dump, line.holding(w.redis.Get(ctx, key).Val()))
		case "list":
			for _, entry := range w.redis.LRange(ctx, key, 0, -1).Val() {
				dump = append(dump, line.holding(entry))
			}
		case "zset":
			for _, member := range w.redis.ZRangeWithScores(ctx, key, 0, -1).Val() {
				line.Score = int64(member.Score)
				dump = append(dump, line.holding(member.Member.(string)))
			}
		case "hash":
			fields := w.redis.HGetAll(ctx, key).Val()
			for _, line.Field = range slices.Sorted(maps.Keys(fields)) {
				if line.Plain = nil; line.sealedIn() != "" {
					line.Plain = w.unseal(db, line)
				}
				dump = append(dump, line.holding(fields[line.Field]))
			}
		default:
			w.T.Fatalf("%s is a %s, which a dump cannot hold yet", key, line.Type)
		}
	}
	return dump
}

func (w world) loadRedis(dump []dumpedKey) {
	w.T.Helper()
	ctx, pipe := w.Context(), w.redis.Pipeline()
	for _, line := range dump {
		switch value := line.Text + string(line.Bytes); line.Type {
		case "string":
			pipe.Set(ctx, line.Key, value, 0)
		case "list":
			pipe.RPush(ctx, line.Key, value)
		case "zset":
			pipe.ZAdd(ctx, line.Key, redis.Z{Score: float64(line.Score), Member: value})
		case "hash":
			pipe.HSet(ctx, line.Key, line.Field, value)
		}
	}
	_, err := pipe.Exec(ctx)
	w.Check(err)
}

// dumpedModal is a line of modals.jsonl.
type dumpedModal struct {
	slacksim.View
	Role            string `json:"role"`
	CallbackID      string `json:"callback_id"`
	PrivateMetadata string `json:"private_metadata"`
}

func writeLines[T any](w world, path string, lines []T) {
	w.T.Helper()
	var text []byte
	for _, line := range lines {
		encoded, err := jsonarg.Marshal(line)
		w.Check(err)
		text = append(append(text, encoded...), '\n')
	}
	w.Check(os.WriteFile(path, text, 0o644))
}

func readLines[T any](w world, path string) (lines []T) {
	w.T.Helper()
	text, err := os.ReadFile(path)
	w.Check(err)
	for encoded := range bytes.Lines(text) {
		var line T
		w.Check(json.Unmarshal(encoded, &line))
		lines = append(lines, line)
	}
	return lines
}
