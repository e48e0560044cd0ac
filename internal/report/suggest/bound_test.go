package suggest

import (
	"math"
	"testing"
)

func TestTheBoundHasItsKnownValues(t *testing.T) {
	// 29, 59 and 299 are the textbook runs that show 90%, 95% and 99% reliability at 95% confidence.
	for _, c := range []struct {
		n     int
		bound float64
		text  string
	}{
		{1, 0.95, "95%"}, {10, 0.258866, "26%"}, {29, 0.098145, "9.9%"}, {59, 0.049508, "5%"}, {100, 0.029513, "3%"},
		{212, 0.014031, "1.5%"}, {299, 0.009969, "1%"}, {1000, 0.002991, "0.3%"}, {1_000_000, 0.000003, "0.0003%"},
	} {
		if got := upperBound(c.n); math.Abs(got-c.bound) > 1e-6 || percentAbove(got) != c.text {
			t.Errorf("%d trials: got %.6f (%s), want %v (%s)", c.n, got, percentAbove(got), c.bound, c.text)
		}
	}
	if upperBound(Needed) >= 0.05 || upperBound(Needed-1) < 0.05 {
		t.Errorf("%d is not the shortest run with a bound under 5%%", Needed)
	}
}
