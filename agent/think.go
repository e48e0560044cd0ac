package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

// think asks the model for its next turn, and commits it.
func (h *Host) think(ctx context.Context, r *record, provider llm.Provider) error {
	agent, err := h.hosted(r.Agent)
	outOfTime := fmt.Sprintf("The agent stopped at its limit of %s of work (max_time).", agent.MaxTime)
	switch {
	case err != nil:
		return h.fail(ctx, r, err.Error())
	case !llm.SameVendor(agent.Model.Provider, r.Provider):
		return h.fail(ctx, r, fmt.Sprintf("This conversation is with %s, and the agent now uses %s. Start a new one.", r.Provider, agent.Model.Provider))
	case r.Steps >= agent.MaxSteps:
		return h.fail(ctx, r, fmt.Sprintf("The agent stopped at its limit of %d steps (max_steps).", agent.MaxSteps))
	case r.Worked >= agent.MaxTime:
		return h.fail(ctx, r, outOfTime)
	case !r.ToolsLoaded:
		return h.loadTools(ctx, r, agent)
	}

	began, m := time.Now(), &model{host: h, run: r, agent: agent, provider: provider}
	limited, cancel := context.WithTimeout(ctx, agent.MaxTime-r.Worked)
	defer cancel()
	edit, err := m.think(limited)
	switch none, failed := errors.AsType[noTurn](err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && limited.Err() != nil:
		edit = h.failing(r, outOfTime)
	case failed:
		edit = h.failing(r, none.why)
	case err != nil:
		return err
	}
	return h.step(ctx, r, func(c *change) {
		c.Tokens = c.Tokens.Plus(m.spent)
		if c.Abridged.Recap == r.Abridged.Recap { // or another replica has changed what the turn was signed over
			c.Worked += time.Since(began)
			edit(c)
		}
	})
}

// think returns the edit that stores the model's turn, or that makes room for one.
func (m *model) think(ctx context.Context) (edit func(*change), err error) {
	prompt, box, err := m.prompt(ctx)
	if err != nil {
		return nil, err
	}
	answer, imageless, err := m.nextEvenWithoutImages(ctx, prompt)
	switch {
	case errors.Is(err, llm.ErrTooLong):
		return m.shorten(ctx, prompt)
	case err != nil:
		return nil, err
	case strings.TrimSpace(answer.Text) == "" && len(answer.Calls) == 0:
		// Providers refuse a transcript that holds such a turn, so it is not kept.
		return nil, noTurn{why: "The model gave an empty answer: it ended its turn of its own accord, with no words and no call. Try again."}
	}
	planned := m.host.plan(m.run, m.agent, box, answer)
	return func(c *change) {
		if c.Steps++; imageless != nil {
			c.Abridged.Imageless = append(c.Abridged.Imageless, imageless...)
			c.queueReply(Reply{Text: "The model would not take the images, so the agent goes on without them. Say in words what they show."})
		}
		c.takeTurn(answer, planned, m.agent.ReviewOutput)
	}, nil
}

// takeTurn stores a turn. Of an agent whose output is reviewed, the thread
// hears nothing but approved answers.
func (c *change) takeTurn(answer llm.Turn, planned plan, reviewed bool) {
	used := tokens.Count(answer.Usage)
	c.Turns, c.StepTokens = c.Turns+1, used.Total()
	c.put(stepPart(c.Turns), bookmark{Messages: c.Messages, Readings: c.Readings, Tools: planned.tools(), Abridged: c.Abridged, Tokens: used})
	c.transcribe(answer.Message)
	c.Frozen = false
	final := len(planned.Calls) == 0 && !answer.Truncated
	if !final && !reviewed {
		c.queueReply(Reply{Text: strings.TrimSpace(answer.Text), FromModel: true})
	}
	switch {
	case len(planned.Calls) > 0:
		c.openTurn(planned)
	case !final:
		c.fail("The model's answer was cut off before its end.")
	case !reviewed:
		c.succeed(answer.Text)
	case len(c.Queued) > 0:
		c.succeed("") // the answer to review comes after their results
	default:
		c.holdForReview(answer.Text)
	}
}

func (c *change) openTurn(planned plan) {
	c.put(planPart(c.Messages), planned)
	c.Turn = &turn{Calls: make([]progress, len(planned.Calls)), Readings: c.Readings, Salt: c.Salt}
	for i, call := range planned.Calls {
		switch {
		case call.Problem != "":
			c.answer(i, notRun(call.Problem))
		case call.Subagent != "":
			c.Turn.Calls[i].Child = c.nameChild(i)
		}
	}
	c.proceed()
}

// fail ends a run. why goes to the log, the thread and the API's caller.
func (h *Host) fail(ctx context.Context, r *record, why string) error {
	return h.step(ctx, r, h.failing(r, why))
}

func (h *Host) failing(r *record, why string) (edit func(*change)) {
	h.log.Warn("a run failed", "run", r.id, "agent", r.Agent, "why", why)
	return func(c *change) { c.fail(why) }
}

// maxCalls is the most that the service takes as one batch.
const maxCalls = 50

// plan is a turn's calls, checked and resolved to their tools. It is stored with the turn, so that a
// repeated step asks for exactly the same.
type plan struct {
	Text  string        `json:"text,omitempty"`
	Calls []plannedCall `json:"calls,omitempty"`
}

type plannedCall struct {
	// ID is the model's. It serves only to address the result.
	ID string `json:"id"`
	// Problem says why the call goes no further. Such a call has nothing else.
	Problem string `json:"flaw,omitempty"`

	Server      string          `json:"server,omitempty"`
	Tool        string          `json:"tool,omitempty"`
	Args        json.RawMessage `json:"args,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
	// Subagent is set for a call that is no request, but starts this agent's run.
	Subagent string `json:"subagent,omitempty"`
}

func (h *Host) plan(r *record, agent config.Agent, box toolbox, answer llm.Turn) plan {
	// A run that started without the tool could never obey.
	mustPlan := agent.PlanFirst && !r.Planned && slices.ContainsFunc(box, tool.proposesPlan)
	p := plan{Text: answer.Text}
	for i, call := range answer.Calls {
		var planned plannedCall
		switch {
		case answer.Truncated:
			planned.Problem = "Your turn was cut off, so its calls may be incomplete. Make fewer or shorter calls."
		case i >= maxCalls:
			planned.Problem = fmt.Sprintf("A turn may hold %d calls. Make this one in your next turn.", maxCalls)
		default:
			planned = box.checkCall(call, r)
		}
		if planned.Problem == "" && mustPlan && h.needsPlan(r, planned) {
			planned = plannedCall{Problem: "It needs an approved plan first. Call propose_plan, and make this call once a person has approved the plan."}
		}
		planned.ID = call.ID
		p.Calls = append(p.Calls, planned)
	}
	return p
}

// needsPlan reports whether a call is gated, or could lead to one that is.
func (h *Host) needsPlan(r *record, planned plannedCall) bool {
	if planned.Subagent != "" {
		return true
	}
	call := r.callOf(planned)
	action := h.service.GateFor(call).Action
	return call.Reserved() == "" && action != policy.Allow && action != policy.Deny
}

// callOf is what the policy sees of a call.
func (r *record) callOf(planned plannedCall) request.Call {
	return request.Call{
		Agent: r.Agent, Hosted: true, RunID: r.id, Thread: r.Thread, Requester: r.Requester, Directors: r.Directors,
		Server: planned.Server, Tool: planned.Tool, Args: planned.Args, Schema: planned.Schema, Annotations: planned.Annotations,
		RequesterVerified: r.Requester != "" && !r.Credential.Steered, Credential: r.Credential,
	}
}

// checkCall checks a call before anyone is asked, so that people do not see calls that they could only reject.
func (box toolbox) checkCall(call llm.Call, r *record) plannedCall {
	i := slices.IndexFunc(box, func(t tool) bool { return t.Alias == call.Name })
	if i < 0 {
		return plannedCall{Problem: fmt.Sprintf("There is no tool named %.100q. Use one of the tools that you were given.", call.Name)}
	}
	t := box[i]
	// Some models send nothing at all for a call without arguments.
	args, err := jsonarg.Clean([]byte(cmp.Or(strings.TrimSpace(call.Args), "{}")))
	if err != nil {
		return plannedCall{Problem: fmt.Sprintf("The text of its arguments %v.", err)}
	}
	problems, schema := t.check(args)
	if len(problems) > 0 {
		problem := "Its arguments do not fit the tool's schema."
		for _, name := range slices.Sorted(maps.Keys(problems)) {
			problem += fmt.Sprintf("\n%s: %s", cmp.Or(name, "(all)"), problems[name])
		}
		return plannedCall{Problem: outcome.Cut(problem, maxResult)}
	}
	same := fingerprint(t.Server, t.Name, args)
	if _, again := r.Rejected[same]; again {
		return plannedCall{Problem: "A person has already rejected this very call, so nobody was asked again. " + tellHold + outcome.DoNotRepeat}
	}
	if slices.ContainsFunc(r.Queued, func(queued progress) bool { return queued.Fingerprint == same }) {
		return plannedCall{Problem: "This very call is already queued, so nobody was asked again. You will be told how that one ends."}
	}
	planned := plannedCall{Server: t.Server, Tool: t.Name, Args: args, Annotations: t.Annotations, Subagent: t.Subagent}
	if t.Server != "" { // the service knows the shapes of its reserved tools
		planned.Schema = schema
	}
	return planned
}

// fingerprint is the same for two calls that differ only in how their JSON is spelled.
func fingerprint(server, tool string, args json.RawMessage) string {
	return store.Name(server, tool, string(jsonarg.Canonical(args)))
}

// closeTurn appends the results to the transcript, all together, as providers require.
func (h *Host) closeTurn(ctx context.Context, r *record, provider llm.Provider) error {
	if r.Turn.Review {
		return h.closeReview(ctx, r)
	}
	planned, err := readPart[plan](ctx, h.store, r.id, planPart(r.Messages))
	if err != nil {
		return err
	}
	names := make([]string, len(planned.Calls))
	for i := range names {
		names[i] = resultPart(r.Messages, i)
	}
	texts, err := readParts[string](ctx, h.store, r.id, names...)
	if err != nil {
		return err
	}
	results := make([]llm.Result, len(texts))
	for i, text := range texts {
		results[i] = llm.Result{CallID: planned.Calls[i].ID, Text: text}
	}
	// Nobody can talk to a sub-agent, so it keeps the turn.
	turnTaking := h.agents()[r.Agent].TurnTaking && len(r.Callers) == 0
	return h.step(ctx, r, func(c *change) {
		c.commit.Evict = append([]string{planPart(c.Messages)}, names...) // the transcript has them from now on
		c.transcribe(provider.Answered(results)...)
		c.Turn = nil
		if turnTaking {
			c.handOver(planned)
		}
		c.proceed()
	})
}

// handOver pauses for a person after a step that used a tool or a sub-agent, unless one has already spoken or paused the run.
func (c *change) handOver(step plan) {
	worked := slices.ContainsFunc(step.Calls, func(call plannedCall) bool { return call.Server != "" || call.Subagent != "" })
	if worked && c.Pause == nil && len(c.Inbox) == 0 {
		c.Pause, c.Status = &pauseMark{}, Paused
		c.queueReply(Reply{Text: "Your turn. The agent's last step: " + strings.Join(step.tools(), ", ") + ". Reply to steer it, or press Resume."})
	}
}

// tools names the tools of a turn's valid calls, once each.
func (p plan) tools() (names []string) {
	for _, call := range p.Calls {
		if call.Problem == "" && !slices.Contains(names, call.Tool) {
			names = append(names, call.Tool)
		}
	}
	return names
}

type reviewArgs struct {
	Output string `json:"output"`
}

// holdForReview makes a turn of a final answer, with one call that the model knows nothing of.
func (c *change) holdForReview(output string) {
	c.openTurn(plan{Calls: []plannedCall{{Tool: request.ReviewOutput, Args: mustJSON(reviewArgs{output})}}})
	c.Turn.Review = true
}

// closeReview releases an answer that was approved, and has the model try again
// at one that was sent back. Any other end of the review withholds it.
func (h *Host) closeReview(ctx context.Context, r *record) error {
	end := func(edit func(*change)) error {
		return h.step(ctx, r, func(c *change) {
			c.Turn = nil
			edit(c)
		})
	}
	withhold := func(why string) error {
		return end(func(c *change) {
			c.queueNews(fmt.Sprint("review:", c.Messages), "[Gatepost] Your last answer was not approved, so it was not passed on.")
			c.fail("The agent's answer is withheld: " + why)
		})
	}
	if r.Turn.Calls[0].Request == "" {
		return withhold("it could not be put up for review. It may be too long, or too many requests are pending.")
	}
	review, err := h.service.Get(ctx, r.Turn.Calls[0].Request)
	if err != nil {
		return err
	}
	var approved reviewArgs
	sentBack := (review.Status == request.Rejected || review.Status == request.Responded) && len(review.Decision.By) > 0
	switch limit := h.agents()[r.Agent].MaxRevisions; {
	case review.Status == request.Succeeded && json.Unmarshal(review.CurrentArgs(), &approved) == nil:
		return end(func(c *change) {
			if !jsonarg.Equal(review.Args, review.CurrentArgs()) {
				c.queueNews(review.ID, "[Gatepost] A person edited your last answer. What was passed on reads:\n"+approved.Output)
			}
			c.succeed(approved.Output)
		})
	case !sentBack:
		return withhold(fmt.Sprintf("its review ended as %s.", review.Status))
	case r.Revisions >= limit:
		return withhold(fmt.Sprintf("it was sent back %d times (max_revisions is %d).", r.Revisions+1, limit))
	default:
		return end(func(c *change) {
			c.Revisions++
			c.queueNews(review.ID, "[Gatepost] A reviewer sent your answer back, and nobody else has seen it. Write it again, in full."+
				inTheirWords("feedback", review))
			c.proceed()
		})
	}
}
