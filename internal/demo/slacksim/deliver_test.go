package slacksim_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

func form() slack.ModalViewRequest {
	speed := slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, nil, "v", slack.NewOptionBlockObject("fast", plain("Fast"), nil))
	return slack.ModalViewRequest{Type: slack.VTModal, Title: plain("Edit"), Submit: plain("Save"), Blocks: slack.Blocks{BlockSet: []slack.Block{
		slack.NewInputBlock("amount", plain("Amount"), nil, slack.NewNumberInputBlockElement(nil, "v", false)),
		slack.NewInputBlock("speed", plain("Speed"), nil, speed).WithOptional(true),
	}}}
}

func TestAFormFromClickToClose(t *testing.T) {
	overBothTransports(t, func(t *testing.T, w *workspace, connect func(app)) {
		card, submitted := w.card(t), make(chan slack.InteractionCallback, 1)
		connect(func(delivery any) any {
			switch in, _ := delivery.(slack.InteractionCallback); {
			case in.Type == slack.InteractionTypeBlockActions:
				equal(t, "click", []string{in.Team.ID, in.User.TeamID, in.Container.MessageTs, in.ActionCallback.BlockActions[0].Value},
					[]string{slacksim.TeamID, slacksim.OtherTeamID, card.TS, "r1"})
				must(w.api.OpenView(in.TriggerID, form()))
			case in.Type != slack.InteractionTypeViewSubmission:
			case in.View.State.Values["amount"]["v"].Value == "900":
				return slack.NewErrorsViewSubmissionResponse(map[string]string{"amount": "Too much."})
			default:
				submitted <- in
			}
			return nil
		})
		oz := w.SetUser(slacksim.User{ID: "U2", Kind: slacksim.Outsider})
		check(t, oz.Click(card, "Edit"))
		check(t, oz.Fill("Speed", "Fast"))
		for amount, want := range map[string]string{"": "Please complete this required field.", "1.5": "Enter a whole number.", "900": "Too much."} {
			check(t, oz.Fill("Amount", amount))
			equal(t, "errors", must(oz.Submit()), slacksim.FieldErrors{"Amount": want})
		}
		check(t, oz.Fill("Amount", "40"))
		equal(t, "errors", must(oz.Submit()), nil)
		in := <-submitted
		equal(t, "submission", []string{in.Team.ID, in.View.AppInstalledTeamID, in.View.State.Values["speed"]["v"].SelectedOption.Value},
			[]string{slacksim.OtherTeamID, slacksim.TeamID, "fast"})
		_, open := oz.Modal()
		equal(t, "still open", open, false)
	})
}

func TestEventsAndCommands(t *testing.T) {
	overBothTransports(t, func(t *testing.T, w *workspace, connect func(app)) {
		heard := make(chan string, 10)
		connect(func(delivery any) any {
			if command, ok := delivery.(slack.SlashCommand); ok {
				return slack.Msg{Text: "you said " + command.Text}
			}
			switch inner := delivery.(slackevents.EventsAPIEvent).InnerEvent; e := inner.Data.(type) {
			case *slackevents.MessageEvent:
				heard <- "message " + e.ChannelType + e.BotID
			case *slackevents.AppHomeOpenedEvent:
				home := slack.HomeTabViewRequest{Type: slack.VTHomeTab, Blocks: slack.Blocks{BlockSet: []slack.Block{slack.NewHeaderBlock(plain("Inbox"))}}}
				must(w.api.PublishView(e.User, home, ""))
			default:
				heard <- inner.Type
			}
			return nil
		})
		must(w.ana.Mention("#approvals", "hello"))
		must(w.ana.DM("<@" + slacksim.BotUserID + "> hello"))
		w.SetUser(slacksim.User{ID: "U1", Deactivated: true})
		w.SetGroup(slacksim.Group{ID: "S1", Members: []string{"U1"}})
		w.SetGroup(slacksim.Group{ID: "S1"})
		check(t, w.post("C1"))
		for _, want := range []string{"message channel", "app_mention", "message im", "user_change", "subteam_members_changed", "message channel" + slacksim.BotID} {
			equal(t, "event", <-heard, want)
		}
		w.ana.OpenHome()
		equal(t, "home", must(w.ana.WaitHome(t.Context())).Text(), "Inbox")
		check(t, w.ana.Command("C1", "/gatepost help me"))
		equal(t, "answer", w.ana.Ephemerals()[0].Text(), "you said help me")
		equal(t, "ephemerals of others", len(w.Person("U2").Ephemerals()), 0)
	})
}

// clicker returns a function that clicks the card and gives what the app received.
func clicker(t *testing.T, w *workspace, card slacksim.Message) func() slack.InteractionCallback {
	clicks := make(chan slack.InteractionCallback, 1)
	connectHTTP(t, w, func(delivery any) any {
		if in, ok := delivery.(slack.InteractionCallback); ok {
			clicks <- in
		}
		return nil
	})
	return func() slack.InteractionCallback {
		check(t, w.ana.Click(card, "Edit"))
		return <-clicks
	}
}

func TestTriggersAndHashes(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	click := clicker(t, w, w.card(t))
	used, late := click().TriggerID, click().TriggerID
	opened := must(w.api.OpenView(used, form()))
	refused(t, errOf(w.api.OpenView(used, form())), "exchanged_trigger_id")
	w.elapsed.Add(int64(time.Hour))
	refused(t, errOf(w.api.OpenView(late, form())), "expired_trigger_id")

	check(t, w.ana.Fill("Amount", "7"))
	must(w.api.UpdateView(form(), "", opened.Hash, opened.ID))
	refused(t, errOf(w.api.UpdateView(form(), "", opened.Hash, opened.ID)), "hash_conflict")
	equal(t, "typed text after an update", must(w.ana.WaitModal(t.Context())).Values["amount"], []string{"7"})
}

func TestResponseURL(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{})
	card := w.card(t)
	url := clicker(t, w, card)().ResponseURL
	for range 4 {
		check(t, w.post("", slack.MsgOptionResponseURL(url, slack.ResponseTypeEphemeral)))
	}
	equal(t, "ephemerals", len(w.ana.Ephemerals()), 4)
	check(t, w.post("", slack.MsgOptionReplaceOriginal(url)))
	equal(t, "card", w.Latest(card).Text(), "hello")
	refused(t, w.post("", slack.MsgOptionReplaceOriginal(url)), "404")
}

func TestEventsAreRetriedThreeTimes(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{EventRetries: []time.Duration{0, 0, 0}})
	attempts := make(chan string, 4)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		attempts <- r.Header.Get("X-Slack-Retry-Num") + r.Header.Get("X-Slack-Retry-Reason")
		out.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	w.DeliverTo(server.URL)
	must(w.ana.DM("hello"))
	for _, want := range []string{"", "1http_error", "2http_error", "3http_error"} {
		equal(t, "attempt", <-attempts, want)
	}
}

func TestSocketConnections(t *testing.T) {
	w := newWorkspace(t, slacksim.Config{AckTimeout: time.Millisecond})
	card := w.card(t)
	equal(t, "lost with no connection", errors.Is(w.ana.Click(card, "Edit"), slacksim.ErrUnreachable), true)
	for n := 1; n <= 11; n++ {
		_, url, err := w.api.StartSocketModeContext(t.Context())
		check(t, err)
		conn, response, err := websocket.DefaultDialer.Dial(url, nil)
		check(t, err)
		response.Body.Close()
		t.Cleanup(func() { conn.Close() })
		var frame struct{ Type string }
		check(t, conn.ReadJSON(&frame))
		equal(t, fmt.Sprint("greeted connection ", n), frame.Type == "hello", n <= 10)
	}
	equal(t, "never acknowledged", errors.Is(w.ana.Click(card, "Edit"), slacksim.ErrTimeout), true)
	w.Disconnect(slacksim.Warning)
	equal(t, "connections after a warning", w.Connections(), 10)
	w.Disconnect(slacksim.RefreshRequested)
	equal(t, "connections after a refresh", w.Connections(), 0)
}
