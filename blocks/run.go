package blocks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// The verbs of a run's controls. Each one's value is the run's id.
const (
	PauseRun     Verb = "run_pause"
	ResumeRun    Verb = "run_resume"
	StopRun      Verb = "run_stop"
	OpenRewind   Verb = "run_rewind"
	SubmitRewind Verb = "submit_run_rewind"
)

// ParseRunControl reads a button or a modal of a run, or reports that it is none.
func ParseRunControl(actionOrCallbackID string) (verb Verb, ok bool) {
	name, ours := strings.CutPrefix(actionOrCallbackID, formatPrefix)
	return Verb(name), ours && slices.Contains([]Verb{PauseRun, ResumeRun, StopRun, OpenRewind, SubmitRewind}, Verb(name))
}

// Run is what a status message shows of a hosted run. Its fields mean what
// those of agent.Run do.
type Run struct {
	ID, Agent, Status    string
	Steps, Queued        int
	Tokens, StepTokens   int
	Pausing              bool
	HaltedBy, ForkedFrom string
	// Calls are the requests of its current step, and those that are queued.
	Calls []*request.Request
}

var runStatuses = map[string]statusWords{
	"running":   {"▶️", "Working", ""},
	"waiting":   {"⏳", "Waiting for a person", ""},
	"paused":    {"⏸️", "Paused", "nothing new starts until someone resumes it"},
	"succeeded": {"✅", "Finished", "reply in the thread to go on"},
	"failed":    {"⚠️", "Did not finish", "reply in the thread to try again"},
	"stopped":   {"⏹️", "Stopped", "its open requests are withdrawn"},
}

func (r Run) words() statusWords {
	s, known := runStatuses[r.Status]
	switch {
	case !known:
		return unknownStatus
	case r.Pausing:
		return statusWords{"⏸️", "Pausing", "the model or a tool is finishing first"}
	case r.Status == "paused" && r.HaltedBy == "":
		return statusWords{"💬", "Your turn", "reply in the thread, or press Resume"}
	default:
		return s
	}
}

// RunStatus is the one message that shows where a run stands, with its controls.
func RunStatus(r Run) Message {
	s := r.words()
	line := kit.Text(s.icon + " " + shortName(r.Agent) + "  ·  ").Bold(s.label)
	switch {
	case slackID.MatchString(r.HaltedBy):
		line = line.Text(" by ").User(r.HaltedBy)
	case r.HaltedBy == "operator" || r.HaltedBy == "gatepost":
		line = line.Text(" by Gatepost")
	case r.HaltedBy != "":
		line = line.Text(" through the API")
	}
	if s.meaning != "" {
		line = line.Text(": " + s.meaning)
	}
	facts := []string{r.ID}
	if r.Steps > 0 {
		facts = append(facts, fmt.Sprint("step ", r.Steps))
	}
	if r.Tokens > 0 {
		used := figures.Count(r.Tokens, "token")
		if r.StepTokens > 0 && r.StepTokens < r.Tokens {
			used += " (" + figures.Number(r.StepTokens) + " in this step)"
		}
		facts = append(facts, used)
	}
	if r.Queued > 0 {
		facts = append(facts, fmt.Sprint(r.Queued, " queued"))
	}
	if r.ForkedFrom != "" {
		facts = append(facts, "rewound from "+r.ForkedFrom)
	}
	return Message{
		Text:   kit.Push(shortName(r.Agent), pushBytes) + ": " + s.label,
		Blocks: slices.Concat(line.Blocks(), r.tasks(), []slack.Block{kit.Small(strings.Join(facts, "  ·  "))}, actions(r.buttons()...)),
	}
}

// tasks shows the run's calls. Anyone may be reading its thread, so it names their tools and nothing of their arguments.
func (r Run) tasks() []slack.Block {
	const maxTasks = 12
	if len(r.Calls) == 0 {
		return nil
	}
	ended := func(call *request.Request) bool { return call.Status.Final() }
	calls := r.Calls
	open := slices.DeleteFunc(slices.Clone(calls), ended)
	if len(calls) > maxTasks && len(open) > 0 {
		calls = open
	}
	var tasks []*slack.TaskCardBlock
	for i, call := range calls[:min(len(calls), maxTasks)] {
		tasks = append(tasks, r.task(fmt.Sprint("call_", i+1), call))
	}
	if len(r.Calls) == 1 {
		return []slack.Block{tasks[0]}
	}
	title := fmt.Sprintf("%d of %d calls still open", len(open), len(r.Calls))
	if len(tasks) < len(r.Calls) {
		title += fmt.Sprintf(" (%d shown)", len(tasks))
	}
	return []slack.Block{slack.NewPlanBlock(title).WithTasks(tasks...)}
}

// ownTools names the calls of Gatepost's own tools, each with what it waits for.
var ownTools = map[string]struct{ title, needs string }{
	request.AskHuman:     {"A question", "Needs an answer"},
	request.RequestTask:  {"A task for a person", "Needs someone to do it"},
	request.ProposePlan:  {"Its plan", "Needs a decision"},
	request.ReviewOutput: {"Its answer", "Needs a review"},
}

func (r Run) task(id string, call *request.Request) *slack.TaskCardBlock {
	words, own := ownTools[call.Reserved()]
	if !own {
		words.title, words.needs = kit.Clip(mask.Name(call.Tool), pushBytes), "Needs a decision"
	}
	title, details, status := words.title, statusOf(call).label, slack.TaskCardStatusError
	if call.Agent != r.Agent {
		title += " (" + shortName(call.Agent) + ")"
	}
	switch call.Status {
	case request.Pending:
		status, details = slack.TaskCardStatusPending, words.needs
	case request.Unknown:
		status, details = slack.TaskCardStatusPending, "Needs someone to say whether it ran"
	case request.Approved:
		status, details = slack.TaskCardStatusPending, "About to run"
	case request.Running:
		status = slack.TaskCardStatusInProgress
	case request.Succeeded, request.Responded:
		status = slack.TaskCardStatusComplete
	default:
	}
	return slack.NewTaskCardBlock(id, title).WithStatus(status).WithDetails(slack.NewRichTextBlock("", slack.NewRichTextSection(kit.Text(details)...)))
}

func (r Run) buttons() (row []*slack.ButtonBlockElement) {
	add := func(verb Verb, label string, style slack.Style) {
		row = append(row, slack.NewButtonBlockElement(formatPrefix+string(verb), r.ID, kit.Label(label)).WithStyle(style))
	}
	switch {
	case r.Pausing || r.Status == "paused":
		add(ResumeRun, "Resume", slack.StylePrimary)
	case r.Status == "running" || r.Status == "waiting":
		add(PauseRun, "Pause", slack.StyleDefault)
	}
	if len(row) > 0 {
		add(StopRun, "Stop", slack.StyleDanger)
	}
	if r.Steps > 0 {
		add(OpenRewind, "Rewind", slack.StyleDefault)
	}
	return row
}

const (
	stepBlock = "step"
	// maxSteps is Slack's limit on the options of a menu.
	maxSteps = 100
)

// RewindModal asks from which step to fork a run, and with what correction.
// steps holds the tools that each step called, and is not empty.
func RewindModal(runID string, steps [][]string) slack.ModalViewRequest {
	var options []*slack.OptionBlockObject
	for i := max(0, len(steps)-maxSteps); i < len(steps); i++ {
		what := "answered"
		if len(steps[i]) > 0 {
			what = mask.Line(strings.Join(steps[i], ", "))
		}
		options = append(options, slack.NewOptionBlockObject(strconv.Itoa(i+1), kit.Plain(fmt.Sprintf("%d. %s", i+1, what), kit.MaxOption), nil))
	}
	menu := slack.NewOptionsSelectBlockElement(slack.OptTypeStatic, kit.Label("Choose a step"), form.ActionID, options...)
	view := Control{Verb: SubmitRewind}.modal("Rewind", "Rewind", []slack.Block{
		kit.Markup("This stops the run and starts a copy in a new thread. *Nothing that has happened is undone:* " +
			"the copy is told of it, and needs approvals of its own."),
		slack.NewInputBlock(stepBlock, kit.Label("Go back to before"), nil, menu.WithInitialOption(options[len(options)-1])),
		textInput(messageBlock, "Your correction", "The agent reads this before it takes that step again.", kit.MaxText),
	})
	view.PrivateMetadata = runID
	return view
}

// ReadRewind reads a submitted RewindModal, or returns its errors by block id.
func ReadRewind(state *slack.ViewState) (step int, correction string, problems map[string]string) {
	step, err := strconv.Atoi(valuesOf(state)[stepBlock][form.ActionID].SelectedOption.Value)
	if err != nil {
		return 0, "", map[string]string{stepBlock: "Choose a step."}
	}
	if correction = typedIn(state, messageBlock); correction == "" {
		return 0, "", map[string]string{messageBlock: "Say what the agent should do differently."}
	}
	return step, correction, nil
}
