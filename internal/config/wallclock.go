package config

import (
	"time"

	"github.com/robfig/cron/v3"
)

// everyHour is a cron.SpecSchedule's Hour with all 24 set.
const everyHour = 1<<24 - 1

// byWallClock makes each time of day in a schedule come once a day, also when the clocks
// change. The cron library skips a time that they skip, and repeats one that they repeat.
// A schedule for every hour is left alone, since it is meant to keep its pace.
func byWallClock(schedule cron.Schedule) cron.Schedule {
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour {
		return schedule
	}
	own := wallClock{readings: *spec, zone: spec.Location}
	own.readings.Location = time.UTC
	return own
}

type wallClock struct {
	// readings gives the times that a clock shows, written as times of UTC.
	readings cron.SpecSchedule
	zone     *time.Location
}

func (s wallClock) Next(after time.Time) time.Time {
	for reading := s.readingAt(after); ; {
		if reading = s.readings.Next(reading); reading.IsZero() {
			return reading
		}
		if at := s.firstReached(reading); at.After(after) {
			return at.In(after.Location())
		}
	}
}

func (s wallClock) readingAt(t time.Time) time.Time { return t.UTC().Add(s.offsetAt(t)) }

func (s wallClock) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// firstReached is when the clock first shows a reading, or jumps past it.
func (s wallClock) firstReached(reading time.Time) time.Time {
	for _, side := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		if at := reading.Add(-s.offsetAt(reading.Add(side))); s.readingAt(at).Equal(reading) {
			return at
		}
	}
	_, jump := reading.Add(-24 * time.Hour).In(s.zone).ZoneBounds()
	return jump
}
