package record

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// statistic reads a number from Redis's INFO.
func (i *installation) statistic(section, name string) int {
	info, err := i.redis.InfoMap(i.T.Context(), section).Result()
	i.Check(err)
	number, err := strconv.Atoi(info[section][name])
	i.Check(err)
	return number
}

func TestAnIdleServiceSendsRedisFewCommands(t *testing.T) {
	testenv.SkipIfShort(t, "seconds of idleness")
	t.Parallel()
	for name, url := range map[string]string{"unnamed": "", "named": "sqlite:" + filepath.Join(t.TempDir(), "record.db")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			i := start(t, url)
			for n := range 3 {
				i.Card(i.ask(fmt.Sprint("pending-", n), "refund").ID)
			}
			// The last jobs of those requests take some seconds.
			const seconds, most = 5, 20
			for attempt := 1; ; attempt++ {
				before := i.statistic("Stats", "total_commands_processed")
				time.Sleep(seconds * time.Second)
				sent := i.statistic("Stats", "total_commands_processed") - before
				if t.Logf("%d commands in %d seconds", sent, seconds); sent <= seconds*most {
					return
				} else if attempt == 6 {
					t.Fatalf("it never fell to %d a second", most)
				}
			}
		})
	}
}
