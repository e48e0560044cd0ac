// Package slacksim is a strict stand-in for Slack, for tests and the demo.
//
// An app talks to it over the wire, as to the real thing: the Web API with its
// scopes, limits and errors, and deliveries over signed HTTP or Socket Mode. It
// shares no code with the app or its client library. Where Slack's behaviour is
// uncertain it takes the reading that is harder on the app.
//
// # Setting up
//
//	sim, err := slacksim.Start(slacksim.Config{})
//	defer sim.Close()
//	sim.SetChannel(slacksim.Channel{ID: "C0APPROVALS", Name: "approvals"})
//	ana := sim.SetUser(slacksim.User{ID: "U0ANA", Name: "ana", Email: "ana@example.com"})
//
// Give the app [Sim.APIURL], [Sim.BotToken] and either [Sim.AppToken], for
// Socket Mode, or [Sim.SigningSecret] and then call [Sim.DeliverTo].
//
// # Using Slack
//
// A [Person] does what a person can. Each action returns once the app has
// acknowledged it; what the app does afterwards is awaited.
//
//	asked, err := ana.Mention("#approvals", "refund order 7")
//	card, err := sim.WaitMessage(ctx, "#approvals", slacksim.HasButton("Edit"))
//	err = ana.Click(card, "Edit")
//	_, err = ana.WaitModal(ctx)
//	err = ana.Fill("amount", "40")
//	problems, err := ana.Submit() // by label; empty when the form was taken
//	_, err = sim.WaitMessage(ctx, "#approvals", slacksim.InThread(asked), slacksim.Says("Refunded"))
//
// A [Message] or [View] is a snapshot, and may be changed freely. Clicking an old
// one is a stale click, and [Person.Press] sends whatever button it is given:
//
//	button, _ := card.Button("Approve")
//	button.Value = "forged"
//	err = ana.Press(card, button)
//
// # Trouble
//
// [Sim.Inject] makes Web API calls fail, stall or lose their reply, and
// [Sim.Calls] and [Sim.Deliveries] tell what crossed the wire. Everything is
// safe for concurrent use.
package slacksim
