package report

import (
	"maps"
	"math"
	"slices"
	"time"
)

// growth is the ratio between neighbouring buckets. A year takes about 1,200.
const growth = 1.02

// histogram gives percentiles of any number of waits in bounded memory, to within 1%.
type histogram struct {
	buckets           map[int]int
	count             int
	shortest, longest time.Duration
}

func (h *histogram) add(wait time.Duration) {
	if h.count == 0 {
		h.buckets, h.shortest = map[int]int{}, wait
	}
	h.count++
	h.shortest, h.longest = min(h.shortest, wait), max(h.longest, wait)
	milliseconds := float64(max(wait.Milliseconds(), 1))
	h.buckets[int(math.Round(math.Log(milliseconds)/math.Log(growth)))]++
}

// percentile is the shortest wait that at least this share of the waits do not exceed.
func (h *histogram) percentile(percent int) time.Duration {
	seen := 0
	for _, bucket := range slices.Sorted(maps.Keys(h.buckets)) {
		if seen += h.buckets[bucket]; 100*seen >= percent*h.count {
			wait := time.Duration(math.Round(math.Pow(growth, float64(bucket)))) * time.Millisecond
			return min(max(wait, h.shortest), h.longest)
		}
	}
	return 0
}
