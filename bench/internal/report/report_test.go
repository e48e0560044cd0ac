package report

import (
	"testing"
	"time"
)

func TestTargetsAreJudgedOnEachRoundsRatio(t *testing.T) {
	var r Report
	table := r.Table("Cycles")
	table.Add("Ours", "Rate", 1000, 9000, 4000)
	table.Add("Theirs", "Rate", 500, 3000, 100)
	table.Add("Ours", "Time", 0.12345)
	r.Target("Ahead", table.Ratio("Rate", "Ours", "Theirs"), AtLeast, 3)
	r.Target("Level", table.Ratio("Rate", "Ours", "Theirs"), AtMost, 1.5)
	r.Target("Not run", table.Ratio("Rate", "Ours", "Nobody"), AtMost, 1)
	const want = `
### Cycles

|  | Ours | Theirs |
|---|---|---|
| Rate | 4,000 (1,000–9,000) | 500 (100–3,000) |
| Time | 0.123 |  |

### Targets

| Target | Bound | Measured | Met |
|---|---|---|---|
| Ahead | at least 3 | 3 (2–40) | yes |
| Level | at most 1.5 | 3 (2–40) | **no** |
`
	if got := r.Markdown(); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestPercentile(t *testing.T) {
	var latencies []time.Duration
	for n := 200; n > 0; n-- {
		latencies = append(latencies, time.Duration(n)*time.Millisecond)
	}
	for percent, want := range map[float64]float64{50: 100, 99: 198, 100: 200} {
		if got := Percentile(latencies, percent); got != want {
			t.Errorf("p%v is %v, not %v", percent, got, want)
		}
	}
}
