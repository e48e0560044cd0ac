package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const (
	allowSimilar = "Allow similar for 1 hour"
	granting     = stack.Defaults + `
admins: [U0CY]
rules:
  - {name: lookups, tools: lookup, risk: read_only}
  - {name: urgent tags, tools: tag, when: "has(args.urgent)", grant_for: 1h}
  - {name: tags, tools: [tag, untag], risk: soft_write, grant_for: 1h}
`
)

func TestAGrantIsNarrowListedAuditedAndRevocable(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: granting}, func(t *testing.T, s *stack.Stack) {
		first := s.Ask("tag", `{"n":1}`)
		s.Click(s.Ana, first.ID, allowSimilar)
		used, unused := s.Ask("tag", `{"n":2}`), s.Ask("tag", `{"n":3}`)
		mustRun(t, s, used.ID, `{"n":2}`)
		if row := s.Events(used.ID, "decided")[0]; row.Actor != s.Ana.ID || row.Grant == "" {
			t.Errorf("the use is audited as %+v", row)
		}

		for unlike, r := range map[string]stack.Request{
			"tool": s.Ask("untag", `{}`), "rule": s.Ask("tag", `{"urgent":true}`),
			"server": s.Ask("tag", `{}`, `"server": "other"`), "schema": s.Ask("tag", `{}`, `"schema": {"type": "object"}`),
		} {
			equal(t, "a call with another "+unlike, r.Status, "pending")
		}
		s.Key = stack.OtherKey
		equal(t, "another agent's call", s.Ask("tag", `{}`).Status, "pending")
		s.Key = stack.BillingKey

		equal(t, "the buttons of Ben, who gave no grant", len(s.Slash(s.Ben, "/gatepost grants").Buttons()), 0)
		listing := s.Slash(s.Ana, "/gatepost grants")
		revoke, _ := listing.Button("Revoke")
		s.Check(s.Ben.Press(s.Card(first.ID), revoke))
		s.Modal(s.Ben, "Only an admin")
		s.Check(s.Cy.Click(s.Slash(s.Cy, "/gatepost grants"), "Revoke"))
		equal(t, "a call after the revocation", s.Ask("tag", `{}`).Status, "pending")
		s.Contains(s.Claim(unused.ID, "worker").Body, "revoked")
		mustNotRun(t, s, unused.ID, "cancelled")
	})
}

func TestAGrantYieldsToARejectionToTimeAndToPolicy(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: granting})
	first, second := s.Ask("tag", `{}`), s.Ask("tag", `{}`)
	s.Click(s.Ana, first.ID, allowSimilar)
	s.Answer(s.Ben, second.ID, "Reject", "Stop tagging.")
	third := s.Ask("tag", `{}`)
	equal(t, "a call after a rejection", third.Status, "pending")

	s.Click(s.Ana, third.ID, allowSimilar)
	for what, config := range map[string]string{
		"its giver is removed": strings.Replace(granting, "U0ANA, ", "", 1),
		"a quorum is needed":   strings.Replace(granting, "soft_write, grant_for: 1h", "soft_write, quorum: 2", 1),
		"its rule is widened":  strings.Replace(granting, "[tag, untag]", "[tag, untag, retag]", 1),
	} {
		s.Reload(config)
		equal(t, "a call once "+what, s.Ask("tag", `{}`).Status, "pending")
	}
	s.Reload(granting)
	equal(t, "a call under the grant", s.Ask("tag", `{}`).Status, "approved")

	s.Reload(strings.ReplaceAll(granting, "1h", "1s"))
	s.Click(s.Ana, s.Ask("untag", `{}`).ID, "Allow similar for 1 second")
	s.Eventually("the grant to end", func() bool { return s.Ask("untag", `{}`).Status == "pending" })
}

func TestAFreezeStopsEveryClaimUntilItIsLifted(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: granting}, func(t *testing.T, s *stack.Stack) {
		approved, running := s.Ask("refund", `{}`), s.Ask("lookup", `{}`, `"claimant": "early"`)
		s.Click(s.Ana, approved.ID, "Approve")
		s.Contains(s.Slash(s.Ana, "/gatepost freeze").Text(), "Only an admin")
		s.Contains(s.Slash(s.Cy, "/gatepost freeze biling").Text(), "Nothing was frozen", "billing")

		for _, agent := range []string{" billing", ""} {
			s.Slash(s.Cy, "/gatepost freeze"+agent)
			s.Replicas[0].Restart()
			allowed := s.Ask("lookup", `{}`, `"claimant": "worker"`)
			for _, id := range []string{allowed.ID, approved.ID} {
				mustNotRun(t, s, id, "approved")
				s.Contains(s.Claim(id, "worker").Body, "frozen")
			}
			equal(t, "a running call's heartbeat", s.Claim(running.ID, "early").Status, http.StatusOK)
			s.Key = stack.OtherKey
			equal(t, "whether another agent runs", s.Ask("lookup", `{}`, `"claimant": "worker"`).Status == "running", agent != "")
			s.Key = stack.BillingKey
			s.Contains(s.Slash(s.Cy, "/gatepost unfreeze"+agent).Text(), "No agent is frozen")
		}
		mustRun(t, s, approved.ID, `{}`)
	})
}

func TestTheInboxShowsWhatICanDecideMostUrgentFirst(t *testing.T) {
	config := granting + `  - {tools: hotfix, timeout: 10m}
  - {tools: payroll, approvers: [U0CY], channel: "#finance"}`
	stack.OverBothTransports(t, stack.Options{Config: config}, func(t *testing.T, s *stack.Stack) {
		tag, hotfix, payroll := s.Ask("tag", `{"n":1}`), s.Ask("hotfix", `{"n":2}`), s.Ask("payroll", `{}`, `"requester": "dot@example.com"`)
		home := func(texts ...string) slacksim.View {
			view, err := s.Ana.WaitHome(s.Context(), texts...)
			s.Check(err)
			return view
		}
		s.Ana.OpenHome()
		for _, text := range []string{home("hotfix").Text(), s.Slash(s.Ana, "/gatepost pending").Text()} {
			s.Lacks(text, "payroll")
			if urgent, later := strings.Index(text, "hotfix"), strings.Index(text, "tag"); urgent < 0 || later < urgent {
				t.Errorf("the order is wrong:\n%s", text)
			}
		}
		s.Lacks(s.Slash(s.Dot, "/gatepost pending").Text(), "hotfix", "payroll")
		s.Contains(s.Slash(s.Ana, "/gatepost show "+payroll.ID).Text(), "no request")
		s.Contains(s.Slash(s.Dot, "/gatepost show `"+payroll.ID+"`").Text(), "payroll")
		s.Contains(s.Slash(s.Dot, "/gatepost").Text(), "pending", "freeze")

		s.Check(s.Ana.Click(home(), "Edit"))
		s.Modal(s.Ana)
		s.Submit(s.Ana, "n", "3")
		s.Eventually("the inbox to move on", func() bool {
			button, _ := home().Button("Approve")
			return strings.Contains(button.Value, tag.ID)
		})
		mustRun(t, s, hotfix.ID, `{"n":3}`)
		s.Check(s.Ana.Click(home(), allowSimilar))
		s.Check(s.Ana.Click(home("Revoke", "hotfix"), "Revoke"))
		equal(t, "a call after the revocation", s.Ask("tag", `{}`).Status, "pending")
		s.Card(tag.ID, stack.Closed)
	})
}
