package record

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// backedUp is an installation of which both stores were backed up while a call was approved. That call has run since.
type backedUp struct {
	*installation
	host             *stack.Replica
	backup           string
	archived, called string
}

func backUpAndGoOn(t *testing.T, url string, backUp func(backedUp)) backedUp {
	b := backedUp{installation: prepare(t, url, config), backup: filepath.Join(t.TempDir(), "it's a backup?.db")}
	b.host = b.serveOn(b.newHost())
	b.archived, b.called = b.ranAndLeft("archived"), b.ask("called", "refund").ID
	b.Click(b.Ana, b.called, "Approve")
	b.Await(b.called, "approved")
	b.snapshot()
	backUp(b)
	b.decode(b.claim(b.called, "first"))
	b.host.Stop()
	return b
}

func backUpSQLiteAndGoOn(t *testing.T) backedUp {
	t.Parallel()
	return backUpAndGoOn(t, "sqlite:gatepost.db", func(b backedUp) { b.runOn(b.host, 0, "database", "backup", b.backup) })
}

func (b backedUp) loseDatabase() {
	files, _ := filepath.Glob(fileOf(b.host) + "*")
	for _, file := range files {
		b.Check(os.Remove(file))
	}
}

func (b backedUp) restoreDatabase() {
	b.loseDatabase()
	b.Check(os.Rename(b.backup, fileOf(b.host)))
}

// servesAfterRestore checks that the call cannot run again, and that new ones can once an admin says so.
func (b backedUp) servesAfterRestore(t *testing.T, flags ...string) {
	b.Contains(b.runOn(b.host, 0, append([]string{"restore"}, flags...)...), "Every agent is frozen")
	b.serveOn(b.host)
	fresh := b.ask("fresh", "note").ID
	b.Contains(b.claim(fresh, "first").Body, "frozen")
	b.Slash(b.Cy, "/gatepost unfreeze")
	b.finish(fresh)
	expect(t, "unknown", b.ask("called", "refund").Status)
	expect(t, http.StatusConflict, b.claim(b.called, "second").Status)
	b.Eventually("the new request to move", func() bool { return !b.inRedis(fresh) })
}

func TestARedisBackupNeedsNoRestore(t *testing.T) {
	b := backUpSQLiteAndGoOn(t)
	b.rollBack()
	b.serveOn(b.host)
	expect(t, http.StatusConflict, b.claim(b.called, "second").Status)
	b.stillNames("archived", b.archived)
	b.finish(b.ask("fresh", "note").ID)
	b.runOn(b.host, 0, "audit", "verify")
}

func TestADatabaseFromItsBackupFreezesEveryAgentUntilRestore(t *testing.T) {
	b := backUpSQLiteAndGoOn(t)
	b.restoreDatabase()
	b.staysFrozenUntilRestore(t)
}

func TestPostgreSQLFromItsDumpFreezesEveryAgentUntilRestore(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	run := func(program string, args ...string) {
		if output, err := server.Command(program, append([]string{"--dbname", server.URL}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	b := backUpAndGoOn(t, server.URL, func(backedUp) { run("pg_dump", "--format", "custom", "--file", "gatepost.dump") })
	run("pg_restore", "--clean", "--if-exists", "--single-transaction", "gatepost.dump")
	b.staysFrozenUntilRestore(t)
}

func (b backedUp) staysFrozenUntilRestore(t *testing.T) {
	for _, key := range []string{"first start", "second start"} {
		b.Contains(b.serveOn(b.host).Log(), "gatepost restore")
		b.Contains(b.Slash(b.Cy, "/gatepost unfreeze").Text(), "nothing has changed")
		b.Contains(b.claim(b.ask(key, "look").ID, "first").Body, "frozen")
	}
	b.host.Stop()
	b.servesAfterRestore(t)
	b.stillNames("archived", b.archived)
	b.runOn(b.host, 0, "audit", "verify")
}

func TestBothStoresFromTheirBackups(t *testing.T) {
	b := backUpSQLiteAndGoOn(t)
	b.restoreDatabase()
	b.rollBack()
	b.servesAfterRestore(t)
	b.stillNames("archived", b.archived)
	b.runOn(b.host, 0, "audit", "verify")
}

func TestABatchCanBeSettledWhenItsFirstCallIsLostWithTheArchive(t *testing.T) {
	t.Parallel()
	b := backedUp{installation: prepare(t, "sqlite:gatepost.db", config), backup: filepath.Join(t.TempDir(), "backup.db")}
	b.host = b.serveOn(b.newHost())
	b.ranAndLeft("archived") // so the first start's copy of all records is over
	b.runOn(b.host, 0, "database", "backup", b.backup)
	var batch struct{ Requests []stack.Request }
	asked := b.Send(http.MethodPost, "/v1/batches", `{"calls": [{"tool": "refund", "args": {"n": 1}}, {"tool": "refund", "args": {"n": 2}}]}`, "Idempotency-Key", "both")
	b.Check(json.Unmarshal([]byte(asked.Body), &batch))
	lost, open := batch.Requests[0].ID, batch.Requests[1].ID
	b.Click(b.Ana, lost, "Approve all")
	b.Await(open, "approved")
	b.finish(lost)
	b.Eventually("the first call to move", func() bool { return !b.inRedis(lost) })
	b.host.Stop()

	b.restoreDatabase()
	b.runOn(b.host, 0, "restore")
	b.serveOn(b.host)
	expect(t, http.StatusNotFound, b.Send(http.MethodGet, "/v1/requests/"+lost, "").Status)
	b.Click(b.Ana, open, "It failed")
	b.Await(open, "failed")
	b.Card(open, stack.Closed)
}

func TestADatabaseThatIsLostForGoodIsReplaced(t *testing.T) {
	b := backUpSQLiteAndGoOn(t)
	b.loseDatabase()
	b.Contains(b.runOn(b.host, 1, "serve"), "lost for good", "gatepost restore")
	b.Contains(b.runOn(b.host, 1, "restore"), "--new-database") // its path may only be mistyped
	b.servesAfterRestore(t, "--new-database")
	expect(t, http.StatusNotFound, b.Send(http.MethodGet, "/v1/requests/"+b.archived, "").Status)
	b.Contains(b.runOn(b.host, 0, "audit", "verify"), "lost rows in the restore")
}

func TestSQLiteIsBackedUpAndMovesToPostgreSQL(t *testing.T) {
	t.Parallel()
	url, i := testenv.StartPostgres(t).URL, prepare(t, "sqlite:gatepost.db", config)
	host := i.serveOn(i.newHost())
	open, archived := i.ask("open", "refund").ID, i.ranAndLeft("archived")
	i.Slash(i.Cy, "/gatepost freeze other")

	i.Contains(i.runOn(host, 1, "database", "backup", "gatepost.db"), "overwrites nothing")
	i.Contains(i.runOn(host, 1, "database", "backup", "missing/backup.db"), "cannot write the backup in")
	streamed, err := host.Command("database", "backup", "-").Output()
	i.Check(err)
	i.Contains(string(streamed), "SQLite format 3", archived)
	expect(t, "gatepost.db gatepost.db-shm gatepost.db-wal", i.filesIn(host.Dir))
	i.Contains(i.runOn(host, 1, "database", "copy", url), "stop every replica")
	i.Lacks(i.runOn(host, 1, "database", "copy", "mysql://me:hunter2@127.0.0.1"), "hunter2")

	host.Stop()
	grown := i.newHost("GATEPOST_DATABASE_URL=" + url)
	i.runOn(grown, 1, "serve") // too early, which must not spoil the copy
	i.Contains(i.runOn(host, 0, "database", "copy", url), "Copied")
	i.Contains(i.runOn(host, 1, "serve"), "has moved this file's record to PostgreSQL")
	i.serveOn(grown)
	i.Contains(i.runOn(grown, 1, "database", "backup", "copy.db"), "pg_dump")
	expect(t, 1, len(i.List("status=succeeded")))
	i.Click(i.Ana, open, "Approve")
	i.Await(open, "approved")
	i.finish(open)
	i.runOn(grown, 0, "audit", "verify")
	i.flush()
	i.stillNames("archived", archived)
	other := i.withKey(stack.OtherKey)
	i.Contains(other.claim(other.ask("read", "look").ID, "first").Body, "frozen")

	another := prepare(t, "sqlite:gatepost.db", config)
	anotherHost := another.serveOn(another.newHost())
	anotherHost.Stop()
	i.Contains(another.runOn(anotherHost, 1, "database", "copy", url), "give an empty database")
}

func TestARestoreIntoAnEmptyRedisEndsEveryGrant(t *testing.T) {
	t.Parallel()
	i := prepare(t, "sqlite:"+t.TempDir()+"/record.db", config+"  - {name: tags, tools: [tag*], grant_for: 1h}\n")
	host := i.serveOn(i.newHost())
	// A grant is seldom in its request's partition, so one of these is in a partition that is rebuilt later.
	tools := []string{"tag", "tag_a", "tag_b", "tag_c", "tag_d"}
	for _, tool := range tools {
		r := i.ask(tool, tool)
		i.Click(i.Ana, r.ID, "Allow similar for 1 hour")
		i.Await(r.ID, "approved")
	}
	host.Stop()
	i.flush()

	i.runOn(host, 0, "restore")
	i.serveOn(host)
	for _, tool := range tools {
		expect(t, "unknown", i.ask(tool, tool).Status)
		expect(t, "pending", i.ask("like "+tool, tool).Status)
	}
	i.runOn(host, 0, "audit", "verify")
}
