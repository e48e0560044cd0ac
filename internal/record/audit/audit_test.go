package audit_test

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRowsChainAndFoldIntoSignedCheckpoints(t *testing.T) {
	s, id := storetest.Open(t, testenv.Redis(t)), store.NewID("req", 4)
	var chain audit.Chain
	var tips []string
	for range 3 {
		read, _ := s.Load(t.Context(), id) // at first there is none, and its version is 0
		commit := store.Commit{ID: id, Version: read.Version, Head: &chain}
		check(t, chain.Append(&commit, s.Now(), audit.Row{Type: "same"}))
		check(t, s.Commit(t.Context(), commit))
		tips = append(tips, chain.Tip)
		for range 2 { // a repeated fold adds nothing
			_, err := audit.CheckpointJob(s).Do(t.Context(), commit.Jobs[0].Subject)
			check(t, err)
		}
	}

	key, err := s.SigningKey(t.Context())
	check(t, err)
	var stored []string
	for checkpoint, err := range s.Checkpoints(t.Context(), 4, 0, 10) {
		check(t, err)
		stored = append(stored, checkpoint.Signed)
	}
	if len(stored) != 3 {
		t.Fatalf("%d checkpoints", len(stored))
	}
	prev := ""
	for i, text := range stored {
		var signed audit.Signed
		var checkpoint audit.Checkpoint
		check(t, json.Unmarshal([]byte(text), &signed))
		check(t, json.Unmarshal(signed.Checkpoint, &checkpoint))
		if !ed25519.Verify(key.Public().(ed25519.PublicKey), signed.Checkpoint, signed.Signature) || signed.Format != audit.CheckpointFormat {
			t.Errorf("checkpoint %d does not verify", i)
		}
		if want := fmt.Sprintf("[%s %d %s]", id, i+1, tips[i]); fmt.Sprint(checkpoint.Entries) != want || checkpoint.Prev != prev {
			t.Errorf("checkpoint %d is %+v, want %s after %q", i, checkpoint, want, prev)
		}
		prev = audit.Hash([]byte(text))
	}

	for _, part := range []string{"row:1", "row:2", "row:3", ""} {
		record, err := s.Load(t.Context(), id, chain.Parts()...)
		check(t, err)
		record.Parts[part] = []byte(strings.Replace(string(record.Parts[part]), "same", "else", 1))
		rows, err := chain.Read(record)
		if part == "" && (err != nil || len(rows) != 3 || rows[0].Salt == rows[1].Salt) {
			t.Errorf("the true rows read as %v, %v", rows, err)
		}
		if part != "" && !errors.Is(err, store.ErrUnreadable) {
			t.Errorf("a change to %s gives %v", part, err)
		}
	}
}
