// Package environ reads the environment and .env, for the service and for its clients. It knows
// nothing of the config file, so that gatepost-hook starts without CEL and JSON Schema.
package environ

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kelseyhightower/envconfig"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

const (
	// DefaultPath is the config file where GATEPOST_CONFIG names none.
	DefaultPath = "gatepost.yaml"

	defaultSlackAPIURL = "https://slack.com/api/"
)

// Env is the service's environment.
type Env struct {
	ConfigPath string
	Listen     string

	RedisURL    string
	RedisMode   string
	RedisPrefix string
	// DatabaseURL is "" where none is named.
	DatabaseURL string
	// EncryptionKeys are 32 bytes each. The first one seals.
	EncryptionKeys [][]byte
	APIKeys        []APIKey
	// MetricsToken, if set, is what a scrape of /metrics must bear.
	MetricsToken string

	SlackBotToken      string
	SlackSigningSecret string
	SlackAppToken      string
	SlackAPIURL        string // ends in a slash
}

// APIKey is one credential of an agent.
type APIKey struct {
	Agent  string
	Secret string
}

// variables is the real environment as envconfig reads it. All are plain text
// and none is required: envconfig stops at its first error, and quotes the value.
type variables struct {
	Config                 string `envconfig:"GATEPOST_CONFIG"`
	Listen                 string `envconfig:"GATEPOST_LISTEN"`
	LogFormat              string `envconfig:"GATEPOST_LOG_FORMAT"`
	LogLevel               string `envconfig:"GATEPOST_LOG_LEVEL"`
	RedisURL               string `envconfig:"GATEPOST_REDIS_URL"`
	RedisURLFile           string `envconfig:"GATEPOST_REDIS_URL_FILE"`
	RedisMode              string `envconfig:"GATEPOST_REDIS_MODE"`
	RedisPrefix            string `envconfig:"GATEPOST_REDIS_PREFIX"`
	DatabaseURL            string `envconfig:"GATEPOST_DATABASE_URL"`
	DatabaseURLFile        string `envconfig:"GATEPOST_DATABASE_URL_FILE"`
	EncryptionKeys         string `envconfig:"GATEPOST_ENCRYPTION_KEYS"`
	EncryptionKeysFile     string `envconfig:"GATEPOST_ENCRYPTION_KEYS_FILE"`
	APIKeys                string `envconfig:"GATEPOST_API_KEYS"`
	APIKeysFile            string `envconfig:"GATEPOST_API_KEYS_FILE"`
	MetricsToken           string `envconfig:"GATEPOST_METRICS_TOKEN"`
	MetricsTokenFile       string `envconfig:"GATEPOST_METRICS_TOKEN_FILE"`
	SlackBotToken          string `envconfig:"GATEPOST_SLACK_BOT_TOKEN"`
	SlackBotTokenFile      string `envconfig:"GATEPOST_SLACK_BOT_TOKEN_FILE"`
	SlackSigningSecret     string `envconfig:"GATEPOST_SLACK_SIGNING_SECRET"`
	SlackSigningSecretFile string `envconfig:"GATEPOST_SLACK_SIGNING_SECRET_FILE"`
	SlackAppToken          string `envconfig:"GATEPOST_SLACK_APP_TOKEN"`
	SlackAppTokenFile      string `envconfig:"GATEPOST_SLACK_APP_TOKEN_FILE"`
	SlackAPIURL            string `envconfig:"GATEPOST_SLACK_API_URL"`
}

func (v variables) byName() map[string]string {
	named := map[string]string{}
	for field, setting := range reflect.ValueOf(v).Fields() {
		named[field.Tag.Get("envconfig")] = setting.String()
	}
	return named
}

// LoadEnv reads the service's settings, as Environment finds them. What is
// wrong comes back as Problems, along with the settings that could be read.
func LoadEnv() (Env, error) {
	var process variables
	if err := envconfig.Process("", &process); err != nil {
		return Env{}, fmt.Errorf("read the environment: %w", err)
	}
	named := process.byName()
	dotenv, problems := readDotenv()
	r := envReader{lookup: dotenv.beneath(func(name string) string { return named[name] }), problems: problems}
	r.misspellings(dotenv, slices.Sorted(maps.Keys(named)))

	env := Env{
		ConfigPath:     r.plain("GATEPOST_CONFIG", DefaultPath),
		Listen:         r.listen("GATEPOST_LISTEN"),
		RedisURL:       r.redisURL("GATEPOST_REDIS_URL"),
		RedisMode:      r.choice("GATEPOST_REDIS_MODE", "single", "sentinel", "cluster"),
		RedisPrefix:    r.plain("GATEPOST_REDIS_PREFIX", "gatepost"),
		DatabaseURL:    r.databaseURL("GATEPOST_DATABASE_URL"),
		EncryptionKeys: r.encryptionKeys("GATEPOST_ENCRYPTION_KEYS"),
		APIKeys:        r.apiKeys("GATEPOST_API_KEYS"),
		MetricsToken:   r.metricsToken("GATEPOST_METRICS_TOKEN"),
		SlackAPIURL:    strings.TrimRight(r.plain("GATEPOST_SLACK_API_URL", defaultSlackAPIURL), "/") + "/",
	}
	if strings.ContainsAny(env.RedisPrefix, "{} \t\n") {
		r.fail("GATEPOST_REDIS_PREFIX", "holds a brace or a space; use a plain word, as braces choose the Cluster slot")
	}
	if !check.IsHTTP(env.SlackAPIURL) {
		r.fail("GATEPOST_SLACK_API_URL", "is not a web address; remove it, or give one like https://slack.com/api/")
	}
	r.slack(&env, dotenv)
	r.collector(dotenv)
	r.logging()
	if r.problems != nil {
		return env, r.problems
	}
	return env, nil
}

// LoadStoreEnv is LoadEnv for a command that works on the store alone, so that
// an auditor needs no Slack credentials or API keys, and a guessable key still opens what it sealed.
func LoadStoreEnv() (Env, error) {
	env, err := LoadEnv()
	problems, ok := errors.AsType[check.Problems](err)
	if !ok {
		return env, err
	}
	serviceOnly := []string{"GATEPOST_SLACK_", "GATEPOST_API_KEYS", "GATEPOST_METRICS_", "OTEL_", "GATEPOST_ENCRYPTION_KEYS " + noRandomKey}
	problems = slices.DeleteFunc(problems, func(p check.Problem) bool {
		return slices.ContainsFunc(serviceOnly, func(start string) bool { return strings.HasPrefix(p.Message, start) })
	})
	if len(problems) == 0 {
		return env, nil
	}
	return env, problems
}

// LoadKeys reads the secrets that callers present, as .env and their files have them now.
func LoadKeys() (keys []APIKey, metricsToken string, err error) {
	lookup, err := Environment()
	if err != nil {
		return nil, "", err
	}
	r := envReader{lookup: lookup}
	if keys, metricsToken = r.apiKeys("GATEPOST_API_KEYS"), r.metricsToken("GATEPOST_METRICS_TOKEN"); r.problems != nil {
		return nil, "", r.problems
	}
	return keys, metricsToken, nil
}

// Logger returns the logger that GATEPOST_LOG_FORMAT and GATEPOST_LOG_LEVEL
// describe. A setting that is wrong has its default here; LoadEnv reports it.
func Logger(w io.Writer) *slog.Logger {
	dotenv, _ := readDotenv()
	r := envReader{lookup: dotenv.beneath(os.Getenv)}
	format, level := r.logging()
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// envReader reads variables, and collects what is wrong with them.
type envReader struct {
	lookup   func(string) (string, bool)
	problems check.Problems
}

// fail records a variable's first problem only, so an unreadable file is not also "not set".
func (r *envReader) fail(name, message string) {
	if !slices.ContainsFunc(r.problems, func(p check.Problem) bool { return strings.HasPrefix(p.Message, name) }) {
		r.problems = append(r.problems, check.Problem{Message: name + " " + message})
	}
}

// misspellings looks only at .env, since a platform may add GATEPOST_ variables of its own.
func (r *envReader) misspellings(dotenv dotenv, known []string) {
	clients := []string{"GATEPOST_URL", "GATEPOST_API_KEY", "GATEPOST_API_KEY_FILE", "GATEPOST_REQUESTER"}
	for _, name := range slices.Sorted(maps.Keys(dotenv)) {
		if slices.Contains(known, name) || slices.Contains(clients, name) {
			continue
		}
		if meant := check.Closest(name, known); meant != "" {
			r.fail(name, fmt.Sprintf("in .env is not a setting; did you mean %s?", meant))
		}
	}
}

func (r *envReader) plain(name, fallback string) string {
	setting, _ := r.lookup(name)
	return cmp.Or(strings.TrimSpace(setting), fallback)
}

func (r *envReader) secret(name string) string {
	if r.plain(name, "") != "" && r.plain(name+fileSuffix, "") != "" {
		r.fail(name, "and "+name+fileSuffix+" are both set; keep one")
	}
	secret, err := ReadSecret(r.lookup, name)
	if err != nil {
		r.problems = append(r.problems, check.Problem{Message: err.Error()})
	}
	if secret = strings.TrimSpace(secret); strings.HasPrefix(secret, `"`) || strings.HasPrefix(secret, "'") {
		r.fail(name, "starts with a quote, which something passed on as part of the value; remove the quotes")
	}
	return secret
}

// secrets splits at commas, and at line ends for a file with one entry a line.
func (r *envReader) secrets(name string) []string {
	entries := lists.Map(strings.Split(strings.ReplaceAll(r.secret(name), "\n", ","), ","), strings.TrimSpace)
	return slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })
}

func (r *envReader) listen(name string) string {
	address := r.plain(name, "127.0.0.1:8080")
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		r.fail(name, "is not a host and a port; write it like 127.0.0.1:8080, or :8080 for every interface")
	}
	return address
}

func (r *envReader) redisURL(name string) string {
	text := r.secret(name)
	if address, err := url.Parse(text); text == "" {
		r.fail(name, "is not set; give the address of Redis, like redis://127.0.0.1:6379")
	} else if err != nil || address.Host == "" || address.Fragment != "" || address.Scheme != "redis" && address.Scheme != "rediss" {
		r.fail(name, "is not a redis:// or rediss:// address; percent-encode any punctuation in its password")
	}
	return text
}

func (r *envReader) databaseURL(name string) string {
	text := r.secret(name)
	scheme, rest, _ := strings.Cut(text, ":")
	switch {
	case text == "":
	case scheme == "sqlite":
		// sqlite:///var/x.db is how other tools write an absolute path. With two slashes it could mean either kind.
		if strings.HasPrefix(rest, "///") {
			return "sqlite:" + rest[2:]
		}
		if path := strings.TrimSuffix(rest, "?synchronous=normal"); path == "" || strings.HasPrefix(path, "//") || strings.ContainsAny(path[:1], ":~") || strings.Contains(path, "?") {
			r.fail(name, "does not name a file; write it like sqlite:gatepost.db or sqlite:/var/lib/gatepost/gatepost.db")
		}
	case scheme != "postgres" && scheme != "postgresql":
		r.fail(name, "is neither sqlite:PATH nor a postgres:// address")
	}
	return text
}

func (r *envReader) logging() (format string, level slog.Level) {
	_ = level.UnmarshalText([]byte(r.choice("GATEPOST_LOG_LEVEL", "info", "debug", "warn", "error"))) // it knows all four
	return r.choice("GATEPOST_LOG_FORMAT", "text", "json"), level
}

// choice reads one of a few words, of which the first is the default.
func (r *envReader) choice(name string, words ...string) string {
	word := strings.ToLower(r.plain(name, words[0]))
	if !slices.Contains(words, word) {
		r.fail(name, "is not known; "+check.Suggest(word, words))
		return words[0]
	}
	return word
}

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
		case !check.PlainName.MatchString(key.Agent):
			r.fail(name, fmt.Sprintf("entry %d has no usable agent name; %s", i+1, check.NameHint))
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
