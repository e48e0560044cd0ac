package login

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestAKeyIsRevokedByItsPersonOrAnAdmin(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team})
	cy := logIn(s, s.Cy)
	s.Contains(s.Slash(s.Dot, "/gatepost keys").Text(), "no personal keys")
	r, polled := cy.Ask("refund", "{}"), make(chan stack.Reply)
	go func() { polled <- cy.Send(http.MethodGet, "/v1/requests/"+r.ID+"?wait=55s", "") }()

	cy.Card(r.ID)
	s.Use(s.AddReplica()) // the revocation must reach the poll on the first
	list := s.Slash(s.Cy, "/gatepost keys")
	s.Contains(list.Text(), "billing", "laptop")
	s.Contains(press(s, s.Cy, list, "Revoke"), "The key is revoked")
	refused(cy, "revoked in Slack")
	expect(t, "the poll", (<-polled).Status, http.StatusUnauthorized)
	s.Contains(s.Slash(s.Cy, "/gatepost keys").Text(), "no personal keys")

	dot := logIn(s, s.Dot)
	list = s.Slash(s.Ben, "/gatepost keys")
	s.Reload(strings.Replace(team, "admins: [U0BEN]", "admins: [U0ANA]", 1))
	s.Contains(press(s, s.Ben, list, "Revoke"), "Only an admin")
	works(dot)
	press(s, s.Ana, s.Slash(s.Ana, "/gatepost keys"), "Revoke")
	refused(dot, "An admin revoked it")
	expect(t, "revocations", strings.Count(auditLog(s), "key_revoked"), 2)
}

func TestAKeyDiesForGoodWithItsPersonsPlace(t *testing.T) {
	t.Parallel()
	config := strings.Replace(team, "[U0CY, dot@example.com]", "[U0CY, dot@example.com, S0ENG1]", 1)
	s := stack.Prepare(t, stack.Options{Config: config})
	group := slacksim.Group{ID: "S0ENG1", Members: []string{"U0ANA", "U0BEN"}}
	s.Sim.SetGroup(group)
	s.Use(s.AddReplica())
	ana, ben, cy, dot := logIn(s, s.Ana), logIn(s, s.Ben), logIn(s, s.Cy), logIn(s, s.Dot)
	// No key is used while its person is out, and each person is then put back.
	awaitGone := func(name string) {
		s.Eventually(name+"'s key to go", func() bool { return !strings.Contains(s.Slash(s.Ben, "/gatepost keys").Text(), name) })
	}

	account := stack.User("Cy")
	account.Deactivated = true
	s.Sim.SetUser(account)
	awaitGone("Cy Example")
	s.Sim.SetUser(stack.User("Cy"))
	refused(cy, "deactivated")

	s.Sim.SetGroup(slacksim.Group{ID: group.ID, Members: []string{"U0BEN"}})
	awaitGone("Ana Example")
	s.Sim.SetGroup(group)
	refused(ana, "not among the agent's users")

	s.Reload(strings.Replace(config, "dot@example.com, ", "", 1))
	awaitGone("Dot Example")
	s.Reload(config)
	refused(dot, "not among the agent's users")
	works(ben)
}

func TestErasureAndARestoreRevokeKeys(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team, Env: []string{"GATEPOST_DATABASE_URL=sqlite:record.db"}})
	cy, dot := logIn(s, s.Cy), logIn(s, s.Dot)
	s.Eventually("the erasure", func() bool { // it waits for the first start's upgrade
		_, _, status := s.Run("erase", "--find", "cy@example.com", "--yes")
		return status == 0
	})
	refused(cy, "erased")
	works(dot)
	stdout, _, _ := s.Run("erase", "--find", "laptop")
	expect(t, "keys that still name their machine", strings.Count(stdout, "key_"), 1)

	s.Replicas[0].Stop()
	stdout, stderr, _ := s.Run("restore")
	s.Contains(stdout+stderr, "revoked 1 personal key")
	s.Replicas[0].Start()
	refused(dot, "restored from a backup")
	s.Contains(auditLog(s), "erased")
}
