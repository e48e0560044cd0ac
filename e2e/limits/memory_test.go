package limits

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

var routesWithBodies = []string{"/v1/requests", "/v1/batches", "/v1/runs", "/mcp", "/slack/interactions", "/slack/events", "/slack/commands"}

func TestAHugeOrEndlessBodyIsNeverReadWhole(t *testing.T) {
	t.Parallel()
	r := serveCapped(t, stack.Options{})
	chunk := fmt.Sprintf("%x\r\n%s\r\n", mib, strings.Repeat(" ", mib))
	for _, path := range routesWithBodies {
		// Not a byte of this body is sent.
		equal(t, "a terabyte for "+path, dial(r.Stack, head(r.Stack, "POST "+path, length(1<<40))).reply().Status, http.StatusRequestEntityTooLarge)

		endless, stopped := dial(r.Stack, head(r.Stack, "POST "+path, "Transfer-Encoding: chunked")), make(chan struct{})
		go func() {
			defer close(stopped)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(endless, chunk)
			}
		}()
		equal(t, "an endless body for "+path, endless.reply().Status, http.StatusRequestEntityTooLarge)
		_ = endless.Close()
		<-stopped
	}
	equal(t, "a million calls", post(r.Stack, "/v1/batches", `{"calls":`+list("{}", 1_000_000)+"}").Status, http.StatusBadRequest)
	r.peakBelow(200*mib, "endless bodies")
}

func TestAnEndlessAnswerIsNeverReadWhole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.endless.Store(true)
	r := serveCapped(t, stack.Options{Config: w.config()})
	w.fail(r.Stack, "/shop", func() { r.Contains(r.Send(http.MethodPost, "/mcp", initialize).Body, `"error"`) })
	for _, endless := range []struct{ path, status string }{{"/shop", "succeeded"}, {"/model", "failed"}} {
		w.fail(r.Stack, endless.path, func() {
			status, _ := runHosted(r.Stack, "get_order {}") // it goes on without one of its servers
			equal(t, "a run that meets an endless "+endless.path, status, endless.status)
		})
	}
	w.fail(r.Stack, "/rest", func() { runHosted(r.Stack, "get_parcel "+order) })
	w.fail(r.Stack, "/hook", func() { r.Ask("get_order", "{}") })
	r.peakBelow(500*mib, "endless answers")
}

// All the senders stop one byte short, so a service without bounds would hold every body at once.
func TestManyLargeBodiesAtOnceStayBounded(t *testing.T) {
	t.Parallel()
	r := serveCapped(t, stack.Options{Config: lookups})
	const size, each = 2 * mib, 150 // 900 MiB in all
	call := `{"tool": "get_order", "args": {}}`
	body := []byte("." + call + strings.Repeat(" ", size-len(call)-1)) // refused at its first byte, which saves time
	var sending, short sync.WaitGroup
	finish := make(chan struct{})
	for _, path := range []string{"/v1/requests", "/mcp", "/slack/interactions"} {
		for range each {
			w := dial(r.Stack, head(r.Stack, "POST "+path, length(size)))
			stranger := strings.HasPrefix(path, "/slack")
			if stranger {
				short.Add(1)
			}
			sending.Go(func() {
				if _, _ = w.Write(body[:size-1]); stranger {
					short.Done()
				}
				<-finish
				_, _ = w.Write(body[size-1:])
				// A stranger's body may be dropped. An agent's waits its turn, or is told to come back.
				if got := w.reply(); got.Status/100 != 4 && (!stranger || got.Status != 0) {
					t.Errorf("%s answered %d %s", path, got.Status, got.Body)
				}
			})
		}
	}
	short.Wait()
	cycle(r.Stack) // the same agent's small calls need no room
	as(r.Stack, stack.OtherKey).Ask("get_order", object(mib))
	close(finish)
	sending.Wait()
	r.peakBelow(500*mib, "900 MiB of bodies")
}

func TestSlowReadersOfLargePagesHoldUpOnlyTheirOwnAgent(t *testing.T) {
	t.Parallel()
	r := serveCapped(t, stack.Options{Config: lookups})
	const requests = 12
	for range requests {
		r.Ask("get_order", object(mib))
	}
	seen := map[string]bool{}
	for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
		var page struct {
			Requests []stack.Request
			Next     string `json:"next_cursor"`
		}
		r.Call(http.MethodGet, "/v1/requests?limit=100&cursor="+cursor, "", &page)
		if cursor = page.Next; len(page.Requests) > 5 {
			t.Errorf("a page has %d MiB", len(page.Requests))
		}
		for _, request := range page.Requests {
			seen[request.ID] = true
		}
	}
	equal(t, "the requests on all pages", len(seen), requests)

	// Each asks for three pages at once, which is more than a socket holds, and reads nothing.
	for range 100 {
		dial(r.Stack, strings.Repeat(head(r.Stack, "GET /v1/requests?limit=100"), 3))
	}
	other := as(r.Stack, stack.OtherKey)
	cycle(other)
	equal(t, "the other agent's list", len(other.List("")), 1)
	r.peakBelow(300*mib, "100 readers that stall")
}
