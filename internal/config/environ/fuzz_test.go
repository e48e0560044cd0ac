package environ

import (
	"maps"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzDotenv(f *testing.F) {
	for _, seed := range []string{
		"A=1\nexport B = two # note\r\n", "GATEPOST_X=\"a\\nb\"\nC='${d}\ne'", "GATEPOST_X=\"open", "gatepost_x=1", "GATEPOST_X=${Y}",
		"\xff\xfeA\x00=\x001\x00", "\ufeffA: “b”", "GATEPOST_X", "A=\x00",
	} {
		f.Add([]byte(seed), "p$ss #w\"o'rd\\n\nx")
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	f.Fuzz(func(t *testing.T, data []byte, value string) {
		variables, problems := parseDotenv(data)
		for _, problem := range problems {
			if problem.Line > len(data) || problem.Message == "" {
				t.Fatalf("the problem %+v is nowhere", problem)
			}
		}
		if _, nameless := variables[""]; nameless {
			t.Fatal("a variable has no name")
		}

		// Whatever follows a secret, no problem quotes it.
		const secret = "s3cr3t-canary"
		if _, problems := parseDotenv(append([]byte("GATEPOST_KEY="+secret), data...)); problems != nil && strings.Contains(problems.Error(), secret) {
			t.Fatalf("a problem quotes the secret: %v", problems)
		}

		// A value in quotes is read back exactly or refused, and never sets another variable.
		if !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			return
		}
		variables, problems = parseDotenv([]byte(`GATEPOST_A="` + quote.Replace(value) + "\"\nB=2\n"))
		want := dotenv{"GATEPOST_A": value, "B": "2"}
		if strings.Contains(value, "${") || strings.ContainsAny(value, "“”‘’") {
			delete(want, "GATEPOST_A")
		}
		if !maps.Equal(variables, want) || len(problems) != 2-len(want) {
			t.Fatalf("got %q and %v, want %q", variables, problems, want)
		}
	})
}
