package environ

import (
	"encoding/base64"
	"errors"
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config/check"
)

const (
	testKey    = "q3Zk8Lw1Xn5Tb0Rj7Yc2Vh9Md4Fs6Gp+Ke/Ua1Oi3x8="
	goodDotenv = "GATEPOST_REDIS_URL=redis://127.0.0.1:6379\nGATEPOST_ENCRYPTION_KEYS=" + testKey +
		"\nGATEPOST_SLACK_BOT_TOKEN=xoxb-fake\nGATEPOST_SLACK_APP_TOKEN=xapp-fake\n"
)

// inFolder moves the test to a folder of these files, with no setting in its environment.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name := range (variables{}).byName() {
		t.Setenv(name, "")
	}
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLoadEnv(t *testing.T) {
	inFolder(t, map[string]string{
		".env":  goodDotenv + "GATEPOST_LISTEN=:1\nGATEPOST_API_KEYS= a:k7Qm2xW9fz4hB8vd , a:p3Zr8:Lc5nY1gJ6t,\n",
		"token": "xoxb-from-file\r\n",
	})
	t.Setenv("GATEPOST_LISTEN", ":2")
	t.Setenv("GATEPOST_SLACK_API_URL", "http://127.0.0.1:9/api")
	t.Setenv("GATEPOST_SLACK_BOT_TOKEN_FILE", "token")

	got, err := LoadEnv()
	if err != nil {
		t.Fatal(err)
	}
	if len(got.EncryptionKeys) != 1 || got.EncryptionKeys[0][31] != 31 {
		t.Errorf("keys: %v", got.EncryptionKeys)
	}
	want := Env{
		ConfigPath: "gatepost.yaml", Listen: ":2", RedisURL: "redis://127.0.0.1:6379", RedisMode: "single", RedisPrefix: "gatepost",
		EncryptionKeys: got.EncryptionKeys, APIKeys: []APIKey{{"a", "k7Qm2xW9fz4hB8vd"}, {"a", "p3Zr8:Lc5nY1gJ6t"}},
		SlackBotToken: "xoxb-from-file", SlackAppToken: "xapp-fake", SlackAPIURL: "http://127.0.0.1:9/api/",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	if strings.Contains(strings.Join(os.Environ(), "\n"), testKey) {
		t.Error("a child process would inherit a secret of .env")
	}
}

func TestSlacksAddressInDotenvGetsOnlyTheTokensWrittenThere(t *testing.T) {
	const address = "GATEPOST_SLACK_API_URL=http://127.0.0.1:9/api/\n"
	for _, c := range []struct {
		lines, variable, value string
		refused                bool
	}{
		{address, "GATEPOST_LISTEN", ":1", false},
		{address, "GATEPOST_SLACK_BOT_TOKEN", "xoxb-real", true},
		{address, "GATEPOST_SLACK_APP_TOKEN", "xapp-real", true},
		{address, "GATEPOST_SLACK_BOT_TOKEN_FILE", "token", true},
		{address + "GATEPOST_SLACK_BOT_TOKEN=\nGATEPOST_SLACK_BOT_TOKEN_FILE=token", "GATEPOST_LISTEN", ":1", true},
		{"GATEPOST_SLACK_API_URL=https://slack.com/api", "GATEPOST_SLACK_BOT_TOKEN", "xoxb-real", false},
	} {
		inFolder(t, map[string]string{".env": goodDotenv + c.lines, "token": "xoxb-real"})
		t.Setenv(c.variable, c.value)
		env, err := LoadEnv()
		refused := err != nil && strings.Contains(err.Error(), "GATEPOST_SLACK_API_URL in .env is refused")
		if refused != c.refused || (env.SlackBotToken+env.SlackAppToken == "") != c.refused {
			t.Errorf("%+v: got %q, %q and %v", c, env.SlackBotToken, env.SlackAppToken, err)
		}
	}
}

func TestACollectorInDotenvDoesNotGetTheRealEnvironmentsHeaders(t *testing.T) {
	inFolder(t, map[string]string{".env": goodDotenv + "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:9"})
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "")
	for headers, refused := range map[string]bool{"": false, "key=made-up": true} {
		t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", headers)
		if _, err := LoadEnv(); (err != nil) != refused {
			t.Errorf("with the headers %q: %v", headers, err)
		}
		if _, err := LoadStoreEnv(); err != nil {
			t.Errorf("a command that sends no traces is stopped: %v", err)
		}
	}
}

func TestAGuessableEncryptionKeyServesOnlyToRotateAway(t *testing.T) {
	for _, weak := range []string{
		strings.Repeat("A", 43) + "=",
		"AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
		"changemechangemechangemechangemechangemeAAA=",
		base64.StdEncoding.EncodeToString([]byte("0123456789abcdef0123456789abcdef")),
		base64.StdEncoding.EncodeToString([]byte("super-secret-password-change-me!")),
	} {
		inFolder(t, map[string]string{".env": goodDotenv})
		t.Setenv("GATEPOST_ENCRYPTION_KEYS", weak)
		if _, err := LoadEnv(); err == nil || !strings.Contains(err.Error(), "could be guessed") || strings.Contains(err.Error(), weak) {
			t.Errorf("%s alone: %v", weak, err)
		}
		if env, err := LoadStoreEnv(); err != nil || len(env.EncryptionKeys) != 1 {
			t.Errorf("%s no longer opens the record: %v", weak, err)
		}
		for keys, first := range map[string]bool{weak + "," + testKey: true, testKey + "," + weak: false} {
			t.Setenv("GATEPOST_ENCRYPTION_KEYS", keys)
			if env, err := LoadEnv(); err != nil || env.SealsWithGuessableKey() != first {
				t.Errorf("%s: %v", keys, err)
			}
		}
	}
}

func TestLoadEnvListsEverythingMissing(t *testing.T) {
	inFolder(t, nil)
	_, err := LoadEnv()
	if problems, _ := errors.AsType[check.Problems](err); len(problems) != 4 {
		t.Errorf("want Redis, keys, bot token and a way in, got:\n%v", err)
	}
}

func TestWrongSettingsAreNamedAndNotEchoed(t *testing.T) {
	for line, want := range map[string]string{
		"GATEPOST_REDIS_URL=redis://:hunter2%@host":        "GATEPOST_REDIS_URL is not a redis://",
		"GATEPOST_REDIS_MODE=hunter2":                      "use one of: single, sentinel, cluster",
		"GATEPOST_REDIS_PREFIX={hunter2}":                  "holds a brace",
		"GATEPOST_LISTEN=8080":                             "not a host and a port",
		"GATEPOST_ENCRYPTION_KEYS=" + testKey + ",hunter2": "entry 2 is not 32 bytes",
		"GATEPOST_API_KEYS=hunter2":                        "entry 1 is not agent:secret",
		"GATEPOST_API_KEYS=a:hunter2 b:other":              "entry 1 is not agent:secret",
		"GATEPOST_API_KEYS=a:hunter2,b:hunter2":            "entry 2 has the secret of another agent",
		"GATEPOST_API_KEYS=a:k7Qm2xW9fz4hB8vd,b:hunter2":   "entry 2 has a secret that could be guessed",
		"GATEPOST_API_KEYS_FILE=hunter2":                   "cannot be read",
		"GATEPOST_SLACK_BOT_TOKEN=xapp-hunter2":            "another kind of token",
		"GATEPOST_SLACK_BOT_TOKEN_FILE=.env":               "both set",
		"GATEPOST_SLACK_SIGNING_SECERT=hunter2":            "did you mean GATEPOST_SLACK_SIGNING_SECRET?",
		`GATEPOST_API_KEYS="a:hunter2`:                     ".env:5: GATEPOST_API_KEYS: the quotes do not pair up",
		"GATEPOST_API_KEYS=a:${hunter2}":                   ".env:5: GATEPOST_API_KEYS: variables are not expanded",
		"GATEPOST_API_KEYS a:hunter2":                      ".env:5: this line is not a setting",
	} {
		inFolder(t, map[string]string{".env": goodDotenv + line})
		_, err := LoadEnv()
		if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s:\n got %v\nwant %s", line, err, want)
		}
	}
}

func TestDotenvAsPeopleWriteIt(t *testing.T) {
	got, problems := parseDotenv([]byte("\ufeff" + strings.Join([]string{
		"A=pa$SWORD#1", "export B = two words  # one # two", `C="x\ny $Z" # note`, `D='${kept}\n'`, "E= # blank",
		"another program's line", `F="first`, `G=inside"`, "# GATEPOST_OFF=1", `H="say \"hi\""`, "A2=old", "A2=new",
	}, "\r\n")))
	want := dotenv{"A": "pa$SWORD#1", "B": "two words", "C": "x\ny $Z", "D": `${kept}\n`, "E": "", "F": "first\nG=inside", "H": `say "hi"`, "A2": "new"}
	if problems != nil || !maps.Equal(got, want) {
		t.Errorf("got %q (%v)\nwant %q", got, problems, want)
	}
}
