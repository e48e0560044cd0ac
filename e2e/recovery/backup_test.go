package recovery

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// documented runs the manual's block of shell that holds a text.
func documented(t *testing.T, dir, text string, env ...string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/guides/backup.md")
	must(t, err)
	for _, block := range strings.Split(string(page), "```sh\n")[1:] {
		if script, _, _ := strings.Cut(block, "```"); strings.Contains(script, text) {
			shell := exec.Command("sh", "-euc", script)
			shell.Dir, shell.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
			if output, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%s%v:\n%s", script, err, output)
			}
			return
		}
	}
	t.Fatalf("the manual has no command with %q", text)
}

// backUp returns the directory of each master's snapshot.
func (d *deployment) backUp() (dirs []string) {
	d.t.Helper()
	for _, master := range d.masters {
		dir := d.t.TempDir()
		documented(d.t, dir, "--rdb", "REDIS_HOST="+master.host, "REDIS_PORT="+master.port)
		dirs = append(dirs, dir)
	}
	return dirs
}

// goBackTo restarts every server with no data but the masters' snapshots.
func (d *deployment) goBackTo(backup []string) {
	d.t.Helper()
	d.stop()
	for _, s := range slices.Concat(d.masters, d.replicas) {
		s.empty()
	}
	for i, dir := range backup {
		documented(d.t, dir, "appendonly.aof", "REDIS_DIR="+d.masters[i].dir)
	}
	d.start()
}

func TestNothingRunsAgainFromAnOldBackup(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "redis-cli")
	testenv.Program(t, "redis-check-rdb")
	for name, deploy := range map[string]func(*testing.T) *deployment{"single": startSingle, "sentinel": startSentinel, "cluster": startCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nothingRunsAgain(t, deploy(t))
		})
	}
}

func nothingRunsAgain(t *testing.T, db *deployment) {
	w := prepare(t, `
defaults: {channel: C0APPROVALS, approvers: [U0ANA, U0BEN], lease: 1h}
admins: [U0DOT]
rules:
  - {tools: wire, quorum: 2, idempotent: true}
  - {tools: tag, grant_for: 1h}`+hosted, "GATEPOST_REDIS_MODE="+db.mode, "GATEPOST_REDIS_URL="+db.url)
	w.Use(w.AddReplica())
	helper := w.as(stack.HelperKey)

	pending, halfway, batch := w.Ask("refund", `{}`).ID, w.Ask("wire", `{}`).ID, w.batch(2)
	approved, running, released, done := w.approved("refund", `{}`), w.approved("refund", `{}`), w.approved("refund", `{}`), w.approved("refund", `{}`)
	w.Click(w.Ana, halfway, "Approve")
	equal(t, "the claim", w.Claim(running, "worker").Status, http.StatusOK)
	w.release(released, "worker")
	w.finish(done, "worker", true)
	w.Click(w.Ana, w.Ask("tag", `{}`).ID, "Allow similar for 1 hour")
	waiting := w.startRun(`call refund {"order": 7}`, "waiting").ID
	call, oldCard := w.callOf(waiting), w.Card(pending, slacksim.HasButton("Approve"))
	helper.Card(call)
	w.Card(batch[0])
	w.statusOf(waiting, "Pause")
	backup := db.backUp()

	// Everything that the backup holds open now runs, once.
	w.Click(w.Ana, pending, "Approve")
	w.Click(w.Ben, halfway, "Approve")
	w.Click(w.Ana, batch[0], "Approve all")
	unfinished := append([]string{pending, halfway, approved, running, released}, batch...)
	for _, id := range unfinished {
		w.finish(id, "worker", true)
	}
	helper.Click(w.Ana, call, "Approve")
	w.awaitRun(waiting, "succeeded")
	w.Card(pending, stack.Closed)
	w.Message("C0GENERAL", slacksim.Says(waiting), slacksim.Says("Finished"))
	askLater := func() stack.Reply {
		return w.Send(http.MethodPost, "/v1/requests", `{"tool": "refund", "args": {}}`, "Idempotency-Key", "later")
	}
	equal(t, "a later request", askLater().Status, http.StatusCreated)

	w.Replicas[0].Kill()
	db.goBackTo(backup)
	_, refusal, _ := w.Run("requests", "list", "--status", "approved")
	w.Contains(refusal, "Redis has lost writes")

	// The host's file is lost as well, so only the backup is left.
	files, _ := filepath.Glob(filepath.Join(w.Dir, "gatepost.db*"))
	for _, file := range files {
		must(t, os.Remove(file))
	}
	w.Contains(w.operate("requests", "list", "--status", "approved"), approved) // the danger is real
	w.Contains(w.operate("restore"), "marked 9 requests unknown", "paused 1 run", "revoked 1 grant", "/gatepost unfreeze")
	db.stop() // what it did is on disk
	db.start()
	w.Contains(w.operate("restore"), "marked 0 requests unknown", "paused 0 runs", "revoked 0 grants")
	w.Replicas[0].Start()

	// Even a new approval waits for the freeze to end.
	w.Click(w.Ana, approved, "Run it again")
	w.Contains(w.Claim(approved, "second worker").Body, `"frozen"`)
	w.operate("requests", "cancel", approved)
	w.Slash(w.Dot, "/gatepost unfreeze")

	w.Check(w.Ben.Click(oldCard, "Approve"))
	w.Told(w.Ben, "restored from a backup")
	for _, id := range unfinished {
		equal(t, "the status", w.Get(id).Status, "unknown")
		for _, claimant := range []string{"worker", "second worker"} {
			equal(t, "a claim", w.Claim(id, claimant).Status, http.StatusConflict)
		}
		w.Card(id, slacksim.HasButton("It ran"))
	}
	equal(t, "what had finished", w.Get(done).Status, "succeeded")
	equal(t, "a call under the old grant", w.Ask("tag", `{}`).Status, "pending")
	equal(t, "a key from after the backup is forgotten", askLater().Status, http.StatusCreated)

	w.Click(w.Ana, pending, "It ran")
	equal(t, "the decision", w.Await(pending, "succeeded").Decision.Type, "settle")
	w.Click(w.Ben, halfway, "Run it again")
	w.Card(halfway, slacksim.Says("1 of 2"))
	equal(t, "a claim after one vote of two", w.Claim(halfway, "second worker").Status, http.StatusConflict)
	w.Click(w.Ana, halfway, "Run it again")
	w.finish(halfway, "second worker", true)
	for _, id := range []string{pending, halfway, approved, running} {
		equal(t, "decided rows", len(w.Events(id, "decided")), 1)
	}

	w.awaitRun(waiting, "paused")
	helper.Click(w.Ana, call, "It ran")
	w.Check(w.Cy.Click(w.statusOf(waiting, "Resume"), "Resume"))
	w.Contains(w.awaitRun(waiting, "succeeded").Output, "restored from a backup")
	equal(t, "the hosted tool's runs", w.ran.Load(), 1)
	w.Contains(w.operate("audit", "export"), `"restored"`, `"frozen"`, `"paused"`, `"revoked"`)
	w.operate("audit", "verify")
}

func TestARestoreRefusesARedisThatLoadedNothing(t *testing.T) {
	t.Parallel()
	w := prepare(t, stack.Defaults)
	w.Contains(w.refused("restore"), "holds none of Gatepost's records", "do not start")
}

func TestARestoreWarnsOfAReplicaThatIsAlreadyUp(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Defaults)
	id := w.approved("refund", `{}`)
	stdout, stderr, _ := w.Run("restore")
	w.Contains(stdout, "list one under `admins`")
	w.Contains(stderr, "another Gatepost process was connected")
	equal(t, "a claim", w.Claim(id, "worker").Status, http.StatusConflict)
}
