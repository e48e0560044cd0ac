// Package gate takes one tools/call from the ask to the answer.
//
// MCP gives a call no id that survives a retry, so a call finds its request by
// what it is, until the request's answer has been delivered. A caller waits for
// a bounded time, and the tool runs only for a caller that is still there.
package gate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/execution"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	// attemptTime is when one exchange with the service counts as lost.
	attemptTime = 10 * time.Second
	// shortWait is how long a caller is kept waiting for a service that does not answer.
	shortWait = 2 * time.Second
	// recordWithin is how long the service is retried once a caller has its answer.
	recordWithin = time.Minute
	pollEvery    = 250 * time.Millisecond
	// reachEvery is how often an approved call tries a server that is out of reach.
	reachEvery = 3 * time.Second
)

// Tool sends a call to its server, once. Its error is a *tools.Failure.
type Tool func(ctx context.Context, args, meta json.RawMessage, idempotencyKey string) (rpc.Message, error)

// Gate passes the tool calls of one session through the approvals service.
type Gate struct {
	Service Service
	Log     *slog.Logger
	// Ending ends with the session. Callers that still wait are then told to call again.
	Ending context.Context

	// delivered holds the requests whose acknowledgement has not reached the service yet.
	delivered sync.Map
	recording sync.WaitGroup
}

// gatedCall is one tools/call, from its ask to its answer.
type gatedCall struct {
	*Gate
	call Call
	// caller ends when nobody is left to take the answer, and waitCtx when it is time to give one.
	caller, waitCtx context.Context
	claimant        string
	request         snapshot
	// claimedAt is no later than the start of the lease.
	claimedAt time.Time
	// undelivered is set while a write's result waits to be sent to the caller.
	undelivered bool
	// questioned is set once a poll has brought a new question, which the caller should hear at once.
	questioned bool
	// replyRefused says why the caller's answer to one was not posted.
	replyRefused string
	// unreachable is why an approved call has not been claimed.
	unreachable error
}

// Pass returns the response to a call, as yet without an id. It waits for a
// decision until the deadline, and runs tool only under a claim. ctx must end
// when the caller has gone. If confirm is not nil, it must be told whether the
// response was sent: until then, the same call does not run again.
func (g *Gate) Pass(ctx context.Context, call Call, deadline time.Time, tool Tool) (response rpc.Message, confirm func(sent bool)) {
	waitCtx, giveUp := context.WithDeadline(ctx, deadline)
	defer giveUp()
	defer context.AfterFunc(g.Ending, giveUp)()
	call, reply := withoutReply(call)
	c := &gatedCall{Gate: g, call: call, caller: ctx, waitCtx: waitCtx, claimant: rand.Text()}
	if response = c.answer(tool, reply); c.undelivered {
		return response, c.confirm
	}
	c.forget()
	return response, nil
}

func (c *gatedCall) answer(tool Tool, reply string) rpc.Message {
	err := c.ask()
	if err == nil {
		err = c.postReply(reply)
	}
	if err == nil {
		err = c.await()
	}
	switch {
	case err != nil:
		if transient(err) && c.caller.Err() == nil {
			c.Log.Warn("cannot reach the approvals service, so a call did not run", "error", err)
		}
		c.markGone()
		return tellError(err)
	case c.request.Claim != nil:
		return c.run(tool)
	case c.request.Status.Final():
		c.deliver(c.request.started())
	default:
		c.markGone()
	}
	return c.tell()
}

// WaitForReports waits for the reports that are still being retried.
func (g *Gate) WaitForReports() { g.recording.Wait() }

// await follows the request until it is claimed, there is nothing to wait for, or waitCtx ends.
func (c *gatedCall) await() (err error) {
	for first := true; err == nil && c.request.Claim == nil; first = false {
		switch status := c.request.Status; {
		case status == request.Approved && c.present() && (first || c.waitCtx.Err() == nil):
			err = c.claim()
		case (status == request.Pending && !c.questioned || status == request.Running) && c.waitCtx.Err() == nil:
			err = c.poll()
		default:
			return nil
		}
	}
	return err
}

// present reports whether a caller is there to take the result, without which no call is claimed.
func (c *gatedCall) present() bool { return c.caller.Err() == nil && c.Ending.Err() == nil }

// claim first reaches the server, which may have gone away while the card waited. So the approval is not spent on that.
func (c *gatedCall) claim() error {
	c.markWaiting()
	if c.call.Reach != nil {
		reaching, cancel := context.WithTimeout(c.caller, attemptTime)
		c.unreachable = c.call.Reach(reaching)
		cancel()
	}
	if c.unreachable != nil {
		if !pause.For(c.waitCtx, reachEvery) {
			return nil
		}
		return retry(c.waitCtx, func(ctx context.Context) error { return c.refresh(ctx, 0) })
	}
	err := retry(c.waitCtx, func(ctx context.Context) (err error) {
		if c.claimedAt = time.Now(); c.present() {
			c.request.Claim, err = c.Service.claim(ctx, c.request.ID, c.claimant)
		}
		return err
	})
	if err == nil || transient(err) || request.CodeOf(err) == request.Frozen {
		return err
	}
	// An identical call got there first, or the approval no longer holds.
	c.claimant = rand.Text()
	if failure := retry(c.waitCtx, func(ctx context.Context) error { return c.refresh(ctx, 0) }); failure != nil {
		return failure
	}
	if c.request.Status == request.Approved {
		return err
	}
	return nil
}

// poll waits for news of the request, through any outage that ends before waitCtx does.
func (c *gatedCall) poll() (outage error) {
	// A running request keeps the mark, which tells other gateways that its first caller has gone.
	if c.request.Status == request.Pending {
		c.markWaiting()
	}
	for before := c.request.Status; ; {
		soonest := time.Now().Add(pollEvery)
		ctx, cancel := context.WithTimeout(c.waitCtx, 2*attemptTime)
		err := c.refresh(ctx, attemptTime)
		cancel()
		switch {
		case c.waitCtx.Err() != nil:
			return outage
		case c.request.Status != before, err != nil && !transient(err):
			return err
		case err == nil && c.request.Status == request.Pending && c.request.hasNewQuestion():
			c.questioned = true
			return nil
		}
		// The service answers at once about a running request, and while it is shutting down.
		pause.For(c.waitCtx, time.Until(soonest))
		if outage = err; outage == nil {
			return nil
		}
	}
}

func (c *gatedCall) refresh(ctx context.Context, wait time.Duration) error {
	t, err := c.Service.wait(ctx, c.request.ID, wait)
	if err == nil {
		c.request = t
	}
	return err
}

// retry repeats an exchange until the service answers or trying ends. An attempt
// is never cut short, as then nobody would know whether it took effect.
func retry(trying context.Context, exchange func(context.Context) error) error {
	return execution.Retry(trying, transient, func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(trying), attemptTime)
		defer cancel()
		return exchange(ctx)
	})
}

func transient(err error) bool {
	code := request.CodeOf(err)
	return code == "" || code == request.Unavailable
}

// writers maps each allowed write that a call in this process has taken to that
// call's caller. All sessions share it, since they share their requests.
var writers = struct {
	sync.Mutex
	callers map[string]context.Context
}{callers: map[string]context.Context{}}

// owner says whose request an ask has found.
type owner int

const (
	thisCall  owner = iota // or an earlier attempt at it
	otherCall              // an identical write that is still under way
	nobody                 // its answer was delivered, or is not worth keeping
	unclear                // its gateway may have been killed
)

// ask finds the request that is this call's. Identical calls share one approval,
// but each that needs none has a run of its own.
func (c *gatedCall) ask() error {
	var except []string
	var first snapshot
	var since time.Time
	for delay := pollEvery / 32; c.caller.Err() == nil; {
		trying, stop := context.WithTimeout(c.waitCtx, shortWait)
		err := retry(trying, func(ctx context.Context) (err error) {
			c.claimedAt = time.Now()
			c.request, err = c.Service.ask(ctx, c.call, c.claimant, except)
			return err
		})
		if stop(); err != nil {
			return err
		}
		found := c.request
		if found.ID != first.ID || found.Status != first.Status {
			first, since = found, time.Now()
		}
		whose := c.take(!orZero(found.LeaseExpiresAt).Equal(orZero(first.LeaseExpiresAt)), time.Since(since))
		if whose == thisCall {
			return nil
		}
		c.request = snapshot{}
		switch {
		case whose == nobody:
			if err := retry(c.waitCtx, func(ctx context.Context) error { return c.Service.ack(ctx, found.ID) }); err != nil {
				return err
			}
		case whose == otherCall && !slices.Contains(except, found.ID):
			except = append(append(except, found.ID), writesUnderWay()...)
		case found.Status == request.Running && c.waitCtx.Err() != nil:
			c.request.Status = request.Running
			return nil //nolint:nilerr // the wait is over, which is no failure
		default:
			pause.For(c.caller, delay)
			delay = min(2*delay, pollEvery)
		}
	}
	return c.caller.Err()
}

// take says whose request the ask has found, and enters it in writers if it is this call's.
// watched is how long the request has had its present status, and renewed says
// whether its lease was renewed in that time, which shows that its gateway lives.
func (c *gatedCall) take(renewed bool, watched time.Duration) owner {
	t := c.request
	if _, delivered := c.delivered.Load(t.ID); delivered {
		return nobody
	}
	if t.harmless() {
		if t.Claim == nil && (t.started() || t.Status == request.Unknown) {
			return nobody
		}
		return thisCall
	}
	writers.Lock()
	defer writers.Unlock()
	caller := writers.callers[t.ID]
	switch {
	case t.Claim != nil, !t.started(): // this call has the claim, or nobody has
	case caller != nil && caller.Err() == nil:
		return otherCall
	case t.StoppedWaiting, t.Status == request.Running && !t.byPolicy(): // its caller has gone, or the calls share an approval
	case caller == nil && renewed:
		return otherCall // its gateway lives, and would have said if its caller had gone
	case t.Status == request.Running, watched < shortWait:
		return unclear // a gateway that lives soon renews the lease, or acknowledges the result
	}
	if t.byPolicy() {
		writers.callers[t.ID] = c.caller
	}
	return thisCall
}

// forget undoes take.
func (c *gatedCall) forget() {
	writers.Lock()
	defer writers.Unlock()
	if writers.callers[c.request.ID] == c.caller {
		delete(writers.callers, c.request.ID)
	}
}

func writesUnderWay() (ids []string) {
	writers.Lock()
	defer writers.Unlock()
	for id, caller := range writers.callers {
		if caller.Err() == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// tell answers with the state of a request that this call did not run.
func (c *gatedCall) tell() rpc.Message {
	t, decision := c.request, orZero(c.request.Decision)
	if t.Status.Ran() {
		return c.withEdit(c.tellStored(), decision.Args)
	}
	if t.Status == request.Approved && c.unreachable != nil {
		return textResult(true, outcome.Unavailable("It is approved, but its server is out of reach. "+c.unreachable.Error()))
	}
	known := outcome.Request{
		ID: t.ID, Status: string(t.Status), ByPolicy: t.byPolicy(), Message: decision.Message,
		Note: orZero(t.Note), Permalink: orZero(t.Permalink), DeliveryError: orZero(t.DeliveryError),
		Questions: t.questions(), HowToReply: c.replyRefused + howToReply,
	}
	if t.Status == request.Rejected {
		known.Hold = outcome.HoldNotice
	}
	response := textResult(true, outcome.Of(known))
	if t.Status == request.Unknown {
		return c.withEdit(response, decision.Args)
	}
	return response
}

// tellStored gives the result of a run that an earlier or an identical call started.
func (c *gatedCall) tellStored() rpc.Message {
	t, result := c.request, orZero(c.request.Result)
	// Clients throw away a success that lacks the structured content which its tool promised.
	isError := t.Status == request.Failed || c.call.OutputSchema != nil
	if result.SettledBy != "" {
		return textResult(isError, outcome.Settled(string(t.Status))+" It was not run again.")
	}
	once := "This same call was already made, and " + string(t.Status) + " at " + result.At.UTC().Format(time.RFC3339) + ". It was not run again. "
	switch response, whole := responseOf(result.Output); {
	case whole:
		return c.annotate(response, once+"This is its result.")
	case t.Status == request.Failed:
		return textResult(isError, once+"Its result could not be kept.")
	default:
		return textResult(isError, once+"Its result could not be kept. Do not repeat it.")
	}
}

func tellError(err error) rpc.Message {
	fault, known := store.FaultOf(err)
	if refusal, ok := errors.AsType[*request.Error](err); ok && !transient(err) {
		return textResult(true, "This call has not run. "+refusal.Message)
	} else if ok && !known {
		fault, known = store.FaultToldBy(refusal.Message)
	}
	if known {
		return textResult(true, outcome.Unavailable(fault.Detail))
	}
	return textResult(true, outcome.Unreachable)
}

// withEdit says so if the arguments that ran were not the caller's.
func (c *gatedCall) withEdit(response rpc.Message, ran json.RawMessage) rpc.Message {
	if ran == nil || jsonarg.Equal(ran, c.call.Args) {
		return response
	}
	return c.annotate(response, outcome.Edited(string(ran), false))
}

// NotRun is the answer to a call that never reached its tool.
func NotRun(why string) rpc.Message { return textResult(true, outcome.NeverRan(why)) }

func textResult(isError bool, words string) rpc.Message {
	result := rpc.Object{}.With("content", rpc.Array([]json.RawMessage{text(words)}))
	if isError {
		result = result.With("isError", json.RawMessage("true"))
	}
	return rpc.Message{Result: result.JSON()}
}

func text(words string) json.RawMessage {
	return rpc.Object{}.WithText("type", "text").WithText("text", outcome.Prefix+strings.TrimSpace(words)).JSON()
}

// noteMember is the member of a result's structured content that holds our notes.
const noteMember = "gatepost_note"

// annotate puts a note before the tool's own words. Some clients give the model
// only a result's structured content, so the note goes there too. Where the output
// schema forbids that, the content becomes text, which a client takes only in an error.
func (c *gatedCall) annotate(response rpc.Message, note string) rpc.Message {
	if response.Error != nil {
		failure := rpc.Members(response.Error)
		return rpc.Message{Error: failure.WithText("message", outcome.Prefix+note+"\n"+failure.Text("message")).JSON()}
	}
	result := rpc.Members(response.Result)
	content := slices.Insert(result.Array("content"), 0, text(note))
	if structured := result.Get("structuredContent"); structured != nil && string(structured) != "null" {
		noted := withNote(structured, note, c.call.OutputSchema)
		if result = result.With("structuredContent", noted); noted == nil {
			content = append(content, text("The tool's structured result:\n"+string(structured)))
		}
		if noted == nil && c.call.OutputSchema != nil && string(result.Get("isError")) != "true" {
			content = slices.Insert(content, 0, text("The call succeeded, so do not repeat it. It is marked as an error only so that you get this note."))
			result = result.With("isError", json.RawMessage("true"))
		}
	}
	return rpc.Message{Result: result.With("content", rpc.Array(content)).JSON()}
}

// withNote returns structured content that starts with a note, or nil if it cannot hold one.
func withNote(structured json.RawMessage, note string, outputSchema json.RawMessage) json.RawMessage {
	if structured[0] != '{' {
		return nil
	}
	members := rpc.Members(structured)
	notes := jsonarg.String(strings.TrimSpace(outcome.Prefix + note + "\n" + members.Text(noteMember)))
	noted := append(rpc.Object{}.With(noteMember, notes), members.With(noteMember, nil)...).JSON()
	if outputSchema != nil {
		if compiled, err := schema.Compile(outputSchema); err != nil || len(compiled.Problems(noted)) > 0 {
			return nil
		}
	}
	return noted
}
