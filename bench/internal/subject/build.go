package subject

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// inCheckout returns the path of something in the checkout that this runs in.
func inCheckout(path string) string { return filepath.Join(testenv.Root(), path) }

// build compiles the command in a folder of the checkout, once a run, and returns its path.
func (s *Setup) build(ctx context.Context, name, folder string, flags ...string) (string, error) {
	if path, done := s.built[name]; done {
		return path, nil
	}
	path := inCheckout(".cache/bench/" + name)
	command := exec.CommandContext(ctx, "go", append([]string{"build", "-o", path}, flags...)...)
	command.Dir = inCheckout(folder)
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
	}
	if s.built == nil {
		s.built = map[string]string{}
	}
	s.built[name] = path
	return path, nil
}

// Release is the commit with which the checkout is compared.
const Release = "f3382ac"

// released returns the path of that commit's binary.
func (s *Setup) released(ctx context.Context, _ string) (string, error) {
	const folder = ".cache/bench/released"
	unpack := exec.CommandContext(ctx, "sh", "-c", `mkdir -p "$1" && git archive "$2" | tar -x -C "$1"`, "sh", folder, Release)
	if unpack.Dir = inCheckout("."); s.built["gatepost-released"] == "" {
		if output, err := unpack.CombinedOutput(); err != nil {
			return "", fmt.Errorf("unpacking %s: %w\n%s", Release, err, output)
		}
	}
	return s.build(ctx, "gatepost-released", folder+"/cmd/gatepost")
}

// gatepost returns the path of the service's binary. It may use scratch, a folder.
func (s *Setup) gatepost(ctx context.Context, scratch string) (string, error) {
	if s.Binary != "" {
		return filepath.Abs(s.Binary)
	}
	if s.Profiles == "" {
		return s.build(ctx, "gatepost", "cmd/gatepost")
	}
	overlay, err := json.Marshal(map[string]map[string]string{
		"Replace": {inCheckout("cmd/gatepost/profiler.go"): inCheckout("bench/profiler/profiler.go")},
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	if err := os.WriteFile(path, overlay, 0o600); err != nil {
		return "", err
	}
	return s.build(ctx, "gatepost-profiled", "cmd/gatepost", "-tags=profiler", "-overlay="+path)
}
