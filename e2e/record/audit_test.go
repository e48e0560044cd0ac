package record

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

func TestVerifyCountsWhatWentWithRedisAndAnEarlierHeadHolds(t *testing.T) {
	t.Parallel()
	i := start(t, testenv.StartPostgres(t).URL)
	archiveJobs := func() int { return len(i.redis.Keys(t.Context(), "*:jobs:archive").Val()) }
	// The first start copies all that Redis has, a pending request too, and leaves a job in each partition.
	i.Eventually("the first copy", func() bool { return archiveJobs() > 2 })
	i.ask("pending", "refund")
	var stdout string
	i.Eventually("a checkpoint", func() bool {
		stdout, _, _ = i.Run("audit", "verify")
		return strings.Contains(stdout, "Head") && !strings.Contains(stdout, "No checkpoint holds")
	})
	_, rest, _ := strings.Cut(stdout, "Head ")
	head := strings.Fields(rest)[0]
	i.Eventually("the archive to have it", func() bool { return archiveJobs() == 0 })
	i.flush()
	i.verifies()

	file := filepath.Join(t.TempDir(), "audit.jsonl")
	i.Run("audit", "export", "--output", file)
	for _, args := range [][]string{{"audit", "verify", "--head", head}, {"audit", "verify", file, "--head", head}} {
		stdout, stderr, status := i.Run(args...)
		if status != 0 || !strings.Contains(stdout, "1 subject lost rows when Redis lost writes on") {
			t.Errorf("%v: %d\n%s%s", args, status, stdout, stderr)
		}
	}
}
