package blocks

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/sheet"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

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

const (
	draftLines = 40
	stepsName  = "steps"
)

// draftNames are the arguments that are read as prose, by reserved tool.
var draftNames = map[string]string{approvals.RequestTask: "task", approvals.ProposePlan: stepsName, approvals.ReviewOutput: "output"}

// draft returns a task, a plan's numbered steps or an output as masked text,
// with the arguments that it does not cover. It is "" for any other request.
func (c *call) draft() (text string, others []sheet.Argument) {
	name, ok := draftNames[c.Reserved()]
	i := slices.IndexFunc(c.arguments, func(argument sheet.Argument) bool { return argument.Name == name })
	if !ok || i < 0 {
		return "", c.arguments
	}
	text, _ = sheet.AsString(c.arguments[i].Masked.JSON)
	if name == stepsName {
		steps := textsIn(c.arguments[i].Masked.JSON)
		for n, step := range steps {
			// A step keeps to its line, so that it cannot pass for two.
			steps[n] = strconv.Itoa(n+1) + ". " + mask.OneLine(step)
		}
		text = strings.Join(steps, "\n")
	}
	if strings.TrimSpace(text) == "" {
		return "", c.arguments
	}
	return text, slices.Delete(slices.Clone(c.arguments), i, i+1)
}

// textsIn returns the items of a list of texts, and nil for anything else.
func textsIn(list json.RawMessage) []string {
	var texts []string
	for _, item := range sheet.Items(list) {
		text, ok := sheet.AsString(item)
		if !ok {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// planAsLines returns a plan's arguments with one text in place of its list of
// steps, if that text would give the same steps back and hides nothing.
func planAsLines(r *approvals.Request) (args json.RawMessage, ok bool) {
	arguments := sheet.Arguments(r.CurrentArgs(), r.Gate.Redact)
	if r.Reserved() != approvals.ProposePlan || len(arguments) != 1 || arguments[0].Name != stepsName {
		return nil, false
	}
	steps := textsIn(arguments[0].Value)
	text := strings.Join(steps, "\n")
	lines := jsonarg.String(text)
	if steps == nil || !slices.Equal(stepsIn(text), steps) || arguments[0].Masked.Hides() || mask.Argument(stepsName, lines, nil).Hides() {
		return nil, false
	}
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: lines}}), true
}

// planFromLines undoes planAsLines.
func planFromLines(args json.RawMessage) json.RawMessage {
	var text string
	for _, field := range jsonarg.Fields(args) {
		text, _ = sheet.AsString(field.Value)
	}
	list, _ := jsonarg.Marshal(stepsIn(text)) // a list of strings
	return jsonarg.Object([]jsonarg.Field{{Name: stepsName, Value: list}})
}

func stepsIn(text string) []string {
	steps := []string{}
	for line := range strings.Lines(text) {
		if step := strings.TrimSpace(line); step != "" {
			steps = append(steps, step)
		}
	}
	return steps
}

// drawUndo adds the call that ran, as far as it fits, and then the call that
// would undo it. It reports whether all of the second is shown, as that is what
// a click would run.
func (c *call) drawUndo(to *kit.Rich, budget int) (whole bool) {
	to.Line(kit.Bold("What ran"))
	drawRows(to, c.reviewed, budget/4)
	if output := c.reviewedOutput(); output != "" && budget > 0 {
		excerpt, _ := kit.Excerpt(output, budget/10, outputLines)
		to.Line(kit.Text("Its output:")).Box(excerpt)
	}
	if c.Status == approvals.Cancelled && len(c.arguments) == 0 {
		return true // it could not be built
	}
	to.Line(kit.Bold("The undo: ").Code(shortName(c.Tool)))
	return drawRows(to, c.arguments, budget*2/3)
}

// reviewedRows is the call that ran, in full.
func (c *call) reviewedRows() []sheet.Row {
	rows := sheet.Rows(c.reviewed)
	for i := range rows {
		rows[i].Name = "In the call that ran, " + rows[i].Name
	}
	if output := c.reviewedOutput(); output != "" {
		rows = append(rows, sheet.Row{Name: "The output of the call that ran", Value: output, Boxed: true})
	}
	return rows
}
