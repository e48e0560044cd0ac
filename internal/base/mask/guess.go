package mask

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// A guessed secret is one word of letters, digits, "_", "-" and "+". Without
// dots, slashes, spaces or punctuation it cannot hold a host, a path or a
// command, and a word that is too long for a credential is shown whole.
const (
	minToken     = 8
	maxToken     = 256
	maxSignature = 700  // of a JSON Web Token, with a 4,096-bit key
	maxKeyBody   = 3400 // of a PEM private key, likewise
	minKeyLine   = 20
	randomRun    = 16 // letters and digits in a row: more than names have
	lookBehind   = 64
)

var (
	// issued matches tokens that announce themselves by their prefix.
	issued = regexp.MustCompile(`^(?:` +
		`x(?:ox[a-z]|app)-[\w-]{4,}|` +
		`(?:sk|glpat|pypi)-[\w-]*[[:alnum:]]{12}[\w-]*|` +
		`(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|shpat)_\w{8,}|` +
		`(?:npm|hf)_[[:alnum:]]{30,}|` +
		`(?:AKIA|ASIA)[A-Z0-9]{16}|` +
		`AIza[\w-]{35})$`)
	urlUser    = regexp.MustCompile(`://[\w.%+-]*:$`)
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\r?\n[ \t]*[A-Za-z0-9+/=]+)+\r?\n[ \t]*-----END`)

	passwordLabels = []string{
		"password", "passwd", "passphrase", "apikey", "secretkey", "accesskey",
		"clientsecret", "accesstoken", "authtoken", "apitoken", "refreshtoken",
	}
	// These also label the thing that a call acts on, as in deleting a secret.
	vagueLabels = []string{"token", "secret"}
	separators  = strings.NewReplacer("_", "", "-", "")
)

// guesses yields the start and end of each word in text that looks like a
// credential. The label is the key or the flag that came before the text.
func guesses(text, label string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		var keys [][]int
		if strings.Contains(text, "PRIVATE KEY") {
			keys = privateKey.FindAllStringIndex(text, -1)
		}
		for start, end := range words(text) {
			for len(keys) > 0 && keys[0][1] <= start {
				keys = keys[1:]
			}
			word, before := text[start:end], text[:start]
			if start == 0 && label != "" {
				before = label + "="
			}
			inKey := len(keys) > 0 && start > keys[0][0] && keys[0][1]-keys[0][0] <= maxKeyBody
			secret := inKey && isKeyMaterial(text, start, end) ||
				isSignature(before, word) || isToken(before, word, text[end:])
			if secret && !yield(start, end) {
				return
			}
		}
	}
}

// isKeyMaterial tells base64 from a command that only stands between a key's
// first and last lines: it fills its line, and mixes the cases.
func isKeyMaterial(text string, start, end int) bool {
	word := text[start:end]
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:start], '\n')+1:], "\n")
	return len(strings.TrimSpace(line)) >= minKeyLine && len(word) <= maxToken && !strings.Contains(word, "-") &&
		word != strings.ToLower(word) && word != strings.ToUpper(word)
}

// words yields the runs of token characters that are long enough to be one.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start, end := 0, 0; start < len(text); start = end + 1 {
			for end = start; end < len(text) && inToken(rune(text[end])); {
				end++
			}
			if start > 0 && text[start-1] == '\\' && strings.IndexByte("nrt", text[start]) >= 0 {
				start++ // the rest of an escape such as \n
			}
			if end-start >= minToken && !yield(start, end) {
				return
			}
		}
	}
}

func inToken(r rune) bool {
	return isLetter(r) || isDigit(r) || r == '_' || r == '-' || r == '+'
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }
func isDigit(r rune) bool  { return r >= '0' && r <= '9' }

func isToken(before, word, after string) bool {
	if len(word) > maxToken || word[0] == '-' {
		return false
	}
	before = before[max(0, len(before)-lookBehind):]
	if issued.MatchString(word) || strings.HasPrefix(after, "@") && urlUser.MatchString(before) {
		return true
	}
	if !strings.ContainsFunc(word, isDigit) || !strings.ContainsFunc(word, isLetter) {
		return false
	}
	label := labelOf(before)
	endsLabel := func(suffix string) bool { return strings.HasSuffix(label, suffix) }
	return label == "bearer" || slices.ContainsFunc(passwordLabels, endsLabel) ||
		(label == "basic" || slices.ContainsFunc(vagueLabels, endsLabel)) && looksRandom(word)
}

// labelOf returns the name to which the next word is assigned, as in NAME=,
// "name": and --name, in lower case and without separators.
func labelOf(before string) string {
	head := strings.TrimRight(before, `\"' =:`)
	name := strings.ToLower(head[len(strings.TrimRightFunc(head, inToken)):])
	assigned := strings.ContainsAny(before[len(head):], "=:")
	if !assigned && !strings.HasPrefix(name, "--") && name != "bearer" && name != "basic" {
		return ""
	}
	return separators.Replace(name)
}

func looksRandom(word string) bool {
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == '-' || r == '_' })
	return slices.ContainsFunc(parts, func(part string) bool { return len(part) >= randomRun })
}

// isSignature reports whether word ends a JSON Web Token. Hiding it alone makes
// the token useless, and leaves the dots in sight.
func isSignature(before, word string) bool {
	if len(word) < randomRun || len(word) > maxSignature {
		return false
	}
	for range 2 {
		head, dotted := strings.CutSuffix(before, ".")
		before = strings.TrimRightFunc(head, inToken)
		if !dotted || !strings.HasPrefix(head[len(before):], "eyJ") {
			return false
		}
	}
	return true
}
