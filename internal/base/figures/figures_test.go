package figures

import (
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Number(999), "999"}, {Number(1234567), "1,234,567"}, {Count(1, "call"), "1 call"}, {Count(0, "call"), "0 calls"},
		{Share(0, 0), "–"}, {Share(0, 9), "0%"}, {Share(1, 1000), "<1%"}, {Share(2, 3), "67%"}, {Share(999, 1000), ">99%"}, {Share(4, 4), "100%"},
		{Span(4200 * time.Millisecond), "4.2s"}, {Span(38 * time.Second), "38s"}, {Span(90 * time.Minute), "1.5h"}, {Span(72 * time.Hour), "3.0d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
