package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

const module = "github.com/gatepost-bot/gatepost"

func TestTheBinaryLeavesOutWhatIsSlowToBuildOrNeedsTheCheckout(t *testing.T) {
	t.Parallel()
	unwanted := regexp.MustCompile(`(?m)^(testing|google.golang.org/grpc|github.com/chromedp/chromedp|` + module + `/internal/testkit/testenv)$`)
	if found := unwanted.FindAllString(run(t, "go", "list", "-deps", "./cmd/gatepost"), -1); found != nil {
		t.Errorf("the binary imports %v", found)
	}
}

func TestGoInstallAcceptsTheModule(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b`).FindString(read(t, "go.mod")); found != "" {
		t.Errorf("go install refuses a module whose go.mod has %q", found)
	}
}

func TestAnArchiveAndAnImageGetEveryFileOfTheBinary(t *testing.T) {
	t.Parallel()
	const ownFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`
	files := strings.Fields(strings.ReplaceAll(run(t, "go", "list", "-deps", "-f", ownFiles, "./cmd/gatepost"), module+"/", ""))

	// Docker's patterns are git's, except that each starts at the top.
	patterns := read(t, ".gitignore") + regexp.MustCompile(`(?m)^[^#\n]`).ReplaceAllString(read(t, ".dockerignore"), "/$0")
	repository := t.TempDir()
	run(t, "git", "init", "--quiet", repository)
	if err := os.WriteFile(filepath.Join(repository, ".gitignore"), []byte(patterns), 0o600); err != nil {
		t.Fatal(err)
	}
	check := exec.Command(testenv.Program(t, "git"), append([]string{"-C", repository, "check-ignore", "deploy/.env"}, files...)...)
	if ignored, err := check.Output(); string(ignored) != "deploy/.env\n" {
		t.Errorf("only the secrets should be left out, but these are (%v):\n%s", err, ignored)
	}
}

// The linker ignores a -X that names nothing.
func TestReleasesStampTheVariableThatHoldsTheVersion(t *testing.T) {
	if !strings.Contains(read(t, "internal/base/version/version.go"), "var stamped string") {
		t.Error("the variable has moved")
	}
	for _, file := range []string{"deploy/Dockerfile", "deploy/goreleaser.yaml"} {
		if !strings.Contains(read(t, file), "-X "+module+"/internal/base/version.stamped=") {
			t.Errorf("%s does not stamp the version", file)
		}
	}
}
