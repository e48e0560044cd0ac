// Package record tests what the database adds to Redis, through the real binary.
package record

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/redis/go-redis/v9"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// TestMain lets the test binary also be a stdio server.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "shop" {
		_ = new(hosting).shop().Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	stack.Main(m)
}

const config = stack.Defaults + `
admins: [U0CY]
rules:
  - {name: reads, tools: [look], risk: read_only, action: allow}
  - {name: notes, tools: [note], risk: soft_write, action: allow}
`

func expect[T any](t *testing.T, want, got T) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// installation is a stack on a stock redis-server, which keeps only its last snapshot when it is killed.
type installation struct {
	*stack.Stack
	redis      *redis.Client
	dir        string
	killServer func()
}

// prepare names the database at url, unless that is "".
func prepare(t *testing.T, url, config string) *installation {
	addr := testenv.FreeAddr(t)
	env := []string{"GATEPOST_REDIS_URL=redis://" + addr, "GATEPOST_DATABASE_URL=" + url}
	i := &installation{
		Stack: stack.Prepare(t, stack.Options{Config: config, Env: env}),
		redis: redis.NewClient(&redis.Options{Addr: addr}), dir: t.TempDir(),
	}
	i.RedisURL = "redis://" + addr
	i.startRedis()
	t.Cleanup(func() {
		i.killServer()
		_ = i.redis.Close()
	})
	return i
}

func start(t *testing.T, url string) *installation {
	i := prepare(t, url, config)
	i.Use(i.AddReplica())
	return i
}

// onEachDatabase also runs the test with no database named.
func onEachDatabase(t *testing.T, test func(*testing.T, *installation)) {
	t.Run("unnamed", func(t *testing.T) {
		t.Parallel()
		test(t, start(t, ""))
	})
	onEachNamed(t, test)
}

func onEachNamed(t *testing.T, test func(*testing.T, *installation)) {
	testenv.EachDatabase(t, func(t *testing.T, url string) { test(t, start(t, url)) })
}

func (i *installation) startRedis() {
	host, port, _ := net.SplitHostPort(i.redis.Options().Addr)
	server := exec.Command(testenv.Program(i.T, "redis-server"), "--bind", host, "--port", port, "--dir", i.dir)
	i.Check(server.Start())
	i.killServer = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	i.Eventually("Redis to start", func() bool {
		conn, err := net.Dial("tcp", i.redis.Options().Addr) // the client would log each refusal
		return err == nil && conn.Close() == nil && i.redis.Ping(i.T.Context()).Err() == nil
	})
}

func (i *installation) snapshot() { i.Check(i.redis.Save(i.T.Context()).Err()) }

func (i *installation) rollBack() {
	i.killServer()
	i.startRedis()
}

func (i *installation) flush() { i.Check(i.redis.FlushAll(i.T.Context()).Err()) }

func (i *installation) inRedis(id string) bool {
	keys, err := i.redis.Keys(i.T.Context(), "*:r:"+id).Result()
	i.Check(err)
	return len(keys) > 0
}

// answer repeats a call for as long as it gets 503, as the SDKs do.
func (i *installation) answer(call func() stack.Reply) (reply stack.Reply) {
	i.T.Helper()
	i.Eventually("an answer", func() bool {
		reply = call()
		return reply.Status != http.StatusServiceUnavailable
	})
	return reply
}

func (i *installation) decode(reply stack.Reply) (r stack.Request) {
	i.T.Helper()
	if reply.Status/100 != 2 {
		i.T.Fatalf("got %d %s", reply.Status, reply.Body)
	}
	i.Check(json.Unmarshal([]byte(reply.Body), &r))
	return r
}

func (i *installation) send(key, tool string) stack.Reply {
	return i.Send(http.MethodPost, "/v1/requests", fmt.Sprintf(`{"tool": %q, "args": {"key": %q}}`, tool, key), "Idempotency-Key", key)
}

func (i *installation) ask(key, tool string) stack.Request {
	i.T.Helper()
	return i.decode(i.answer(func() stack.Reply { return i.send(key, tool) }))
}

func (i *installation) get(id string) stack.Request {
	i.T.Helper()
	return i.decode(i.answer(func() stack.Reply { return i.Send(http.MethodGet, "/v1/requests/"+id, "") }))
}

func (i *installation) claim(id, claimant string) stack.Reply {
	i.T.Helper()
	return i.answer(func() stack.Reply { return i.Claim(id, claimant) })
}

// finish claims an approved request, and reports its success.
func (i *installation) finish(id string) {
	i.T.Helper()
	i.decode(i.claim(id, "first"))
	i.decode(i.answer(func() stack.Reply { return i.Report(id, "first", true) }))
}

func (i *installation) verifies() {
	i.T.Helper()
	var stdout, stderr string
	var status int
	i.Eventually("Redis to be in line", func() bool {
		stdout, stderr, status = i.Run("audit", "verify")
		return !strings.Contains(stderr, "Redis has lost writes")
	})
	if status != 0 {
		i.T.Fatalf("audit verify: %d\n%s%s", status, stdout, stderr)
	}
}
