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
	if said.From == "" && c.Acknowledged == len(c.Inbox) {
		c.Acknowledged++ // the thread has not seen it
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
	return h.step(ctx, r, func(c *change) {
		if c.AnswerUnseen {
			c.transcribe(provider.Said(tellAnswerUnseen))
		}
		for _, text := range news {
			c.transcribe(provider.Said(text))
		}
		for _, said := range inbox {
			c.transcribe(provider.Said(said.Text))
			c.noteReading("Message: " + said.Text)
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
