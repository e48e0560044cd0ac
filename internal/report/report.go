// Package report sums up how people decided over a period, so that a team can
// see where it asks too often. It writes that for a terminal and as a web page;
// its JSON form is the Report itself.
package report

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/report/history"
	"github.com/gatepost-bot/gatepost/internal/report/suggest"
)

// Report is the figures of a period. Every name in it is masked.
type Report struct {
	history.Coverage
	// BeyondRetention is set if the period starts so early that requests may have been purged unseen.
	BeyondRetention bool `json:"beyond_retention"`

	Total   Row     `json:"total"`
	Unasked Unasked `json:"unasked"`
	// The rows are in order of how often people were asked.
	Rules     []Row `json:"rules"`
	Tools     []Row `json:"tools"`
	Approvers []Row `json:"approvers"`

	Timeline    Timeline             `json:"timeline"`
	Waits       []Band               `json:"waits"`
	Suggestions []suggest.Suggestion `json:"suggestions"`
	// SuggestedBudgets and SuggestedPrograms are pasted into other parts of the file too.
	SuggestedBudgets  []suggest.Suggestion `json:"suggested_budgets,omitempty"`
	SuggestedPrograms []suggest.Suggestion `json:"suggested_programs,omitempty"`
	// Tokens has a row for each hosted agent that used any.
	Tokens []AgentTokens `json:"tokens,omitempty"`
	// Method says what counts as too quick.
	Method string `json:"method"`
}

// Unasked counts the requests that waited for nobody.
type Unasked struct {
	Allowed int `json:"allowed"`
	Denied  int `json:"denied"`
	Granted int `json:"granted"`
	// Reviews are offers to undo a call that was allowed. They are not calls themselves.
	Reviews int `json:"reviews"`
}

// Build reads a period that has a start. Its memory does not grow with the number of requests.
func Build(ctx context.Context, source history.Source, period history.Period, today *config.File) (*Report, error) {
	b, age := newBuilder(period, today), source.Store.Now().Sub(period.Since)
	coverage, err := source.Scan(ctx, period, b.add)
	if err != nil {
		return nil, err
	}
	r, err := b.finish(coverage)
	if err != nil {
		return nil, err
	}
	r.BeyondRetention = age > min(today.Retention.Allowed, today.Retention.Decided)
	r.Tokens, err = readTokens(ctx, source.Store, period)
	return r, err
}

type builder struct {
	total                   tally
	unasked                 Unasked
	rules, tools, approvers tallies
	timeline                Timeline
	waits                   []Band
	evidence                *suggest.Evidence
}

func newBuilder(period history.Period, today *config.File) *builder {
	return &builder{
		rules: tallies{}, tools: tallies{}, approvers: tallies{},
		timeline: newTimeline(period), evidence: suggest.NewEvidence(today),
		waits: []Band{{FromSeconds: 0}, {FromSeconds: 3}, {FromSeconds: 10}, {FromSeconds: 30},
			{FromSeconds: 2 * 60}, {FromSeconds: 10 * 60}, {FromSeconds: 30 * 60}, {FromSeconds: 2 * 3600}},
	}
}

func (b *builder) add(e history.Entry) {
	b.evidence.Add(e)
	switch e.Outcome {
	case history.Review:
		b.unasked.Reviews++
		return
	case history.Allowed:
		b.unasked.Allowed++
	case history.Denied:
		b.unasked.Denied++
	case history.Granted:
		b.unasked.Granted++
	default:
		b.timeline.add(e)
		b.approvers.addApprovers(e)
	}
	wait, decided := e.Wait()
	for _, t := range []*tally{&b.total, b.rules.forKey(rowKey{name: e.Rule}), b.tools.forKey(rowKey{e.Tool, e.Server})} {
		if t.count(e.Outcome, e.TooQuick()); decided {
			t.waits.add(wait)
		}
	}
	if decided {
		addToBands(b.waits, wait, e.TooQuick())
	}
}

func (b *builder) finish(coverage history.Coverage) (*Report, error) {
	budgets, err := b.evidence.Budgets()
	if err != nil {
		return nil, err
	}
	suggestions, err := b.evidence.Suggestions()
	if err != nil {
		return nil, err
	}
	b.approvers.joinEmails()
	return &Report{
		Coverage: coverage, Total: b.total.row(rowKey{name: "all"}), Unasked: b.unasked,
		Rules: b.rules.rows(), Tools: b.tools.rows(), Approvers: b.approvers.rows(),
		Timeline: b.timeline, Waits: b.waits, Suggestions: suggestions, Method: history.Method,
		SuggestedBudgets: budgets, SuggestedPrograms: b.evidence.Programs(),
	}, nil
}

// maxSteps is as many columns as a phone can show.
const maxSteps = 62

// Timeline counts the requests that were put to people by when they were made.
type Timeline struct {
	StepHours int    `json:"step_hours"`
	Steps     []Step `json:"steps"`
}

// Step is one hour, day or run of weeks.
type Step struct {
	Start time.Time `json:"start"`
	Counts
}

func newTimeline(period history.Period) Timeline {
	const week = 7 * history.Day
	length := period.Until.Sub(period.Since)
	step := (length/(maxSteps*week) + 1) * week
	switch {
	case length <= maxSteps*time.Hour:
		step = time.Hour
	case length <= maxSteps*history.Day:
		step = history.Day
	}
	timeline := Timeline{StepHours: int(step.Hours())}
	// Go's time starts on a Monday, so weeks do too.
	for start := period.Since.UTC().Truncate(min(step, week)); start.Before(period.Until); start = start.Add(step) {
		timeline.Steps = append(timeline.Steps, Step{Start: start})
	}
	return timeline
}

func (t Timeline) add(e history.Entry) {
	i := int(e.CreatedAt.Sub(t.Steps[0].Start).Hours()) / t.StepHours
	t.Steps[min(max(i, 0), len(t.Steps)-1)].add(e.Outcome, e.TooQuick())
}

// Band counts the decisions that took at least FromSeconds, and less than the next band's.
type Band struct {
	FromSeconds int `json:"from_seconds"`
	Decided     int `json:"decided"`
	TooQuick    int `json:"too_quick"`
}

func addToBands(bands []Band, wait time.Duration, tooQuick bool) {
	for i, band := range slices.Backward(bands) {
		if wait.Seconds() >= float64(band.FromSeconds) {
			if bands[i].Decided++; tooQuick {
				bands[i].TooQuick++
			}
			return
		}
	}
}

// Row is the figures of one rule, tool or approver.
type Row struct {
	Name string `json:"name"`
	// Server is a tool's, and ID an approver's.
	Server string `json:"server,omitempty"`
	ID     string `json:"id,omitempty"`
	// Calls includes those that waited for nobody.
	Calls int `json:"calls"`
	Counts
	Shares Shares `json:"shares"`
	// Time is nil if no person decided.
	Time *Time `json:"time_to_decision"`
}

// Counts divides the requests that were put to people by their outcome.
type Counts struct {
	Asked     int `json:"asked"`
	Approved  int `json:"approved"`
	Edited    int `json:"edited"`
	Rejected  int `json:"rejected"`
	Expired   int `json:"expired"`
	Responded int `json:"responded"`
	Cancelled int `json:"cancelled"`
	Pending   int `json:"pending"`
	// TooQuick is a part of Approved.
	TooQuick int `json:"too_quick"`
}

// Shares are fractions of Asked, but for TooQuick, which is one of Approved.
type Shares struct {
	Approved float64 `json:"approved"`
	Edited   float64 `json:"edited"`
	Rejected float64 `json:"rejected"`
	Expired  float64 `json:"expired"`
	TooQuick float64 `json:"too_quick"`
}

// Time is how long people took to decide.
type Time struct {
	Median float64 `json:"median_seconds"`
	P90    float64 `json:"p90_seconds"`
}

func (c *Counts) add(outcome history.Outcome, tooQuick bool) {
	if c.Asked++; tooQuick {
		c.TooQuick++
	}
	switch outcome {
	case history.Approved:
		c.Approved++
	case history.Edited:
		c.Edited++
	case history.Rejected:
		c.Rejected++
	case history.Expired:
		c.Expired++
	case history.Responded:
		c.Responded++
	case history.Cancelled:
		c.Cancelled++
	default:
		c.Pending++
	}
}

// Other counts the outcomes that have no column of their own.
func (c Counts) Other() int { return c.Responded + c.Cancelled + c.Pending }

func (c Counts) shares() Shares {
	return Shares{
		Approved: fraction(c.Approved, c.Asked), Edited: fraction(c.Edited, c.Asked), Rejected: fraction(c.Rejected, c.Asked),
		Expired: fraction(c.Expired, c.Asked), TooQuick: fraction(c.TooQuick, c.Approved),
	}
}

func fraction(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// Label is the row's name, with a tool's server.
func (r Row) Label() string {
	if r.Server != "" {
		return r.Name + " on " + r.Server
	}
	return r.Name
}

// Median is the usual time to decision, for people.
func (r Row) Median() string {
	if r.Time == nil {
		return "–"
	}
	return span(r.Time.Median)
}

// P90 is the time within which nine in ten were decided, for people.
func (r Row) P90() string {
	if r.Time == nil {
		return "–"
	}
	return span(r.Time.P90)
}

func span(seconds float64) string { return figures.Span(time.Duration(seconds * float64(time.Second))) }

// maxRows limits the rows of a table, since agents choose the names of their tools.
const maxRows = 5000

// rowKey names a row. The zero key names the row for all that are beyond maxRows.
type rowKey struct{ name, server string }

// tally gathers the figures of one row.
type tally struct {
	calls  int
	counts Counts
	waits  histogram
	// person and email are an approver's, whose key is an id.
	person, email string
}

func (t *tally) count(outcome history.Outcome, tooQuick bool) {
	if t.calls++; outcome.Asked() {
		t.counts.add(outcome, tooQuick)
	}
}

func (t *tally) row(k rowKey) Row {
	row := Row{Name: mask.Name(k.name), Server: mask.Name(k.server), Calls: t.calls, Counts: t.counts, Shares: t.counts.shares()}
	switch {
	case k == rowKey{}:
		row.Name = mask.Mark("others")
	case t.person != "":
		row.ID, row.Name = row.Name, mask.Name(t.person)
	}
	if t.waits.count > 0 {
		row.Time = &Time{Median: t.waits.percentile(50).Seconds(), P90: t.waits.percentile(90).Seconds()}
	}
	return row
}

// tallies gathers the rows of one table.
type tallies map[rowKey]*tally

func (l tallies) forKey(k rowKey) *tally {
	if l[k] == nil && len(l) >= maxRows {
		k = rowKey{}
	}
	if l[k] == nil {
		l[k] = new(tally)
	}
	return l[k]
}

func (l tallies) rows() []Row {
	rows := make([]Row, 0, len(l))
	for k, t := range l {
		rows = append(rows, t.row(k))
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(b.Asked-a.Asked, b.Calls-a.Calls, cmp.Compare(a.Label(), b.Label()), cmp.Compare(a.ID, b.ID))
	})
	return rows
}

// addApprovers counts each person's own part in a request, and an expiry for
// everyone who could have answered and did not.
func (l tallies) addApprovers(e history.Entry) {
	for _, act := range e.Acts {
		t := l.forKey(rowKey{name: act.By.ID})
		t.person, t.email = cmp.Or(act.By.Name, t.person, act.By.ID), cmp.Or(strings.ToLower(act.By.Email), t.email)
		t.count(act.Outcome, act.TooQuick)
		t.waits.add(act.After)
	}
	if e.Outcome != history.Expired {
		return
	}
	for _, member := range e.Approvers() {
		barred := !e.Gate.SelfApproval && slices.ContainsFunc(e.Askers(), func(asker string) bool { return strings.EqualFold(string(member), asker) })
		if barred || slices.ContainsFunc(e.Acts, func(act history.Act) bool { return actedAs(member, act) }) {
			continue
		}
		t := l.forKey(rowKey{name: string(member)})
		if t.count(history.Expired, false); t.person == "" {
			t.person = memberName(member)
		}
	}
}

func actedAs(member policy.Member, act history.Act) bool {
	return string(member) == act.By.ID || strings.EqualFold(string(member), act.By.Email)
}

func memberName(member policy.Member) string {
	if member.IsUserGroup() {
		return "user group " + string(member)
	}
	return string(member)
}

// joinEmails moves the expiries of an approver whom the config names by email to that person's row.
func (l tallies) joinEmails() {
	for _, t := range l {
		if byEmail := l[rowKey{name: t.email}]; t.email != "" && byEmail != nil {
			for range byEmail.counts.Expired {
				t.count(history.Expired, false)
			}
			delete(l, rowKey{name: t.email})
		}
	}
}

// growth is the ratio between neighbouring buckets. A year takes about 1,200.
const growth = 1.02

// histogram gives percentiles of any number of waits in bounded memory, to within 1%.
type histogram struct {
	buckets           map[int]int
	count             int
	shortest, longest time.Duration
}

func (h *histogram) add(wait time.Duration) {
	if h.count == 0 {
		h.buckets, h.shortest = map[int]int{}, wait
	}
	h.count++
	h.shortest, h.longest = min(h.shortest, wait), max(h.longest, wait)
	milliseconds := float64(max(wait.Milliseconds(), 1))
	h.buckets[int(math.Round(math.Log(milliseconds)/math.Log(growth)))]++
}

// percentile is the shortest wait that at least this share of the waits do not exceed.
func (h *histogram) percentile(percent int) time.Duration {
	seen := 0
	for _, bucket := range slices.Sorted(maps.Keys(h.buckets)) {
		if seen += h.buckets[bucket]; 100*seen >= percent*h.count {
			wait := time.Duration(math.Round(math.Pow(growth, float64(bucket)))) * time.Millisecond
			return min(max(wait, h.shortest), h.longest)
		}
	}
	return 0
}
