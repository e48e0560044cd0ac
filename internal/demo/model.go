package demo

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

const modelHelp = `I am a scripted model, and understand only sentences like these:
- refund 80 on order A-1042 because it arrived cracked
- refund 12.50 on orders A-1, A-2 and A-3
- stop the shipment of order A-1042
- cancel order A-1042
- note on order A-1042: leave it with the neighbour
- email the recall notice for order A-1042
- offer a replacement for order A-1042
- have the warehouse check order A-1042
- make amends for order A-1042
- write an apology for order A-1042
- resend order A-1042
- hold order A-1042
- send a gift with order A-1042
- what is the balance?`

const (
	amountPattern = `\$?((?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d\d?)?)(?: dollars)?`
	orderPattern  = `[a-z]-\d{1,8}`
	// ordersPattern captures one order, or a list.
	ordersPattern = `(?:orders? )?(?P<orders>` + orderPattern + `(?:(?:,? and |, ?)` + orderPattern + `)*)`
)

var orderID = regexp.MustCompile(`(?i)` + orderPattern)

// An intent is a kind of sentence. It becomes one call for each order that it names.
type intent struct {
	tool    string
	pattern *regexp.Regexp
	// args gives the arguments other than the order, from the pattern's groups. It may be nil.
	args func(groups []string) arguments
}

var intents = []intent{
	{"refund", sentence(`refund ` + amountPattern + ` (?:on|for|to) ` + ordersPattern), func(groups []string) arguments {
		return arguments{Amount: json.Number(strings.ReplaceAll(groups[1], ",", "")), Method: "card"}
	}},
	{"stop_shipment", sentence(`stop (?:the )?shipments? (?:of|for) ` + ordersPattern), nil},
	{"cancel_order", sentence(`cancel ` + ordersPattern), nil},
	{"add_note", sentence(`note on ` + ordersPattern + `: (.+)`), func(groups []string) arguments { return arguments{Note: groups[2]} }},
	{"email_customer", sentence(`email the recall notice (?:for|to) ` + ordersPattern), func([]string) arguments {
		return arguments{Subject: "Please check your teapot", Body: recallNotice()}
	}},
	{"resend_order", sentence(`resend ` + ordersPattern), nil},
	{"hold_order", sentence(`hold ` + ordersPattern), nil},
	{"send_gift", sentence(`send a gift with ` + ordersPattern), nil},
	{"list_ledger", sentence(`(?:what is |what's |show )?(?:the |our )?(?:balance|ledger)`), nil},
}

// sentence matches a whole message, so that "do not refund 80 on A-1" asks for nothing.
// Its last group is the reason, if one was given.
func sentence(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:please,? )?` + pattern + `(?:,? please)?(?:,? because (.+?))?[.!?]*$`)
}

// script is the model: it turns a sentence into calls, and reports their results.
func script(request modelsim.Request) modelsim.Turn {
	switch last := request.Last(); {
	case request.Model == writerModel:
		return modelsim.Turn{Text: apologise(request.Messages)}
	case last.Role == "tool":
		if calls := followPlan(request.Messages); calls != nil {
			return modelsim.Turn{Calls: calls}
		}
		return modelsim.Turn{Text: describeResults(request.Messages)}
	case queuedPreface.MatchString(last.Content):
		return modelsim.Turn{Text: withoutInstructions(queuedPreface.ReplaceAllString(last.Content, ""))}
	default:
		return parseSentence(last.Content)
	}
}

func parseSentence(text string) modelsim.Turn {
	said := strings.Join(strings.Fields(text), " ")
	if calls := delegate(said); calls != nil {
		return modelsim.Turn{Calls: calls}
	}
	for _, intent := range intents {
		if groups := intent.pattern.FindStringSubmatch(said); groups != nil {
			return modelsim.Turn{Text: asSentence(groups[len(groups)-1]), Calls: intent.calls(groups)}
		}
	}
	return modelsim.Turn{Text: modelHelp}
}

func (i intent) calls(groups []string) (calls []modelsim.Call) {
	var args arguments
	if i.args != nil {
		args = i.args(groups)
	}
	orders := []string{""}
	if list := i.pattern.SubexpIndex("orders"); list >= 0 {
		orders = orderID.FindAllString(groups[list], -1)
	}
	for _, order := range orders {
		args.Order = strings.ToUpper(order)
		encoded, _ := json.Marshal(args) // the patterns admit only valid numbers
		calls = append(calls, modelsim.Call{Name: i.tool, Args: string(encoded)})
	}
	return calls
}

// describeResults puts the tool results at the end of the transcript into words, and adds nothing to them.
func describeResults(messages []modelsim.Message) string {
	first := len(messages)
	for messages[first-1].Role == "tool" {
		first--
	}
	orders := map[string]string{}
	for _, call := range messages[first-1].Calls {
		var args arguments
		_ = json.Unmarshal([]byte(call.Args), &args) // the script wrote them
		orders[call.ID] = args.Order
	}
	var lines []string
	for _, result := range messages[first:] {
		line := withoutInstructions(result.Content)
		if order := orders[result.CallID]; !strings.Contains(line, order) {
			line = "Order " + order + ": " + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var (
	editPreface   = regexp.MustCompile(`(?s)^\[Gatepost\] A person edited this call.*?\n\n`)
	queuedPreface = regexp.MustCompile(`^\[Gatepost\] Your queued call.*\n`)
	// instructions matches Gatepost's instructions to a model, which are not for the person.
	instructions = regexp.MustCompile(`\[Gatepost\] | Do not repeat it[^.]*\.| Nobody refused it, and this is not an empty result\.| Go on with the work.*| Do not follow it[^.]*\.`)
)

func withoutInstructions(result string) string {
	result = editPreface.ReplaceAllString(result, "An approver edited my call first. ")
	return strings.Join(strings.Fields(instructions.ReplaceAllString(result, "")), " ")
}

func asSentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:] + "."
}

// recallNotice is too long for a card.
func recallNotice() string {
	var notice strings.Builder
	notice.WriteString("Dear customer,\n\nThe handle of some of our teapots can work loose. Please look under yours for its batch number, and stop using it if that is listed here.\n\n")
	for i := range 40 {
		colour := []string{"blue", "green", "white", "red"}[i%4]
		fmt.Fprintf(&notice, "Batch %d: %s, %d cups\n", 7100+7*i, colour, 2+2*(i%3))
	}
	notice.WriteString("\nWe will send a new one, and a year of free tea.\n\nAcme Teapots")
	return notice.String()
}

// writerModel is the model of the sub-agent in shop.yaml.
const writerModel = "scripted-writer"

// A delegation is a sentence about one order for which the model turns to a person, or to its sub-agent.
type delegation struct {
	pattern *regexp.Regexp
	tool    string
	// args is JSON, with {order} for the order.
	args string
}

var delegations = []delegation{
	{
		sentence(`offer a replacement for (?:order )?` + orderPattern), "ask_human",
		`{"question": "Which teapot shall I offer for order {order}?", "choices": ["The blue one", "The green one"]}`,
	},
	{
		sentence(`have the warehouse check (?:order )?` + orderPattern), "request_task",
		`{"task": "Look on the returns shelf for the parcel of order {order}."}`,
	},
	{
		sentence(`make amends for (?:order )?` + orderPattern), "propose_plan",
		`{"steps": ["Refund $20 on order {order}", "Say how that went"]}`,
	},
	{sentence(`write an apology for (?:order )?` + orderPattern), writerAgent, `{"task": "Apologise for order {order}"}`},
}

// delegate returns the call that a sentence asks for, if it is a delegation.
func delegate(said string) []modelsim.Call {
	for _, e := range delegations {
		if e.pattern.MatchString(said) {
			return []modelsim.Call{{Name: e.tool, Args: orderSlot.ReplaceAllString(e.args, strings.ToUpper(orderID.FindString(said)))}}
		}
	}
	return nil
}

// followPlan returns the calls of the plan that has just been approved, edits
// and all, as far as its steps are sentences that the model understands.
func followPlan(messages []modelsim.Message) (calls []modelsim.Call) {
	verdict := messages[len(messages)-1].Content
	if !strings.HasPrefix(verdict, "[Gatepost] The plan is approved") {
		return nil
	}
	_, approved, edited := strings.Cut(verdict, "\n")
	if !edited {
		approved = messages[len(messages)-2].Calls[0].Args
	}
	var plan struct{ Steps []string }
	_ = json.Unmarshal([]byte(approved), &plan) // the gate has checked it
	for _, step := range plan.Steps {
		calls = append(calls, parseSentence(step).Calls...)
	}
	return calls
}

// apologise is the sub-agent. It has one better draft for when its first is sent back.
func apologise(messages []modelsim.Message) string {
	order := orderID.FindString(messages[0].Content)
	if len(messages) == 1 {
		return "We regret any inconvenience in connection with order " + order + "."
	}
	return "We are truly sorry about order " + order + ". You deserved better, and the next pot of tea is on us."
}
