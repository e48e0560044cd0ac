package blocks

import "github.com/gatepost-bot/gatepost/approvals"

// voice is the words for one kind of request. The kinds share their controls
// and their states, but a plan is not "run", nor is a kept call "rejected".
type voice struct {
	// asks and asked follow the agent's name, while the request is pending and after.
	asks, asked string
	// The labels of the controls that decide, and the words for what each did.
	approve, reject, respond      string
	approved, rejected, responded string
	// rejection labels what a person writes with one, and rejectionHint says where it goes.
	rejection, rejectionHint string
	// standings replace those of an ordinary call.
	standings map[approvals.Status]standing
}

var callVoice = voice{
	approve: "Approve", reject: "Reject", respond: "Respond",
	approved: "Approved", rejected: "Rejected", responded: "Answered",
	rejection: "Your reason", rejectionHint: "The agent is told this, so say what it should do instead.",
}

func voiceOf(r *approvals.Request) voice {
	v := callVoice
	switch r.Reserved() {
	case approvals.AskHuman:
		v.asks, v.asked, v.standings = "has a question", "asked a question", questionStandings
	case approvals.RequestTask:
		v.asks, v.asked, v.standings = "needs a person to do something", "asked a person to do something", taskStandings
		v.respond, v.responded, v.reject, v.rejected = "Done", "Marked done", "Could not", "Declined"
		v.rejection, v.rejectionHint = "Your note", "The agent is told this, so say what stood in the way."
	case approvals.ProposePlan:
		v = draftVoice("proposes a plan", "proposed a plan")
	case approvals.ReviewOutput:
		v = draftVoice("has an answer to be reviewed", "had an answer reviewed")
	}
	if r.Undoes != nil {
		v.asks, v.standings = "ran "+shortName(r.Undoes.Tool), undoStandings
		v.asked, v.approve, v.approved, v.reject, v.rejected = v.asks, "Undo", "Undo approved", "Keep", "Kept"
		v.rejectionHint = "Why the call may stand. It goes on the record."
	}
	return v
}

func draftVoice(asks, asked string) voice {
	v := callVoice
	v.asks, v.asked, v.standings = asks, asked, draftStandings
	v.reject, v.rejected = "Send back", "Sent back"
	v.rejection, v.rejectionHint = "Your feedback", "The agent is told this, so say what it should change."
	return v
}

var (
	questionStandings = map[approvals.Status]standing{
		approvals.Pending: {"⏳", "Waiting for an answer", ""},
		approvals.Expired: {"🚫", "Expired", "nobody answered in time"},
	}
	taskStandings = map[approvals.Status]standing{
		approvals.Pending:   {"⏳", "Waiting for someone to do it", ""},
		approvals.Responded: {"✅", "Done", ""},
		approvals.Rejected:  {"🚫", "Could not be done", ""},
		approvals.Expired:   {"🚫", "Expired", "nobody answered in time"},
	}
	draftStandings = map[approvals.Status]standing{
		approvals.Running:   {"✅", "Approved", ""},
		approvals.Succeeded: {"✅", "Approved", ""},
		approvals.Rejected:  {"↩️", "Sent back", ""},
		approvals.Expired:   {"🚫", "Expired", "nobody decided in time"},
	}
	undoStandings = map[approvals.Status]standing{
		approvals.Pending:   {"👀", "Keep or undo", "it has already run"},
		approvals.Rejected:  {"✅", "Kept", ""},
		approvals.Expired:   {"✅", "Kept", "nobody undid it in time"},
		approvals.Approved:  {"⏳", "To be undone", "the undo has not run yet"},
		approvals.Running:   {"▶️", "Undoing", ""},
		approvals.Succeeded: {"↩️", "Undone", ""},
		approvals.Unknown:   {"❓", "Undo unconfirmed", "the undo may or may not have run"},
		approvals.Failed:    {"🚨", "Not undone", "the undo failed"},
		approvals.Lapsed:    {"🚨", "Not undone", "the undo could not start in time"},
		approvals.Cancelled: {"🚨", "Not undone", "the undo cannot run"},
	}
)

// isReserved reports whether the request is for a person's words or opinion, so that nothing runs.
func isReserved(r *approvals.Request) bool { return r.Reserved() != "" }

// wantsAnswer reports whether the request is a question or a task, which nobody approves.
func wantsAnswer(r *approvals.Request) bool {
	return r.Reserved() == approvals.AskHuman || r.Reserved() == approvals.RequestTask
}
