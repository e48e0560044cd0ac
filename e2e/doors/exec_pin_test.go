package doors

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

const (
	shownScript = "#!/bin/sh\necho shown\n"
	otherScript = "#!/bin/sh\necho other\n"
)

// inShell starts a shell line in which `gatepost` is the binary.
func inShell(s *stack.Stack, line string) *process {
	command := exec.Command("sh", "-c", line)
	command.Env = []string{onPath(s)}
	return start(s, command)
}

// approveAndGet approves the pending request, and returns what its command printed.
func approveAndGet(s *stack.Stack, p *process) string {
	s.T.Helper()
	s.Click(s.Ana, pending(s).ID, "Approve")
	equal(s.T, "the status", p.status(), 0)
	return p.stdout.String()
}

func wantCancelled(s *stack.Stack, p *process, id, why string) {
	s.T.Helper()
	equal(s.T, "the status", p.status(), 77)
	equal(s.T, "the output", p.stdout.String(), "")
	s.Contains(p.stderr.String(), why)
	equal(s.T, "the request", s.Get(id).Status, "cancelled")
}

func TestExecShowsInputThatWouldRun(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	p := inShell(s, `echo 'echo piped' | gatepost exec -- env A=b sh`)
	s.Card(pending(s).ID, slacksim.Says("echo piped"))
	equal(t, "the output", approveAndGet(s, p), "piped\n")

	write(s, "script", "skipped\necho shown\n")
	p = inShell(s, `{ read first; gatepost exec -- sh; } <script`)
	s.Lacks(s.Card(pending(s).ID, slacksim.Says("echo shown")).Text(), "skipped")
	write(s, "script", "skipped\necho other\necho more\n")
	equal(t, "the output", approveAndGet(s, p), "shown\n")

	write(s, "script", "")
	p = inShell(s, `gatepost exec -- sh <script`)
	pending(s)
	write(s, "script", otherScript)
	equal(t, "the output of what was empty", approveAndGet(s, p), "")

	p = inShell(s, `{ yes '# padding' | head -n 20000; echo 'echo long'; } | gatepost exec -- sh`)
	s.Card(pending(s).ID, slacksim.Says("NOT shown, though the command runs it"), slacksim.Says("200,010 bytes"))
	equal(t, "the output", approveAndGet(s, p), "long\n")
}

func TestExecGivesNoPasswordAway(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	write(s, "password.txt", "plum")
	p := inShell(s, `printf plum | gatepost exec -- cat - password.txt`)
	id := pending(s).ID
	card := s.Card(id, slacksim.Says("Not shown"), slacksim.Says("4 bytes")).Text()
	equal(t, "the output", approveAndGet(s, p), "plumplum")
	s.Lacks(card+s.Send("GET", "/v1/requests/"+id, "").Body+p.stderr.String(), "plum", fmt.Sprintf("%.4x", sha256.Sum256([]byte("plum"))))
}

func TestExecMarksOpenInputAsUnseen(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	command := gatepostExec(s, "--", "sh")
	stdin, err := command.StdinPipe()
	s.Check(err)
	_, err = io.WriteString(stdin, "echo early\n")
	s.Check(err)
	p := start(s, command)
	s.Card(pending(s).ID, slacksim.Says("UNSEEN"))
	_, err = io.WriteString(stdin, "echo late; exit\n")
	s.Check(err)
	equal(t, "the output", approveAndGet(s, p), "early\nlate\n")

	p = inShell(s, `gatepost exec -- true </dev/zero`)
	s.Card(pending(s).ID, slacksim.Says("Unseen"))
	approveAndGet(s, p)

	p = inShell(s, `gatepost exec -- true </dev/null`)
	equal(t, "the arguments without input", string(pending(s).Args), fmt.Sprintf(`{"command":"true","cwd":%q}`, s.Dir))
	approveAndGet(s, p)
}

func TestExecLeavesUnreadInputToTheNextCommand(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	write(s, "hosts", "a\nb\nc\n")
	const rest = `{ gatepost exec -- sh -c 'read host; echo got $host'; cat; }`
	equal(t, "the output from a file", approveAndGet(s, inShell(s, rest+" <hosts")), "got a\nb\nc\n")
	if runtime.GOOS == "linux" {
		// The pipe has closed before the command starts.
		r, w, err := os.Pipe()
		s.Check(err)
		defer r.Close()
		_, err = w.WriteString("a\nb\nc\n")
		s.Check(err)
		s.Check(w.Close())
		command := exec.Command("sh", "-c", rest)
		command.Env, command.Stdin = []string{onPath(s)}, r
		equal(t, "the output from a pipe", approveAndGet(s, start(s, command)), "got a\nb\nc\n")
	}
}

func TestExecPinsNothingOfAnAllowedCall(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	s.Check(os.Truncate(write(s, "vast", ""), 1<<40)) // sparse, and far too large to hash in a test
	p := inShell(s, `yes | { gatepost exec -- sh -c true vast; head -n 1; }; echo kept | { gatepost exec -- sh -c true; cat; }`)
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "y\nkept\n")
	for _, r := range s.List("") {
		s.Lacks(string(r.Args), "input", "files")
	}

	p = start(s, gatepostExec(s, "--", "ls", "vast"))
	s.Eventually("word of the hashing", func() bool { return strings.Contains(p.stderr.String(), "--unpinned") })
	s.Check(p.Process.Signal(syscall.SIGTERM))
	equal(t, "the status of interrupted hashing", p.status(), 143)
	equal(t, "requests", len(s.List("")), 2)
}

func TestExecCancelsWhenAFileChanges(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	const rewrite = `cp -p a.sh was; sed s/shown/other/ was >a.sh; touch -r was a.sh`
	for _, c := range []struct{ command, change string }{
		{`./a.sh`, rewrite},
		{`sh a.sh`, rewrite},
		{`echo --plan=a.sh`, rewrite},
		{`env sh -c 'cd . && ./a.sh'`, rewrite},
		{`./link`, rewrite},
		{`./link`, `ln -sf b.sh link`},
		{`sh a.sh`, `rm a.sh`},
		{`sh new.sh`, `cp b.sh new.sh`},
		{`--unpinned b.sh sh a.sh b.sh`, rewrite},
		{`echo many/* a.sh`, rewrite},
		{`wc -c <large`, `echo >>large`},
	} {
		write(s, "a.sh", shownScript)
		write(s, "b.sh", otherScript)
		s.Check(os.Truncate(write(s, "large", ""), 65<<20))
		equal(t, "the setup", inShell(s, `ln -sf a.sh link; mkdir -p many; cd many; touch $(seq 100)`).status(), 0)
		p := inShell(s, "gatepost exec "+c.command)
		id := pending(s).ID
		equal(t, c.change, inShell(s, c.change).status(), 0)
		s.Click(s.Ana, id, "Approve")
		wantCancelled(s, p, id, "changed while it waited")
	}
}

func TestExecChecksAgainAfterAFreeze(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: stack.Defaults + "admins: [U0DOT]"})
	write(s, "a.sh", shownScript)
	p := start(s, gatepostExec(s, "--", "./a.sh"))
	id := pending(s).ID
	s.Check(p.Process.Signal(syscall.SIGSTOP))
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	s.Slash(s.Dot, "/gatepost freeze")
	s.Check(p.Process.Signal(syscall.SIGCONT))
	s.Eventually("word of the freeze", func() bool { return strings.Contains(p.stderr.String(), "unfreeze") })
	write(s, "a.sh", otherScript)
	s.Slash(s.Dot, "/gatepost unfreeze")
	equal(t, "the status", p.status(), 77)
	equal(t, "the output", p.stdout.String(), "")
	s.Contains(string(s.Get(id).Result.Output), "did not run")
}

func TestExecSaysWhichFilesArePinned(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	const script = "#!/bin/sh\ncat notes\n"
	write(s, "a.sh", script)
	write(s, "notes", "old")
	s.Check(syscall.Mkfifo(filepath.Join(s.Dir, "fifo"), 0o600))
	p := start(s, gatepostExec(s, "--unpinned", filepath.Join(s.Dir, "notes"), "--", "./a.sh", "./notes", "fifo"))
	card := s.Card(pending(s).ID).Text()
	s.Contains(card, fmt.Sprintf("a.sh: pinned, 20 bytes, SHA-256 %x", sha256.Sum256([]byte(script))), "notes (NOT pinned)", "fifo (NOT pinned)")
	write(s, "a.sh", script) // the same again is no change
	write(s, "notes", "new")
	equal(t, "the output", approveAndGet(s, p), "new")
}

func TestExecKeepsPinsThroughAnEdit(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	ask := func() (*process, string) {
		write(s, "a.sh", shownScript)
		write(s, "b.sh", otherScript)
		p := inShell(s, `echo 'echo piped' | gatepost exec -- sh -s a.sh`)
		return p, pending(s).ID
	}

	p, id := ask()
	form := s.Open(s.Ana, id, "Edit")
	s.Contains(form.Text(), "echo piped", "cannot be changed")
	for _, name := range []string{"stdin", "input", "files"} {
		_, editable := form.Input(name)
		equal(t, "an input for "+name, editable, false)
	}
	write(s, "a.sh", otherScript) // the edit no longer names it
	s.Submit(s.Ana, "command", "sh; ./b.sh")
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "piped\nother\n")

	p, id = ask()
	write(s, "a.sh", otherScript)
	s.Edit(s.Ana, id, "command", "./a.sh now")
	wantCancelled(s, p, id, `"a.sh" changed`)

	p, id = ask()
	s.Check(os.Chtimes(write(s, "b.sh", shownScript), time.Now(), time.Now()))
	s.Edit(s.Ana, id, "command", "./b.sh")
	wantCancelled(s, p, id, `"b.sh" changed`)
}

func TestExecKeyWithPins(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	// leave starts a command, and ends it while its request is pending.
	leave := func(line string) string {
		p := inShell(s, "exec "+line)
		id := pending(s).ID
		s.Check(p.Process.Signal(syscall.SIGTERM))
		p.status()
		return id
	}

	const once = "gatepost exec --key once -- ./a.sh <input"
	write(s, "input", "plum")
	write(s, "a.sh", "#!/bin/sh\ncat; exit 3")
	id := leave(once)
	p := inShell(s, once)
	s.Eventually("the rejoin", func() bool { return strings.Contains(p.stderr.String(), id) })
	s.Click(s.Ana, id, "Approve")
	equal(t, "the status", p.status(), 3)
	equal(t, "the output", p.stdout.String(), "plum")
	for _, change := range []string{"echo pear >input", "echo echo other >a.sh", "rm a.sh"} {
		p = inShell(s, change+"; "+once)
		equal(t, "the status after "+change, p.status(), 3)
		equal(t, "the output", p.stdout.String(), "")
	}
	equal(t, "the key, for another command", inShell(s, "gatepost exec --key once -- true").status(), 78)
	equal(t, "a new key, for a missing program", inShell(s, "gatepost exec --key new -- ./a.sh").status(), 127)
	equal(t, "requests", len(s.List("")), 1)

	for i, c := range []struct{ first, again string }{
		{"./a.sh", "cp b.sh a.sh; %s ./a.sh"},
		{"./a.sh", "rm a.sh; %s ./a.sh"},
		{"./a.sh", "cp b.sh a.sh; %s --unpinned a.sh ./a.sh"},
		{"sh <a.sh", "%s sh <b.sh"},
		{"cat <a.sh", "%s cat <b.sh"},
		{"sh", "%s sh <b.sh"},
	} {
		write(s, "a.sh", shownScript)
		write(s, "b.sh", otherScript)
		keyed := fmt.Sprintf("gatepost exec --key k%d ", i)
		id := leave(keyed + c.first)
		if i%2 == 1 {
			s.Click(s.Ana, id, "Approve")
			s.Await(id, "approved")
		}
		wantCancelled(s, inShell(s, fmt.Sprintf(c.again, keyed)), id, "that approvers were asked about")
	}
}

func TestExecKeyThatFinishedWithoutPins(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{})
	write(s, "a.sh", otherScript)
	reply := s.Send("POST", "/v1/requests", fmt.Sprintf(`{"tool":"shell","args":{"command":"./a.sh","cwd":%q}}`, s.Dir), "Idempotency-Key", "old")
	id := pending(s).ID
	s.Contains(reply.Body, id)
	s.Click(s.Ana, id, "Approve")
	s.Await(id, "approved")
	s.Claim(id, "an-earlier-process")
	s.Report(id, "an-earlier-process", true)
	p := inShell(s, "echo input | gatepost exec --key old -- ./a.sh")
	equal(t, "the status", p.status(), 0)
	equal(t, "the output", p.stdout.String(), "")
	s.Contains(p.stderr.String(), "already run")
}

func TestAnAskCanRuleOutANewRequest(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	for _, c := range []struct{ command, create, want string }{
		{"ls", "unless_pending", "not_created"}, {"sh", "never", "not_created"}, {"sh", "no", "must be unless_pending or never"},
		{"ls", "", `"status":"pending"`}, {"ls", "never", `"status":"pending"`}, {"sh", "unless_pending", "key_reused"},
	} {
		body := fmt.Sprintf(`{"tool":"shell","args":{"command":%q},"create":%q}`, c.command, c.create)
		s.Contains(s.Send("POST", "/v1/requests", body, "Idempotency-Key", "k").Body, c.want)
	}
	equal(t, "requests", len(s.List("")), 1)
}
