package execgate

import (
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestTheShellReadsBackTheWords(t *testing.T) {
	testenv.Program(t, "sh")
	piece := rapid.SampledFrom(strings.Split(`a|=| |'|"|\|$HOME|*|~|#|;|{a,b}|é|-|!|`+"\n|\t|`", "|"))
	word := rapid.Map(rapid.SliceOfN(piece, 0, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	proptest.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 4).Draw(t, "words")
		shell := shellFor(join(append([]string{"printf", "%s|"}, words...)))
		got, err := exec.Command(shell[0], shell[1:]...).Output()
		if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
			t.Fatalf("%q printed %q (%v), want %q", shell, got, err, want)
		}
	})
}

func TestAProgramIsNeverTakenForSyntax(t *testing.T) {
	for word, want := range map[string]string{"A=b": "'A=b'", "time": "'time'", "export": "'export'", "": "''", "./a.sh": "./a.sh"} {
		if got := join([]string{word}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyALoneProgramTakesTheShellsPlace(t *testing.T) {
	testenv.Program(t, "sh")
	for command, want := range map[string]string{
		"sh a": "exec sh a", "# why\n./a >b": "# why\nexec ./a >b",
		"sh a; sh b": "sh a; sh b", "sh a | sh b": "sh a | sh b", "! sh a": "! sh a", "A=b sh": "A=b sh", "exit 3": "exit 3", "'": "'",
	} {
		if got := shellFor(command); got[len(got)-1] != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALongOutageEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting, stop := context.WithCancelCause(t.Context())
		progress := newProgressLine(io.Discard)
		defer watch(stop, nil, newMonitor(0, progress), progress)()
		<-waiting.Done()
		if status, err := statusOf(context.Cause(waiting)); status != Unreachable {
			t.Errorf("the status is %d, for %v", status, err)
		}
	})
}
