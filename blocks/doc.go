// Package blocks draws requests as Slack's Block Kit, and reads submitted forms
// back. It is pure: the same state always gives the same blocks, so a card can
// be drawn again by any replica at any time.
//
// Every message and list names a request by one title, which title.go makes from its
// masked arguments.
//
// Whatever a request holds, three things are true of the result.
//
// It is within Slack's limits. What does not fit is counted, and is offered in
// full by [ReviewModal].
//
// A control that approves stands beside all of the call and of its edits,
// marked masks aside. Otherwise Review takes its place, and approves only from
// its last page.
//
// An agent's text stays text. It is never placed in mrkdwn blocks, and is made
// inert in a message's top-level text. Credentials and redacted arguments are
// masked, and invisible characters are spelled out, as marks between ⟦ and ⟧
// that an agent cannot write.
package blocks
