package blocks

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/figures"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Verb is what a control asks for.
type Verb string

// The verbs of buttons that act at once.
const (
	Approve         Verb = "approve"
	ApproveAndGrant Verb = "grant"       // approve, and allow similar calls for a while
	ApproveAll      Verb = "approve_all" // names Items
	SettleRan       Verb = "ran"
	SettleFailed    Verb = "failed"
	Retry           Verb = "retry"
	Revoke          Verb = "revoke" // names a GrantID
	Keep            Verb = "keep"   // let a reviewed call stand; Approve undoes it
	Choose          Verb = "choose" // answer with the choice whose index is Page
)

// The verbs of buttons that only show something.
const (
	OpenReview   Verb = "review"
	OpenEdit     Verb = "edit"
	OpenReject   Verb = "reject"
	OpenRespond  Verb = "respond"
	TurnPage     Verb = "page"     // within an open Review modal
	OpenReading  Verb = "reading"  // a Page of what the agent had read
	OpenEvidence Verb = "evidence" // a Page of the evidence
	Refresh      Verb = "refresh"  // list the Home tab anew
)

// The verbs of modals. A Review modal is SubmitReview for a pending request, and
// SubmitRetry for one whose outcome is unknown.
const (
	SubmitReview  Verb = "submit_review"
	SubmitRetry   Verb = "submit_retry"
	SubmitEdit    Verb = "submit_edit"
	SubmitReject  Verb = "submit_reject"
	SubmitRespond Verb = "submit_respond"
)

var (
	buttonVerbs = []Verb{
		Approve, ApproveAndGrant, ApproveAll, SettleRan, SettleFailed, Retry, Revoke,
		OpenReview, OpenEdit, OpenReject, OpenRespond, TurnPage, Keep, Choose, OpenReading, OpenEvidence, Refresh,
	}
	modalVerbs = []Verb{SubmitReview, SubmitRetry, SubmitEdit, SubmitReject, SubmitRespond}
)

// Control is what a button or a modal names. It says what a person was shown,
// never what they may do.
type Control struct {
	Verb      Verb
	RequestID string
	Revision  int
	// Attempts is the request's count of executions when the control was drawn.
	Attempts int
	// Page is the page of a modal to show, or the choice that was made, from 0.
	Page    int
	Items   []Item
	GrantID string
}

// Item is one request that Approve all covers, or that a Home tab lists.
type Item struct {
	RequestID string `json:"id"`
	Revision  int    `json:"revision"`
}

// ErrNotControl means that a button or a modal was not drawn by this package, or
// was drawn by a later release.
var ErrNotControl = errors.New("not a control of this release of Gatepost")

// Posted cards outlive releases, so format 1 must be read for ever:
//
//	action_id, callback_id    gp1.VERB, or gp1.VERB.2 where a block has the verb twice
//	  for choose              gp1.choose.nPAGE
//	value, private_metadata   ID/REVISION/ATTEMPTS/PAGE
//	  for approve_all         ID/REVISION,ID/REVISION,…
//	  for revoke              GRANT
//	  for refresh             refresh
//
// Ids are escaped as segments of a URL's path.
const (
	formatPrefix = "gp1."
	secondSuffix = ".2"
	choiceInfix  = ".n"
	maxValue     = 2000
)

func (c Control) name() string {
	if c.Verb == Choose {
		return formatPrefix + string(c.Verb) + choiceInfix + strconv.Itoa(c.Page)
	}
	return formatPrefix + string(c.Verb)
}

func (c Control) value() string {
	switch c.Verb {
	case Refresh:
		return string(Refresh)
	case Revoke:
		return url.PathEscape(c.GrantID)
	case ApproveAll:
		return strings.Join(lists.Map(c.Items, func(item Item) string { return joinTarget(item.RequestID, item.Revision) }), ",")
	default:
		return joinTarget(c.RequestID, c.Revision, c.Attempts, c.Page)
	}
}

func joinTarget(id string, numbers ...int) string {
	target := url.PathEscape(id)
	for _, n := range numbers {
		target += "/" + strconv.Itoa(n)
	}
	return target
}

// ParseButton reads a clicked button. Its only error is ErrNotControl.
func ParseButton(actionID, value string) (Control, error) {
	return parseControl(strings.TrimSuffix(actionID, secondSuffix), value, buttonVerbs)
}

// ParseModal reads a submitted modal. Its only error is ErrNotControl.
func ParseModal(callbackID, privateMetadata string) (Control, error) {
	return parseControl(callbackID, privateMetadata, modalVerbs)
}

func parseControl(name, value string, verbs []Verb) (Control, error) {
	verb, ours := strings.CutPrefix(name, formatPrefix)
	verb, _, _ = strings.Cut(verb, choiceInfix)
	c := Control{Verb: Verb(verb)}
	if !ours || !slices.Contains(verbs, c.Verb) || len(value) > maxValue {
		return Control{}, ErrNotControl
	}
	var ok bool
	switch c.Verb {
	case Refresh:
		ok = true
	case Revoke:
		c.GrantID, ok = splitTarget(value)
	case ApproveAll:
		c.Items, ok = parseItems(value)
	default:
		c.RequestID, ok = splitTarget(value, &c.Revision, &c.Attempts, &c.Page)
		ok = ok && c.Revision > 0
	}
	// Writing it again refuses every other spelling, such as "+1" or "01".
	if !ok || c.name() != name || c.value() != value {
		return Control{}, ErrNotControl
	}
	return c, nil
}

func parseItems(value string) ([]Item, bool) {
	var items []Item
	for target := range strings.SplitSeq(value, ",") {
		var revision int
		id, ok := splitTarget(target, &revision)
		if !ok || revision == 0 || slices.ContainsFunc(items, func(item Item) bool { return item.RequestID == id }) {
			return nil, false
		}
		items = append(items, Item{id, revision})
	}
	return items, len(items) <= batchSize
}

func splitTarget(target string, numbers ...*int) (id string, ok bool) {
	parts := strings.Split(target, "/")
	if len(parts) != 1+len(numbers) {
		return "", false
	}
	for i, number := range numbers {
		n, err := strconv.ParseUint(parts[1+i], 10, 31)
		if err != nil {
			return "", false
		}
		*number = int(n)
	}
	id, err := url.PathUnescape(parts[0])
	return id, err == nil && id != ""
}

// maxConfirm is Slack's limit on the text of a confirmation dialog.
const maxConfirm = 300

func controlOf(r *request.Request, verb Verb) Control {
	return Control{Verb: verb, RequestID: r.ID, Revision: r.Revision, Attempts: r.Attempts}
}

func (c Control) button(label string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement(c.name(), c.value(), kit.Label(label))
}

// idleButton holds a button's place. It has no value, so a click on it does nothing.
func idleButton() *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement("idle", "", kit.Label("—"))
}

// actions puts buttons in a row, or returns nothing if there are none.
func actions(buttons ...*slack.ButtonBlockElement) []slack.Block {
	if len(buttons) == 0 {
		return nil
	}
	elements := make([]slack.BlockElement, len(buttons))
	taken := map[string]bool{}
	for i, button := range buttons {
		if taken[button.ActionID] {
			button.ActionID += secondSuffix
		}
		taken[button.ActionID], elements[i] = true, button
	}
	return []slack.Block{slack.NewActionBlock("", elements...)}
}

// buttons are the controls of a request in its present state. Every one that
// approves is made here, and only if whole says that everything is shown. The
// extras, a grant and "What it read", are left out where space is short.
func buttons(r *request.Request, whole, extras bool) []*slack.ButtonBlockElement {
	row := decidingButtons(r, whole, extras)
	if extras && r.Open() && len(r.Origin.Read) > 0 {
		row = append(row, controlOf(r, OpenReading).button(readLabel))
	}
	return row
}

func decidingButtons(r *request.Request, whole, withGrant bool) []*slack.ButtonBlockElement {
	k := kindOf(r)
	var row []*slack.ButtonBlockElement
	add := func(verb Verb, label string, style slack.Style) {
		row = append(row, controlOf(r, verb).button(label).WithStyle(style))
	}
	approving := func(verb Verb, label string, style slack.Style) {
		switch {
		case !whole:
			add(OpenReview, "Review", slack.StyleDefault)
		case r.Gate.RequireReason:
			add(OpenReview, label, style)
		case r.Gate.Risk == policy.HighStakes:
			row = append(row, controlOf(r, verb).button(label).WithStyle(style).WithConfirm(confirmation(r, label)))
		default:
			add(verb, label, style)
		}
	}

	if r.Status == request.Unknown {
		add(SettleRan, "It ran", slack.StyleDefault)
		add(SettleFailed, "It failed", slack.StyleDefault)
		if !r.Erased() {
			approving(Retry, "Run it again", slack.StyleDanger)
		}
	}
	if r.Status != request.Pending {
		return row
	}

	if r.Undoes != nil {
		keep := Keep
		if r.Gate.RequireReason {
			keep = OpenReject
		}
		add(keep, k.reject, slack.StylePrimary)
		approving(Approve, k.approve, slack.StyleDanger)
		return row
	}

	if k.wantsAnswer {
		add(OpenRespond, k.respond, slack.StylePrimary)
	}
	if !whole && approvable(r) {
		add(OpenReview, "Review", slack.StylePrimary)
	} else if !whole || approvable(r) {
		approving(Approve, "Approve", slack.StylePrimary)
	}
	if r.Gate.Offers(policy.Edit) && !k.wantsAnswer {
		add(OpenEdit, "Edit", slack.StyleDefault)
	}
	if r.Gate.Offers(policy.Reject) {
		add(OpenReject, k.reject, slack.StyleDanger)
	}
	if r.Gate.Offers(policy.Respond) && !k.wantsAnswer {
		add(OpenRespond, "Respond", slack.StyleDefault)
	}
	if whole && withGrant && grantable(r) {
		approving(ApproveAndGrant, grantLabel(r), slack.StyleDefault)
	}
	return row
}

func approvable(r *request.Request) bool {
	return r.Status == request.Pending && r.Gate.Offers(policy.Approve) && !kindOf(r).wantsAnswer
}

func grantable(r *request.Request) bool { return approvable(r) && r.Gate.Grantable() }

func grantLabel(r *request.Request) string {
	return "Allow similar for " + durationText(r.Gate.GrantFor)
}

func confirmation(r *request.Request, label string) *slack.ConfirmationBlockObject {
	text := "You are letting " + shortName(r.Agent) + " run " + shortName(r.Tool) + " with the arguments shown."
	dialog := slack.NewConfirmationBlockObject(kit.Label("High stakes"), kit.Plain(text, maxConfirm), kit.Label(label), kit.Label("Go back"))
	return dialog.WithStyle(slack.StyleDanger)
}

// durationText writes a duration in the largest unit that measures it exactly.
func durationText(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return figures.Count(int(d/day), "day")
	case d%time.Hour == 0:
		return figures.Count(int(d/time.Hour), "hour")
	case d%time.Minute == 0:
		return figures.Count(int(d/time.Minute), "minute")
	default:
		return figures.Count(int((d+time.Second-1)/time.Second), "second")
	}
}
