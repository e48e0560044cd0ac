package demo

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

type modelFile struct {
	Intents      []intent
	Help, Notice string
}

var model = sync.OnceValue(func() modelFile { return readShopFile[modelFile]("model.yaml") })

// An intent is a kind of sentence. It becomes one call for each order that it names.
type intent struct {
	// Sentence is a regular expression with slots.
	Sentence string
	Tool     string
	// Args is JSON, in which {order}, {amount}, {note} and {notice} are filled in.
	Args string
	// Delegates says that the tool is a person or the sub-agent, who is given no reason.
	Delegates bool
}

const orderPattern = `[a-z]-\d{1,8}`

var (
	orderID = regexp.MustCompile(`(?i)` + orderPattern)
	slots   = strings.NewReplacer(
		"{amount}", `\$?(?P<amount>(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d\d?)?)(?: dollars)?`,
		"{order}", `(?:order )?(?P<orders>`+orderPattern+`)`,
		"{orders}", `(?:orders? )?(?P<orders>`+orderPattern+`(?:(?:,? and |, ?)`+orderPattern+`)*)`,
		"{note}", `(?P<note>.+)`,
	)
)

// match returns what fills the slots, and the reason if one was given. Only a whole
// message matches, so that "do not refund 80 on A-1" asks for nothing.
func (i intent) match(said string) (parts map[string]string, ok bool) {
	pattern := regexp.MustCompile(`(?i)^(?:please,? )?` + slots.Replace(i.Sentence) + `(?:,? please)?(?:,? because (?P<reason>.+?))?[.!?]*$`)
	parts = map[string]string{}
	for group, text := range pattern.FindStringSubmatch(said) {
		parts[pattern.SubexpNames()[group]] = text
	}
	return parts, len(parts) > 0
}

func (i intent) turn(parts map[string]string) (turn modelsim.Turn) {
	if !i.Delegates {
		turn.Text = asSentence(parts["reason"])
	}
	orders := orderID.FindAllString(strings.ToUpper(parts["orders"]), -1)
	if orders == nil {
		orders = []string{""}
	}
	note, _ := json.Marshal(parts["note"])
	notice, _ := json.Marshal(model().Notice)
	amount := strings.ReplaceAll(parts["amount"], ",", "")
	for _, order := range orders {
		values := strings.NewReplacer("{order}", order, "{amount}", amount, "{note}", string(note), "{notice}", string(notice))
		turn.Calls = append(turn.Calls, modelsim.Call{Name: i.Tool, Args: values.Replace(i.Args)})
	}
	return turn
}

// script is the model: it turns a sentence into calls, and reports their results.
func script(request modelsim.Request) modelsim.Turn {
	switch last := request.Last(); {
	case questionPreface.MatchString(last.Content):
		return modelsim.Turn{Text: answerQuestion(request.Messages)}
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
	for _, intent := range model().Intents {
		if parts, ok := intent.match(said); ok {
			return intent.turn(parts)
		}
	}
	return modelsim.Turn{Text: model().Help}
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
