package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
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
		EncryptionKeys: r.encryptionKeys("GATEPOST_ENCRYPTION_KEYS"),
		APIKeys:        r.apiKeys("GATEPOST_API_KEYS"),
		MetricsToken:   r.metricsToken("GATEPOST_METRICS_TOKEN"),
		SlackAPIURL:    strings.TrimRight(r.plain("GATEPOST_SLACK_API_URL", defaultSlackAPIURL), "/") + "/",
	}
	if strings.ContainsAny(env.RedisPrefix, "{} \t\n") {
		r.fail("GATEPOST_REDIS_PREFIX", "holds a brace or a space; use a plain word, as braces choose the Cluster slot")
	}
	if !isHTTP(env.SlackAPIURL) {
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
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return env, err
	}
	serviceOnly := []string{"GATEPOST_SLACK_", "GATEPOST_API_KEYS", "GATEPOST_METRICS_", "OTEL_", "GATEPOST_ENCRYPTION_KEYS " + noRandomKey}
	problems = slices.DeleteFunc(problems, func(p Problem) bool {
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
	problems Problems
}

// fail records a variable's first problem only, so an unreadable file is not also "not set".
func (r *envReader) fail(name, message string) {
	if !slices.ContainsFunc(r.problems, func(p Problem) bool { return strings.HasPrefix(p.Message, name) }) {
		r.problems = append(r.problems, Problem{Message: name + " " + message})
	}
}

// misspellings looks only at .env, since a platform may add GATEPOST_ variables of its own.
func (r *envReader) misspellings(dotenv dotenv, known []string) {
	clients := []string{"GATEPOST_URL", "GATEPOST_API_KEY", "GATEPOST_API_KEY_FILE", "GATEPOST_REQUESTER"}
	for _, name := range slices.Sorted(maps.Keys(dotenv)) {
		if slices.Contains(known, name) || slices.Contains(clients, name) {
			continue
		}
		if meant := closest(name, known); meant != "" {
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
	secret, err := readSecret(r.lookup, name)
	if err != nil {
		r.problems = append(r.problems, Problem{Message: err.Error()})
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

func (r *envReader) logging() (format string, level slog.Level) {
	_ = level.UnmarshalText([]byte(r.choice("GATEPOST_LOG_LEVEL", "info", "debug", "warn", "error"))) // it knows all four
	return r.choice("GATEPOST_LOG_FORMAT", "text", "json"), level
}

// choice reads one of a few words, of which the first is the default.
func (r *envReader) choice(name string, words ...string) string {
	word := strings.ToLower(r.plain(name, words[0]))
	if !slices.Contains(words, word) {
		r.fail(name, "is not known; "+suggest(word, words))
		return words[0]
	}
	return word
}
