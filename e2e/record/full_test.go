package record

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const shortRetention = config + "retention: {allowed: 1s, decided: 1s}\n"

// storeLarge runs an allowed call with large arguments to its end, and returns the first answer that is no success.
func (i *installation) storeLarge(key string) stack.Reply {
	body := fmt.Sprintf(`{"tool": "note", "args": {"text": %q}}`, strings.Repeat("x", 200_000))
	reply := i.Send(http.MethodPost, "/v1/requests", body, "Idempotency-Key", key)
	if reply.Status/100 != 2 {
		return reply
	}
	id := i.decode(reply).ID
	if reply = i.Claim(id, "first"); reply.Status/100 != 2 {
		return reply
	}
	return i.Report(id, "first", true)
}

func (i *installation) limitRedis(bytes int) {
	i.Check(i.redis.ConfigSet(i.T.Context(), "maxmemory", strconv.Itoa(bytes)).Err())
}

func (i *installation) awaitFault(cause string) {
	i.T.Helper()
	i.Eventually(cause, func() bool { return strings.Contains(i.Send(http.MethodGet, "/readyz", "").Body, cause) })
}

// showsFault checks each place where an operator would look.
func (i *installation) showsFault(t *testing.T, cause, inDoctor string) {
	t.Helper()
	ready := i.Send(http.MethodGet, "/readyz", "")
	expect(t, http.StatusOK, ready.Status)
	i.Contains(ready.Body, `"degraded"`, cause)
	i.Contains(i.Send(http.MethodGet, "/metrics", "").Body, `gatepost_store_fault{cause="`+cause+`"} 1`)
	stdout, _, status := i.Run("doctor")
	i.Contains(stdout, inDoctor)
	expect(t, 1, status)
}

func (i *installation) recovers() {
	i.T.Helper()
	i.Eventually("the fault to end", func() bool { return !strings.Contains(i.Send(http.MethodGet, "/readyz", "").Body, "degraded") })
	i.finish(i.ask(rand.Text(), "note").ID)
	i.verifies()
}

func (i *installation) restart(config string) {
	i.Replicas[0].Stop()
	i.WriteConfig(config)
	i.Replicas[0].Start()
}

func TestAFullRedisRefusesNewWorkButEndsWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	i := start(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"))
	running, pending := i.ask("running", "note"), i.ask("pending", "refund")
	i.decode(i.claim(running.ID, "first"))
	card := i.Card(pending.ID)
	i.limitRedis(1)

	i.restart(config + "retention: {allowed: 7d}\n") // a changed config is the most that a start writes
	for _, tool := range []string{"look", "note", "refund"} {
		refused := i.send("new-"+tool, tool)
		expect(t, http.StatusServiceUnavailable, refused.Status)
		i.Contains(refused.Body, "Redis is full", "maxmemory")
	}
	i.Check(i.Ana.Click(card, "Approve"))
	i.Told(i.Ana, "Redis is full")
	i.showsFault(t, "redis_full", "Redis is full")

	i.decode(i.Report(running.ID, "first", true))
	i.Eventually("the finished call to be archived", func() bool { return !i.inRedis(running.ID) })
	expect(t, "pending", i.get(pending.ID).Status)
	i.limitRedis(0)
	i.recovers()
}

func TestAFullRedisRecoversOnceRetentionHasPassed(t *testing.T) {
	t.Parallel()
	i := start(t, "")
	for n := range 40 {
		i.decode(i.storeLarge(fmt.Sprint(n)))
	}
	i.limitRedis(i.statistic("Memory", "used_memory") * 2 / 3)
	i.Contains(i.send("refused", "look").Body, "Redis is full")
	i.restart(shortRetention)
	i.recovers()
}

// smallDisk mounts a file system in memory, or skips the test where that is not allowed.
func smallDisk(t *testing.T, size string) string {
	dir, err := os.MkdirTemp("", "gatepost-disk") // not t.TempDir, which another user could not enter
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(dir) })
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size="+size, "tmpfs", dir).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v: %s", err, output)
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", dir).Run() })
	return dir
}

// fillDisk stores calls until one is refused, and the replica has logged a text since.
func (i *installation) fillDisk(t *testing.T, logged string) {
	t.Helper()
	var refused stack.Reply
	before := len(i.Replicas[0].Log())
	i.Eventually("the disk to be full", func() bool {
		for refused = (stack.Reply{}); refused.Status != http.StatusServiceUnavailable; {
			refused = i.storeLarge(rand.Text())
		}
		return strings.Contains(i.Replicas[0].Log()[before:], logged)
	})
	i.Contains(refused.Body, "disk of Gatepost's database is full")
	i.awaitFault("database_full")
	i.showsFault(t, "database_full", "its disk is full")
}

func TestAFullDiskUnderSQLiteRecoversOnceRetentionHasPassed(t *testing.T) {
	t.Parallel()
	i := start(t, "sqlite:"+filepath.Join(smallDisk(t, "32m"), "record.db"))
	i.fillDisk(t, "")
	i.finish(i.ask("harmless", "look").ID)
	i.restart(shortRetention)
	i.recovers()
}

func TestAFullDiskUnderPostgreSQLRecoversOnceRetentionHasPassedOrItHasRoom(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t, "20m,uid=65534") // whoever may mount is root, for whom PostgreSQL runs as nobody
	i := start(t, withTablesIn(t, dir))
	i.fillDisk(t, "a vacuum has freed too little") // until then, it frees the earlier copies of records
	i.finish(i.ask("harmless", "look").ID)
	i.restart(shortRetention)
	// Until then, the calls that waited in Redis can fill the disk again.
	i.Eventually("every call to be purged", func() bool {
		reply := i.Send(http.MethodGet, "/v1/requests", "")
		return reply.Status == http.StatusOK && !strings.Contains(reply.Body, `"succeeded"`)
	})
	i.recovers()

	i.restart(config)
	i.Eventually("the disk to be full again", func() bool { return i.storeLarge(rand.Text()).Status == http.StatusServiceUnavailable })
	i.Check(exec.Command("mount", "-o", "remount,size=64m", dir).Run())
	i.recovers()
}

// withTablesIn starts a PostgreSQL that keeps new tables in dir, and returns its URL.
func withTablesIn(t *testing.T, dir string) string {
	postgres := testenv.StartPostgres(t)
	psql := postgres.Command("psql", postgres.URL, "-c", "CREATE TABLESPACE small LOCATION '"+dir+"'", "-c", "ALTER DATABASE postgres SET default_tablespace = small")
	if output, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return postgres.URL
}

func TestDoctorExaminesTheDatabase(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	i := start(t, postgres.URL)
	doctor := func(status int, wants ...string) {
		t.Helper()
		stdout, _, got := i.Run("doctor")
		i.Contains(stdout, wants...)
		i.Lacks(stdout, "run twice")
		expect(t, status, got)
	}
	i.finish(i.ask("first", "note").ID)
	doctor(0, "PostgreSQL at 127.", "takes writes", "neither it nor Redis has lost", "has no maxmemory")

	i.Replicas[0].Stop()
	i.flush()
	doctor(0, "Redis is behind it")
	i.Replicas[0].Start()

	postgres.Kill()
	i.awaitFault("database_away")
	i.Contains(i.send("refused", "refund").Body, "cannot use its database")
	i.showsFault(t, "database_away", "cannot use the database")
}

func TestCommitsGoOnWithoutWAITWhereADatabaseWitnessesThem(t *testing.T) {
	t.Parallel()
	i := prepare(t, "", config)
	host, port, _ := net.SplitHostPort(i.redis.Options().Addr)
	i.Check(i.redis.ConfigSet(t.Context(), "repl-diskless-sync-delay", "0").Err())
	testenv.RealRedis(t, "--replicaof", host, port)
	i.Eventually("a replica", func() bool { return strings.Contains(i.redis.Info(t.Context(), "replication").Val(), "state=online") })
	i.Check(i.redis.Do(t.Context(), "ACL", "SETUSER", "default", "-wait").Err())
	i.Use(i.AddReplica())
	i.finish(i.ask("first", "note").ID)
	stdout, _, _ := i.Run("doctor")
	i.Contains(stdout, "refuses WAIT, so no commit waits", "SQLite at", "GATEPOST_DATABASE_URL is not set")
}
