package recovery

import (
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestEverydaySecretsReachTheToolButNeitherSlackNorATerminal(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Defaults+`rules: [{tools: deploy, redact: [PIN, $.items.0.code], title: "Deploy to {{args.url}}"}]`)
	const rest = `"password":"mangotreehouse","db":{"Password":"Sloe4!Tree#"},"url":"postgres://app:Pear4!Tree@db",` +
		`"sql":"ALTER USER a PASSWORD 'Fig4!Tree'; DROP TABLE b","name":"DB_PASSWORD","value":"quincetree",` +
		`"user":{"pin":"pin-8642"},"items":[{"code":"code-9753"}]}`
	id := w.Ask("deploy", `{"command":"mysql -pPlum4!Tree test; password=$(reboot)",`+rest,
		`"reason": "It takes Pear4!Tree, or curl -u app:Lime4!Tree"`, `"meta": {"account": "test", "api_key": "damsontree"}`).ID
	w.Contains(w.Card(id).Text(), "postgres://app:⟦secret⟧@db")

	w.Edit(w.Ana, id, "command", "mysql -p⟦secret⟧ prod; password=$(reboot)")
	equal(t, "the claim", w.Claim(id, "worker").Status, http.StatusOK)
	equal(t, "what runs", string(w.Get(id).Decision.Args), `{"command":"mysql -pPlum4!Tree prod; password=$(reboot)",`+rest)
	w.Call(http.MethodPost, "/v1/requests/"+id+"/result",
		`{"claimant": "worker", "ok": true, "output": {"said": "Plum4!Tree is valid", "refresh_token": "medlartree"}}`, new(any))
	w.Card(id, slacksim.Says("Succeeded"))

	shown := []string{w.operate("requests", "show", id), w.operate("requests", "show", id, "--json"), w.operate("requests", "list")}
	w.Contains(shown[0], "DROP TABLE b", "password=$(reboot)", `"account": "test"`)
	for _, call := range w.Sim.Calls() {
		for _, sent := range call.Args {
			shown = append(shown, sent)
		}
	}
	for _, text := range shown {
		w.Lacks(text, "mangotreehouse", "4!Tree", "quincetree", "damsontree", "medlartree", "pin-8642", "code-9753")
	}
}

func TestARunsChannelCannotBeAPerson(t *testing.T) {
	t.Parallel()
	w := start(t, stack.Defaults+`agents: {helper: {model: {name: m, base_url: "${MODEL_URL}", api_key: k}}}`).as(stack.HelperKey)
	for _, people := range []string{"U0ANA", "S0LEADS", "ana@example.com", "@ana"} {
		reply := w.Send(http.MethodPost, "/v1/runs", `{"input": "Go", "channel": "`+people+`"}`, "Idempotency-Key", people)
		w.Contains(reply.Body, "must be a Slack channel id")
	}
}
