package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/record/tokens"
)

const (
	runKind    = "run"
	threadKind = "thread"
)

// record is a run's stored head.
type record struct {
	id string
	// read is the record as it was loaded. It is zero for a new run.
	read store.Record

	Overview
	Provider string `json:"provider"`
	// Digest tells a repeated Start from a reused key.
	Digest string `json:"digest,omitempty"`

	// EndedAt is when the run last ended.
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Purged is set once nothing is left of the run but its audit rows.
	Purged bool `json:"purged,omitempty"`
	// Erased closes the run to every reader, and Purged follows. Blanking are its messages in Slack that have yet to be overwritten.
	Erased   bool              `json:"erased,omitempty"`
	Blanking []request.Message `json:"blanking,omitempty"`

	// ToolsLoaded is set once the run's list of tools is stored. It never changes after that.
	ToolsLoaded bool `json:"equipped,omitempty"`
	// MissingServers were out of reach then.
	MissingServers []string `json:"missing_servers,omitempty"`
	// Messages is the length of the transcript.
	Messages int `json:"messages"`
	// Turns counts the model's turns, and Readings the excerpts of what it was told.
	Turns    int `json:"turns,omitempty"`
	Readings int `json:"readings,omitempty"`
	// Kept numbers the readings that came from Slack, and Images counts the images that did.
	Kept   []int `json:"kept,omitempty"`
	Images int   `json:"images,omitempty"`
	// ThreadRead is the timestamp of the mention up to which the model has been given the thread.
	ThreadRead string `json:"thread_read,omitempty"`
	// Abridged says what the model is not shown of the transcript.
	Abridged abridgement `json:"abridged,omitzero"`
	// Tokens sums up all of its model calls, and StepTokens is the total of its latest turn.
	Tokens     tokens.Count `json:"tokens,omitzero"`
	StepTokens int          `json:"step_tokens,omitempty"`
	// Finished is set while the transcript ends in the model's final answer.
	Finished bool `json:"resting,omitempty"`
	// Turn is set while the transcript ends in calls that lack their results.
	Turn *turn `json:"turn,omitempty"`
	// Queued are the calls of earlier turns that the model did not wait for.
	Queued []progress `json:"queued,omitempty"`
	// Abandoned are the open requests of turns that Redis has lost, until they are withdrawn.
	Abandoned []string `json:"abandoned,omitempty"`
	// Salt is set after such a loss, so that later turns do not get the keys of the lost ones.
	Salt string `json:"salt,omitempty"`
	// Reviewed are the requests that ran at once, for it or its sub-agents, and may yet be undone.
	Reviewed []string `json:"reviewed,omitempty"`
	// Masked are the latest requests that hide a value, of this run and of those that it shares texts with.
	Masked []string `json:"masked,omitempty"`
	// AnswerUnseen is set while the model does not know that its last answer reached nobody.
	AnswerUnseen bool `json:"unheard,omitempty"`
	// News names the texts of Gatepost's own that are not yet in the transcript.
	News []string `json:"news,omitempty"`
	// Inbox names the utterances that are not yet in the transcript. Gatepost has replied
	// to the first Acknowledged of them, to say that a message does not decide a card.
	Inbox        []string `json:"inbox,omitempty"`
	Acknowledged int      `json:"acknowledged,omitempty"`

	// Directors are the people whose messages the model has read, in this run or in one that it
	// was forked from or called by. It is nil, rather than empty, only if an older release stored the run.
	Directors []string `json:"directors,omitzero"`

	// Steps, Worked and Revisions count from the last message.
	Steps  int           `json:"steps,omitempty"`
	Worked time.Duration `json:"worked,omitempty"`
	// WorkedUntil keeps calls that ran side by side from counting twice.
	WorkedUntil time.Time `json:"worked_until,omitzero"`
	// Revisions counts the answers that were sent back.
	Revisions int `json:"revisions,omitempty"`
	// Planned is set from a plan's approval until the run succeeds.
	Planned bool `json:"planned,omitempty"`
	// Frozen is set once the thread has been told of a freeze, until the next turn.
	Frozen bool `json:"frozen,omitempty"`
	// Rejected holds when each call was rejected, by fingerprint, until a person addresses the agent.
	Rejected map[string]time.Time `json:"rejected,omitempty"`

	// Pause is set from a pause until its end. The status follows once no call is running.
	Pause *pauseMark `json:"pause,omitempty"`
	// StoppedBy is the id of an audit actor.
	StoppedBy string `json:"stopped_by,omitempty"`
	// Chain is the audit record of the run's controls.
	Chain audit.Chain `json:"chain,omitzero"`

	// Callers lead from the outermost run to this one's parent, if it is a sub-agent's.
	Callers []caller `json:"callers,omitempty"`
	// Children are the runs of its sub-agents. One whose call was set aside does not exist.
	Children []string `json:"children,omitempty"`
	// Fork is set if the run was rewound from another, and Forks are those rewound from it.
	Fork  *fork    `json:"fork,omitempty"`
	Forks []string `json:"forks,omitempty"`

	// Replies counts the replies ever queued, and Sent those that Slack has.
	Replies int `json:"replies,omitempty"`
	Sent    int `json:"sent,omitempty"`
}

func (r *record) ended() bool {
	return r.Status == Succeeded || r.Status == Failed || r.Status == Stopped
}

// hasNews reports whether there is something that the model has not been told.
func (r *record) hasNews() bool { return len(r.Inbox)+len(r.News) > 0 }

// blocked reports whether only the end of a call can move the run on.
func (r *record) blocked() bool {
	if r.Turn != nil {
		return r.Turn.Asked && !r.Turn.complete()
	}
	return r.Finished && !r.hasNews()
}

// outstanding are the calls that have been asked for, and lack their results.
func (r *record) outstanding() (calls []*progress) {
	for i := range r.Queued {
		calls = append(calls, &r.Queued[i])
	}
	if r.Turn != nil && r.Turn.Asked {
		for i := range r.Turn.Calls {
			if call := &r.Turn.Calls[i]; !call.Answered {
				calls = append(calls, call)
			}
		}
	}
	return calls
}

// callFor returns the outstanding call that made a request, or nil.
func (r *record) callFor(req string) *progress {
	for _, call := range r.outstanding() {
		if call.Request == req {
			return call
		}
	}
	return nil
}

// turn is the progress of the calls in the transcript's last message.
type turn struct {
	// Begun is set before the first request is made, and Asked after the last.
	Begun bool       `json:"begun,omitempty"`
	Asked bool       `json:"asked,omitempty"`
	Calls []progress `json:"calls"`
	// Readings is the run's count of readings when the turn began.
	Readings int `json:"readings,omitempty"`
	// Review marks a final answer, whose one call is the host's own.
	Review bool `json:"review,omitempty"`
	// Salt is a part of the key of its requests.
	Salt string `json:"salt,omitempty"`
}

func (t *turn) complete() bool {
	return !slices.ContainsFunc(t.Calls, func(call progress) bool { return !call.Answered })
}

// progress follows a call through its Request, or through the run of a sub-agent, its Child.
type progress struct {
	Request string `json:"request,omitempty"`
	Child   string `json:"child,omitempty"`
	// Answered is set once the call's result is stored.
	Answered bool `json:"answered,omitempty"`
	// Dispatched is the length of the request's audit record when it was last
	// given a job, which tells one approval from the next.
	Dispatched int `json:"dispatched,omitempty"`
	// Unreachable is since when the call's server has not answered.
	Unreachable time.Time `json:"unreachable,omitzero"`
	// Fingerprint is set for a queued call.
	Fingerprint string `json:"fingerprint,omitempty"`
}

func (h *Host) load(ctx context.Context, id string) (*record, error) {
	r, err := h.loadEvenPurged(ctx, id)
	if err == nil && (r.Purged || r.Erased) {
		return nil, noSuchRun(id)
	}
	return r, err
}

func (h *Host) loadEvenPurged(ctx context.Context, id string) (*record, error) {
	stored, err := h.store.LoadAndCache(ctx, id)
	if errors.Is(err, store.ErrNotFound) || !store.IsKind(id, runKind) {
		return nil, noSuchRun(id)
	}
	if err != nil {
		return nil, err
	}
	r := &record{id: id, read: stored}
	return r, stored.Decode(r)
}

func noSuchRun(id string) error {
	return request.Refuse(request.NotFound, "There is no run %.40q. Check the id, and that it is yours.", id)
}

// unlessPurged drops the error for a run or a request that is no longer kept, since that leaves nothing to do.
func unlessPurged(err error) error {
	if request.CodeOf(err) == request.NotFound {
		return nil
	}
	return err
}

// The parts of a run. Each is written once, and numbers start at 1.
const (
	// configPart is an llm.Prompt with the settings that a run keeps for life. The
	// endpoint and its key are not in it: they are always today's, as a pair.
	configPart = "brief"
	toolsPart  = "tools"
	inputPart  = "input" // an utterance
)

func messagePart(n int) string         { return "message:" + strconv.Itoa(n) } // in the provider's bytes
func planPart(message int) string      { return "plan:" + strconv.Itoa(message) }
func resultPart(message, i int) string { return fmt.Sprintf("result:%d:%d", message, i+1) }
func replyPart(seq int) string         { return "reply:" + strconv.Itoa(seq) }
func heardPart(ts string) string       { return "heard:" + ts } // an utterance
func newsPart(about string) string     { return "news:" + about }
func askedPart(req string) string      { return "asked:" + req } // only marks that the run knows of the request
func outputPart(message int) string    { return "output:" + strconv.Itoa(message) }
func stepPart(n int) string            { return "step:" + strconv.Itoa(n) } // a bookmark
func recapPart(n int) string           { return "recap:" + strconv.Itoa(n) }
func readingPart(n int) string         { return "reading:" + strconv.Itoa(n) }

// postedPart has the messages in which a reply was posted.
func postedPart(seq int) string { return postedPrefix + strconv.Itoa(seq) }

const postedPrefix = "posted:"

// numbered names the parts after the first few, up to and including last.
func numbered(part func(int) string, after, last int) (names []string) {
	for n := after + 1; n <= last; n++ {
		names = append(names, part(n))
	}
	return names
}

// utterance is something that a person, or the API's caller, said to the agent.
type utterance struct {
	// From is empty unless a person spoke.
	From string    `json:"from,omitempty"`
	Text string    `json:"text"`
	At   time.Time `json:"at"`
	// Aside marks what a person wrote in the thread without addressing the agent.
	Aside bool `json:"aside,omitempty"`
	// Question marks what is also a question under a card, and gets its answer there.
	Question bool `json:"question,omitempty"`
	// TS, Mention and Extras are as in [Heard].
	TS      string `json:"ts,omitempty"`
	Mention bool   `json:"mention,omitempty"`
	Extras
}

func readParts[T any](ctx context.Context, s *store.Store, id string, names ...string) ([]T, error) {
	if len(names) == 0 {
		return nil, nil
	}
	stored, err := s.LoadAndCache(ctx, id, names...)
	parts := make([]T, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		err = stored.DecodePart(names[i], &parts[i])
	}
	return parts, err
}

func readPart[T any](ctx context.Context, s *store.Store, id, name string) (T, error) {
	parts, err := readParts[T](ctx, s, id, name)
	return parts[0], err
}

// redrawAfter lets a burst of steps share one update of the status message,
// since cards draw on the same rate limit.
const redrawAfter = time.Second

// change is a run as it is being edited, with the commit that will store it.
type change struct {
	*record
	commit store.Commit
	now    time.Time
}

func begin(r *record, now time.Time) *change {
	commit := store.Commit{ID: r.id, Version: r.read.Version, Head: r, Parts: map[string][]byte{}, Index: map[string]time.Time{}, Cache: true}
	return &change{record: r, commit: commit, now: now}
}

// update applies edit to the run as it stands, again whenever another writer
// came first. An edit that leaves the head as it was writes nothing.
func (h *Host) update(ctx context.Context, id string, edit func(*change) error) error {
	return store.Retry(func() error {
		r, err := h.load(ctx, id)
		if err != nil {
			return err
		}
		c, before, shown, hadEnded := begin(r, h.store.Now()), mustJSON(r), r.view(), r.ended()
		if err := edit(c); err != nil {
			return err
		}
		if bytes.Equal(before, mustJSON(r)) {
			// An idempotent retry must also wait for replication: the first write may not have reached the replicas yet.
			return h.store.Confirm(ctx, r.read)
		}
		if c.ended() && c.Status != shown.Status {
			c.EndedAt = c.now
		}
		if c.ended() {
			c.commit.ArchiveAt = c.now.Add(store.ArchiveAfter)
		} else if hadEnded {
			c.copySoon() // or the database would have its next claims, and take it for ended
		}
		c.showChange(shown)
		return h.store.Commit(ctx, c.commit)
	})
}

// showChange schedules an update of the status message, and wakes the run that called this one.
func (c *change) showChange(was *Run) {
	if is := c.view(); c.StatusMessage.TS != "" && !bytes.Equal(mustJSON(was), mustJSON(is)) {
		redraw := store.Job{Kind: jobs.Status, Subject: c.id, KeepEarlier: true}
		if is.HaltedBy == was.HaltedBy { // whoever presses a button sees its effect at once
			redraw.Due = c.now.Add(redrawAfter)
		}
		c.commit.Jobs = append(c.commit.Jobs, redraw)
	}
	if n := len(c.Callers); n > 0 && c.Status != was.Status {
		c.commit.Jobs = append(c.commit.Jobs, store.Job{Kind: jobs.Run, Subject: c.Callers[n-1].Run})
	}
}

// step is update for work that was done on the run as it was. The work is
// dropped if a replica that took the job over has moved the run on meanwhile,
// or somebody has stopped it.
func (h *Host) step(ctx context.Context, was *record, edit func(*change)) error {
	return h.update(ctx, was.id, func(c *change) error {
		if c.Messages == was.Messages && (c.Turn == nil) == (was.Turn == nil) && !c.ended() {
			edit(c)
		}
		return nil
	})
}

// mustJSON encodes plain structs and JSON that was checked, which cannot fail.
func mustJSON(v any) []byte {
	data, err := jsonarg.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func (c *change) put(part string, value any) { c.commit.Parts[part] = mustJSON(value) }

func (c *change) schedule(kind string) {
	c.commit.Jobs = append(c.commit.Jobs, store.Job{Kind: kind, Subject: c.id})
}

// copySoon gives the database a copy of the run, ahead of any later claim.
func (c *change) copySoon() { c.commit.Witness = cmp.Or(c.commit.Witness, store.Soon) }

// proceed schedules the next step.
func (c *change) proceed() { c.schedule(jobs.Run) }

// transcribe appends to the transcript.
func (c *change) transcribe(messages ...json.RawMessage) {
	for _, message := range messages {
		c.Messages++
		c.commit.Parts[messagePart(c.Messages)] = message
	}
}

// queueReply queues a reply for the thread, if the run is in Slack.
func (c *change) queueReply(r Reply) {
	if c.Channel != "" && r.Text != "" {
		c.Replies++
		c.put(replyPart(c.Replies), r)
		c.schedule(jobs.Reply)
	}
}

// queueNews keeps a text of Gatepost's own for the model's next step.
func (c *change) queueNews(about, text string) {
	c.put(newsPart(about), text)
	c.News = append(c.News, newsPart(about))
}

// succeed gives the model's final answer. The run goes on if somebody spoke
// while it was working, or calls are still queued.
func (c *change) succeed(output string) {
	c.queueReply(Reply{Text: strings.TrimSpace(output), FromModel: true})
	c.Finished = true
	if len(c.Inbox)+len(c.Queued) > 0 {
		c.AnswerUnseen = c.Channel == "" || output == ""
		c.proceed()
		return
	}
	c.put(outputPart(c.Messages), output)
	c.Status, c.Pause, c.Planned = Succeeded, nil, false
}

// fail ends the run, unless somebody spoke while it was working.
func (c *change) fail(why string) {
	c.queueReply(Reply{Text: why})
	if len(c.Inbox) == 0 {
		c.Status, c.Error, c.Pause = Failed, why, nil
	}
	c.proceed()
}
