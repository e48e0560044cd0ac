package blocks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/blocks/internal/layout"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

const (
	// headlineBytes bounds a title in a push notification, and titleBytes anywhere else.
	headlineBytes = 300
	titleBytes    = 120
)

// title says in one line what will happen. Every message and list names a request by it.
func (c *call) title() string { return kit.Clip(c.headline, titleBytes) }

// pushTitle is the title for a push notification, where a long command has more room.
func (c *call) pushTitle() string { return kit.Push(c.headline, headlineBytes) }

// makeHeadline gives the rule's title, or else one from the tool and its main argument.
// It reads only what has been masked.
func (c *call) makeHeadline() string {
	if c.Gate.Title != "" && !c.Erased() {
		if filled := strings.TrimSpace(c.Gate.Headline(c.maskedArgs())); filled != "" {
			return mask.OneLine(kit.Clip(filled, headlineBytes))
		}
	}
	if isReserved(c.Request) {
		return c.reservedHeadline()
	}
	action := c.action()
	main, ok := mainArgument(c.own)
	if !ok || slices.Contains(freeTextNames, strings.ToLower(main.Name)) {
		return action
	}
	headline := action + ": " + inPassing(main)
	switch name := strings.ToLower(main.Name); {
	case name == "command" && slices.Contains(shells, strings.ToLower(action)):
		headline = "Run " + valueInPassing(main)
	case strings.HasSuffix(action, " "+name):
		headline = action + ": " + valueInPassing(main) // "Cancel order: A-1"
	case slices.Contains(recipientNames, name):
		headline = action + " to " + valueInPassing(main)
	}
	if amount, unit, ok := amountArgument(c.own); ok && amount.Name != main.Name {
		headline += ", " + joinPresent(" ", inPassing(amount), unit)
	}
	return headline
}

// maskedArgs is the agent's own call as one JSON object, with its names masked too.
func (c *call) maskedArgs() []byte {
	return jsonarg.Object(lists.Map(c.own, func(a layout.Argument) jsonarg.Field {
		return jsonarg.Field{Name: mask.Text(a.Name), Value: a.Masked.JSON}
	}))
}

// reservedHeadline quotes a question, a task or a plan. An answer under review is
// not quoted, since its requester hears the title and may not see it yet.
func (c *call) reservedHeadline() string {
	q, _ := c.question()
	text, _ := c.draft()
	switch tool := c.Reserved(); {
	case q.text != "":
		return "Question: " + onOneLine(q.text)
	case tool == request.RequestTask && text != "":
		return "Task for a person: " + onOneLine(text)
	case tool == request.ProposePlan && text != "":
		first, _, _ := strings.Cut(strings.TrimPrefix(text, "1. "), "\n")
		if more := strings.Count(text, "\n"); more > 0 {
			return "Plan: " + kit.Clip(first, shortNameBytes) + ", and " + figures.Count(more, "more step")
		}
		return "Plan: " + onOneLine(first)
	case tool == request.ReviewOutput:
		return "Check an answer by " + shortName(c.Agent) + " before it " + c.answerGoes()
	default:
		return pastSummary(c.Request)
	}
}

// answerGoes says what becomes of an answer under review, as far as Gatepost knows.
func (c *call) answerGoes() string {
	switch chain := callingAgents(c.Request); {
	case len(chain) > 0:
		return "goes to " + shortName(chain[len(chain)-1])
	case c.Hosted && c.Thread.Channel != "":
		return "is posted in Slack"
	default:
		return "is sent"
	}
}

// action is the tool of the agent's own call, in words.
func (c *call) action() string {
	if c.Undoes != nil {
		return toolInWords(c.Undoes.Tool)
	}
	return toolInWords(c.Tool)
}

// toolInWords gives "Create issue" for create_issue, createIssue and mcp__github__create_issue.
func toolInWords(tool string) string {
	if parts := strings.SplitN(tool, "__", 3); len(parts) == 3 && parts[0] == "mcp" {
		tool = parts[2]
	}
	words := cmp.Or(nameInWords(shortName(tool)), shortName(tool), "Call")
	first, size := utf8.DecodeRuneInString(words)
	return string(unicode.ToUpper(first)) + words[size:]
}

// nameInWords puts spaces between the words of a name, and takes the capitals off all but abbreviations.
func nameInWords(name string) string {
	var words []rune
	runes := []rune(name)
	for i, r := range runes {
		if unicode.IsUpper(r) && i > 0 && unicode.IsLower(runes[i-1]) {
			words = append(words, ' ')
		}
		if r == '_' || r == '-' || r == '.' {
			r = ' '
		} else if i+1 < len(runes) && unicode.IsLower(runes[i+1]) {
			r = unicode.ToLower(r)
		}
		words = append(words, r)
	}
	return strings.Join(strings.Fields(string(words)), " ")
}

// The names by which tools take their most telling arguments, in lower case.
var (
	shells         = []string{"bash", "shell", "sh", "powershell", "exec", "run shell command"}
	recipientNames = []string{"to", "recipient", "recipients"}
	// leadNames say what is done or to what, the most telling first. Their values need no label.
	leadNames = slices.Concat(
		[]string{"command", "cmd", "sql", "statement", "query"}, recipientNames,
		[]string{"file_path", "filepath", "notebook_path", "path", "files", "filename", "url", "title", "subject", "name"},
	)
	// freeTextNames hold what somebody wrote. That stays on the card, as a title goes further.
	freeTextNames = []string{"note", "body", "message", "comment", "description", "text", "content"}
	amountNames   = []string{"amount", "amount_cents", "cents", "total", "quantity"}
	// idName is the name of an argument that picks one thing out.
	idName = regexp.MustCompile(`(^|[_-])(id|number)$|[a-z](Id|ID|Number)$`)
)

// mainArgument picks the argument that best tells one call of a tool from another.
func mainArgument(arguments []layout.Argument) (main layout.Argument, ok bool) {
	best := 0
	for _, a := range arguments {
		rank := slices.Index(leadNames, strings.ToLower(a.Name))
		switch last := len(leadNames); {
		case rank >= 0:
		case slices.Contains(freeTextNames, strings.ToLower(a.Name)):
			rank = last + 4
		case idName.MatchString(a.Name):
			rank = last
		case a.Masked.JSON[0] == '"' && len(a.Masked.JSON) <= shortNameBytes:
			rank = last + 1
		case layout.IsNumber(a.Masked.JSON):
			rank = last + 2
		default:
			rank = last + 3
		}
		if (!ok || rank < best) && valueInPassing(a) != "" {
			main, best, ok = a, rank, true
		}
	}
	return main, ok
}

// amountArgument finds the number that says how much, and the currency that the call names, if any.
func amountArgument(arguments []layout.Argument) (amount layout.Argument, unit string, ok bool) {
	for _, a := range arguments {
		if name := strings.ToLower(a.Name); name == "currency" {
			unit = kit.Clip(valueInPassing(a), lineBytes)
		} else if !ok && slices.Contains(amountNames, name) && layout.IsNumber(a.Masked.JSON) {
			amount, ok = a, true
		}
	}
	// Beside its currency, an amount in cents would read as a hundred times as much.
	if unit != "" {
		unit = "(currency " + unit + ")"
	}
	return amount, unit, ok
}

// inPassing is an argument within a title, with its name if the value needs one.
func inPassing(a layout.Argument) string {
	if slices.Contains(leadNames, strings.ToLower(a.Name)) {
		return valueInPassing(a)
	}
	return joinPresent(" ", nameInWords(kit.Clip(mask.Line(a.Name), lineBytes)), valueInPassing(a))
}

// valueInPassing is a text, a number or a list of texts on one line, and "" for anything else.
func valueInPassing(a layout.Argument) string {
	if layout.IsNumber(a.Masked.JSON) {
		return kit.Clip(string(a.Masked.JSON), shortNameBytes)
	}
	text, isText := layout.AsString(a.Masked.JSON)
	if !isText {
		const most = 3
		texts := textsIn(a.Masked.JSON)
		text = strings.Join(texts[:min(len(texts), most)], ", ") + andMore(len(texts)-most)
	}
	if mask.Redaction(text) {
		return ""
	}
	return onOneLine(text)
}

var lineBreaks = strings.NewReplacer("\n", " ↵ ", "\t", " ")

func onOneLine(text string) string {
	return lineBreaks.Replace(kit.Clip(strings.TrimSpace(text), headlineBytes))
}

// inReadingOrder puts first what is done and to whom, and long values last,
// so that a long text cannot push its recipients or its path out of sight.
func inReadingOrder(arguments []layout.Argument) []layout.Argument {
	const long = 100
	rank := func(a layout.Argument) int {
		switch name := strings.ToLower(a.Name); {
		case slices.Contains(leadNames, name) || name == "cc" || name == "bcc":
			return 0
		case len(a.Masked.JSON) <= long:
			return 1
		default:
			return 2
		}
	}
	return slices.SortedStableFunc(slices.Values(arguments), func(a, b layout.Argument) int { return cmp.Compare(rank(a), rank(b)) })
}
