package doors

import (
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const allowReads = stack.Defaults + `
rules:
  - {name: no secrets, tools: [shell], when: 'args.command.contains("secret")', action: deny}
  - {tools: [shell], when: 'effects(args.command).all(e, e == "read")', action: allow}
  - {tools: [shell], when: 'args.command == "terraform show tfplan"', action: allow}
`

func TestExecShowCancelsOnADifferentOutput(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowReads})
	write(s, "plan", "keep a\ndrop b\n")
	// The plan is a pinned file as well, whose change must not hide the difference.
	p := start(s, gatepostExec(s, "--show", "cat plan", "--", "cp", "plan", "applied"))
	r := pending(s)
	s.Card(r.ID, slacksim.Says("From the caller"), slacksim.Says("cat plan"), slacksim.Says("keep a\ndrop b"))
	write(s, "plan", "keep a\ndrop everything\n")
	s.Click(s.Ana, r.ID, "Approve")
	equal(t, "the status", p.status(), 77)
	s.Contains(p.stderr.String(), "may ask again")
	s.Card(r.ID, slacksim.Says("What changed"), slacksim.Says("drop b"), slacksim.Says("drop everything"))
	equal(t, "what was applied", read(s, "applied"), "")
	equal(t, "the runs of the --show", len(s.List("status=succeeded")), 2)

	p = start(s, gatepostExec(s, "--show", "head -1 plan", "--", "cp", "plan", "applied"))
	r = pending(s)
	write(s, "plan", "keep a\ndrop c\n")
	s.Click(s.Ana, r.ID, "Approve")
	equal(t, "the status after a change that was not shown", p.status(), 77)
	s.Await(r.ID, "cancelled")
}

func TestExecShowMeetsThePolicyFirst(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowReads})
	for show, status := range map[string]int{"touch secret": 77, "cat a\ncat b": 64, "head -c 1048577 /dev/zero": 64} {
		equal(t, show, start(s, gatepostExec(s, "--show", show, "--", "touch", "ran")).status(), status)
	}
	equal(t, "requests that wait", len(s.List("status=pending")), 0)

	p := start(s, gatepostExec(s, "--show", "echo x >>runs; echo broken >&2; exit 3", "--", "sh", "-c", "cat >ran"))
	show := pending(s)
	s.Card(show.ID, slacksim.Says("once more just before"))
	equal(t, "runs before the approval", read(s, "runs"), "")
	s.Click(s.Ana, show.ID, "Approve")
	s.Await(show.ID, "failed")
	r := pending(s)
	s.Card(r.ID, slacksim.Says("exit status 3"), slacksim.Says("broken"))
	s.Click(s.Ana, r.ID, "Approve")
	equal(t, "the status", p.status(), 0)
	equal(t, "runs", read(s, "runs"), "x\nx\n")
}

func TestExecShowIsCheckedByTheProcessThatResumes(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowReads})
	write(s, "state", "one")
	args := []string{"--key", "k", "--show", "cat state", "--", "touch", "ran"}
	first := start(s, gatepostExec(s, args...))
	r := pending(s)
	s.Check(first.Process.Kill())
	s.Click(s.Ana, r.ID, "Approve")
	s.Await(r.ID, "approved")
	equal(t, "the status without the --show", start(s, gatepostExec(s, "--key", "k", "--", "touch", "ran")).status(), 78)
	write(s, "state", "two")
	equal(t, "the status", start(s, gatepostExec(s, args...)).status(), 77)
	s.Card(r.ID, slacksim.Says("What changed"), slacksim.Says("two"))
}

// terraform stands in for the program. Like the real one, it colours its plan and ends it with the totals.
const terraform = `#!/bin/sh
case $1 in
apply) echo "$*" >>applied ;;
show)
	printf '\033[1m  # aws_instance.web\033[0m will be updated in-place\n'
	for i in $(seq 100); do echo "      ~ tag_$i = 1 -> 2"; done
	printf '\033[1m  # aws_db_instance.main\033[0m will be \033[31mdestroyed\033[0m\n\n\033[1mPlan:\033[0m 0 to add, 1 to change, 1 to destroy.\n' ;;
esac
`

func TestTheGitHubActionsStepShowsThePlanAndAppliesOnce(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowReads})
	var workflow struct {
		Jobs map[string]struct{ Steps []struct{ Run string } }
	}
	s.Check(yaml.Unmarshal([]byte(projectFile(s, "examples/github-actions/deploy.yml")), &workflow))
	steps := workflow.Jobs["deploy"].Steps
	write(s, "terraform", terraform)
	step := func() *process {
		command := exec.Command("sh", "-ec", steps[len(steps)-1].Run)
		command.Env = []string{strings.Replace(onPath(s), "=", "="+s.Dir+":", 1), "GITHUB_RUN_ID=7", "GITHUB_SHA=abc"}
		return start(s, command)
	}
	first := step()
	r := pending(s)
	s.Card(r.ID, slacksim.HasButton("See all the evidence"), slacksim.Says(
		"Plan: 0 to add, 1 to change, 1 to destroy.\naws_db_instance.main will be destroyed\naws_instance.web will be updated in-place"))
	s.Click(s.Ana, r.ID, "Approve")
	equal(t, "the status", first.status(), 0)
	equal(t, "the re-run's status", step().status(), 0)
	equal(t, "what was applied", read(s, "applied"), "apply tfplan\n")
}
