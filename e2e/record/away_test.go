package record

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// relay passes connections on to an address. While it is locked, it holds all their bytes.
type relay struct {
	sync.RWMutex
	addr   string
	target atomic.Pointer[string]
}

func newRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect(t, nil, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{addr: listener.Addr().String()}
	r.target.Store(&target)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", *r.target.Load())
			if err != nil {
				_ = client.Close()
				continue
			}
			go r.pass(client, server)
			go r.pass(server, client)
		}
	}()
	return r
}

func (r *relay) pass(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		r.RLock()
		_, _ = to.Write(buffer[:n])
		r.RUnlock()
	}
}

type withKey struct{}

func (withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+stack.BillingKey)
	return http.DefaultTransport.RoundTrip(r)
}

// gateways connects to the shop through /mcp and through gatepost mcp.
func (h *hosting) gateways() (sessions []*mcp.ClientSession) {
	self, err := os.Executable()
	h.Check(err)
	stdio := h.Command("mcp", "--server", "shop", "--", self, "shop")
	stdio.Env = append(stdio.Env, "GATEPOST_URL="+h.URL, "GATEPOST_API_KEY="+stack.BillingKey)
	for _, transport := range []mcp.Transport{
		&mcp.StreamableClientTransport{Endpoint: h.URL + "/mcp", HTTPClient: &http.Client{Transport: withKey{}}},
		&mcp.CommandTransport{Command: stdio},
	} {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(context.WithoutCancel(h.T.Context()), transport, nil)
		h.Check(err)
		h.T.Cleanup(func() { _ = session.Close() })
		sessions = append(sessions, session)
	}
	return sessions
}

func TestWhileTheDatabaseIsAwayReadsResultsAndFreezesGoOnAndNothingElseCounts(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"killed", "hung"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			postgres := testenv.StartPostgres(t)
			address, err := url.Parse(postgres.URL)
			expect(t, nil, err)
			relay := newRelay(t, address.Host)
			address.Host = relay.addr
			leave, comeBack := postgres.Kill, postgres.Start
			if fault == "hung" {
				leave, comeBack = relay.Lock, relay.Unlock
			}
			h := hostOn(t, address.String())
			gateways := h.gateways()
			running, approved, pending := h.ask("running", "note"), h.ask("approved", "note"), h.ask("pending", "refund")
			h.decode(h.claim(running.ID, "first"))
			h.Card(pending.ID)

			leave()
			h.Contains(h.Slash(h.Cy, "/gatepost freeze other").Text(), "Frozen: other", "not on record yet")
			h.finish(h.decode(h.send("first read", "look")).ID)
			expect(t, http.StatusServiceUnavailable, h.send("new", "note").Status)
			h.Eventually("the replica to notice", func() bool {
				return strings.Contains(h.Replicas[0].Log(), "cannot keep Redis and the database in line")
			})

			h.finish(h.decode(h.send("read", "look")).ID)
			var batch struct{ Requests []stack.Request }
			sendBatch := func(tool string) stack.Reply {
				return h.Send(http.MethodPost, "/v1/batches", `{"calls": [{"tool": "look", "args": {}}, {"tool": "`+tool+`", "args": {}}]}`, "Idempotency-Key", tool)
			}
			h.Check(json.Unmarshal([]byte(sendBatch("look").Body), &batch))
			expect(t, 2, len(batch.Requests))
			h.finish(batch.Requests[0].ID)
			h.Contains(sendBatch("look").Body, batch.Requests[1].ID)
			expect(t, http.StatusServiceUnavailable, sendBatch("note").Status)
			for _, gateway := range gateways {
				result, err := gateway.CallTool(h.Context(), &mcp.CallToolParams{Name: "look", Arguments: map[string]any{"order": "A"}})
				h.Check(err)
				expect(t, "receipt A", result.Content[0].(*mcp.TextContent).Text)
			}
			expect(t, http.StatusOK, h.Claim(running.ID, "first").Status)
			expect(t, "succeeded", h.decode(h.Report(running.ID, "first", true)).Status)
			h.Key = stack.OtherKey
			h.Contains(h.Claim(h.decode(h.send("read", "look")).ID, "first").Body, "frozen")
			h.Key = stack.BillingKey
			for _, reply := range []stack.Reply{
				h.send("new", "refund"), h.Claim(approved.ID, "first"), h.Send(http.MethodGet, "/v1/requests", ""),
				h.Send(http.MethodPost, "/v1/requests/"+pending.ID+"/cancel", ""),
			} {
				expect(t, http.StatusServiceUnavailable, reply.Status)
			}
			h.Click(h.Ana, pending.ID, "Approve")
			h.Told(h.Ana, "this did not count")
			h.Contains(h.Slash(h.Cy, "/gatepost unfreeze other").Text(), "this did not count")

			comeBack()
			h.finish(approved.ID)
			expect(t, "pending", h.get(pending.ID).Status)
			expect(t, 0, len(h.List("status=unknown")))
			rows, _, _ := h.Run("audit", "export")
			h.Lacks(rows, `"unfrozen"`)
			h.flush()
			h.Key = stack.OtherKey
			h.Contains(h.claim(h.ask("later", "look").ID, "first").Body, "frozen")
		})
	}
}

func TestAFreezeOutlastsAFlushWhileTheDatabaseIsAwayAndTheReplicaThatTookIt(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	i := start(t, postgres.URL)
	taker, other := i.Replicas[0], i.AddReplica()
	i.Use(taker)
	postgres.Kill()
	i.Contains(i.Slash(i.Cy, "/gatepost freeze billing").Text(), "Frozen: billing", "not on record yet")
	taker.Kill()
	i.flush()
	postgres.Start()

	i.Use(other)
	i.Contains(i.claim(i.ask("later", "note").ID, "first").Body, "frozen")
	i.Contains(i.Slash(i.Cy, "/gatepost unfreeze billing").Text(), "No agent is frozen")
	i.finish(i.ask("later", "note").ID)
}

func TestAFailoverGrantsNoSecondClaimWhereScriptsCannotSeeTheReplicas(t *testing.T) {
	t.Parallel()
	i := prepare(t, "sqlite:"+filepath.Join(t.TempDir(), "record.db"), config)
	standby := &installation{Stack: i.Stack, redis: redis.NewClient(&redis.Options{Addr: testenv.FreeAddr(t)}), dir: t.TempDir()}
	standby.startRedis()
	t.Cleanup(standby.killServer)
	host, port, _ := net.SplitHostPort(i.redis.Options().Addr)
	i.Check(i.redis.ConfigSet(t.Context(), "repl-diskless-sync-delay", "0").Err())
	i.Check(standby.redis.Do(t.Context(), "REPLICAOF", host, port).Err())
	endpoint := newRelay(t, i.redis.Options().Addr)
	i.Use(i.AddReplica("GATEPOST_REDIS_URL=redis://" + endpoint.addr))
	for _, server := range []*redis.Client{i.redis, standby.redis} { // only now, since a replica that starts calls INFO itself
		i.Check(server.ACLSetUser(t.Context(), "default", "-info").Err())
	}
	r := i.ask("key", "note")
	i.Eventually("the request to be replicated", func() bool { return standby.inRedis(r.ID) })

	i.Check(standby.redis.Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())
	i.decode(i.claim(r.ID, "first"))
	endpoint.target.Store(&standby.redis.Options().Addr)
	i.killServer()

	expect(t, http.StatusConflict, i.claim(r.ID, "second").Status)
	expect(t, "succeeded", i.decode(i.Report(r.ID, "first", true)).Status)
}
