package audit_test

import (
	"testing"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
)

func TestAHeadIsShortAndASlipInItIsNoticed(t *testing.T) {
	var counts [16]int64
	for p := range counts {
		counts[p] = 2_000_000 - int64(p)
	}
	head := audit.NewHead(make([]byte, 32), counts, [16]string{"tip"})
	text := head.String()
	if parsed, err := audit.ParseHead(" `" + text + "`\n"); err != nil || parsed != head || len(text) > 100 {
		t.Fatalf("%s reads as %v, %v", text, parsed, err)
	}
	for i := range text {
		for _, slip := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:]} {
			if _, err := audit.ParseHead(slip); err == nil {
				t.Errorf("%q passes for a head", slip)
			}
		}
	}
}
