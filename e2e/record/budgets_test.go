package record

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/record/database"
	"github.com/gatepost-bot/gatepost/internal/record/database/connect"
	"github.com/gatepost-bot/gatepost/internal/record/store"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const budgeted = stack.Defaults + `
admins: [U0CY]
budgets:
  a day: {limit: 500, sum: args.amount, window: 1d}
  a customer: {limit: 1, by: args.customer, window: 30d}
  support: {limit: 100, sum: args.amount, window: 1d}
  a moment: {limit: 1, window: 1s}
rules:
  - {name: small, tools: [refund, credit], when: args.amount <= 500, risk: irreversible, action: allow, within: [a day]}
  - {name: coupons, tools: [coupon], risk: irreversible, action: allow, within: [a customer], lease: 1s}
  - {name: lapsing, tools: [voucher], action: allow, within: [a customer], valid_for: 1s}
  - {name: no more coupons, tools: [coupon], action: deny, message: Offer an apology instead.}
  - {name: by support, tools: [waive], within: [support]}
  - {name: by the director, tools: [waive], approvers: [U0CY]}
  - {name: searches, tools: [search], risk: read_only, within: [a moment]}
  - {name: lookups, tools: [look], risk: read_only, within: [a day]}
`

func startWithBudgets(t *testing.T, url string) *installation {
	i := prepare(t, url, budgeted)
	i.Use(i.AddReplica())
	return i
}

func sqliteURL(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "record.db") }

// atOnce sends 32 asks together, to each replica in turn, and counts the statuses of the different requests.
func (i *installation) atOnce(ask func(n int) (key, body string)) map[string]int {
	replies := make([]stack.Reply, 32)
	var calls sync.WaitGroup
	for n := range replies {
		calls.Go(func() {
			key, body := ask(n)
			replies[n] = i.Send(http.MethodPost, i.Replicas[n%len(i.Replicas)].URL+"/v1/requests", body, "Idempotency-Key", key)
		})
	}
	calls.Wait()
	counts, seen := map[string]int{}, map[string]bool{}
	for _, reply := range replies {
		if r := i.decode(reply); !seen[r.ID] {
			seen[r.ID] = true
			counts[r.Status]++
		}
	}
	return counts
}

// spend asks for an amount under a new key, with any further members of the body.
func (i *installation) spend(tool string, amount any, more ...string) stack.Request {
	i.T.Helper()
	key, body := rand.Text(), strings.Join(append(more, fmt.Sprintf(`"tool": %q, "args": {"amount": %v}`, tool, amount)), ", ")
	return i.decode(i.answer(func() stack.Reply {
		return i.Send(http.MethodPost, "/v1/requests", "{"+body+"}", "Idempotency-Key", key)
	}))
}

func (i *installation) left(budget string) string {
	_, rest, _ := strings.Cut(i.Send(http.MethodGet, "/metrics", "").Body, fmt.Sprintf("gatepost_budget_left{budget=%q} ", budget))
	left, _, _ := strings.Cut(rest, "\n")
	return left
}

func (i *installation) cancel(id string) {
	i.decode(i.Send(http.MethodPost, "/v1/requests/"+id+"/cancel", "{}"))
}

func TestABudgetIsNeverOverspent(t *testing.T) {
	t.Parallel()
	testenv.EachDatabase(t, func(t *testing.T, url string) {
		i := startWithBudgets(t, url)
		i.AddReplica()
		i.snapshot()

		expect(t, map[string]int{"running": 10, "pending": 22}, i.atOnce(func(n int) (string, string) {
			return fmt.Sprint("call", n), fmt.Sprintf(`{"tool": %q, "args": {"amount": 49.99}, "claimant": "c"}`, []string{"refund", "credit"}[n/2%2])
		}))
		expect(t, "0.1", i.left("a day"))
		over := i.spend("refund", 0.11)
		i.Contains(i.Card(over.ID).Text(), `"a day" has no room`, "499.9 of 500 used in the last day")
		i.Contains(i.Slash(i.Ana, "/gatepost budgets").Text(), "a day", "0.1 of 500 left. It counts args.amount over the last day.",
			"1 of 1 left for the args.customer that has used most. It counts calls over the last 30 days.")

		// Repeats that race for the last of the room are one request, and that gets it.
		expect(t, map[string]int{"approved": 1}, i.atOnce(func(int) (string, string) {
			return "same", `{"tool": "refund", "args": {"amount": 0.06}}`
		}))
		expect(t, map[string]int{"approved": 1}, i.atOnce(func(int) (string, string) {
			return "", `{"tool": "refund", "args": {"amount": 0.03}, "rejoin": true}`
		}))
		expect(t, "0.01", i.left("a day"))

		// Redis forgets all of that, and the budget does not.
		i.rollBack()
		expect(t, "pending", i.spend("refund", 1).Status)
	})
}

func TestAShareComesBackOnlyIfItsCallIsKnownNotToHaveRun(t *testing.T) {
	t.Parallel()
	url := sqliteURL(t)
	i := startWithBudgets(t, url)
	give := func(tool, customer string) stack.Request {
		return i.Ask(tool, fmt.Sprintf(`{"customer": %q}`, customer))
	}

	cancelled := give("coupon", "cancelled@example.com")
	denied := give("coupon", "Cancelled@example.com")
	i.Contains(denied.Decision.Message, `"a customer" has no room`, "1 of 1 call used", "Offer an apology instead.")
	i.cancel(cancelled.ID)
	expect(t, "approved", give("coupon", "cancelled@example.com").Status)

	lapsed, unknown := give("voucher", "lapsed"), give("coupon", "unknown")
	i.decode(i.Claim(unknown.ID, "first"))
	i.Await(lapsed.ID, "lapsed")
	i.Eventually("the lapsed share", func() bool { return give("coupon", "lapsed").Status == "approved" })
	i.Await(unknown.ID, "unknown")
	expect(t, "rejected", give("coupon", "unknown").Status)
	// A person may have it run again, under the rule that allowed it, though the budget is spent.
	i.Click(i.Ana, unknown.ID, "Run it again")
	i.Await(unknown.ID, "approved")
	i.decode(i.Claim(unknown.ID, "second"))

	// To erase a call does not give its share back.
	erased := give("coupon", "erased@example.com")
	i.finish(erased.ID)
	if stdout, stderr, status := i.Run("erase", "--find", "erased@example.com", "--yes"); status != 0 {
		t.Fatal(stdout, stderr)
	}

	// A replica died between a reservation and its commit. Another call ran, and then Redis lost everything.
	i.spend("look", 100, `"claimant": "c"`)
	db, err := connect.Open(t.Context(), url, false)
	i.Check(err)
	defer db.Close()
	account, err := db.Fullest(t.Context(), "a day")
	i.Check(err)
	share := database.Share{Budget: "a day", Account: account, Amount: big.NewRat(400, 1), Limit: big.NewRat(500, 1), Window: time.Hour}
	_, err = db.Reserve(t.Context(), store.NewID("req", 0), []database.Share{share}, time.Now(), time.Now())
	i.Check(err)
	i.flush()
	open, err := db.DueShares(t.Context(), time.Now().Add(time.Hour))
	i.Check(err)
	for _, share := range open {
		i.Check(db.Postpone(t.Context(), share, time.Now()))
	}
	i.Eventually("the sweep", func() bool {
		due, err := db.DueShares(t.Context(), time.Now())
		return err == nil && due == nil && i.left("a day") == "400"
	})
	expect(t, []string{"rejected", "rejected"}, []string{give("coupon", "unknown").Status, give("coupon", "erased@example.com").Status})

	for _, file := range []string{url, url + "-wal"} {
		stored, err := os.ReadFile(strings.TrimPrefix(file, "sqlite:"))
		i.Check(err)
		expect(t, false, strings.Contains(string(stored), "cancelled@example.com"))
	}
}

func TestBudgetsHoldAtTheClaimAndThroughEditsReloadsAndBatches(t *testing.T) {
	t.Parallel()
	i := startWithBudgets(t, sqliteURL(t))

	// A lower limit holds for what was approved before it.
	saved := i.spend("search", 0)
	i.Reload(strings.Replace(budgeted, "limit: 1, window: 1s", "limit: 0, window: 1s", 1))
	i.Contains(i.Claim(saved.ID, "c").Body, "cancelled", "has no room")

	// A rule that asks has its budget too, and an edit is judged by it.
	first, second := i.spend("waive", 60), i.spend("waive", 30)
	expect(t, []string{"by support", "by support", "by the director"}, []string{first.Rule, second.Rule, i.spend("waive", 11).Rule})
	i.Edit(i.Ana, second.ID, "amount", "41")
	i.Eventually("the edit", func() bool { return i.Get(second.ID).Rule == "by the director" })
	expect(t, "pending", i.Get(second.ID).Status)
	i.Edit(i.Ana, first.ID, "amount", "70")
	i.Await(first.ID, "approved")
	i.decode(i.Claim(first.ID, "c"))
	expect(t, "by the director", i.spend("waive", 31).Rule)

	// A batch spends in order, once, and its other calls share a card.
	var batch struct{ Requests []stack.Request }
	calls := `{"calls": [` + lists.Join([]int{200, 200, 200, 150, 50}, ",", func(n int) string {
		return fmt.Sprintf(`{"tool": "refund", "args": {"amount": %d}}`, n)
	}) + `]}`
	for range 2 {
		i.Check(json.Unmarshal([]byte(i.Send(http.MethodPost, "/v1/batches", calls, "Idempotency-Key", "batch").Body), &batch))
		expect(t, "approved approved pending pending approved", lists.Join(batch.Requests, " ", func(r stack.Request) string { return r.Status }))
		expect(t, "50", i.left("a day"))
	}
	expect(t, i.Card(batch.Requests[2].ID).TS, i.Card(batch.Requests[3].ID).TS)

	// People decide what they were asked about, even once there is room, and that spends nothing.
	asked := i.spend("refund", 300)
	i.Reload(strings.Replace(budgeted, "limit: 500", "limit: 5000", 1))
	i.Click(i.Ana, asked.ID, "Approve")
	i.Await(asked.ID, "approved")
	i.decode(i.Claim(asked.ID, "c"))
	expect(t, "4550", i.left("a day"))

	// A budget that is added to a rule counts the calls that were approved before it.
	i.decode(i.Claim(i.spend("look", 1).ID, "c"))
	late := i.spend("look", 49)
	i.Reload(strings.Replace(budgeted, "read_only, within: [a day]", "read_only, within: [a day, support]", 1))
	i.Contains(i.Claim(late.ID, "c").Body, "cancelled", "support")
	expect(t, "49", i.left("a day"))
}

func TestAHostedCallSpendsOnceWhenRunAgainAndNothingIfItNeverReachedItsTool(t *testing.T) {
	t.Parallel()
	h := hostOnSQLite(t)
	server := h.shop()
	shop := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	var dropped atomic.Bool
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the shop refuses one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case bytes.Contains(body, []byte("REFUSED")):
			w.WriteHeader(http.StatusUnauthorized)
		case bytes.Contains(body, []byte("DROPPED")) && !dropped.Swap(true):
			panic(http.ErrAbortHandler)
		default:
			shop.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(flaky.Close)
	h.Reload(regexp.MustCompile(`servers: \{shop: .*`).ReplaceAllString(h.config, fmt.Sprintf(`
  - {tools: refund, risk: irreversible, action: allow, within: refunds}
budgets: {refunds: {limit: 1, window: 1d}}
servers: {shop: {url: %q}}`, flaky.URL)))
	unspent := func() bool { return h.left("refunds") == "1" }
	h.Eventually("the budget to start", unspent)

	h.hears(h.tell("do refund:REFUSED"), "Heard:", "never ran")
	h.Eventually("the share to come back", unspent)

	root := h.tell("do refund:DROPPED refund:NEXT")
	h.Check(h.Ana.Click(h.Message("C0APPROVALS", slacksim.HasButton("Run it again")), "Run it again"))
	h.Contains(h.cardFor("NEXT").Text(), "1 of 1 call used")
	h.approve("NEXT")
	h.hears(root, "Heard:", "receipt DROPPED", "receipt NEXT")
	h.expectRan("refund:DROPPED", "refund:NEXT")
	expect(t, "0", h.left("refunds"))
}

func TestAnApprovalThatOutlastsItsWindowIsCountedWhenItRuns(t *testing.T) {
	t.Parallel()
	i := prepare(t, sqliteURL(t), strings.Replace(budgeted, "window: 1s", "window: 3s", 1))
	i.Use(i.AddReplica())
	saved := i.spend("search", 0)
	i.Eventually("the window to pass", func() bool { return i.left("a moment") == "1" })
	i.decode(i.Claim(saved.ID, "c"))
	expect(t, "pending", i.spend("search", 0).Status)
}

func TestBudgetsNeedANamedDatabaseAndCountAsSpentAfterARestore(t *testing.T) {
	t.Parallel()
	unnamed := prepare(t, "", budgeted)
	_, stderr, status := unnamed.Run("serve")
	unnamed.Contains(stderr, "budgets", "GATEPOST_DATABASE_URL")
	expect(t, 1, status)
	stdout, _, status := unnamed.Run("doctor")
	unnamed.Contains(stdout, "the config has budgets")
	expect(t, 1, status)

	i := startWithBudgets(t, sqliteURL(t))
	i.spend("refund", 100, `"claimant": "c"`)
	restore := func(args ...string) string {
		i.Replicas[0].Stop()
		stdout, stderr, status := i.Run(append([]string{"restore"}, args...)...)
		if status != 0 {
			t.Fatal(stderr)
		}
		i.Replicas[0].Start()
		return stdout
	}
	i.Contains(restore(), "--keep-budgets")
	i.Contains(i.Card(i.spend("refund", 1).ID).Text(), "counts as spent until")
	restore("--keep-budgets")
	expect(t, "400", i.left("a day"))
}

func TestABudgetHasNoRoomWhileItsDatabaseIsAway(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	i := startWithBudgets(t, postgres.URL)
	approved := i.spend("look", 1)
	postgres.Kill()
	for _, tool := range []string{"look", "refund"} {
		reply := i.Send(http.MethodPost, "/v1/requests", fmt.Sprintf(`{"tool": %q, "args": {"amount": 1}}`, tool), "Idempotency-Key", tool)
		expect(t, http.StatusServiceUnavailable, reply.Status)
	}
	expect(t, http.StatusServiceUnavailable, i.Claim(approved.ID, "c").Status)
	expect(t, "0", i.left("a day"))
	postgres.Start()
	i.decode(i.claim(approved.ID, "c"))
	expect(t, "499", i.left("a day"))
}
