package suggest

import (
	"math"
	"strconv"
)

const confidence = 0.95

// upperBound is the exact (Clopper-Pearson) one-sided bound on the rate of
// something that did not happen in n trials: the rate p at which (1-p)^n, the
// chance of such a run, falls to 1-confidence.
func upperBound(n int) float64 {
	return -math.Expm1(math.Log(1-confidence) / float64(n))
}

// percentAbove writes a rate as a percentage of two significant digits, rounded
// up so that "under" stays true.
func percentAbove(rate float64) string {
	percent := 100 * rate
	decimals := max(0, 1-int(math.Floor(math.Log10(percent))))
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Ceil(percent*scale)/scale, 'f', -1, 64) + "%"
}
