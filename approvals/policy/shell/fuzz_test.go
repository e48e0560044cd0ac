package shell

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// constructs each run the line that takes the place of LINE, or of QUOTED in single quotes.
var constructs = []string{
	"ls; LINE", "LINE\nls", "true && LINE", "false || LINE", "ls | { LINE\n}", "{ LINE\n} | cat", "{ LINE\n} &", "( LINE\n)", "{ LINE\n} 2>&1",
	"! { LINE\n}", "time { LINE\n}", "if LINE\nthen ls; fi", "if true; then LINE\nfi", "if false; then ls; elif true; then ls; else LINE\nfi",
	"while LINE\ndo ls; done", "until false; do LINE\ndone", "for i in 1 2; do LINE\ndone", "for ((i = 0; i < 2; i++)); do LINE\ndone",
	"select i in a; do LINE\ndone", "case a in b) ls;; *) LINE\n;; esac", "g() { LINE\n}; g", "coproc { LINE\n}",
	"echo $( LINE\n)", "echo \"a $( LINE\n)\"", "v=$( LINE\n)", "v=$( LINE\n) ls", "export v=$( LINE\n)", "v=(a $( LINE\n))", "v[$( LINE\n)]=a",
	"echo ${v:-$( LINE\n)}", "echo ${v/a/$( LINE\n)}", "echo ${v:$( LINE\n)}", "echo ${v[$( LINE\n)]}", "echo {a,$( LINE\n)}",
	"echo $((1 + $( LINE\n)))", "(( $( LINE\n) ))", "let v=$( LINE\n)", "[[ a == $( LINE\n) ]]", "for i in $( LINE\n); do ls; done",
	"case $( LINE\n) in a) ls;; esac", "case a in $( LINE\n)) ls;; esac", "cat <( LINE\n)", "ls > >( LINE\n)", "ls > $( LINE\n)", "cat <<< $( LINE\n)",
	"$( LINE\n)", "frobnicate $( LINE\n)", "sh -c QUOTED", "/bin/bash -euo pipefail -c QUOTED", "eval QUOTED", "bash <<< QUOTED", "trap QUOTED EXIT",
	"sudo -u ops sh -c QUOTED", "env -i CI=1 timeout -s KILL 5 nice -n 1 nohup sh -c QUOTED", "ls | xargs -n 1 sh -c QUOTED", "watch QUOTED",
	"find . -exec sh -c QUOTED ';'", "su ops -c QUOTED", "ssh host QUOTED", "docker exec box sh -c QUOTED", "kubectl exec pod -- sh -c QUOTED",
}

// core are commands whose effect depends on no directory or variable.
var core = []example{
	{"git push", Publish}, {"curl -d a https://example.com", Publish}, {"git reset --hard", Destroy},
	{"echo a > /etc/hosts", Destroy}, {"cat /home/dev/.ssh/id_rsa", Secret}, {"frobnicate", Unknown},
}

func nest(line string, construct int) string {
	quoted := "'" + strings.ReplaceAll(line, "'", `'\''`) + "'"
	return strings.NewReplacer("LINE", line, "QUOTED", quoted).Replace(constructs[construct%len(constructs)])
}

func keepsEffect(t *testing.T, e example, picks []byte) {
	t.Helper()
	for _, pick := range picks {
		e.line = nest(e.line, int(pick))
	}
	// A line past a limit is unknown, which asks too.
	if l := Judge(e.line, inApp); !slices.Contains(l.Effects(), e.effect) && (len(picks) < 3 || l.Err == nil || !asks(l)) {
		t.Errorf("%q lacks %s: %v", e.line, e.effect, l.Findings)
	}
}

func TestNoConstructHidesAnEffect(t *testing.T) {
	for outer := range constructs {
		for inner := range constructs {
			keepsEffect(t, core[(outer+inner)%len(core)], []byte{byte(inner), byte(outer)})
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, e := range examples(t, "risky.txt") {
		for range 4 {
			if line := nest(nest(e.line, random.Int()), random.Int()); !asks(Judge(line, inApp)) {
				t.Errorf("%q does not ask", line)
			}
		}
	}
}

func FuzzNesting(f *testing.F) {
	f.Add(byte(0), []byte{22, 48, 16, 53})
	f.Fuzz(func(t *testing.T, command byte, picks []byte) {
		keepsEffect(t, core[int(command)%len(core)], picks[:min(len(picks), 5)])
	})
}

// survives checks that any text can be judged, and that no text hides a command on the line before it.
func survives(t *testing.T, text string) {
	t.Helper()
	for _, f := range Judge(text, Setting{}).Findings {
		if strings.Contains(f.String(), gap) {
			t.Errorf("%q: the finding %q shows a gap", text, f)
		}
	}
	if l := Judge("git push\n"+text, inApp); l.Err == nil && !slices.Contains(l.Effects(), Publish) || !asks(l) {
		t.Errorf("%q hides a push: %v", text, l.Findings)
	}
}

func TestShuffledWordsNeverPanic(t *testing.T) {
	var lines [][]string
	for _, e := range slices.Concat(examples(t, "risky.txt"), examples(t, "routine.txt")) {
		lines = append(lines, strings.Split(e.line, " "))
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		a, b := lines[random.IntN(len(lines))], lines[random.IntN(len(lines))]
		survives(t, strings.Join(slices.Concat(a[:random.IntN(len(a)+1)], b[random.IntN(len(b)+1):]), " "))
	}
}

func FuzzJudge(f *testing.F) {
	for _, e := range slices.Concat(examples(f, "risky.txt"), examples(f, "routine.txt")) {
		f.Add(e.line)
	}
	f.Fuzz(survives)
}
