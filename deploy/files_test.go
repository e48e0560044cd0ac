package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// run runs a program at the top of the checkout, and returns its standard output.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var errs strings.Builder
	command := exec.Command(testenv.Program(t, program), args...)
	command.Dir, command.Stderr = testenv.Root(), &errs
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, output, errs.String())
	}
	return string(output)
}

// read reads a file, given its path from the top of the checkout.
func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheAlertsPassTheirTests(t *testing.T) {
	t.Parallel()
	tests := read(t, "deploy/alerts_test.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "deploy/alerts.yaml"), -1) {
		if !strings.Contains(tests, alert[1]) {
			t.Errorf("%s has no test", alert[1])
		}
	}
	run(t, "promtool", "check", "rules", "deploy/alerts.yaml")
	run(t, "promtool", "test", "rules", "deploy/alerts_test.yaml")
}

func TestGatepostHasNoWarningForRedisConf(t *testing.T) {
	t.Parallel()
	url := testenv.RealRedis(t, "--include", filepath.Join(testenv.Root(), "deploy", "redis.conf"))
	if warnings, err := storetest.Open(t, url).Inspect(t.Context()); err != nil || len(warnings) > 0 {
		t.Errorf("got %q and %v", warnings, err)
	}
	if got, err := storetest.Client(t, url).ConfigGet(t.Context(), "appendfsync").Result(); got["appendfsync"] != "always" {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestTheFilesSetOnlyVariablesThatExist(t *testing.T) {
	known := read(t, "internal/config/environ/env.go")
	for _, file := range []string{"Dockerfile", "compose.yaml", "gatepost.service"} {
		for _, name := range regexp.MustCompile(`GATEPOST_\w+`).FindAllString(read(t, "deploy/"+file), -1) {
			if !strings.Contains(known, `envconfig:"`+name+`"`) {
				t.Errorf("%s sets %s, which Gatepost does not read", file, name)
			}
		}
	}
}

func TestTheUnitHandsOverAPIKeysInAFileThatAReloadRewrites(t *testing.T) {
	dir := t.TempDir()
	unit := strings.NewReplacer("$$", "$", "%t/gatepost", dir, "/usr/local/bin/gatepost serve", "env").Replace(read(t, "deploy/gatepost.service"))
	execute := func(setting, variable string) (environment, keys string) {
		command := exec.Command("sh", "-c", regexp.MustCompile(`(?m)^` + setting + `=(.*)`).FindStringSubmatch(unit)[1])
		command.Env = []string{"PATH=" + os.Getenv("PATH"), variable}
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", setting, err)
		}
		file, _ := os.ReadFile(filepath.Join(dir, "api-keys"))
		return string(output), string(file)
	}
	if env, keys := execute("ExecStart", "GATEPOST_API_KEYS=a:$1,b:2"); keys != "a:$1,b:2\n" ||
		strings.Contains(env, "GATEPOST_API_KEYS=") || !strings.Contains(env, "GATEPOST_API_KEYS_FILE="+dir+"/api-keys\n") {
		t.Errorf("the file holds %q, and the environment %q", keys, env)
	}
	if _, keys := execute("ExecReload", "GATEPOST_API_KEYS=b:2"); keys != "b:2\n" {
		t.Errorf("after a reload the file holds %q", keys)
	}
	execute("ExecReload", "GATEPOST_API_KEYS_FILE=/own")
	if env, _ := execute("ExecStart", "GATEPOST_API_KEYS_FILE=/own"); !strings.Contains(env, "GATEPOST_API_KEYS_FILE=/own\n") {
		t.Errorf("a key file of the operator's own is lost: %q", env)
	}
}
