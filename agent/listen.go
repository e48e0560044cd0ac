package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/agent/llm"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Steer is a reply in the thread for a program: it gives its agent's run a
// message, once for each key. Not being a person's, it lifts no rejection.
func (h *Host) Steer(ctx context.Context, runID, agent, key, input string) (*Run, error) {
	_, actor, err := h.authorize(ctx, runID, Commander{Agent: agent}, "steer")
	if err = cmp.Or(err, checkMessage(key, input)); err != nil {
		return nil, err
	}
	return h.command(ctx, runID, func(c *change) error {
		switch earlier, err := h.receiveOnce(ctx, c, heardPart(store.Name(key)), utterance{Text: input}); {
		case err != nil:
			return err
		case earlier == nil:
			return c.audit("steered", actor, "")
		case earlier.Text != input:
			return keyReused("another message")
		default:
			return nil
		}
	})
}

// receiveOnce is receive, unless the run has the part already. Then it returns what that holds.
// If a duplicate commits after this has looked, the run's version changes and update tries again.
func (h *Host) receiveOnce(ctx context.Context, c *change, part string, said utterance) (earlier *utterance, err error) {
	switch stored, err := h.store.Load(ctx, c.id, part); {
	case err != nil:
		return nil, err
	case stored.Parts[part] != nil:
		earlier = &utterance{}
		return earlier, stored.DecodePart(part, earlier)
	case c.Status == Stopped:
		return nil, request.Refuse(request.WrongStatus, "This run was stopped, so the agent reads no more. Rewind it, or start a new run.")
	default:
		said.At = stored.Now
		c.receive(part, said)
		return nil, nil
	}
}

// receive puts an utterance in the inbox. It revives a run that has ended, or
// has handed the turn to a person.
func (c *change) receive(part string, said utterance) {
	c.put(part, said)
	if (said.From == "" || said.Question) && c.Acknowledged == len(c.Inbox) {
		c.Acknowledged++ // the thread has not seen it, or gets an answer instead
	}
	c.Inbox = append(c.Inbox, part)
	if c.ended() || c.Pause != nil && c.Pause.handover() {
		c.Status, c.Error, c.Pause = Running, "", nil
	}
	c.acknowledge()
	c.proceed()
}

// acknowledge answers, once, what was typed beside an open card or during a pause.
func (c *change) acknowledge() {
	const noDecision = "Noted. A message is not a decision, so the card is still open: use its buttons."
	var words string
	switch {
	case c.Acknowledged == len(c.Inbox):
		return
	case c.Pause != nil:
		words = "Noted. The agent will read this when someone presses Resume."
	case c.Status != Waiting:
		return
	case c.Turn != nil:
		words = noDecision + " The agent will read this once the card is answered."
	default:
		words = noDecision
	}
	c.Acknowledged = len(c.Inbox)
	c.queueReply(Reply{Text: words})
}

// listen moves the news and the inbox into the transcript. A message renews
// the limits. One in which a person addresses the agent lifts the rejections before it.
func (h *Host) listen(ctx context.Context, r *record, provider llm.Provider) error {
	news, err := readParts[string](ctx, h.store, r.id, r.News...)
	if err != nil {
		return err
	}
	inbox, err := readParts[utterance](ctx, h.store, r.id, r.Inbox...)
	if err != nil {
		return err
	}
	briefings, err := h.brief(ctx, r, inbox)
	if err != nil {
		return err
	}
	return h.step(ctx, r, func(c *change) {
		if c.AnswerUnseen {
			c.transcribe(provider.Said(tellAnswerUnseen))
		}
		for _, text := range news {
			c.transcribe(provider.Said(text))
		}
		for i, said := range inbox {
			if said.Question {
				c.transcribe(provider.Said(tellAskedUnderCard))
			}
			c.transcribeMessage(provider, said, briefings[i])
			c.Credential.Steered = c.Credential.Steered || r.steeredBy(r.Inbox[i], said)
			c.Steps, c.Worked, c.Revisions = 0, 0, 0
			if c.addDirector(said.From); said.From != "" && !said.Aside {
				c.liftRejections(said.At)
			}
		}
		c.News, c.Inbox, c.Acknowledged = c.News[len(news):], c.Inbox[len(inbox):], max(0, c.Acknowledged-len(inbox))
		c.Finished, c.AnswerUnseen = false, false
		c.proceed()
	})
}

// steeredBy reports whether a message in the inbox came through the API, from a caller who need not be the run's requester.
// Any of an agent's keys and tokens may steer or rewind its runs, except that a personal key's runs are its person's alone.
func (r *record) steeredBy(part string, said utterance) bool {
	startedIt := part == inputPart && r.Fork == nil
	return said.From == "" && !startedIt && r.Requester != "" && r.Credential.Owner == ""
}

const tellAskedUnderCard = "[Gatepost] The next message was written while your card was open, and any question in it was taken up then."

// liftRejections lets the calls be asked again that were rejected before a person spoke.
func (c *change) liftRejections(spoke time.Time) {
	maps.DeleteFunc(c.Rejected, func(_ string, at time.Time) bool { return !at.After(spoke) })
}

func (c *change) noteRejection(fingerprint string, at time.Time) {
	if c.Rejected == nil {
		c.Rejected = map[string]time.Time{}
	}
	c.Rejected[fingerprint] = at
}

// addDirector counts a person among those who asked for the run's later calls.
func (c *change) addDirector(person string) {
	if person != "" && !slices.Contains(c.Directors, person) {
		c.Directors = append(c.Directors, person)
	}
}

// recoverDirectors is the first step of a run that was stored without its
// directors. Such a run's Requester is whoever spoke last.
func (h *Host) recoverDirectors(ctx context.Context, r *record) error {
	outermost, err := h.outermost(ctx, r)
	if err != nil {
		return err
	}
	runs := []string{outermost.id}
	if outermost.Fork != nil {
		runs = slices.Concat(outermost.Fork.Lineage, runs)
	}
	outlines, err := h.store.Outlines(ctx, runs...)
	if err != nil {
		return err
	}
	var said []utterance
	for _, run := range outlines {
		if run.Err != nil && !errors.Is(run.Err, store.ErrNotFound) { // an original may have been purged
			return run.Err
		}
		names := slices.DeleteFunc(run.PartNames, func(name string) bool { return name != inputPart && !strings.HasPrefix(name, heardPart("")) })
		parts, err := readParts[utterance](ctx, h.store, run.ID, names...)
		if err != nil {
			return err
		}
		said = append(said, parts...)
	}
	slices.SortFunc(said, func(a, b utterance) int { return a.At.Compare(b.At) })
	return h.step(ctx, r, func(c *change) {
		c.Directors = []string{}
		for _, message := range said {
			c.addDirector(message.From)
		}
		if c.addDirector(c.Requester); len(said) > 0 {
			c.Requester = said[0].From
		}
		c.proceed()
	})
}

// Heard is a person's message to an agent in Slack.
type Heard struct {
	Agent string
	// Thread is the thread's root, which may be this very message.
	Thread request.Message
	// TS is the message's own timestamp, and From its author's user id.
	TS, From, Text string
	// Aside marks a message that does not address the agent. The model reads it, but it lifts no rejection.
	Aside bool
	// Question marks a message that has become a question under a card in the thread. It is an aside too.
	Question bool
	// Mention marks a message that names the agent, and so brings along what else its thread has said.
	Mention bool
	Extras
}

func (heard Heard) utterance(at time.Time) utterance {
	return utterance{
		From: heard.From, Text: heard.Text, At: at, TS: heard.TS, Extras: heard.Extras,
		Aside: heard.Aside || heard.Question, Question: heard.Question, Mention: heard.Mention,
	}
}

// Hear starts the thread's run or continues it, once for each TS. The caller
// has checked that From may talk to the agent. A thread stays with its first
// agent, and a message for another is Forbidden. A stopped run hears nothing.
func (h *Host) Hear(ctx context.Context, heard Heard) (*Run, error) {
	if heard.Thread.Channel == "" || heard.Thread.TS == "" || heard.TS == "" || heard.From == "" {
		return nil, request.InvalidField("message", "needs its thread, its timestamp and its author")
	}
	_, err := h.hosted(heard.Agent)
	if err = cmp.Or(checkText("message", heard.Text), err); err != nil {
		return nil, err
	}
	id, err := h.bind(ctx, heard.Thread, store.NewID(runKind, partitionOf(heard.Thread)))
	if err != nil {
		return nil, err
	}
	err = h.continueThread(ctx, id, heard)
	if request.CodeOf(err) == request.NotFound {
		if err = h.startThread(ctx, id, heard); errors.Is(err, store.ErrConflict) {
			err = h.continueThread(ctx, id, heard)
		}
	}
	if err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

func (h *Host) startThread(ctx context.Context, id string, heard Heard) error {
	c, err := h.create(id, heard.Agent)
	if err != nil {
		return err
	}
	c.talkIn(heard.Thread.Channel)
	c.Thread, c.Requester = heard.Thread, heard.From
	c.receive(heardPart(heard.TS), heard.utterance(c.CreatedAt))
	return h.store.Commit(ctx, c.commit)
}

func (h *Host) continueThread(ctx context.Context, id string, heard Heard) error {
	return h.update(ctx, id, func(c *change) error {
		if c.Agent != heard.Agent {
			return request.Refuse(request.Forbidden, "This thread belongs to the agent %s. Start a new thread to talk to %s.", c.Agent, heard.Agent)
		}
		_, err := h.receiveOnce(ctx, c, heardPart(heard.TS), heard.utterance(c.now))
		return err
	})
}

// InThread returns the run that talks in a thread.
func (h *Host) InThread(ctx context.Context, thread request.Message) (*Run, error) {
	id, _, err := h.boundTo(ctx, thread)
	if errors.Is(err, store.ErrNotFound) {
		return nil, request.Refuse(request.NotFound, "No run talks in this thread.")
	}
	if err != nil {
		return nil, err
	}
	return h.Get(ctx, id)
}

// HasHeard reports whether the run of a thread has been given one of its messages.
func (h *Host) HasHeard(ctx context.Context, thread request.Message, ts string) (bool, error) {
	id, stored, err := h.boundTo(ctx, thread)
	if err == nil {
		stored, err = h.store.Load(ctx, id, heardPart(ts))
	}
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return stored.Parts[heardPart(ts)] != nil, err
}

// talkIn puts a new run in a channel, if there is one, and schedules its status message.
func (c *change) talkIn(channel string) {
	if c.Channel = channel; channel != "" {
		c.schedule(jobs.Reply)
	}
}

// StatusPosted records a run's status message, unless it has one. For a run
// without a thread, that message starts it.
func (h *Host) StatusPosted(ctx context.Context, runID string, posted request.Message) error {
	if posted.Channel == "" || posted.TS == "" {
		return request.InvalidField("message", "needs its channel and its timestamp")
	}
	return h.update(ctx, runID, func(c *change) error {
		if c.Channel == "" || c.StatusMessage.TS != "" {
			return nil
		}
		c.copySoon() // or a loss would give it a second status message, or a second thread
		if c.StatusMessage = posted; c.Thread.TS != "" {
			return nil
		}
		c.Channel, c.Thread = posted.Channel, posted
		c.proceed()
		_, err := h.bind(ctx, posted, runID)
		return err
	})
}

// StatusLost forgets a status message that Slack no longer has, so that the run gets a new one.
func (h *Host) StatusLost(ctx context.Context, runID string, lost request.Message) error {
	return h.update(ctx, runID, func(c *change) error {
		if c.StatusMessage == lost {
			c.StatusMessage = request.Message{}
			c.schedule(jobs.Reply)
		}
		return nil
	})
}

// ReplySent records that Slack has a run's replies up to seq.
func (h *Host) ReplySent(ctx context.Context, runID string, seq int, posted ...request.Message) error {
	err := h.update(ctx, runID, func(c *change) error {
		if c.Sent = max(c.Sent, min(seq, c.Replies)); len(posted) > 0 {
			c.put(postedPart(seq), posted)
		}
		return nil
	})
	if request.CodeOf(err) == request.NotFound { // it may have been erased while the reply was on its way
		return cmp.Or(h.changeBlanking(ctx, runID, func(left []request.Message) []request.Message { return append(left, posted...) }), err)
	}
	return err
}

// binding leads from a thread to its run. It is a record of its own because a
// run's partition may be chosen before its thread exists.
type binding struct {
	Run string `json:"run"`
}

func partitionOf(thread request.Message) store.Partition {
	return store.PartitionFor(thread.Channel, thread.TS)
}

func bindingID(thread request.Message) string {
	return store.DerivedID(threadKind, partitionOf(thread), thread.Channel, thread.TS)
}

// bind gives a thread to a run unless it has one, and returns the one it has.
func (h *Host) bind(ctx context.Context, thread request.Message, runID string) (string, error) {
	err := h.store.Commit(ctx, store.Commit{ID: bindingID(thread), Head: binding{Run: runID}, Witness: store.Soon, ArchiveAt: h.store.Now().Add(store.ArchiveAfter)})
	if errors.Is(err, store.ErrConflict) {
		runID, _, err = h.boundTo(ctx, thread)
	}
	return runID, err
}

func (h *Host) boundTo(ctx context.Context, thread request.Message) (runID string, stored store.Record, err error) {
	var bound binding
	stored, err = h.store.Load(ctx, bindingID(thread))
	err = cmp.Or(err, stored.Decode(&bound))
	return bound.Run, stored, err
}
