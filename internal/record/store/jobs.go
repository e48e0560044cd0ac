package store

import (
	"context"
	"crypto/rand"
	_ "embed" // the scripts
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/internal/record/jobs"
)

//go:embed schedule.lua
var scheduleSource string

// Job is work to be done, now or later. A kind and a subject have at most one job, so
// scheduling it again moves it.
type Job struct {
	Kind string
	// Subject is an id. Usually it is that of the record to work on.
	Subject string
	// Due is zero for at once.
	Due time.Time
	// KeepEarlier leaves the job alone if it is already due sooner.
	KeepEarlier bool
	// Cancel removes the job instead.
	Cancel bool
}

const never = "-"

func (j Job) due() any {
	if j.Cancel {
		return never
	}
	return milliseconds(j.Due)
}

// Lease is one handler's sole right to do a job, for a time.
type Lease struct {
	Kind, Subject string
	// Failures counts the attempts that failed since the last one that did not.
	Failures int
	// Lag is how long the job had been due.
	Lag       time.Duration
	partition Partition
	token     string
}

func (s *Store) jobKeys(p Partition, kind string) []string {
	return []string{s.jobsKey(p, kind), s.leaseKey(p, kind), s.scheduledKey(p)}
}

// ARGV: subject, due, keep earlier, the wake-up channel, its message, "1" to write even to a full Redis.
var scheduleScript = newScript(scheduleSource + `
if ARGV[6] == '1' then ` + evenIfFull + ` end
if schedule(1, ARGV[1], ARGV[2], ARGV[3] == '1') then redis.call('PUBLISH', ARGV[4], ARGV[5]) end
return {now}`)

// Schedule schedules a job outside of any commit.
func (s *Store) Schedule(ctx context.Context, job Job) error {
	p, err := PartitionOf(job.Subject)
	if err != nil {
		return err
	}
	_, _, err = s.run(ctx, scheduleScript, s.jobKeys(p, job.Kind),
		job.Subject, job.due(), job.KeepEarlier, s.wakeChannel(), job.Subject+" "+job.Kind, jobs.RunsWhenFull(job.Kind) || rebuildOf(ctx, p) != nil)
	return err
}

// ARGV: token, the lease's length, the most to lease, "1" to do so even in a full Redis. Returns subject, failures and lag in turn.
var leaseScript = newScript(scheduleSource + `
if ARGV[4] == '1' then ` + evenIfFull + ` end
local reply = {now}
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'WITHSCORES', 'LIMIT', '0', ARGV[3])
for i = 1, #due, 2 do
  local subject = due[i]
  local _, failures = lease_of(KEYS[2], subject)
  redis.call('HSET', KEYS[2], subject, ARGV[1] .. ' ' .. failures .. ' -')
  redis.call('ZADD', KEYS[1], now + ARGV[2], subject)
  table.insert(reply, subject)
  table.insert(reply, failures)
  table.insert(reply, now - tonumber(due[i + 1]))
end
return reply`)

// LeaseJobs takes up to limit due jobs. One whose lease runs out is due again.
func (s *Store) LeaseJobs(ctx context.Context, p Partition, kind string, limit int, length time.Duration) ([]Lease, error) {
	token := rand.Text()[:12]
	_, reply, err := s.run(ctx, leaseScript, s.jobKeys(p, kind), token, length.Milliseconds(), limit, jobs.RunsWhenFull(kind))
	var leases []Lease
	for i := 0; i < len(reply); i += 3 {
		failures, _ := strconv.Atoi(reply[i+1].(string))
		lag := time.Duration(reply[i+2].(int64)) * time.Millisecond
		leases = append(leases, Lease{Kind: kind, Subject: reply[i].(string), Failures: failures, Lag: lag, partition: p, token: token})
	}
	return leases, err
}

// ARGV: subject, token, the lease's length. Returns whether the lease was still held.
var renewScript = newScript(scheduleSource + evenIfFull + `
if lease_of(KEYS[2], ARGV[1]) ~= ARGV[2] then return {now, 0} end
redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
return {now, 1}`)

// RenewJob extends a lease, and reports false if another handler has taken the job.
func (s *Store) RenewJob(ctx context.Context, lease Lease, length time.Duration) (bool, error) {
	_, reply, err := s.run(ctx, renewScript, s.jobKeys(lease.partition, lease.Kind), lease.Subject, lease.token, length.Milliseconds())
	return err == nil && reply[0] == int64(1), err
}

// ARGV: subject, token, when to run again, failures. Returns when it is due, or 0.
var finishScript = newScript(scheduleSource + evenIfFull + `
local subject = ARGV[1]
local token, _, again = lease_of(KEYS[2], subject)
if token ~= ARGV[2] then
  -- A handler that lost its lease may have overwritten its successor's work.
  schedule(1, subject, '0', true)
  return {now, now}
end
local due = earlier(ARGV[3], again)
redis.call('HDEL', KEYS[2], subject)
if due == '-' then
  redis.call('ZREM', KEYS[1], subject)
  return {now, 0}
end
schedule(1, subject, due, false)
if ARGV[4] ~= '0' then redis.call('HSET', KEYS[2], subject, '- ' .. ARGV[4] .. ' -') end
return {now, tonumber(due)}`)

// FinishJob ends a lease. The job stays if again is set, or if it was scheduled
// during the lease; due is then the earlier of those times. If the lease was
// lost, the job is done once more.
func (s *Store) FinishJob(ctx context.Context, lease Lease, again time.Time, failed bool) (due time.Time, err error) {
	failures := 0
	if failed {
		failures = lease.Failures + 1
	}
	next := Job{Due: again, Cancel: again.IsZero()}
	_, reply, err := s.run(ctx, finishScript, s.jobKeys(lease.partition, lease.Kind), lease.Subject, lease.token, next.due(), failures)
	if err != nil || reply[0] == int64(0) {
		return time.Time{}, err
	}
	return time.UnixMilli(reply[0].(int64)).UTC(), nil
}
