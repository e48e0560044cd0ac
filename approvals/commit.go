package approvals

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/jobs"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// errUnchanged means that a transition had nothing to commit.
var errUnchanged = errors.New("nothing changed")

// commit stores a transition, if the config that judged it is in force. read is the
// record with which it began. A new request has none, and may take a unique name.
func (s *Service) commit(ctx context.Context, settings Settings, t *request.Transition, read store.Record, name string) error {
	r := t.After()
	claimed := slices.ContainsFunc(t.Events, func(event request.Event) bool { return event.Type == "claimed" })
	startsServerCall := claimed && (r.Hosted || r.Gateway) && r.Server != "" && r.Undoes == nil
	switch {
	case t.Err() != nil:
		return t.Err()
	case settings.Outdated:
		return ErrNoConfig
	case startsServerCall && settings.HasServer != nil && !settings.HasServer(r.Agent, r.Server):
		return request.Refuse(request.Forbidden, "This agent may no longer use the server %q, so the call did not run.", r.Server)
	}
	commit := store.Commit{ID: r.ID, Version: read.Version, Before: t.Deadline, Config: settings.ConfigID, TakeName: name}
	rows, err := addRows(&commit, t, settings.HasWebhook != nil && r.Undoes == nil && settings.HasWebhook(r.Agent))
	if err != nil {
		return err
	}
	head := store.Encoded(mustJSON(r))
	if commit.Head = head; len(rows)+len(t.Redraw) == 0 && bytes.Equal(head, headBefore(t, read)) {
		return errUnchanged
	}
	addEffects(&commit, t, claimed)
	commit.Witness, commit.ArchiveAt = witnessOf(t, claimed), archiveAt(r, t.Now())
	commit.Harmless = r.Gate.Risk == policy.ReadOnly && r.Status != request.Pending
	commit.EvenIfFull = !claimed && ends(t)
	if t.Reserves() {
		if err := s.reserve(ctx, settings.Policy, t, &commit); err != nil {
			return err
		}
	}
	if err = s.store.Commit(ctx, commit); err == nil && givesBack(t) {
		s.giveBack(ctx, r.ID)
	}
	if errors.Is(err, store.ErrOtherConfig) {
		return cmp.Or(settings.Refresh(ctx), error(errConfigChanged))
	}
	if err == nil && settings.Observe != nil {
		for _, row := range rows {
			settings.Observe(ctx, r, row)
		}
	}
	return err
}

// ends reports whether a transition finishes a request that was under way. Only then can it leave a full Redis.
func ends(t *request.Transition) bool {
	was, r := t.Before(), t.After()
	return was.Status != "" && (r.Status.Final() && !was.Status.Final() || finished(r) && !finished(was))
}

func headBefore(t *request.Transition, read store.Record) []byte {
	if read.Decoded != nil {
		return read.Head()
	}
	return mustJSON(t.Before()) // another release may have spelled it otherwise
}

// mustJSON encodes a plain struct, which cannot fail.
func mustJSON(v any) []byte {
	data, err := jsonarg.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// addRows adds a transition's events to the audit record, and stores the data that they bring.
func addRows(commit *store.Commit, t *request.Transition, hasWebhook bool) ([]audit.Row, error) {
	r := t.After()
	commit.Parts = map[string][]byte{}
	rows := make([]audit.Row, len(t.Events))
	for i, event := range t.Events {
		row := rowOf(event)
		row.Subject, row.Seq, row.At = r.ID, r.Ledger.Rows+i+1, t.Now()
		if part := row.Attachment(); part != "" {
			commit.Parts[part] = event.Data
			switch row.Type {
			case "finished":
				r.Ledger.Output = part
			case request.EventPreviewed:
				r.Ledger.Previews = part
			case request.EventEvidenceChanged:
				r.Ledger.Differences = part
			}
		}
		// A question is sent only while the request is pending, so that it never takes the place of a decision.
		asks := row.Type == "commented" && r.Status == request.Pending && r.Questions() > t.Before().Questions()
		if hasWebhook && (row.Type == "decided" || row.Type == "settled" || asks) {
			r.Callback = request.Callback{Seq: row.Seq, Type: row.Type, At: row.At}
		}
		rows[i] = row
	}
	return rows, chainOf(r).Append(commit, t.Now(), rows...)
}

func rowOf(e request.Event) audit.Row {
	row := audit.Row{
		Type: e.Type, Actor: actorOf(e.Actor), Rule: e.Rule, PolicyHash: e.PolicyHash, Status: string(e.Status), Revision: e.Revision,
		Decision: e.Decision, Message: e.Message, Approvers: e.Approvers, RequesterUnknown: e.RequesterUnknown,
		Grant: e.Grant, Claimant: e.Claimant, Model: e.Model, InstructionsHash: e.InstructionsHash, Linked: e.Linked,
		By: lists.Map(e.By, actorOf), Changes: lists.Map(e.Changes, func(c request.Change) audit.Change { return audit.Change(c) }),
	}
	if e.Data != nil {
		row.Digest = audit.Hash(e.Data)
	}
	return row
}

func actorOf(p request.Person) audit.Actor {
	return audit.Actor{ID: p.ID, Name: p.Name, Email: p.Email, For: p.For.ID, ForName: p.For.Name, ForEmail: p.For.Email}
}

func chainOf(r *request.Request) *audit.Chain { return (*audit.Chain)(&r.Ledger.Chain) }

// addEffects derives all that a change means outside the request's record from the
// difference that it made, so that no command can forget a guard, an index or a job.
func addEffects(commit *store.Commit, t *request.Transition, claimed bool) {
	was, r := t.Before(), t.After()
	if usesGrant := was.Status == "" || claimed && r.Attempts == 1; usesGrant && r.Decision != nil && r.Decision.Grant != "" {
		commit.Unless = append(commit.Unless, revokedGuard(r.Decision.Grant))
	}
	if claimed {
		commit.Unless = append(commit.Unless, freezeGuard(""), freezeGuard(r.Agent))
	}
	if r.Ledger.Rejoin == "" {
		commit.FreeName = was.Ledger.Rejoin
	}
	// Only the end of Pending, and a question, are waited for.
	commit.Quiet = was.Status != request.Pending || r.Status == request.Pending && r.Questions() == was.Questions()
	// Cache a request that will change again, or be read to update its card.
	if commit.Cache = !r.Status.Final() || r.Ledger.Rejoin != "" || len(r.Cards) > 0; commit.Cache {
		commit.Decoded = r.Clone()
	}
	commit.Index = indexesOf(r)
	for name, old := range indexesOf(was) {
		if score, stays := commit.Index[name]; !stays {
			commit.Unindex = append(commit.Unindex, name)
		} else if score.Equal(old) {
			delete(commit.Index, name)
		}
	}
	commit.Jobs = append(commit.Jobs, jobsAfter(t)...)
}

// jobsAfter lists the work that a transition leaves to be done.
func jobsAfter(t *request.Transition) (due []store.Job) {
	was, r := t.Before(), t.After()
	add := func(kind, subject string, at time.Time) { // the zero time is now
		if job := (store.Job{Kind: kind, Subject: subject, Due: at}); !slices.Contains(due, job) {
			due = append(due, job)
		}
	}
	if timer := r.NextTimer(); !timer.Equal(was.NextTimer()) {
		due = append(due, store.Job{Kind: jobs.Timer, Subject: r.ID, Due: timer, Cancel: timer.IsZero()})
	}
	card := cardSubject(r.ID, r.SharedCardIDs)
	if r.NeedsCard() && (!was.NeedsCard() || card != cardSubject(r.ID, was.SharedCardIDs) || r.Gate.Channel != was.Gate.Channel) || r.MayLackCopies(was) {
		add(jobs.Post, card, time.Time{})
	}
	redraw := t.Redraw
	if len(r.Cards) > 0 && (!r.LooksLike(was) || movedCards(r) != movedCards(was)) {
		redraw = slices.Concat(redraw, r.Cards)
	}
	for _, card := range redraw {
		add(jobs.Update, cardSubject(r.ID, card.SharedCardIDs), t.Now().Add(jobs.UpdateDelay))
	}
	if len(r.Notices) > 0 && (r.Ledger.Notices != was.Ledger.Notices || len(r.Cards) != len(was.Cards)) {
		add(jobs.Notify, r.ID, time.Time{})
	}
	if r.AwaitsPreviews() && r.Revision != was.Revision {
		add(jobs.Preview, r.ID, time.Time{})
	}
	if r.HasThreadWork() {
		add(jobs.Thread, r.ID, time.Time{})
	}
	if r.Callback.Seq != was.Callback.Seq {
		add(jobs.Webhook, r.ID, time.Time{})
	}
	if r.Status == was.Status {
		return due
	}
	if was.Decision == nil && r.ChangesGrants() {
		add(jobs.Grant, r.ID, time.Time{})
	}
	if at := r.UndoDue(); !at.IsZero() {
		add(jobs.Undo, r.ID, at)
	}
	if r.BatchID != "" && r.Status != request.Pending && (was.Status == request.Pending || was.Status == "") {
		add(jobs.Batch, r.BatchID, time.Time{})
	}
	// The host makes and claims its own requests, so it need not be told of those steps.
	if r.Hosted && was.Status != "" && r.Status != request.Running {
		add(jobs.Run, r.RunID, time.Time{})
	}
	return due
}

func movedCards(r *request.Request) (n int) {
	for _, card := range r.Cards {
		if card.Moved {
			n++
		}
	}
	return n
}
