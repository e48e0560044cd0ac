package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Agent is a coding agent, and how it speaks to a hook.
type Agent struct {
	// Name is the agent on our command line, and Title is what its makers call it.
	Name, Title string
	// DefaultWait answers within the timeout that the agent gives a hook by default.
	DefaultWait time.Duration
	// Events are the agent's names for the moment before a tool runs, and then for those after it.
	Events []string

	// shell is its name for the tool that runs commands.
	shell string
	// adapt fills in what is particular to the agent.
	adapt func(*event) error
	// output is an answer in the agent's words.
	output func(answer) any
}

// Agents are all that the hook serves.
var Agents = []*Agent{ClaudeCode, Codex, Gemini, Copilot}

// FindAgent returns the agent of that name, or nil.
func FindAgent(name string) *Agent {
	if i := slices.IndexFunc(Agents, func(a *Agent) bool { return a.Name == name }); i >= 0 {
		return Agents[i]
	}
	return nil
}

// The events of Claude Code, whose names Codex and Copilot CLI have adopted.
const (
	beforeTool   = "PreToolUse"
	afterTool    = "PostToolUse"
	afterFailure = "PostToolUseFailure"
)

// message is what an agent writes to a hook. None sends every member.
type message struct {
	Name           string          `json:"hook_event_name"`
	Session        string          `json:"session_id"`
	Dir            string          `json:"cwd"`
	Tool           string          `json:"tool_name"`
	Input          json.RawMessage `json:"tool_input"`
	ToolUse        string          `json:"tool_use_id"`
	Transcript     string          `json:"transcript_path,omitempty"`
	PermissionMode string          `json:"permission_mode,omitempty"`
	// Prompt changes whenever the user speaks, or the agent does in their place. Codex calls it Turn.
	Prompt string `json:"prompt_id,omitempty"`
	Turn   string `json:"turn_id,omitempty"`
	// MCP is how Gemini CLI names a tool's server.
	MCP json.RawMessage `json:"mcp_context,omitempty"`

	Response json.RawMessage `json:"tool_response,omitempty"`
	Result   json.RawMessage `json:"tool_result,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// event is a message, with what the agent's adapter makes of it.
type event struct {
	message
	agent   *Agent
	tool    tool
	project string
	// takesEdit reports whether the agent is known to run this input if the hook answers with it.
	takesEdit func(input json.RawMessage) bool
	// tellsOfEditAfter is set where only the hook after a tool can speak to the model.
	tellsOfEditAfter bool
	// userSpokeSince reports whether the user has written a prompt after an earlier one.
	userSpokeSince func(earlier string) bool
	// ending says how the tool ended, if that can be known.
	ending func() (end ending, known bool)
}

// ending is how a tool ended. An exit code other than 0 is a failure too.
type ending struct {
	failed   bool
	exitCode int
}

func (a *Agent) readEvent(stdin io.Reader) (event, error) {
	e := event{agent: a}
	if json.NewDecoder(stdin).Decode(&e.message) != nil {
		return e, fmt.Errorf("standard input is not a hook's JSON; this command is for %s to run", a.Title)
	}
	if !slices.Contains(a.Events, e.Name) {
		return e, fmt.Errorf("this hook handles only %s's %s; remove it from other events, and set other agents up with `gatepost hook install`",
			a.Title, strings.Join(a.Events, ", "))
	}
	if e.Session == "" || e.Tool == "" {
		return e, fmt.Errorf("the hook's input lacks session_id or tool_name; update %s, or remove the hook from this agent", a.Title)
	}
	e.takesEdit = func(json.RawMessage) bool { return true }
	e.userSpokeSince = func(earlier string) bool { return e.Prompt != earlier }
	err := a.adapt(&e)
	e.tool.name = cmp.Or(e.tool.name, e.Tool)
	return e, err
}

var errNoToolUse = errors.New("the hook's input lacks tool_use_id; update the agent, or remove this hook from it and run `gatepost hook install`")

func (e event) after() bool { return e.Name != e.agent.Events[0] }

// useOf names this use of the tool, for the hook that runs after it. An agent
// that gives no id passes the input that ran, which then has to do.
func (e event) useOf(input json.RawMessage) string {
	if e.ToolUse != "" {
		return e.ToolUse
	}
	return e.Tool + string(jsonarg.Canonical(input))
}

// exitCodeIn returns the number in a pattern's first group, or 0.
func exitCodeIn(pattern, text string) (code int) {
	if found := regexp.MustCompile(pattern).FindStringSubmatch(text); found != nil {
		code, _ = strconv.Atoi(found[1]) // one that is too large is still not 0
	}
	return code
}
