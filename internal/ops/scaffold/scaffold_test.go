package scaffold

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

func TestFreshFilesNeedOnlySlacksTokens(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GATEPOST_SLACK_BOT_TOKEN", "xoxb-fake")
	t.Setenv("GATEPOST_SLACK_APP_TOKEN", "xapp-fake")
	if _, err := Write(".", ""); err != nil {
		t.Fatal(err)
	}
	env, err := environ.LoadEnv()
	if err != nil {
		t.Fatal(err)
	}
	if env.DatabaseURL != "sqlite:gatepost.db" {
		t.Errorf("the database is %q", env.DatabaseURL)
	}
	if file, err := config.Load(env.ConfigPath, nil); err != nil || file.Warnings != nil {
		t.Errorf("%+v, %v", file, err)
	}
	if info, err := os.Stat(".env"); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("others can read .env: %v, %v", info, err)
	}

	if err := os.Remove(environ.DefaultPath); err != nil {
		t.Fatal(err)
	}
	if files, err := Write(".", ""); err != nil || !files[0].Created || files[1].Created {
		t.Errorf("second run: %+v, %v", files, err)
	}
	if again, _ := environ.LoadEnv(); again.APIKeys[0] != env.APIKeys[0] {
		t.Error("the second run replaced the keys")
	}
}

func TestIgnoreAddsOnlyWhatIsMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(".gitignore", []byte(".env\n/dist"), 0o644); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, err := Ignore(".")
		if got, _ := os.ReadFile(".gitignore"); err != nil || string(got) != ".env\n/dist\n/gatepost.db\n/gatepost.db-wal\n/gatepost.db-shm\n" {
			t.Fatalf("got %q and %v", got, err)
		}
	}
}

func TestCommentedExamplesAreValid(t *testing.T) {
	text := regexp.MustCompile(`(?m)^#(  [- ] (?:name|tools|risk|when|title):)`).ReplaceAllString(starterConfig, "$1")
	text = regexp.MustCompile(`(?m)^# (servers:|agents:|  )`).ReplaceAllString(text, "$1")
	file, err := config.Parse("gatepost.yaml", []byte(text), func(string) (string, bool) { return "key", true })
	if err != nil || len(file.Rules) != 2 || file.Agents["helper"].Model == nil {
		t.Errorf("%+v, %v", file, err)
	}
}

func TestLinkCarriesTheManifest(t *testing.T) {
	link, err := SlackAppLink()
	if err != nil {
		t.Fatal(err)
	}
	address, err := url.Parse(link)
	if err != nil || !json.Valid([]byte(address.Query().Get("manifest_json"))) {
		t.Errorf("%s: %v", link, err)
	}
}
