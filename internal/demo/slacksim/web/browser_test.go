package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/chromedp/chromedp"
	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/web"
	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func call(t *testing.T, sim *slacksim.Sim, method string, args url.Values) {
	args.Set("token", sim.BotToken())
	response, err := http.PostForm(sim.APIURL()+method, args)
	if err != nil {
		t.Error(err)
		return
	}
	response.Body.Close()
	if calls := sim.Calls(method); calls[len(calls)-1].Error != "" {
		t.Error(calls[len(calls)-1].Error)
	}
}

func TestAVisitorUsesThePage(t *testing.T) {
	b, sim := browsertest.New(t), newSim(t)
	card, err := os.ReadFile("testdata/card.json")
	b.Check(err)
	form, err := os.ReadFile("testdata/form.json")
	b.Check(err)

	heard := make(chan string, 10)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		switch in, _ := slack.InteractionCallbackParse(r); in.Type {
		case slack.InteractionTypeViewSubmission:
			values := in.View.State.Values
			heard <- strings.Join([]string{values["amount"]["v"].Value, values["note"]["v"].Value, values["notify"]["v"].SelectedOption.Value}, "|")
		case slack.InteractionTypeBlockActions:
			if action := in.ActionCallback.BlockActions[0].ActionID; action != "edit" {
				heard <- in.User.ID + " " + action
				return
			}
			call(t, sim, "views.open", url.Values{"trigger_id": {in.TriggerID}, "view": {string(form)}})
		}
	}))
	t.Cleanup(app.Close)
	sim.DeliverTo(app.URL)
	hears := func(want string) {
		t.Helper()
		testenv.Eventually(t, want, func() bool { return len(heard) > 0 })
		if got := <-heard; got != want {
			t.Fatalf("the app heard %q, want %q", got, want)
		}
	}

	panel := fstest.MapFS{"panel.js": {Data: []byte(`export default (element, page) => element.append(page.h("p", {}, "Playing ", page.persona()))`)}}
	site := httptest.NewServer(web.Handler(sim, web.Options{Panel: http.FileServerFS(panel)}))
	t.Cleanup(func() { sim.Close(); site.Close() })
	b.Do(chromedp.EmulateViewport(1360, 800), chromedp.Navigate(site.URL))
	b.Reads("#panel", "Playing U1")

	b.Write("#conversation textarea", "@gate\trefund <order> 7\r")
	_, err = sim.WaitMessage(b.Context(), "C1", slacksim.Says("@"+slacksim.BotUserID+" refund <order> 7"))
	b.Check(err)

	call(t, sim, "chat.postMessage", url.Values{"channel": {"C1"}, "blocks": {string(card)}})
	call(t, sim, "chat.postMessage", url.Values{"channel": {"C1"}, "text": {":alarm_clock: <@U1>, still waiting."}, "thread_ts": {sim.Messages("C1")[1].TS}})
	call(t, sim, "chat.postEphemeral", url.Values{"channel": {"C1"}, "user": {"U1"}, "text": {"For Ana alone."}})
	b.Reads(".ephemeral", "For Ana alone.")
	b.Reads("#messages pre", "<img src=x onerror=alert(1)>\n<@U1> *stays text*")
	b.Until(`!document.querySelector('.blocks img, a[href^="javascript"]')`)
	b.Click(".replies")
	b.Reads("#replies", "⏰ @Ana Approver, still waiting.")
	b.Click("#close-thread")
	b.Screenshot("desktop")

	b.Click(".actions :nth-child(2)")
	b.Click("#modal .primary")
	b.Reads("#modal .error", "required")
	b.Screenshot("modal")
	b.Write("[data-block=amount] input", "40\r")
	hears("40|one\r\ntwo|yes")
	b.Until(`!document.querySelector("dialog[open]")`)

	b.Click(".actions .primary")
	b.Click("#confirm button:not(.primary)")
	b.Write("#persona", "O")
	b.Until(`!document.querySelector(".ephemeral")`)
	b.Do(chromedp.EmulateViewport(390, 800))
	b.Until("document.documentElement.scrollWidth <= innerWidth")
	b.Screenshot("phone")
	b.Click(".actions .primary")
	b.Click("#confirm .primary")
	hears("U2 approve")

	call(t, sim, "views.publish", url.Values{"user_id": {"U2"}, "view": {`{"type":"home","blocks":` + string(card) + `}`}})
	b.Click("#toggle-sidebar")
	b.Click("#apps button")
	b.Click("#home .danger")
	hears("U2 reject")
}
