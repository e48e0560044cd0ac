package record

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func (i *installation) awaitTold() {
	i.T.Helper()
	i.Eventually("every loss to be told", func() bool { return len(i.redis.Keys(i.T.Context(), "*:index:untold").Val()) == 0 })
}

func TestEachAdminIsToldOfALossOnceAndALostCardCloses(t *testing.T) {
	t.Parallel()
	i := prepare(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"), strings.Replace(config, "[U0CY]", "[U0CY, dot@example.com]", 1))
	i.Use(i.AddReplica())
	i.AddReplica()
	running, lost := i.ask("running", "refund"), i.ask("lost", "refund")
	i.Click(i.Ana, running.ID, "Approve")
	i.Await(running.ID, "approved")
	i.decode(i.claim(running.ID, "first"))
	i.Slash(i.Cy, "/gatepost freeze other")
	card := i.Card(lost.ID)
	i.flush()

	for _, admin := range []*slacksim.Person{i.Cy, i.Dot} {
		i.Contains(i.Message(admin.DMChannel(), slacksim.Says("Redis lost data at about")).Text(),
			"1 decision, 1 claim and 1 freeze", "Frozen: other.", "unless a result comes: 1 call", "their agents will ask again")
	}
	i.awaitTold()
	rows, _, _ := i.Run("audit", "export")
	expect(t, 16, strings.Count(rows, `"type":"rebuilt"`))
	i.verifies()

	i.Check(i.Ben.Click(card, "Approve"))
	i.Told(i.Ben, "no longer has this request, so your click changed nothing")
	i.Contains(i.Message(card.Channel, slacksim.Is(card), stack.Closed).Text(), "Closed", "refund")
	expect(t, http.StatusNotFound, i.claim(lost.ID, "first").Status)
	expect(t, "pending", i.ask("lost", "refund").Status)
	expect(t, []int{1, 1}, []int{len(i.Cy.DMs()), len(i.Dot.DMs())})
}

func TestWithoutAdminsTheDefaultChannelIsToldOfADatabaseThatIsBehind(t *testing.T) {
	t.Parallel()
	dir, backup := t.TempDir(), t.TempDir()
	i := prepare(t, "sqlite:"+filepath.Join(dir, "record.db"), strings.Replace(config, "admins: [U0CY]", "", 1))
	i.Use(i.AddReplica())
	i.Replicas[0].Stop()
	i.Check(os.CopyFS(backup, os.DirFS(dir)))
	i.Replicas[0].Start()
	i.finish(i.ask("note", "note").ID)
	i.Eventually("the call to move", func() bool { return !i.inRedis("req_*") })
	i.Replicas[0].Stop()
	i.Check(os.RemoveAll(dir))
	i.Check(os.CopyFS(dir, os.DirFS(backup)))
	i.Replicas[0].Start()
	i.AddReplica()

	i.Message("C0APPROVALS", slacksim.Says("has frozen every agent"), slacksim.Says("run gatepost restore"))
	i.awaitTold()
	expect(t, 1, len(i.Sim.Messages("C0APPROVALS")))
}
