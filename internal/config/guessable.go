package config

import (
	"encoding/base64"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	minSecretLength = 16
	guessableHint   = "could be guessed (it is short, repetitive or a placeholder); make one with `openssl rand -hex 32`"
	// commonText is what people type in place of a secret: runs of keys, and the words of examples.
	commonText = "01234567890 9876543210 abcdefghijklmnopqrstuvwxyz qwertyuiop asdfghjkl zxcvbnm 1q2w3e4r5t6y 1qaz2wsx3edc deadbeef " +
		"gatepost secret password passphrase token apikey myagent yourkey goeshere changeme changethis please replacewith insert " +
		"placeholder example sample dummy testing default development production staging local admin super secure strong " +
		"verylong random string value something generate before donotuse thisisnot letmein"
)

// unfilled is a command or a variable that nothing has replaced by its value.
var unfilled = regexp.MustCompile(`^(\$[({].*|\$[A-Z_]+|\{\{.*|<.*>)$`)

// guessable reports whether a secret is short, or made mostly of repeats, common
// text and its owner's name. A character counts as chosen at random unless it
// ends three that have been seen before, which in a random secret few do.
func guessable(secret, owner string) bool {
	plain := strings.NewReplacer("-", "", "_", "", ".", "")
	seen, text := plain.Replace(strings.ToLower(owner))+" "+commonText+" ", plain.Replace(strings.ToLower(secret))
	random := 0
	for i := range len(text) {
		if i < 2 || !strings.Contains(seen+text[:i], text[i-2:i+1]) {
			random++
		}
	}
	return len(secret) < minSecretLength || unfilled.MatchString(secret) || random < min(max(len(text)/2, 9), 24)
}

// guessableKey reports whether an encryption key is a repeat or a run of bytes, or was typed as text.
func guessableKey(key []byte) bool {
	steps := map[byte]bool{} // a random key has about 29
	for i := range len(key) - 1 {
		steps[key[i+1]-key[i]] = true
	}
	return len(steps) < 8 || guessable(base64.RawStdEncoding.EncodeToString(key), "") || utf8.Valid(key) && guessable(string(key), "")
}

// SealsWithGuessableKey reports whether the first encryption key is one to rotate away from.
func (e Env) SealsWithGuessableKey() bool {
	return len(e.EncryptionKeys) > 0 && guessableKey(e.EncryptionKeys[0])
}
