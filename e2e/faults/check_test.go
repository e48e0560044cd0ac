//go:build linux

package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// violation is a way in which a guarantee can break.
type violation string

const (
	lost            violation = "lost"
	stuck           violation = "never finished"
	ranTwice        violation = "run twice"
	ranUnapproved   violation = "run without approval"
	ranOtherArgs    violation = "run with other arguments"
	ranFrozen       violation = "claimed while frozen"
	overspent       violation = "budget overspent"
	undone          violation = "decision undone"
	wrongResult     violation = "result contradicts the ledger"
	notLinearizable violation = "not linearizable"
	wrongRecord     violation = "wrong audit record"
	wrongCard       violation = "wrong card"
	crashed         violation = "panic or data race"
)

var violations = []violation{
	lost, stuck, ranTwice, ranUnapproved, ranOtherArgs, ranFrozen, overspent, undone, wrongResult, notLinearizable, wrongRecord, wrongCard, crashed,
}

// check judges a round that is quiet again.
func (r *round) check(began time.Time) {
	checking, answering := errgroup.WithContext(r.life)
	var finals sync.Map // id → view, for the calls that no loss has touched
	checking.SetLimit(8)
	for _, value := range r.calls.Range {
		if c := value.(*call); c.id() != "" && answering.Err() == nil {
			checking.Go(func() error {
				ctx, cancel := context.WithTimeout(r.life, r.patience)
				defer cancel()
				if final := r.checkRequest(ctx, c, began); r.untouched(c) {
					finals.Store(c.id(), final)
				}
				return ctx.Err() // a service that no longer answers would take this long for each
			})
		}
	}
	if checking.Wait() != nil {
		r.found(stuck, nil, "the service stopped answering, so not every request was checked")
		return
	}

	ctx, cancel := context.WithTimeout(r.life, r.patience)
	defer cancel()
	for _, final := range finals.Range {
		if final := final.(view); final.Status != "" {
			r.checkCards(ctx, r.callFor(final.Args.Order), final)
		}
	}
	for _, id := range r.cards.requests() {
		if _, known := finals.Load(id); !known && r.loses == neither {
			r.found(wrongCard, nil, "a card shows %s, which no agent was given", id)
		}
	}
	for _, replica := range r.replicas {
		if log := replica.output(); testenv.Crashed(log) {
			r.found(crashed, nil, "in %s:\n%.8000s", replica.name, log[max(strings.Index(log, "panic"), 0):])
		}
	}
	if err := execute(r.command("audit", "verify")); err != nil {
		r.found(wrongRecord, nil, "%v", err)
		export, _ := r.command("audit", "export").Output()
		must(r.t, os.WriteFile(filepath.Join(r.t.ArtifactDir(), "audit.jsonl"), export, 0o600))
	}
}

// untouched reports whether no store can have lost any of a call, so that every check applies to it.
func (r *round) untouched(c *call) bool {
	return r.loses == neither || r.loses == databaseLoses && c.made.After(r.lastRestore)
}

func (r *round) checkRequest(ctx context.Context, c *call, began time.Time) view {
	final := r.look(ctx, c, "")
	r.count("requests", 1)
	r.count("needed a person", min(c.rule.quorum, 1))
	r.count("side effects", len(c.effects))
	switch {
	case final.Status == "" && r.loses == databaseLoses && !r.untouched(c):
		r.count("lost with the archive", 1)
	case final.Status == "":
		r.found(lost, c, "the service no longer gives it")
		return final
	case slices.Contains([]string{succeeded, failed, rejected, expired}, final.Status):
		r.count("ended "+final.Status, 1)
	default:
		r.found(stuck, c, "it is still %s", final.Status)
	}
	if final.Revision > 1 {
		r.count("edited", 1)
	}
	operations := r.history.of(c)
	r.count("operations checked", len(operations))
	for _, f := range r.freezes {
		if f.brokenBy(c, operations) {
			r.found(ranFrozen, c, "%q was frozen from %s to %s", f.agent, f.bound.Format(clock), f.lifting.Format(clock))
		}
		before := len(operations)
		operations = slices.DeleteFunc(operations, func(op operation) bool { return f.explains(c, op) })
		r.count("claims that a freeze refused", before-len(operations))
	}
	judge := c.judgeLedger
	if !r.untouched(c) {
		judge = func(final view) []violation { return c.judgeAfterLoss(r.loses, final, operations) }
	}
	for _, v := range judge(final) {
		r.found(v, c, "it is %s, by %v; the ledger has %v, and people agreed to %v", final.Status, final.Decision.By, c.effects, c.consents)
	}
	if r.untouched(c) {
		if !c.linearizable(operations) || len(c.ids) > 1 {
			r.found(notLinearizable, c, "under the rule %v", c.rule)
		}
		r.checkRows(ctx, c, began)
	}
	return final
}

// judgeAfterLoss holds a call to what is promised even if one store loses writes.
func (c *call) judgeAfterLoss(loses loser, final view, operations []operation) []violation {
	if loses == databaseLoses { // its request may be gone, or an older copy, so only the ledger counts
		final = view{}
		if len(c.effects) > 0 {
			final.Decision.Args = &c.effects[0].args
		}
		return c.judgeLedger(final)
	}
	found := c.judgeLedger(final)
	if c.rule == lookup { // nobody witnesses a read
		found = slices.DeleteFunc(found, func(v violation) bool { return v == ranTwice || v == wrongResult })
	}
	if slices.ContainsFunc(operations, func(op operation) bool { return op.undoneIn(final) }) {
		found = append(found, undone)
	}
	return found
}

// undoneIn reports whether an operation acknowledged a person's decision that the final request lacks.
func (op operation) undoneIn(final view) bool {
	same, by := op.subject == final.ID, op.seen.Decision.By
	switch {
	case op.outcome != accepted:
		return false
	case op.verb == rejecting:
		return !same || final.Status != rejected || !slices.Equal(final.Decision.By, []string{op.who})
	case op.verb == editing:
		return !same || final.Revision <= op.revision
	case op.seen.Result.SettledBy != "" && (!same || final.Result != op.seen.Result || final.Status != op.seen.Status):
		return true
	case len(by) > 0 && by[0] != "policy":
		return !same || !reflect.DeepEqual(final.Decision, op.seen.Decision) || (final.Status == rejected) != (op.seen.Status == rejected)
	default:
		return false
	}
}

// judgeLedger compares what ran with what people agreed to. It takes Gatepost's word only for the result.
func (c *call) judgeLedger(final view) (found []violation) {
	if len(c.effects) > 1 {
		found = append(found, ranTwice)
	}
	for _, e := range c.effects {
		anything, this := map[string]bool{}, map[string]bool{}
		for _, yes := range c.consents {
			if slices.Contains(c.desk.approvers(), yes.person) && yes.at.Before(e.at) {
				if anything[yes.person] = true; yes.amount == e.args.Amount {
					this[yes.person] = true
				}
			}
		}
		switch {
		case len(anything) < c.rule.quorum || final.Status == rejected || final.Status == expired:
			found = append(found, ranUnapproved)
		case len(this) < c.rule.quorum || e.args != *cmp.Or(final.Decision.Args, &c.args) || e.args.Account != c.args.Account:
			found = append(found, ranOtherArgs)
		}
	}
	// A person may settle a call as failed that a paused worker then runs.
	if ran := len(c.effects) > 0; final.Status == succeeded && !ran || final.Status == failed && ran && final.Result.SettledBy == "" {
		found = append(found, wrongResult)
	}
	return found
}

// checkRows reads a request's audit record. A row's time would give a skewed clock away.
func (r *round) checkRows(ctx context.Context, c *call, began time.Time) {
	var record struct {
		Events []struct {
			Type string
			At   time.Time
		}
	}
	x := r.insist(ctx, c.exchange(http.MethodGet, "/v1/requests/"+c.id()+"/events"))
	_ = json.Unmarshal(x.reply, &record)
	rows, timely := map[string]int{}, true
	for _, row := range record.Events {
		rows[row.Type]++
		timely = timely && row.At.After(began.Add(-time.Minute)) && time.Until(row.At) < time.Minute
	}
	if rows["requested"] != 1 || rows["decided"] != 1 || rows["claimed"] > 1 || rows["claimed"] < len(c.effects) || !timely {
		r.found(wrongRecord, c, "%d %s", x.status, x.reply)
	}
	r.count("refused clicks", rows["refused"])
	r.count("outcome unknown for a time", rows["unknown"])
}

// checkCards waits until each card of a request shows how it ended. Gatepost
// cannot know of a card whose posting was never confirmed, so that one gets a click.
func (r *round) checkCards(ctx context.Context, c *call, final view) {
	cards := r.cards.of(c.id())
	if len(cards) == 0 && c.rule.quorum > 0 && final.Status != expired {
		r.found(wrongCard, c, "it had no card")
	}
	for i, on := range cards {
		var now slacksim.Message
		isTrue := func() bool {
			now = r.cards.of(c.id())[i].latest
			says := read(now)[c.args.Order]
			return says.status == final.Status && len(now.Buttons()) == 0 && (final.Decision.Args == nil || says.amount == final.Decision.Args.Amount)
		}
		r.count("cards checked", 1)
		if on.latest.Edits == 0 && !strings.HasSuffix(final.Permalink, strings.ReplaceAll(on.first.TS, ".", "")) && !isTrue() {
			r.count("twin cards that needed a click", 1)
			r.clickTwin(ctx, c, on.first)
		}
		if !until(ctx, isTrue) {
			r.found(wrongCard, c, "it is %s, and card %d of %d says after %d updates:\n%s", final.Status, i+1, len(cards), now.Edits, now.Text())
		}
	}
}

func (r *round) clickTwin(ctx context.Context, c *call, twin slacksim.Message) {
	button, ok := buttonFor(c, twin, "Approve")
	if !ok {
		button, _ = buttonFor(c, twin, "It ran")
	}
	until(ctx, func() bool { return r.slack.Person(onCall).Press(twin, button) == nil })
}
