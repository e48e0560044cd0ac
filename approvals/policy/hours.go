package policy

import (
	"cmp"
	"slices"
	"time"
	_ "time/tzdata" // a minimal container has no zone files
)

// Hours are a team's working hours. A nil *Hours means always.
type Hours struct {
	Zone string         `json:"zone"`
	Days []time.Weekday `json:"days"`
	// From and To are minutes after local midnight. A shift whose To is not
	// after its From ends on the next day.
	From int `json:"from"`
	To   int `json:"to"`
}

// Add returns the moment at which d of working time has passed since t. With a
// zero d, that is t itself or the start of the next shift.
func (h *Hours) Add(t time.Time, d time.Duration) time.Time {
	if h == nil || len(h.Days) == 0 {
		return t.Add(d)
	}
	zone := h.location()
	year, month, day := t.In(zone).Date()
	// Yesterday's shift may still be running.
	for offset := -1; ; offset++ {
		if !slices.Contains(h.Days, time.Date(year, month, day+offset, 12, 0, 0, 0, zone).Weekday()) {
			continue
		}
		lastDay := day + offset
		if h.To <= h.From {
			lastDay++
		}
		start := time.Date(year, month, day+offset, 0, h.From, 0, 0, zone)
		end := time.Date(year, month, lastDay, 0, h.To, 0, 0, zone)
		if start.Before(t) {
			start = t
		}
		if left := end.Sub(start); left > d {
			return start.Add(d).UTC()
		} else if left > 0 {
			d -= left
		}
	}
}

func (h *Hours) location() *time.Location {
	zone, _ := time.LoadLocation(h.Zone) // the name was checked when the policy loaded
	return cmp.Or(zone, time.UTC)
}
