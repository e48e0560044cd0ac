// Package erase finds every record whose contents hold a text, masked or not, and destroys those contents.
package erase

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/agent"
	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/progress"
	"github.com/gatepost-bot/gatepost/internal/base/search"
	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Erasure is one search for a text.
type Erasure struct {
	Store *store.Store
	Gate  *approvals.Service
	Host  *agent.Host
	Text  search.Text
	// Found is told of each record that holds the text, before anything is done to it.
	Found func(Match) error
	// Meter, which may be nil, counts the records that were read.
	Meter *progress.Meter
}

// Match is a record that holds the text.
type Match struct {
	approvals.Holder
	// In names the contents that hold it.
	In []string
	// InsideWords is set if the text is only ever part of a longer word or number, and so may be somebody else's.
	InsideWords bool
}

// Result is what a search came to.
type Result struct {
	Matches, InsideWords int
	// Running are the matches that could not be erased yet, since a call is running.
	Running []string
	// Named counts the records whose audit rows have the text in a name, where it stays.
	Named      int
	Unreadable []error
}

// List changes nothing.
func (e Erasure) List(ctx context.Context) (Result, error) {
	p := pass{Erasure: e}
	err := p.run(ctx, time.Time{})
	return p.Result, err
}

// lateness is how long after its creation a record may first appear in an index.
const lateness = 10 * time.Second

// Erase erases what List would find. It is safe to interrupt and to repeat.
func (e Erasure) Erase(ctx context.Context) (Result, error) {
	if err := e.Store.CheckErasable(ctx); err != nil {
		return Result{}, err
	}
	began, all := e.Store.Now(), pass{Erasure: e, erasing: true, done: map[string]bool{}}
	if err := all.run(ctx, time.Time{}); err != nil {
		return all.Result, err
	}
	// A run or a review may copy the text into a new request just before it is erased itself.
	late := all
	err := late.run(ctx, began.Add(-lateness))
	late.Named, late.Unreadable = all.Named, all.Unreadable
	if err == nil {
		err = e.Store.Scrub(ctx)
	}
	return late.Result, err
}

type pass struct {
	Erasure
	Result
	erasing bool
	// done has the matches that have been dealt with.
	done map[string]bool
}

// run reads the runs first, so that they have stopped asking by the time that their requests are read.
func (p *pass) run(ctx context.Context, since time.Time) error {
	for _, holders := range []iter.Seq2[approvals.Holder, error]{p.Host.Holders(ctx, since), p.Gate.Holders(ctx, since)} {
		for holder, err := range holders {
			if p.Meter.Add(1); err == nil && !p.done[holder.ID] {
				err = p.visit(ctx, holder)
			}
			switch {
			case errors.Is(err, store.ErrUnreadable):
				p.Unreadable = append(p.Unreadable, err)
			case request.CodeOf(err) == request.WrongStatus:
				p.Running = append(p.Running, holder.ID)
			case err != nil && !errors.Is(err, store.ErrNotFound):
				return err
			}
		}
	}
	return nil
}

func (p *pass) visit(ctx context.Context, holder approvals.Holder) error {
	if p.Text.In(holder.About) || slices.ContainsFunc(holder.Rows, p.names) {
		p.Named++
	}
	match := Match{Holder: holder, In: holder.Places(p.Text)}
	if len(match.In) == 0 {
		return nil
	}
	if match.InsideWords = len(holder.Places(p.Text.AsWords())) == 0; match.InsideWords {
		p.InsideWords++
	}
	p.Matches++
	if err := p.Found(match); err != nil || !p.erasing {
		return err
	}
	p.done[holder.ID] = true
	return holder.Erase(ctx, p.Text)
}

// names reports whether a row has the text in a part that its hash covers.
func (p *pass) names(row audit.Row) bool {
	return p.Text.In(row.Approvers...) || p.Text.In(row.Claimant) ||
		slices.ContainsFunc(append(row.By, row.Actor), func(a audit.Actor) bool { return p.Text.In(a.ID, a.Name, a.Email, a.For, a.ForName, a.ForEmail) })
}
