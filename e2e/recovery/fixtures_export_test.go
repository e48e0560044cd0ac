package recovery

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
)

func TestAnEarlierReleasesRecordIsExportedMaskedAndVerifies(t *testing.T) {
	t.Parallel()
	eachSet(t, exportsMaskedAndVerifies)
}

func exportsMaskedAndVerifies(t *testing.T, dir string) {
	const token = "xapp-1-FAKEFAKEFAKE"
	w, _ := loadFixtures(t, dir)
	var then verify.Report
	noted, err := os.ReadFile(filepath.Join(dir, "verdict.json"))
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
