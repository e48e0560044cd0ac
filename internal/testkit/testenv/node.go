package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Node24 returns the path of Node.js 24 or later, for the programs that need
// it: $GATEPOST_TEST_NODE24, the one that .ci/run installs, or the one on the path.
func Node24(t testing.TB) string {
	t.Helper()
	for _, node := range []string{os.Getenv("GATEPOST_TEST_NODE24"), filepath.Join(Root(), ".cache", "node24", "bin", "node"), "node"} {
		version, _ := exec.Command(node, "--version").Output()
		major, _, _ := strings.Cut(strings.TrimPrefix(string(version), "v"), ".")
		if number, _ := strconv.Atoi(major); number >= 24 {
			return node
		}
	}
	Missing(t, "Node.js 24 on the path, or in GATEPOST_TEST_NODE24")
	return ""
}
