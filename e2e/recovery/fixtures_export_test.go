package recovery

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
)

func TestAnEarlierReleasesRecordIsExportedMaskedAndVerifies(t *testing.T) {
	t.Parallel()
	const dir, token = "testdata/format-1/", "xapp-1-FAKEFAKEFAKE"
	config, err := os.ReadFile(dir + "gatepost.yaml")
	if err != nil {
		t.Fatal(err)
	}
	w := prepareForFixtures(t, string(config))
	w.loadRedis(readLines[dumpedKey](w, dir+"redis.jsonl"))
	var then verify.Report
	noted, err := os.ReadFile(dir + "verdict.json")
	w.Check(err)
	w.Check(json.Unmarshal(noted, &then))
	verified := func(file string, flags ...string) (report verify.Report) {
		w.operate(append([]string{"audit", "export", "--output", file}, flags...)...)
		w.Check(json.Unmarshal([]byte(w.operate("audit", "verify", file, "--json", "--head", then.Head)), &report))
		return report
	}

	w.Lacks(w.operate("audit", "export")+w.operate("audit", "export", "--format", "csv"), token)
	w.Contains(w.operate("audit", "export", "--reveal"), token)
	masked, whole := verified("masked.jsonl"), verified("whole.jsonl", "--reveal")
	if masked.Rows != whole.Rows || masked.Withheld == 0 || masked.Withheld > masked.Rows/4 || whole.Withheld != 0 {
		t.Errorf("masked: %+v\nrevealed: %+v", masked, whole)
	}
}
