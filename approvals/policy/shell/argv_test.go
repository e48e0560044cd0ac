package shell

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

func wordsOf(command string) ([]string, bool) {
	words, err := Argv(command)
	return words, err == nil
}

func TestArgvSplitsAndUnquotes(t *testing.T) {
	for command, want := range map[string][]string{
		"  kubectl\tget  pods\n":     {"kubectl", "get", "pods"},
		`k"ube"ctl 'de'le\te`:        {"kubectl", "delete"},
		`echo 'a; $(b)' "c | *" ''`:  {"echo", "a; $(b)", "c | *", ""},
		`echo "\$a \"b\" \c" a\ b\*`: {"echo", `$a "b" \c`, "a b*"},
		"git diff \\\n HEAD~1":       {"git", "diff", "HEAD~1"},
		"rm -r\\\nf a#b":             {"rm", "-rf", "a#b"},
		`get -o=jsonpath={.items} é`: {"get", "-o=jsonpath={.items}", "é"},
	} {
		if got, _ := wordsOf(command); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

func TestArgvRefusesAllButOneSimpleCommand(t *testing.T) {
	for _, command := range []string{
		"", "a; b", "a;", "a\nb", "a && b", "a || b", "a | b", "a &", "! a", "(a)", "{ a; }", "time a", "f() { a; }",
		"a > f", "a < f", "a 2>&1", "a <<< b", "a <<E\nb\nE", "a <(b)", "X=1 a", "export X=1", "a # b", "# b\na", "a\n# b",
		"a $(b)", "a `b`", `a "$(b)"`, "a \"`b`\"", "a $X", `a "${X}"`, "a $((1))", "a $[1]", `a $'\x41'`, `a $"b"`,
		"a *", "a b?", "a [bc]", `a ["b"]`, "a {b,c}", `a {b,"c"}`, "a {1..3}", "a ~", "a x=~/b", "a @(b)",
		"a 'b", `a \\\` + "\nb", "a \\\n\\\n\\", "a\rb", "a\x00b", "a " + strings.Repeat("b", MaxBytes), strings.Repeat("$(", MaxBytes/2),
	} {
		if words, ok := wordsOf(command); ok {
			t.Errorf("%.40q gave %q", command, words)
		}
	}
}

func TestArgvAgreesWithBash(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	const printer = `printf '%s\0' first `
	pieces := []string{"a", "b", " ", "\t", `\`, `\\`, "\\\n", `'`, `"`, `''`, `"a b"`, `'\'`, `"\a"`, "{", "}", ",", "=", "#", "~", "[", "]", "!", "é", `\$`}
	dir := t.TempDir()
	proptest.Check(t, func(t *rapid.T) {
		command := printer + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, "pieces"), "")
		words, ok := wordsOf(command)
		if !ok {
			t.Skip()
		}
		shell := exec.Command(bash, "-c", command)
		shell.Dir = dir
		out, err := shell.Output()
		if want := strings.Join(words[2:], "\x00") + "\x00"; err != nil || string(out) != want {
			t.Fatalf("%q: bash gives %q (%v), argv %q", command, out, err, want)
		}
		if judged := Judge(command, Setting{}).Commands[0].Words; !slices.Equal(judged, words) {
			t.Fatalf("%q: Judge gives %q, Argv %q", command, judged, words)
		}
	})
}
