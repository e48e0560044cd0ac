// Package figures writes counts, shares and times for people to read.
package figures

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Number writes a count with commas between its thousands.
func Number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// Count writes a number with its regular noun: "1 call", "1,200 calls".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Share writes a whole percentage. Only none is 0% and only all is 100%, since
// one rejection among a thousand approvals must still show.
func Share(part, whole int) string {
	if whole == 0 {
		return "–"
	}
	switch percent := int(math.Round(100 * float64(part) / float64(whole))); {
	case percent == 0 && part > 0:
		return "<1%"
	case percent == 100 && part < whole:
		return ">99%"
	default:
		return strconv.Itoa(percent) + "%"
	}
}

// Span writes a length of time in one unit, like "4.2s", "38s" or "1.5h".
func Span(d time.Duration) string {
	amount, unit := d.Hours()/24, "d"
	switch {
	case d < time.Minute:
		amount, unit = d.Seconds(), "s"
	case d < time.Hour:
		amount, unit = d.Minutes(), "m"
	case d < 48*time.Hour:
		amount, unit = d.Hours(), "h"
	}
	if amount < 9.95 {
		return fmt.Sprintf("%.1f%s", amount, unit)
	}
	return fmt.Sprintf("%.0f%s", amount, unit)
}
