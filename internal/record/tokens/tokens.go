// Package tokens counts what each hosted agent's model reads and writes in a UTC day.
//
// Each partition has a record for each month, so that runs seldom wait for one
// another. It holds only agents' names and numbers, and is kept as long as decided requests are.
package tokens

import (
	"context"
	"errors"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/retention"
	"github.com/gatepost-bot/gatepost/internal/record/store"
)

// Count is a number of tokens. Cached is the part of Input that came from a provider's cache.
type Count struct {
	Input  int `json:"input"`
	Cached int `json:"cached"`
	Output int `json:"output"`
}

// Total is all that was read and written.
func (c Count) Total() int { return c.Input + c.Output }

// Plus adds two counts.
func (c Count) Plus(other Count) Count {
	return Count{Input: c.Input + other.Input, Cached: c.Cached + other.Cached, Output: c.Output + other.Output}
}

// month has the counts by date, and then by agent.
type month struct {
	Days map[string]map[string]Count `json:"days"`
}

func monthID(p store.Partition, at time.Time) string {
	return store.DerivedID(retention.TokensKind, p, at.UTC().Format("2006-01"))
}

// Add counts tokens for today, in the partition of the run that used them.
func Add(ctx context.Context, s *store.Store, runID, agent string, used Count) error {
	p, _ := store.PartitionOf(runID) // a stored run has a valid id
	now := s.Now()
	id, today := monthID(p, now), now.UTC().Format(time.DateOnly)
	var firstToday bool
	err := store.UpdateWitnessed(ctx, s, id, store.Soon, func(m *month) []store.Job {
		if m.Days == nil {
			m.Days = map[string]map[string]Count{}
		}
		if firstToday = m.Days[today] == nil; firstToday {
			m.Days[today] = map[string]Count{}
		}
		m.Days[today][agent] = m.Days[today][agent].Plus(used)
		return nil
	})
	if err != nil || !firstToday {
		return err
	}
	return retention.Decided.File(ctx, s, id, now) // each day, which makes up for a day on which this failed
}

// Retention has a month purged once the last day that it counts has left the window.
func Retention(s *store.Store) retention.Examiner {
	return func(ctx context.Context, id string) (retention.Assessment, error) {
		var m month
		record, err := s.Load(ctx, id)
		if err == nil {
			err = record.Decode(&m)
		}
		var last string
		for day := range m.Days {
			last = max(last, day)
		}
		start, _ := time.Parse(time.DateOnly, last) // Add wrote it
		return retention.Assessment{
			Class: retention.Decided, Since: start.AddDate(0, 0, 1),
			Purge: func(ctx context.Context) error { return s.Purge(ctx, store.Purge{ID: id, Version: record.Version}) },
		}, err
	}
}

// maxYears bounds how far back Between looks.
const maxYears = 10

// Between sums up each agent's tokens for the whole days from that of first to that of last.
func Between(ctx context.Context, s *store.Store, first, last time.Time) (map[string]Count, error) {
	if earliest := last.AddDate(-maxYears, 0, 0); first.Before(earliest) {
		first = earliest
	}
	first, last = first.UTC(), last.UTC()
	var ids []string
	for at := time.Date(first.Year(), first.Month(), 1, 0, 0, 0, 0, time.UTC); !at.After(last); at = at.AddDate(0, 1, 0) {
		for p := range store.Partition(store.Partitions) {
			ids = append(ids, monthID(p, at))
		}
	}
	records, err := s.Outlines(ctx, ids...)
	if err != nil {
		return nil, err
	}
	sums := map[string]Count{}
	for _, record := range records {
		var m month
		if record.Err == nil {
			record.Err = record.Decode(&m)
		}
		// Add starts a record afresh that cannot be read.
		if record.Err != nil && !errors.Is(record.Err, store.ErrNotFound) && !errors.Is(record.Err, store.ErrUnreadable) {
			return nil, record.Err
		}
		for day, agents := range m.Days {
			if day < first.Format(time.DateOnly) || day > last.Format(time.DateOnly) {
				continue
			}
			for agent, used := range agents {
				sums[agent] = sums[agent].Plus(used)
			}
		}
	}
	return sums, nil
}
