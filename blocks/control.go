package blocks

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
)

// Verb is what a control asks for.
type Verb string

// The verbs of buttons that act at once.
const (
	Approve         Verb = "approve"
	ApproveAndGrant Verb = "grant"       // approve, and allow the like for a while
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
	OpenReview  Verb = "review"
	OpenEdit    Verb = "edit"
	OpenReject  Verb = "reject"
	OpenRespond Verb = "respond"
	TurnPage    Verb = "page"    // within an open Review modal
	OpenReading Verb = "reading" // a Page of what the agent had read
	Refresh     Verb = "refresh" // list the Home tab anew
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
		OpenReview, OpenEdit, OpenReject, OpenRespond, TurnPage, Keep, Choose, OpenReading, Refresh,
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
