package recovery

import (
	"crypto/sha256"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestRotatingTheKeyOfTwoReplicas(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "keys")
	w := prepare(t, stack.Defaults+hosted, "GATEPOST_ENCRYPTION_KEYS=", "GATEPOST_ENCRYPTION_KEYS_FILE="+file)
	const before, after = 1, 2
	setKeys := func(fills ...byte) {
		var keys []string
		for _, fill := range fills {
			key := sha256.Sum256([]byte{fill})
			keys = append(keys, base64.StdEncoding.EncodeToString(key[:]))
		}
		w.Check(os.WriteFile(file, []byte(strings.Join(keys, ",")), 0o600))
	}
	restart := func(r *stack.Replica) {
		r.Stop()
		r.Start()
	}
	setKeys(before, after)
	first, second := w.AddReplica(), w.AddReplica()
	w.Use(first)
	id, waiting := w.approved("refund", `{"order": 7}`), w.startRun(`call refund {}`, "waiting").ID

	setKeys(after, before)
	restart(first)
	w.Contains(w.refused("keys", "reseal"), "a running process seals with", "keep every key")
	restart(second)
	w.Contains(w.operate("keys", "reseal"), "Only the first key", "the others can leave")
	w.Contains(w.operate("keys", "reseal"), "Resealed 0 of")

	setKeys(before)
	w.Contains(w.refused("requests", "list"), "GATEPOST_ENCRYPTION_KEYS lacks")
	setKeys(after)
	second.Stop()
	restart(first)
	w.Contains(w.finish(id, "worker", true), `{"order":7}`)
	w.as(stack.HelperKey).Click(w.Ana, w.callOf(waiting), "Approve")
	w.awaitRun(waiting, "succeeded")
	w.operate("audit", "verify")
}
