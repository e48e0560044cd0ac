package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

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
		c, before, shown := begin(r, h.store.Now()), mustJSON(r), r.view()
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
