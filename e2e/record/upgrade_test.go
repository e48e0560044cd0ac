package record

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// prepareToUpgrade adds a rule with grants, and an agent that asks one question and repeats the answer.
// Its model signs each turn over the request, so the run goes on only if both releases send the same.
func prepareToUpgrade(t *testing.T, url string) *installation {
	model := httptest.NewServer(modelsim.New(func(r modelsim.Request) modelsim.Turn {
		if r.Last().Role == "user" {
			return modelsim.Turn{Calls: []modelsim.Call{{Name: "ask_human", Args: `{"question": "Which colour?"}`}}}
		}
		return modelsim.Turn{Text: "Heard: " + r.Last().Content}
	}))
	t.Cleanup(model.Close)
	return prepare(t, url, config+fmt.Sprintf(`  - {name: tags, tools: [tag], grant_for: 1h}
  - {name: refunds, tools: [refund], lease: 1h}
agents:
  helper: {model: {provider: anthropic, name: scripted, base_url: %q}, instructions: Be brief., users: [U0CY], human_tools: [ask_human]}
`, model.URL))
}

// releasedHost prepares a replica of the last release, which knows of no database.
func (i *installation) releasedHost(env ...string) *stack.Replica {
	r := i.newHost(env...)
	r.Program = stack.Released(i.T)
	return r
}

func (i *installation) upgradeHost(r *stack.Replica) {
	r.Stop()
	r.Program = ""
	i.serveOn(r)
}

func (i *installation) withKey(key string) *installation {
	other := *i
	other.Stack = new(*i.Stack)
	other.Key = key
	return &other
}

// leftByRelease is what the last release leaves behind.
type leftByRelease struct {
	done, open, approved, running, run string
	export, head                       string
}

func (i *installation) awaitRunStatus(id, status string) (output string) {
	var run struct{ Status, Output string }
	i.Eventually("the run to be "+status, func() bool {
		i.withKey(stack.HelperKey).Call(http.MethodGet, "/v1/runs/"+id, "", &run)
		return run.Status == status
	})
	return run.Output
}

func (i *installation) workOnRelease(host *stack.Replica) (left leftByRelease) {
	left.done, left.open = i.ask("done", "note").ID, i.ask("open", "refund").ID
	i.finish(left.done)
	left.approved, left.running = i.ask("approved", "refund").ID, i.ask("running", "refund").ID
	for _, id := range []string{left.approved, left.running} {
		i.Click(i.Ana, id, "Approve")
		i.Await(id, "approved")
	}
	i.decode(i.claim(left.running, "first"))
	i.Click(i.Ana, i.Ask("tag", `{}`).ID, "Allow the like for 1 hour")
	i.Eventually("the grant", func() bool { return i.Ask("tag", `{}`).Status == "approved" })
	var run struct{ ID string }
	i.withKey(stack.HelperKey).Call(http.MethodPost, "/v1/runs", `{"input": "Paint it.", "channel": "C0GENERAL"}`, &run)
	left.run = run.ID
	i.awaitRunStatus(run.ID, "waiting")
	i.Check(i.Cy.Click(i.Message("C0GENERAL", slacksim.Says(run.ID), slacksim.HasButton("Pause")), "Pause"))
	i.awaitRunStatus(run.ID, "paused")
	i.Card(left.open)
	i.Slash(i.Cy, "/gatepost freeze other")

	left.export = filepath.Join(i.Dir, "old.jsonl")
	i.runOn(host, 0, "audit", "export", "--output", left.export)
	var verdict struct{ Head string }
	i.Check(json.Unmarshal([]byte(i.runOn(host, 0, "audit", "verify", "--json")), &verdict))
	left.head = verdict.Head
	return left
}

// goesOnWith uses all that the last release left, and then has Redis forget.
func (i *installation) goesOnWith(t *testing.T, host *stack.Replica, left leftByRelease) {
	i.snapshot()
	expect(t, http.StatusOK, i.Report(left.running, "first", true).Status)
	i.Click(i.Ana, left.open, "Approve")
	i.Await(left.open, "approved")
	i.finish(left.open)
	i.finish(left.approved)
	expect(t, "approved", i.Ask("tag", `{}`).Status)
	helper := i.withKey(stack.HelperKey)
	helper.Answer(i.Ana, helper.List("run_id=" + left.run)[0].ID, "Respond", "Blue.")
	i.Check(i.Cy.Click(i.Message("C0GENERAL", slacksim.Says(left.run), slacksim.HasButton("Resume")), "Resume"))
	i.Contains(i.awaitRunStatus(left.run, "succeeded"), "Blue.")
	i.runOn(host, 0, "audit", "verify", left.export, "--head", left.head)
	i.runOn(host, 0, "audit", "verify", "--head", left.head)
	i.Contains(i.runOn(i.releasedHost(), 1, "serve"), "upgrade Gatepost")

	for _, forget := range []func(){i.rollBack, i.flush} {
		forget()
		i.stillNames("done", left.done)
		for _, id := range []string{left.open, left.approved, left.running} {
			expect(t, http.StatusConflict, i.claim(id, "second").Status)
		}
		other := i.withKey(stack.OtherKey)
		i.Contains(other.claim(other.ask("read", "look").ID, "first").Body, "frozen")
	}
	i.Contains(i.runOn(i.releasedHost(), 1, "serve"), "upgrade Gatepost")
}

func TestOneHostUpgradesFromTheLastRelease(t *testing.T) {
	t.Parallel()
	for as, url := range map[string]string{"file": "", "named": "sqlite:gatepost.db"} {
		t.Run(as, func(t *testing.T) {
			t.Parallel()
			i := prepareToUpgrade(t, url)
			host := i.serveOn(i.releasedHost())
			left := i.workOnRelease(host)
			i.upgradeHost(host)
			i.awaitFilled("sqlite:"+fileOf(host), as)
			i.goesOnWith(t, host, left)
		})
	}
}

func TestSeveralHostsUpgradeByARollingRestart(t *testing.T) {
	t.Parallel()
	url := testenv.StartPostgres(t).URL
	i := prepareToUpgrade(t, url)
	first, second := i.serveOn(i.releasedHost()), i.serveOn(i.releasedHost())
	left := i.workOnRelease(second)
	i.upgradeHost(first)

	// Each reads and finishes what the other has made.
	byNew := i.ask("by new", "refund").ID
	i.Use(second)
	i.Click(i.Ana, byNew, "Approve")
	i.Await(byNew, "approved")
	i.finish(byNew)
	byOld := i.ask("by old", "note").ID
	i.Use(first)
	i.finish(byOld)
	expect(t, http.StatusConflict, i.claim(byNew, "second").Status)

	i.Eventually("the move to be overdue", func() bool { return i.archiveIsOverdue(byOld) })
	i.Contains(first.Log(), "the upgrade of the stored record waits")
	i.Use(second)
	i.stillNames("by old", byOld)
	i.stillNames("done", left.done)

	i.upgradeHost(second)
	i.Eventually("the requests to move", func() bool { return !i.inRedis(byOld) && !i.inRedis(left.done) })
	i.goesOnWith(t, second, left)
	i.stillNames("by old", byOld)
	expect(t, byNew, i.ask("by new", "refund").ID)
}

// archiveIsOverdue reports whether a finished request has been free to move for two seconds.
func (i *installation) archiveIsOverdue(id string) bool {
	ctx := i.T.Context()
	for _, index := range i.redis.Keys(ctx, "*:finished").Val() {
		if due, err := i.redis.ZScore(ctx, index, id).Result(); err == nil {
			return i.redis.Time(ctx).Val().UnixMilli() > int64(due)+2000
		}
	}
	i.T.Fatalf("%s has left Redis", id)
	return false
}

// cable leads to Redis, and can be pulled.
type cable struct {
	mu     sync.Mutex
	pulled bool
	conns  []net.Conn
}

func (i *installation) newCable() (c *cable, url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	i.Check(err)
	c = &cable{}
	i.T.Cleanup(func() {
		_ = listener.Close()
		c.pull(true)
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.mu.Lock()
			if far, err := net.Dial("tcp", i.redis.Options().Addr); err == nil {
				c.conns = append(c.conns, near, far)
				go func() { _, _ = io.Copy(near, far) }()
				go func() { _, _ = io.Copy(far, near) }()
			}
			pulled := c.pulled
			c.mu.Unlock()
			if pulled {
				c.pull(true)
			}
		}
	}()
	return c, "redis://" + listener.Addr().String()
}

func (c *cable) pull(pulled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
	c.pulled, c.conns = pulled, nil
}

func TestAnOlderReplicaThatWasCutOffAndComesBackLetsNothingRunAgain(t *testing.T) {
	t.Parallel()
	i := prepareToUpgrade(t, "sqlite:gatepost.db")
	cable, url := i.newCable()
	old := i.serveOn(i.releasedHost("GATEPOST_REDIS_URL=" + url))
	ran, approved := i.ask("ran", "note").ID, i.ask("approved", "refund").ID
	i.finish(ran)
	i.Click(i.Ana, approved, "Approve")
	i.Await(approved, "approved")
	cable.pull(true)
	current := i.serveOn(i.newHost())
	i.Eventually("the request to move", func() bool { return !i.inRedis(ran) })

	cable.pull(false)
	i.Use(old)
	repeat := i.ask("ran", "note").ID // it cannot see the archive
	expect(t, true, repeat != ran)
	for _, id := range []string{repeat, approved} {
		i.Contains(i.claim(id, "second").Body, "frozen")
	}
	i.Contains(i.Slash(i.Cy, "/gatepost unfreeze").Text(), "No agent is frozen")
	i.Check(i.redis.Publish(t.Context(), "gatepost:wake", "").Err()) // brings on the check that comes each minute
	i.Eventually("the older replica to be stopped again", func() bool {
		return strings.Contains(i.Slash(i.Cy, "/gatepost unfreeze other").Text(), "Every agent is frozen")
	})
	old.Kill()

	i.Use(current)
	expect(t, true, i.Claim(repeat, "second").Status >= http.StatusBadRequest)
	expect(t, "approved", i.get(repeat).Status)
	i.Contains(current.Log(), "older release made it after the upgrade")
	i.stillNames("ran", ran)
	i.finish(approved)
	i.runOn(current, 0, "requests", "cancel", repeat)
	i.runOn(current, 0, "audit", "verify")
}

func TestAnUnnamedFileGivesWayToANamedDatabaseByARollingRestart(t *testing.T) {
	t.Parallel()
	for name, named := range map[string]func(*testing.T, *stack.Replica) string{
		"the same file": func(_ *testing.T, r *stack.Replica) string { return "sqlite:" + fileOf(r) },
		"postgres":      func(t *testing.T, _ *stack.Replica) string { return testenv.StartPostgres(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := prepare(t, "", config)
			first, second := i.serveOn(i.newHost()), i.serveOn(i.newHost())
			url, ran := named(t, first), map[string]string{}
			runOnEach := func(stage string) {
				for n, r := range []*stack.Replica{first, second} {
					i.Use(r)
					key := fmt.Sprint(stage, n)
					ran[key] = i.ask(key, "note").ID
					i.finish(ran[key])
				}
			}
			runOnEach("before")
			i.serveOn(first, "GATEPOST_DATABASE_URL="+url)
			runOnEach("between")
			i.serveOn(second, "GATEPOST_DATABASE_URL="+url)
			runOnEach("after")
			i.Eventually("a request to move", func() bool { return !i.inRedis(ran["before1"]) })

			for _, other := range []string{"", "sqlite:other.db"} {
				stranger := i.newHost("GATEPOST_DATABASE_URL=" + other)
				i.Contains(i.runOn(stranger, 1, "requests", "list"), "the same GATEPOST_DATABASE_URL as the others")
				i.Contains(i.runOn(stranger, 1, "serve"), "the same GATEPOST_DATABASE_URL as the others")
			}
			i.flush()
			for key, id := range ran {
				i.stillNames(key, id)
			}
		})
	}
}

func TestOnlyServeMakesAFileAndItStartsWhereItCannot(t *testing.T) {
	t.Parallel()
	i := prepare(t, "", config)
	i.Use(i.AddReplica())
	id := i.ask("key", "note").ID
	for _, url := range []string{"", "sqlite:named.db"} {
		host := i.newHost("GATEPOST_DATABASE_URL=" + url)
		for _, line := range []string{"doctor", "requests list", "audit verify", "audit export", "report", "policy replay " + filepath.Join(i.Dir, "gatepost.yaml"), "keys reseal", "database backup copy.db"} {
			_ = host.Command(strings.Fields(line)...).Run()
			if files := i.filesIn(host.Dir); files != "" {
				t.Errorf("%s with %q made %s", line, url, files)
			}
		}
	}

	host := i.newHost()
	i.Check(os.Chmod(host.Dir, 0o500))
	if os.Geteuid() == 0 { // who may write anywhere else
		host.Dir = "/proc"
	}
	i.Contains(i.serveOn(host).Log(), "the guarantees rest on Redis")
	i.finish(id)
	host.Stop()
	host.Env = append(host.Env, "GATEPOST_DATABASE_URL=sqlite:gatepost.db")
	i.Contains(i.runOn(host, 1, "serve"), "cannot use the database", "gatepost.db")
}

func TestAnotherInstallationsFileIsNeitherUsedNorChanged(t *testing.T) {
	t.Parallel()
	theirs, ours := prepare(t, "", config), prepare(t, "", config)
	theirHost, ourHost := theirs.serveOn(theirs.newHost()), ours.serveOn(ours.newHost())
	id := theirs.ask("key", "note").ID
	theirs.finish(id)
	theirHost.Stop()

	ourHost.Dir = theirHost.Dir
	ours.Contains(ours.serveOn(ourHost).Log(), "the guarantees rest on Redis", "another installation")
	expect(t, "approved", ours.ask("key", "note").Status)
	ourHost.Stop()
	ourHost.Env = append(ourHost.Env, "GATEPOST_DATABASE_URL=sqlite:gatepost.db")
	ours.Contains(ours.runOn(ourHost, 1, "serve"), "another installation")

	theirs.flush()
	theirs.serveOn(theirHost)
	theirs.stillNames("key", id)
}
