package delivery

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestSocketModesTroublesAreInTheLogAndInDoctor(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Socket: true})
	doctor := func(status int, wants ...string) {
		t.Helper()
		stdout, _, got := s.Run("doctor")
		equal(t, "the exit status", got, status)
		s.Contains(stdout, wants...)
	}
	s.Sim.SetDeadConnections(3)
	doctor(1, "3 Socket Mode connections that no running replica holds")
	first := s.AddReplica()
	logs := func(text string) {
		s.Eventually("the log to say "+text, func() bool { return strings.Contains(first.Log(), text) })
	}
	logs("that no replica holds")

	s.Sim.SetDeadConnections(0)
	second := s.AddReplica()
	doctor(0, "2 replicas")
	s.Lacks(second.Log(), "that no replica holds")
	second.Stop()

	s.Sim.Disconnect(slacksim.LinkDisabled)
	logs("link_disabled")
	s.Eventually("new connections", func() bool { return s.Sim.Connections() == 2 })
	doctor(1, "link_disabled")
	s.Slash(s.Ana, "/gatepost help")
	doctor(0, "1 replica")

	s.Sim.SetDeadConnections(9)
	s.Sim.DropConnections()
	logs("too_many_websockets")
	doctor(1, "9 Socket Mode connections")
}

// liveCheck is a running `gatepost doctor --live`, and Dot at her phone.
type liveCheck struct {
	*stack.Stack
	process        *exec.Cmd
	stdout, stderr stack.Output
}

func startLiveCheck(s *stack.Stack, args ...string) *liveCheck {
	c := &liveCheck{Stack: s, process: s.Command(append([]string{"doctor", "--live"}, args...)...)}
	if len(s.Replicas) == 0 {
		address := testenv.FreeAddr(s.T)
		c.process.Env = append(c.process.Env, "GATEPOST_LISTEN="+address)
		s.Use(&stack.Replica{URL: "http://" + address})
	}
	c.process.Stdout, c.process.Stderr = &c.stdout, &c.stderr
	s.Check(c.process.Start())
	s.T.Cleanup(func() {
		if _ = c.process.Process.Kill(); s.T.Failed() {
			s.T.Logf("doctor printed:\n%s\n%s", c.stderr.String(), c.stdout.String())
		}
	})
	return c
}

func (c *liveCheck) typeTheCommand() {
	command := regexp.MustCompile(`/gatepost doctor \w+`)
	c.Eventually("the command to type", func() bool { return command.MatchString(c.stderr.String()) })
	c.Slash(c.Dot, command.FindString(c.stderr.String()))
}

func (c *liveCheck) card(n int) slacksim.Message {
	return c.Message(c.Dot.ID, slacksim.Says(fmt.Sprintf("Test %d of 9", n)))
}

// follow does what the nth card says. onTheWay changes what a form held untouched, as a Slack that differs from ours would.
func (c *liveCheck) follow(n int, onTheWay func(string) string) {
	card := c.card(n)
	task := regexp.MustCompile(`tap "([^"]+)"(.*)`).FindStringSubmatch(card.Fallback)
	c.Check(c.Dot.Click(card, task[1]))
	if !strings.HasPrefix(task[2], ",") {
		return
	}
	form, values := c.Modal(c.Dot), map[string][]string{}
	for _, input := range form.Inputs() {
		switch {
		case strings.EqualFold(input.Label, "cups"):
			values[input.BlockID] = []string{"3"}
		case strings.Contains(task[2], "type a word"):
			values[input.BlockID] = []string{"teapot"}
		case len(input.Initial) == 1 && onTheWay != nil:
			values[input.BlockID] = []string{onTheWay(input.Initial[0])}
		}
	}
	c.Check(c.Dot.SetValues(form.ID, values))
	equal(c.T.(*testing.T), "errors in the form", len(c.Submit(c.Dot)), 0)
}

// report waits for the end, and returns the part that is meant for a bug ticket.
func (c *liveCheck) report(status int) string {
	t := c.T.(*testing.T)
	t.Helper()
	defer time.AfterFunc(testenv.WaitLimit, func() { _ = c.process.Process.Kill() }).Stop()
	_ = c.process.Wait()
	equal(t, "the exit status", c.process.ProcessState.ExitCode(), status)
	equal(t, "messages left", len(c.Dot.DMs()), 0)
	_, report, _ := strings.Cut(c.stdout.String(), "bug report")
	c.Lacks(report, c.Sim.BotToken(), c.Sim.AppToken(), c.Sim.SigningSecret(), "127.0.0.1", "U0DOT", "dot@", "Acme")
	return report
}

func TestTheLiveCheckPassesWithAndWithoutAService(t *testing.T) {
	t.Parallel()
	for _, socket := range []bool{false, true} {
		for _, served := range []bool{false, true} {
			t.Run(fmt.Sprint("socket=", socket, ",service=", served), func(t *testing.T) {
				t.Parallel()
				s := stack.Prepare(t, stack.Options{Socket: socket})
				var refund stack.Request
				if served {
					s.Use(s.AddReplica())
					refund = s.Ask("refund", `{"block_id": "doctor_abc123_1"}`)
				}
				c := startLiveCheck(s)
				c.typeTheCommand()
				for n := 1; n <= 9; n++ {
					if c.follow(n, nil); n == 1 && served {
						s.Click(s.Ana, refund.ID, "Approve")
						equal(t, "a real request", s.Get(refund.ID).Status, "approved")
					}
				}
				report := c.report(0)
				s.Lacks(report, "FAIL", "warn")
				equal(t, "findings", strings.Count(report, "\nok "), 15)
				if served {
					equal(t, "requests", len(s.List("")), 1)
					export, _, _ := s.Run("requests", "list", "--json")
					s.Lacks(export, "TEST-1")
				}
			})
		}
	}
}

func TestTheLiveCheckNamesAChangedByteAndCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	c := startLiveCheck(stack.Prepare(t, stack.Options{Socket: true}), "--user", "dot@example.com")
	altered := c.card(1)
	altered.Blocks = []byte(strings.ReplaceAll(string(altered.Blocks), ":smile:", "smile"))
	c.Check(c.Dot.Click(altered, "Approve"))
	c.follow(2, func(text string) string { return strings.ReplaceAll(text, "&amp;", "&") })
	c.card(3)
	c.Check(c.process.Process.Signal(os.Interrupt))
	c.Contains(c.report(1), "did not come back as it was sent", "differ at byte", "& <d>", "interrupted", "no test message is left")
}

func TestTheLiveCheckAcknowledgesNoRealClickAndMakesWayForAService(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Socket: true, Slack: slacksim.Config{AckTimeout: 4 * time.Second}})
	r := s.Ask("refund", `{}`)
	card, replica := s.Card(r.ID), s.Replicas[0]
	replica.Stop()
	c := startLiveCheck(s, "--user", s.Dot.ID)
	c.card(1)
	equal(t, "what Slack makes of a real click", s.Ana.Click(card, "Approve"), slacksim.ErrTimeout)

	opened := len(s.Sim.Calls("apps.connections.open"))
	s.Spawn(replica.Command("serve"))
	s.Eventually("only the service to be connected", func() bool {
		return len(s.Sim.Calls("apps.connections.open")) == opened+2 && s.Sim.Connections() == 2
	})
	s.Check(s.Ana.Click(card, "Approve"))
	s.Await(r.ID, "approved")
	c.follow(1, nil)
	c.card(2)
	s.Check(c.process.Process.Signal(os.Interrupt))
	s.Contains(c.report(1), "ok    call")
}

func TestTheLiveCheckKeepsOffAnAppThatSomethingElseUses(t *testing.T) {
	t.Parallel()
	s := stack.Prepare(t, stack.Options{Socket: true})
	s.Sim.SetDeadConnections(2)
	s.Contains(startLiveCheck(s, "--user", s.Dot.ID).report(1), "other Socket Mode connections")
	equal(t, "posts", len(s.Sim.Calls("chat.postMessage")), 0)
}
