package doors

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/doortest"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// allowSh lets scripts run at once, and asks about any other program.
const allowSh = stack.Defaults + `
rules:
  - {tools: [shell], when: 'argv(args.command)[0] == "sh"', action: allow}
`

func gatepostExec(s *stack.Stack, args ...string) *exec.Cmd {
	return exec.Command(stack.Binary(s.T), append([]string{"exec"}, args...)...)
}

func TestExecRefund(t *testing.T) {
	doortest.Run(t, doortest.Door{
		Command: func(s *stack.Stack) *exec.Cmd {
			command := gatepostExec(s, "--key", "call-1", "--", "sh", "-c", `echo A-1042 80 >>"$LEDGER"`)
			command.Dir = s.Dir
			return command
		},
		Edit: func(*stack.Stack, stack.Request) (string, string) { return "command", `echo A-1042 45 >>"$LEDGER"` },
	})
}

func TestExecShowsTheCommandAndRunsItsWords(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules:
  - {name: these words, tools: [shell], when: 'argv(args.command) == ["printf", "%s|", "a b", "$HOME", "it\x27s", "", "x\ny"]'}
`})
	p := start(s, gatepostExec(s, "--reason", "To see.", "printf", "%s|", "a b", "$HOME", "it's", "", "x\ny"))
	r := pending(s)
	equal(t, "the rule", r.Rule, "these words")
	s.Card(r.ID, slacksim.Says(`printf '%s|' 'a b' '$HOME'`), slacksim.Says(s.Dir), slacksim.Says("To see."))
	s.Eventually("the link to the card", func() bool { return strings.Contains(p.stderr.String(), s.Get(r.ID).Permalink) })
	s.Click(s.Ana, r.ID, "Approve")
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "a b|$HOME|it's||x\ny|")
	s.Contains(p.stderr.String(), "waiting for a decision", "approved by U0ANA")
}

func TestExecRunsAnEditAsShown(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	p, elsewhere := start(s, gatepostExec(s, "--", "touch", "original")), t.TempDir()
	s.Edit(s.Ana, pending(s).ID, "command", `pwd && echo 'a  b' | tr a c`, "cwd", elsewhere)
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), elsewhere+"\nc  b\n")
}

func TestExecPassesOnStreamsAndStatusButNotTheKey(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	args := []string{"--key", "k", "--", "sh", "-c", "cat; echo err >&2; env >>env; exit 3"}
	command := gatepostExec(s, args...)
	command.Stdin, command.Env = strings.NewReader("in\x00\xff"), []string{"KEPT=yes"}
	p := start(s, command)
	equal(t, "the status", p.status(), 3)
	equal(t, "the output", p.stdout.String(), "in\x00\xff")
	equal(t, "the errors", p.stderr.String(), "err\n")
	s.Lacks(read(s, "env"), s.Key)

	equal(t, "the status of the same key", start(s, gatepostExec(s, args...)).status(), 3)
	equal(t, "runs", strings.Count(read(s, "env"), "GATEPOST_URL="), 1)
	s.Contains(read(s, "env"), "KEPT=yes")
	equal(t, "the key, for another command", start(s, gatepostExec(s, "--key", "k", "--", "sh", "-c", "true")).status(), 78)
	equal(t, "death by a signal", start(s, gatepostExec(s, "--", "sh", "-c", "kill -9 $$")).status(), 137)
}

func TestExecSignals(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	script := write(s, "patient", "#!/bin/sh\ntrap 'echo one' TERM\ntrap 'exit 9' USR1\necho ready\nfor i in $(seq 600); do sleep 0.1; done")
	printed := func(p *process, text string) {
		s.Eventually(text, func() bool { return p.stdout.String() == text })
	}

	waiting := start(s, gatepostExec(s, "--", script))
	id := pending(s).ID
	s.Eventually("the wait", func() bool { return strings.Contains(waiting.stderr.String(), id) })
	s.Check(waiting.Process.Signal(syscall.SIGTERM))
	equal(t, "the status of an ended wait", waiting.status(), 143)
	s.Await(id, "cancelled")

	running := start(s, gatepostExec(s, "--", script))
	id = pending(s).ID
	s.Edit(s.Ana, id, "command", "./patient edited")
	printed(running, "ready\n")
	for _, want := range []string{"ready\none\n", "ready\none\none\n"} {
		s.Check(running.Process.Signal(syscall.SIGTERM))
		printed(running, want)
	}
	s.Check(running.Process.Signal(syscall.SIGUSR1))
	equal(t, "the status", running.status(), 9)
	s.Await(id, "failed")
}

func TestExecLeavesIgnoredSignalsIgnored(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	const script = `trap '' INT HUP; exec "$0" exec -- sh -c 'kill -INT $$; kill -HUP $$; echo survived'`
	p := start(s, exec.Command("sh", "-c", script, stack.Binary(t)))
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "survived\n")
}

func TestExecSaysThatItWaitsOutAFreeze(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh + "admins: [U0DOT]"})
	s.Slash(s.Dot, "/gatepost freeze")
	p := start(s, gatepostExec(s, "--", "sh", "-c", "echo ran"))
	s.Eventually("word of the freeze", func() bool { return strings.Contains(p.stderr.String(), "waiting for an admin to unfreeze") })
	equal(t, "the output while frozen", p.stdout.String(), "")
	s.Slash(s.Dot, "/gatepost unfreeze")
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "ran\n")
}

func TestExecSaysThatItWaitsForRoom(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "limits: {pending_per_agent: 1}"})
	s.Ask("refund", `{}`)
	p := start(s, gatepostExec(s, "--", "true"))
	s.Eventually("word of the limit", func() bool { return strings.Contains(p.stderr.String(), "too many requests") })
}

// untilTold is a script that runs until the file "go" holds its exit status.
const untilTold = "echo ran >>runs; for i in $(seq 600); do [ -s go ] && exit $(cat go); sleep 0.1; done"

func TestExecSharesARunAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	args := []string{"--key", "k", "--", "sh", "-c", untilTold}
	first := start(s, gatepostExec(s, args...))
	s.Eventually("the run", func() bool { return read(s, "runs") != "" })
	second := start(s, gatepostExec(s, args...))
	s.Eventually("the second to wait", func() bool { return strings.Contains(second.stderr.String(), "the process that runs this key") })
	s.Replicas[0].Kill()
	write(s, "go", "4")
	s.Replicas[0].Start()
	equal(t, "the statuses", [2]int{first.status(), second.status()}, [2]int{4, 4})
	equal(t, "the runs", read(s, "runs"), "ran\n")
}

func TestExecReportsASuccessThatOutlivedItsLease(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: strings.Replace(allowSh, "allow}", "allow, lease: 3s}", 1)})
	args := []string{"--key", "k", "--", "sh", "-c", untilTold}
	p := start(s, gatepostExec(s, args...))
	s.Eventually("the run", func() bool { return read(s, "runs") != "" })
	s.Check(p.Process.Signal(syscall.SIGSTOP))
	id := s.Await(s.List("")[0].ID, "unknown").ID
	equal(t, "the status of a lost key", start(s, gatepostExec(s, args...)).status(), 70)
	s.Check(p.Process.Signal(syscall.SIGCONT))
	write(s, "go", "0")
	equal(t, "the status", p.status(), 0)
	equal(t, "the request", s.Get(id).Status, "succeeded")
}

func TestExecSaysWhyItDidNotRun(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + `
rules:
  - {tools: [shell], when: 'args.command.endsWith("denied")', action: deny}
  - {tools: [shell], timeout: 1s}
`})
	ran := []string{"--", "echo", "ran"}
	for _, c := range []struct {
		args     []string
		env, why string
		status   int
	}{
		{args: []string{"--", "echo", "denied"}, status: 77, why: "rejected"},
		{args: ran, status: 75, why: "nobody answered"},
		{args: ran, env: "GATEPOST_URL=http://" + testenv.FreeAddr(t), status: 69, why: "cannot reach"},
		{args: ran, env: "GATEPOST_API_KEY=wrong", status: 78, why: "401"},
		{args: ran, env: "GATEPOST_API_KEY=", status: 78, why: "GATEPOST_API_KEY is not set"},
		{args: nil, status: 64, why: "name a command"},
		{args: slices.Concat([]string{"--keys", "a"}, ran), status: 64, why: "unknown flag"},
		{args: slices.Concat([]string{"--key", ""}, ran), status: 64, why: "--key is empty"},
		{args: []string{"--", "echo", "\xff"}, status: 64, why: "UTF-8"},
		{args: []string{"--", "echo ran"}, status: 127, why: "separate words"},
		{args: []string{"--", "./gatepost.yaml"}, status: 126, why: "permission denied"},
	} {
		command := gatepostExec(s, c.args...)
		command.Env = strings.Fields(c.env)
		p := start(s, command)
		equal(t, c.why, p.status(), c.status)
		equal(t, "the output", p.stdout.String(), "")
		s.Contains(p.stderr.String(), c.why)
	}
	equal(t, "requests", len(s.List("")), 2)
}
