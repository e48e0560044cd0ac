package blocks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// cardBudgets are tried in turn until a card fits. Each has a Cost for the
// arguments, and one for each other text.
var cardBudgets = []struct{ arguments, text int }{{6000, 1200}, {4000, 1200}, {4000, 400}, {1500, 200}, {0, 0}}

// Card shows a request as it stands, with the controls that its status allows.
// It shrinks once nobody need act on it.
func Card(r *request.Request, mentions Mentions) Message {
	c := prepare(r)
	if !r.Open() && !r.UndoFailed() {
		return c.decidedCard()
	}
	message, _ := c.card(mentions, messageBytes)
	return message
}

// card draws the fullest card within limit bytes, and reports whether it shows the whole request.
// From the top, it says what will happen, the evidence, why a person is asked and for whom; then come the
// buttons, and the small print.
func (c *call) card(mentions Mentions, limit int) (message Message, whole bool) {
	waiting, pings := mentions.waitingFor(c.Request)
	asker, agentNamed := askedBy(c.Request)
	small, toolNamed := finePrint(c.Request)
	for _, budget := range cardBudgets {
		var what, reason, why kit.Rich
		whole = all(agentNamed, toolNamed, c.drawBelowTitle(&what, budget.arguments), c.drawMeta(&what, budget.text),
			c.drawEdits(&what, budget.text), c.drawReason(&reason, budget.text), !c.AwaitsPreviews())
		c.drawCautions(&why, budget.text)
		c.drawEvents(&why, budget.text)
		why.Line(asker.Then(mentions.requester(c.Request)).Then(verification(c.Request))).Line(waiting)

		blocks := slices.Concat(
			[]slack.Block{kit.Header(c.heading())},
			what.Blocks(),
			c.evidenceBlocks(budget.text),
			reason.Blocks(),
			[]slack.Block{kit.Markup(joinPresent("\n", whyMarkup(c.Request), absenceMarkup(c.Request), grantMarkup(c.Request)))},
			why.Blocks(),
			deadlineBlocks(c.Request),
			actions(c.choiceButtons(whole)...),
			actions(buttons(c.Request, whole, true)...),
			smallPrint(explainButtons(c.Request, whole), omissionNote(c.Request, whole), small),
		)
		if kit.Size(blocks) <= limit {
			return Message{Text: c.push() + pings, Blocks: blocks}, whole
		}
	}
	return FallbackCard(c.Request), false
}

// heading is the title, after a warning where it tells of something that may have happened already.
func (c *call) heading() string {
	switch {
	case c.Undoes != nil && c.Status == request.Unknown:
		return "Was it undone? " + c.title()
	case c.Status == request.Unknown:
		return "Did it run? " + c.title()
	case c.Undoes != nil && c.Status == request.Pending:
		return "Already done: " + c.title()
	default:
		return c.title()
	}
}

// smallPrint has a paragraph for each text that is not empty.
func smallPrint(texts ...string) (blocks []slack.Block) {
	for _, text := range texts {
		if text != "" {
			blocks = append(blocks, kit.Small(text))
		}
	}
	return blocks
}

// all is && for parts that must each be drawn, whether or not the earlier ones fit.
func all(fit ...bool) bool { return !slices.Contains(fit, false) }

// Fits reports whether a card or a row can show the whole request. If neither
// can, only Review approves it, whatever button is sent.
func Fits(r *request.Request) bool {
	e := newEntry(r)
	if _, named := identity(r, nameBytes); named && e.drawCall(new(kit.Rich), entryBudget, e.drawReason) {
		return true
	}
	_, whole := e.now.card(nil, messageBytes)
	return whole
}

// omissionNote says where to find what the card of a closed request leaves out, or is "".
func omissionNote(r *request.Request, whole bool) string {
	if whole || r.Open() {
		return ""
	}
	return "Not everything fits here. For all of it, use /gatepost show with the id below."
}

// push is the card in one line, for a push notification. A lock screen cuts it short, so the title leads.
func (c *call) push() string {
	var stakes string
	if c.Open() && c.Undoes == nil {
		stakes = risk(c.Request)
	}
	return joinPresent(" · ", c.pushTitle(), statusOf(c.Request).label, stakes, kit.Push(origin(c.Request), pushBytes))
}

// MovedCard replaces a card whose request went on to other approvers. It shows no
// arguments, as they are now another audience's.
func MovedCard(r *request.Request) Message {
	what := pastSummary(r)
	return Message{
		Text: "Moved to other approvers: " + kit.Push(what, pushBytes) + ".",
		Blocks: []slack.Block{
			kit.Header(what),
			kit.Markup(joinPresent("  ·  ", "↪️ *Moved*: it now falls to other approvers", cardLink(r))),
			kit.Small(joinPresent(" · ", ruleName(r), shortName(r.ID))),
		},
	}
}

var unusual = regexp.MustCompile(`[^\w .-]`)

// FallbackCard is for when Slack refuses a Card. It holds only a few plain words
// and buttons, and the request is decided through Review.
func FallbackCard(r *request.Request) Message {
	what := unusual.ReplaceAllString(summary(r), "?")
	hint := ""
	if r.Open() {
		hint = "The details could not be shown here. Review shows all of them."
	}
	return Message{
		Text: statusOf(r).label + ": " + kit.Push(what, pushBytes) + ".",
		Blocks: slices.Concat(
			[]slack.Block{kit.Header(what), kit.Markup(joinPresent("\n", statusMarkup(r), hint))},
			actions(buttons(r, false, false)...),
			[]slack.Block{kit.Small(unusual.ReplaceAllString(shortName(r.ID), "?"))},
		),
	}
}

const (
	// nameBytes bounds the name of an agent, a server or a tool beside a control.
	nameBytes      = 200
	shortNameBytes = 60
	proseLines     = 12
	// metaName has spaces, so that an argument of that name would be shown in quotes.
	metaName = "Also sent to the tool"
)

// call is a request whose text has been masked, once, for drawing.
type call struct {
	*request.Request
	arguments []layout.Argument
	// own are the arguments of the agent's own call, which for an undo is the one that ran.
	own []layout.Argument
	// meta is the call's Meta as an outline, or "".
	meta    string
	changes []layout.Change
	// echoes masks, in other texts, what the arguments hide.
	echoes mask.Echoes
	// headline is the title at its longest.
	headline string
	reason   string
	// An output and evidence may be large, so they are masked only when they are first drawn.
	output, reviewedOutput func() string
	evidence               func() shownEvidence
	// pages are everything that the request holds, as Review shows it.
	pages func() [][]layout.Row
}

func prepare(r *request.Request) *call {
	c := &call{Request: r, arguments: layout.Arguments(r.CurrentArgs(), r.Gate.Redact)}
	layout.Describe(c.arguments, r.Schema)
	var original []layout.Argument
	if r.Edited != nil {
		original = layout.Arguments(r.Args, r.Gate.Redact)
		c.changes = layout.Changes(original, c.arguments)
	}
	meta := layout.Arguments(r.Meta, r.Gate.Redact)
	c.meta, c.own = layout.Compact(meta), c.arguments
	if r.Undoes != nil {
		c.own = layout.Arguments(r.Undoes.Args, r.Gate.Redact)
		// Its meta is not shown, but the reason and the output may repeat its secrets.
		meta = append(meta, layout.Arguments(r.Undoes.Meta, r.Gate.Redact)...)
	}
	every := slices.Concat(c.arguments, original, c.own, meta)
	c.echoes = mask.EchoesOf(lists.Map(every, func(a layout.Argument) *mask.Value { return a.Masked }))
	c.reason = c.prose(r.Reason)
	c.headline = c.makeHeadline()
	c.output = sync.OnceValue(func() string { return c.masked(r.Output) })
	c.reviewedOutput = sync.OnceValue(func() string { return c.masked(r.Undoes.Output) })
	c.evidence = sync.OnceValue(c.maskEvidence)
	c.pages = sync.OnceValue(func() [][]layout.Row { return layout.Pages(c.allRows(), pageBytes) })
	return c
}

// masked is a tool's output or the like, as an outline if it is JSON.
func (c *call) masked(raw []byte) string {
	output, err := jsonarg.CleanValue(raw)
	// Tools often give JSON as text, where redact must reach it too.
	if text, isText := layout.AsString(output); isText {
		if inner, err := jsonarg.CleanValue([]byte(text)); err == nil && (inner[0] == '{' || inner[0] == '[') {
			output = inner
		}
	}
	switch {
	case err != nil:
		return c.prose(string(raw))
	case string(output) == "null":
		return ""
	default:
		return strings.TrimSpace(layout.Outline(c.echoes.JSON(output, c.Gate.Redact)))
	}
}

// prose masks words that are not arguments, and so need not keep their white space.
func (c *call) prose(text string) string {
	return c.echoes.Text(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))
}

// excerpt is prose at a Cost of about budget.
func (c *call) excerpt(text string, budget int) string {
	excerpt, _ := kit.Excerpt(c.prose(text), budget, proseLines)
	return excerpt
}

// drawReason adds the agent's reason, and reports whether all of it fits in budget.
func (c *call) drawReason(to *kit.Rich, budget int) (whole bool) {
	excerpt, whole := kit.Excerpt(c.reason, budget, proseLines)
	if excerpt != "" {
		to.Line(kit.Text("The agent's reason:")).Quote(excerpt)
	}
	return whole
}

// drawMeta adds what the tool gets beside its arguments, and reports whether all of it fits in budget.
func (c *call) drawMeta(to *kit.Rich, budget int) (whole bool) {
	excerpt, whole := kit.Excerpt(c.meta, budget, entryLines)
	if excerpt != "" {
		layout.Row{Name: metaName, Note: "cannot be changed", Value: excerpt, Boxed: true}.Draw(to)
	}
	return whole
}

const erasedLine = "Its contents have been erased."

// drawBelowTitle is drawArguments, but does not repeat a question or a task that the title says in full.
func (c *call) drawBelowTitle(to *kit.Rich, budget int) (whole bool) {
	if q, ok := c.question(); ok && q.text != "" && c.titleSays(q.text) {
		q.text = ""
		return all(q.draw(to, budget/2, c.Status == request.Pending), layout.Draw(to, q.others, budget/3))
	}
	if text, others := c.draft(); text != "" && c.Reserved() == request.RequestTask && c.titleSays(text) {
		return layout.Draw(to, others, budget/3)
	}
	return c.drawArguments(to, budget)
}

// drawArguments adds what fits in budget, and reports whether that is everything.
func (c *call) drawArguments(to *kit.Rich, budget int) (whole bool) {
	if c.Erased() {
		to.Line(kit.Text(erasedLine))
		return true
	}
	if c.Undoes != nil {
		return c.drawUndo(to, budget)
	}
	text, others := c.draft()
	if q, ok := c.question(); ok {
		whole, others = q.draw(to, budget/2, c.Status == request.Pending), q.others
	} else if text != "" {
		text, whole = kit.Excerpt(text, min(budget*2/3, kit.MaxExcerpt), draftLines)
		to.Quote(text)
	} else {
		return drawRows(to, c.arguments, budget)
	}
	return layout.Draw(to, others, budget/3) && whole
}

func drawRows(to *kit.Rich, arguments []layout.Argument, budget int) (whole bool) {
	if len(arguments) == 0 {
		to.Line(kit.Text("No arguments."))
	}
	return layout.Draw(to, inReadingOrder(arguments), budget)
}

func shortName(name string) string { return kit.Clip(mask.Name(name), shortNameBytes) }

// summary says who wants what, without any argument. It stands for the title before readers who may not see the card.
func summary(r *request.Request) string {
	if r.Status == request.Pending {
		return shortName(r.Agent) + " " + cmp.Or(kindOf(r).asks, "wants to run "+shortName(r.Tool))
	}
	return pastSummary(r)
}

func pastSummary(r *request.Request) string {
	return shortName(r.Agent) + " " + cmp.Or(kindOf(r).asked, "asked to run "+shortName(r.Tool))
}

// identity names the real agent, tool and server, whatever a title says, and
// reports whether each fits in budget.
func identity(r *request.Request, budget int) (line kit.Line, whole bool) {
	agent, agentWhole := agentName(r, budget)
	tool, toolWhole := target(r, budget)
	switch {
	case isReserved(r):
		return agent, agentWhole
	case r.Undoes != nil:
		ran, _ := target(&request.Request{Call: request.Call{Server: r.Undoes.Server, Tool: r.Undoes.Tool}}, shortNameBytes)
		return agent.Text(" · ran ").Then(ran).Text(" · undo ").Then(tool), agentWhole && toolWhole
	default:
		return agent.Text(" · tool ").Then(tool), agentWhole && toolWhole
	}
}

// agentName is the part of identity that names the agent.
func agentName(r *request.Request, budget int) (line kit.Line, whole bool) {
	agent := mask.Name(r.Agent)
	return kit.Text("Agent ").Code(kit.Clip(agent, budget)).Then(callers(r)), kit.Cost(agent) <= budget
}

// target is the part of identity that names the tool and its server.
func target(r *request.Request, budget int) (line kit.Line, whole bool) {
	tool, server := mask.Name(r.Tool), mask.Name(r.Server)
	line = line.Code(kit.Clip(tool, budget))
	if server != "" {
		line = line.Text(" on ").Code(kit.Clip(server, budget))
	}
	return line, max(kit.Cost(tool), kit.Cost(server)) <= budget
}

// askedBy names the agent on a card, and reports whether all of its name fits.
func askedBy(r *request.Request) (line kit.Line, whole bool) {
	agent, lead := mask.Name(r.Agent), "Asked by "
	if r.Undoes != nil {
		lead = "Done by "
	}
	return kit.Text(lead).Code(kit.Clip(agent, nameBytes)).Then(callers(r)), kit.Cost(agent) <= nameBytes
}

// finePrint names the real tool and server, whatever a title says, and the rule and the request.
// It reports whether the first two fit.
func finePrint(r *request.Request) (text string, whole bool) {
	tool, whole := toolName(r)
	return joinPresent(" · ", tool, ruleName(r), shortName(r.ID)), whole
}

// toolName is the part of finePrint that names the tool, or "" where none runs.
func toolName(r *request.Request) (text string, whole bool) {
	tool, whole := target(r, nameBytes)
	switch {
	case isReserved(r):
		return "", true
	case r.Undoes != nil:
		return "Ran: " + shortName(r.Undoes.Tool) + " · Undo: " + tool.String(), whole
	default:
		return "Tool: " + tool.String(), whole
	}
}

func ruleName(r *request.Request) string {
	if r.Gate.Rule == "" {
		return ""
	}
	return "Rule: " + shortName(r.Gate.Rule)
}

// origin names the agent and its tool in short, for the small print beside a title.
func origin(r *request.Request) string {
	switch {
	case isReserved(r):
		return shortName(r.Agent)
	case r.Undoes != nil:
		return shortName(r.Agent) + " · " + shortName(r.Undoes.Tool)
	default:
		return shortName(r.Agent) + " · " + shortName(r.Tool)
	}
}

// callingAgents are the agents that led to the one that asked, nearest last.
func callingAgents(r *request.Request) []string {
	chain := r.Origin.Chain
	if n := len(chain); n > 0 && chain[n-1] == r.Agent {
		return chain[:n-1]
	}
	return chain
}

// callers names the agents that led to the one that asked, nearest first.
func callers(r *request.Request) kit.Line {
	const most = 4
	chain := callingAgents(r)
	var line kit.Line
	for i, agent := range slices.Backward(chain) {
		if len(chain)-i > most {
			return line.Text(andMore(i + 1))
		}
		line = line.Text(", working under ").Code(shortName(agent))
	}
	return line
}
