package history

import (
	"strings"
	"testing"
	"time"
)

func TestAnAgeNeverTakesMonthsForMinutes(t *testing.T) {
	if _, err := ParsePeriod("12m", "", time.Now()); err == nil || !strings.Contains(err.Error(), "15min") {
		t.Errorf("12m got %v", err)
	}
	if period, err := ParsePeriod("12min", "", time.Now()); err != nil || period.Until.Sub(period.Since) != 12*time.Minute {
		t.Errorf("12min got %v and %v", period, err)
	}
}
