package agent

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools"
)

// What every provider accepts as a tool's name.
const maxAlias = 64

var illegalInAlias = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolbox is the tools of a run, as they were at its start.
type toolbox []tool

type tool struct {
	tools.Tool
	// Server is empty for the host's own tools: the reserved ones, and sub-agents.
	Server   string `json:"server"`
	Subagent string `json:"subagent,omitempty"`
	// Alias is the name by which the model knows the tool.
	Alias string `json:"alias"`
	// Mended is the schema that the model is offered, if that differs. It is stored,
	// because providers sign turns over it, and a later release may mend more.
	Mended json.RawMessage `json:"mended,omitempty"`
	// Denied is set if policy denied every call of it. It is not offered, and a call of it still meets the policy.
	Denied bool `json:"denied,omitempty"`
}

// offered lists the tools as the model sees them.
func (box toolbox) offered() (list []llm.Tool) {
	for _, t := range box {
		if t.Mended != nil {
			t.Schema = t.Mended
		}
		if !t.Denied {
			list = append(list, llm.Tool{Name: t.Alias, Description: t.Description, Schema: t.Schema})
		}
	}
	return list
}

// mend returns a schema in a form that a provider takes, or nil if it has that form.
func mend(original json.RawMessage, provider string) json.RawMessage {
	mended := schema.Portable(original)
	if provider == "anthropic" {
		mended = schema.WithPlainNames(mended)
	}
	if jsonarg.Equal(mended, original) {
		return nil
	}
	return mended
}

// loadTools stores the run's tools, which it keeps for life. It goes on without
// the servers that are out of reach, unless that is all of them.
func (h *Host) loadTools(ctx context.Context, r *record, agent config.Agent) error {
	box := ownTools(agent)
	var missing []string
	for _, server := range agent.Servers {
		conn, err := h.pool.Connect(ctx, server)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			h.log.Error("cannot reach a tool server", "run", r.id, "error", err)
			missing = append(missing, server)
			continue
		}
		for _, offered := range conn.Tools {
			if policy.Picks(agent.Tools, offered.Name) {
				denied := h.service.AlwaysDenies(r.Agent, server, offered.Name)
				box = append(box, tool{Tool: offered, Server: server, Mended: mend(offered.Schema, r.Provider), Denied: denied})
			}
		}
	}
	if missing != nil && len(missing) == len(agent.Servers) {
		return h.fail(ctx, r, fmt.Sprintf("The tool server %q could not be reached. Gatepost's log says why.", missing[0]))
	}
	for _, pattern := range agent.Tools {
		if !slices.ContainsFunc(box, func(t tool) bool { return policy.Picks([]string{pattern}, t.Name) }) {
			h.log.Warn("an entry of an agent's `tools` matches no tool of its servers", "agent", r.Agent, "entry", pattern)
		}
	}
	box.nameAll()
	return h.step(ctx, r, func(c *change) {
		if c.ToolsLoaded {
			return
		}
		c.ToolsLoaded, c.MissingServers = true, missing
		c.put(toolsPart, box)
		for _, server := range missing {
			c.queueReply(Reply{Text: fmt.Sprintf(
				"The tool server %q could not be reached, so this conversation goes on without it. Start a new one once it is back.", server)})
		}
		c.proceed()
	})
}

// nameAll leaves a tool its own name where that is reserved for it, or legal and
// unique. Any other is named after its server too, and if need be given a hash.
func (box toolbox) nameAll() {
	uses, taken := map[string]int{}, map[string]bool{}
	for _, t := range box {
		uses[t.Name]++
	}
	for i, t := range box {
		if (uses[t.Name] == 1 || t.reserved()) && t.Name != "" && len(t.Name) <= maxAlias && !illegalInAlias.MatchString(t.Name) {
			box[i].Alias, taken[t.Name] = t.Name, true
		}
	}
	for i, t := range box {
		if t.Alias != "" {
			continue
		}
		alias := illegalInAlias.ReplaceAllString(cmp.Or(t.Server, "agent")+"__"+t.Name, "_")
		for taken[alias] || len(alias) > maxAlias {
			alias = fmt.Sprintf("%.55s_%.8s", alias, store.Name(alias, t.Server, t.Name))
		}
		box[i].Alias, taken[alias] = alias, true
	}
}

func (t tool) reserved() bool { return t.Server == "" && t.Subagent == "" }

func (t tool) proposesPlan() bool { return t.reserved() && t.Alias == request.ProposePlan }

// check returns the problems of args, and the schema that an edit must fit. Where
// none of the schema can be used, the server alone checks the model's arguments.
func (t tool) check(args json.RawMessage) (problems map[string]string, used json.RawMessage) {
	used = schema.Usable(t.Schema)
	if compiled, err := schema.Compile(used); err == nil && string(used) != schema.Uncheckable {
		problems = compiled.Problems(args)
	}
	return problems, used
}

//go:embed humantools.json
var humanToolsJSON []byte

// humanTools are the reserved tools as a model is offered them.
var humanTools = func() (byName map[string]tools.Tool) {
	if err := json.Unmarshal(humanToolsJSON, &byName); err != nil {
		panic(err)
	}
	return byName
}()

// ownTools are an agent's tools that no server provides.
func ownTools(agent config.Agent) (box toolbox) {
	for _, name := range agent.HumanTools {
		offered := humanTools[name]
		if offered.Name = name; name == request.ProposePlan && agent.PlanFirst {
			offered.Description += " You need an approved plan before any call that changes something."
		}
		box = append(box, tool{Tool: offered})
	}
	for _, name := range agent.Subagents {
		about := fmt.Sprintf("Hand a task to the agent %s, and get its answer. It sees nothing but the task, so put all that it needs there.", name)
		box = append(box, tool{Tool: tools.Tool{Name: name, Description: about, Schema: humanTools[request.RequestTask].Schema}, Subagent: name})
	}
	return box
}
