package config

import (
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func (r *envReader) metricsToken(name string) string {
	token := r.secret(name)
	if token != "" && guessable(token, "metrics") {
		r.fail(name, guessableHint)
	}
	return token
}

func (r *envReader) apiKeys(name string) []APIKey {
	var keys []APIKey
	for i, entry := range r.secrets(name) {
		agent, secret, _ := strings.Cut(entry, ":")
		key := APIKey{Agent: strings.TrimSpace(agent), Secret: strings.TrimSpace(secret)}
		switch {
		case key.Secret == "" || strings.ContainsFunc(key.Secret, unicode.IsSpace) || strings.Contains(key.Secret, ";"):
			r.fail(name, fmt.Sprintf("entry %d is not agent:secret; separate the pairs with commas", i+1))
		case !plainName.MatchString(key.Agent):
			r.fail(name, fmt.Sprintf("entry %d has no usable agent name; %s", i+1, nameHint))
		case slices.ContainsFunc(keys, func(k APIKey) bool { return k.Secret == key.Secret && k.Agent != key.Agent }):
			r.fail(name, fmt.Sprintf("entry %d has the secret of another agent; give each its own", i+1))
		default:
			keys = append(keys, key)
		}
	}
	if i := slices.IndexFunc(keys, func(k APIKey) bool { return guessable(k.Secret, k.Agent) }); i >= 0 {
		r.fail(name, fmt.Sprintf("entry %d has a secret that %s", i+1, guessableHint))
	}
	return keys
}

func (r *envReader) encryptionKeys(name string) [][]byte {
	const hint = "make one with `openssl rand -base64 32`"
	entries := r.secrets(name)
	if len(entries) == 0 {
		r.fail(name, "is not set; "+hint)
	}
	var keys [][]byte
	for i, entry := range entries {
		key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(entry, "=")))
		if err != nil || len(key) != encryptionKeyBytes {
			r.fail(name, fmt.Sprintf("entry %d is not 32 bytes in base64; separate keys with commas, and %s", i+1, hint))
			return nil
		}
		keys = append(keys, key)
	}
	// A guessable key may stand beside a random one, since a rotation starts with OLD,NEW.
	if !slices.ContainsFunc(keys, func(key []byte) bool { return !guessableKey(key) }) {
		r.fail(name, noRandomKey+"; "+hint+". If nothing is stored yet, replace the old key. "+
			"Otherwise add the new one after it, and follow `gatepost keys reseal --help`")
	}
	return keys
}

func (r *envReader) slack(env *Env, file dotenv) {
	const (
		bot     = "GATEPOST_SLACK_BOT_TOKEN"
		app     = "GATEPOST_SLACK_APP_TOKEN"
		address = "GATEPOST_SLACK_API_URL"
		signing = "GATEPOST_SLACK_SIGNING_SECRET"

		botHint = "copy the Bot User OAuth Token (xoxb-…) from the Slack app's OAuth & Permissions page"
		appHint = "generate an app-level token (xapp-…) with connections:write on the Slack app's Basic Information page"
	)
	env.SlackBotToken, env.SlackAppToken, env.SlackSigningSecret = r.token(bot), r.token(app), r.token(signing)

	switch {
	case env.SlackBotToken == "":
		r.fail(bot, "is not set; "+botHint)
	case strings.HasPrefix(env.SlackBotToken, "xapp-") || strings.HasPrefix(env.SlackBotToken, "xoxp-"):
		r.fail(bot, "holds another kind of token; "+botHint)
	}
	switch {
	case env.SlackAppToken == "" && env.SlackSigningSecret == "":
		r.fail(app, "is not set, nor is "+signing+", so no click could arrive; "+appHint)
	case strings.HasPrefix(env.SlackAppToken, "xox"):
		r.fail(app, "holds another kind of token; "+appHint)
	}

	// An agent may be able to write .env, so an address in it gets only the tokens that are written there too.
	foreign := env.SlackBotToken != "" && !file.supplies(bot) || env.SlackAppToken != "" && !file.supplies(app)
	if foreign && file.supplies(address) && env.SlackAPIURL != defaultSlackAPIURL {
		r.fail(address, "in .env is refused, as a Slack token in use is not written in that file; set it in the real environment, or remove it")
		env.SlackBotToken, env.SlackAppToken = "", "" // doctor goes on with what could be read
	}
}

// collector keeps an address in .env from getting the real environment's trace headers, which hold credentials.
func (r *envReader) collector(file dotenv) {
	hasHeaders := os.Getenv("OTEL_EXPORTER_OTLP_HEADERS") != "" || os.Getenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS") != ""
	for _, name := range []string{"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"} {
		if hasHeaders && file.supplies(name) {
			r.fail(name, "in .env is refused, as the headers for it are not written in that file; set it in the real environment, or remove it")
		}
	}
}

func (r *envReader) token(name string) string {
	token := r.secret(name)
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > unicode.MaxASCII }) {
		r.fail(name, "holds a space or a character that Slack never uses; copy it again")
	}
	return token
}

const (
	minSecretLength    = 16
	encryptionKeyBytes = 32
	noRandomKey        = "holds only keys that could be guessed"
	guessableHint      = "could be guessed (it is short, repetitive or a placeholder); make one with `openssl rand -hex 32`"
	// commonText is what people type in place of a secret: runs of keys, and the words of examples.
	commonText = "01234567890 9876543210 abcdefghijklmnopqrstuvwxyz qwertyuiop asdfghjkl zxcvbnm 1q2w3e4r5t6y 1qaz2wsx3edc deadbeef " +
		"gatepost secret password passphrase token apikey myagent yourkey goeshere changeme changethis please replacewith insert " +
		"placeholder example sample dummy testing default development production staging local admin super secure strong " +
		"verylong random string value something generate before donotuse thisisnot letmein"
)

// unfilled is a command or a variable that nothing has replaced by its value.
var unfilled = regexp.MustCompile(`^(\$[({].*|\$[A-Z_]+|\{\{.*|<.*>)$`)

// guessable reports whether a secret is short, or made mostly of repeats, common
// text and its owner's name. A character counts as random unless it and the two
// before it have appeared together earlier, which is rare in a random secret.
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
