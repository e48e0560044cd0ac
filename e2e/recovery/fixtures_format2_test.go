package recovery

import (
	"net/http"
	"time"

	"golang.org/x/oauth2"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
	service "github.com/gatepost-bot/gatepost/internal/server"
	"github.com/gatepost-bot/gatepost/internal/tools/oauth"
)

// This file writes and uses the kinds of record that format 1 did not have.

// loggedInServer is not in the set's config, so that no replica tries to reach it.
var loggedInServer = config.Server{URL: "https://crm.example.com/mcp", OAuth: &config.OAuth{ClientID: "gatepost"}}

const fixtureToken = "a token for the test dumps"

func (w world) stageFormat2(ids map[string]string) {
	ids["personal key"], ids["revoked key"] = w.logIn(w.Dot), w.logIn(w.Dot)
	w.as(ids["revoked key"]).Call(http.MethodPost, "/v1/logout", "", new(any))

	ids["away until"] = time.Now().UTC().AddDate(0, 11, 0).Format(time.DateOnly)
	w.Contains(w.Slash(w.Dot, "/gatepost away until "+ids["away until"]).Text(), "You are away")

	ids["with evidence"] = w.Ask("reship", `{"parcel": 7}`, `"attachments": [{"name": "tracking", "text": "Lost at the depot"}]`).ID
	w.Card(ids["with evidence"], slacksim.Says("The parcel"), slacksim.HasButton("Approve"))
	w.Question(w.Ana, ids["with evidence"], "Which depot?")
	w.Eventually("the question", func() bool { return len(w.Events(ids["with evidence"], "commented")) == 1 })
	w.Call(http.MethodPost, "/v1/requests/"+ids["with evidence"]+"/comments", `{"text": "The northern one."}`, new(any))
	w.Message("C0APPROVALS", slacksim.Says("The northern one."))

	ids["within budget"] = w.Ask("credit", `{}`).ID
	w.finish(ids["within budget"], "worker", true)

	ids["erased"] = w.Ask("get_order", `{"customer": "Wombat Example"}`).ID
	w.finish(ids["erased"], "worker", true)
	w.operate("erase", "--find", "Wombat Example", "--yes")

	w.Check(service.OAuthLogins(w.openRecord()).Vault.Update(w.Context(), "crm", loggedInServer, func(login *oauth.Login) {
		login.Server, login.Token = "crm", &oauth2.Token{AccessToken: fixtureToken}
	}))
}

// logIn returns the secret of a person's new key.
func (w world) logIn(person *slacksim.Person) string {
	var login struct{ Code, Secret string }
	w.as("").Call(http.MethodPost, "/v1/login", `{"agent": "billing", "machine": "laptop"}`, &login)
	w.Check(person.Click(w.Slash(person, "/gatepost login "+login.Code), "Confirm"))
	w.Eventually("the login", func() bool { return w.statusWith(login.Secret) == http.StatusOK })
	return login.Secret
}

func (w world) statusWith(key string) int {
	return w.as(key).Send(http.MethodGet, "/v1/requests", "").Status
}

func (w oldWorld) hasFormat2() bool { return w.ids["personal key"] != "" }

// awayUntil is the day on which the set's absence ends, eleven months after it was written.
func (w oldWorld) awayUntil() time.Time {
	until, err := time.Parse(time.DateOnly, w.ids["away until"])
	w.Check(err)
	return until
}

// openFormat2 reads what a running replica would remove once its time had passed.
func (w oldWorld) openFormat2() {
	ctx, db := w.Context(), w.openRecord()
	login, err := service.OAuthLogins(db).Vault.Load(ctx, "crm", loggedInServer)
	w.Check(err)
	equal(w.T, "a server's token", login.Token.AccessToken, fixtureToken)

	until := w.awayUntil()
	used, err := tokens.Between(ctx, db, until.AddDate(-1, 0, 0), until)
	w.Check(err)
	equal(w.T, "the agent has used tokens", used["helper"].Total() > 0, true)
	if time.Now().Before(until.AddDate(0, 0, -1)) {
		absence, err := approvals.NewService(db, nil, nil).AbsenceOf(ctx, request.Person{ID: w.Dot.ID})
		w.Check(err)
		equal(w.T, "the end of an absence", absence.Until.Format(time.DateOnly), w.ids["away until"])
	}
}

func (w oldWorld) useFormat2() {
	equal(w.T, "the answer to a personal key", w.statusWith(w.ids["personal key"]), http.StatusOK)
	equal(w.T, "the answer to a revoked key", w.statusWith(w.ids["revoked key"]), http.StatusUnauthorized)

	id := w.ids["with evidence"]
	w.Contains(w.Send(http.MethodGet, "/v1/requests/"+id, "").Body, "Which depot?", "The northern one.")
	w.Contains(w.Slash(w.Ana, "/gatepost show "+id).Text(), "The parcel", "Lost at the depot")
	w.click(w.Ana, id, "Approve")
	w.Contains(w.finish(id, "worker", true), `{"parcel":7}`) // the pinned preview is still the same

	if time.Now().Before(w.awayUntil()) { // the budget's year lasts longer still
		equal(w.T, "a call beyond a spent budget", w.Ask("credit", `{}`).Status, "pending")
	}
	erased := w.Get(w.ids["erased"])
	equal(w.T, "an erased call's status", erased.Status, "succeeded")
	w.Lacks(string(erased.Args), "Wombat")
}
