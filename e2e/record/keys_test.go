package record

import (
	"net/http"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestPersonalKeysAndTheirRevocationsOutlastWhatRedisForgets(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		i := prepare(t, url, config+"agents: {coding: {users: [U0ANA, U0BEN, U0DOT]}}\n")
		other := i.AddReplica()
		i.Use(i.AddReplica())
		type login struct{ Code, Secret string }
		begin := func() (l login) {
			i.Call(http.MethodPost, "/v1/login", `{"machine": "laptop"}`, &l)
			return l
		}
		confirm := func(person *slacksim.Person, l login) {
			i.Check(person.Click(i.Slash(person, "/gatepost login "+l.Code), "Confirm"))
			i.Told(person, "You are logged in")
		}
		send := func(l login, method, url string) int {
			return i.answer(func() stack.Reply { return i.Send(method, url, "", "Authorization", "Bearer "+l.Secret) }).Status
		}
		revoked, late := begin(), begin()
		confirm(i.Ana, revoked)
		i.snapshot()
		confirm(i.Ben, late)
		expect(t, http.StatusOK, send(revoked, http.MethodPost, "/v1/logout"))

		for _, forget := range []func(){i.rollBack, i.flush} {
			forget()
			for _, url := range []string{other.URL, i.URL} {
				expect(t, http.StatusUnauthorized, send(revoked, http.MethodGet, url+"/v1/requests"))
				expect(t, http.StatusOK, send(late, http.MethodGet, url+"/v1/requests"))
			}
			i.verifies()
			i.Contains(i.Slash(i.Dot, "/gatepost login "+late.Code).Text(), "No login is waiting")
			i.Contains(i.Slash(i.Cy, "/gatepost keys").Text(), "1 personal key", "Ben Example")
		}
	})
}
