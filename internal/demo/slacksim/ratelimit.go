package slacksim

import (
	"strconv"
	"time"
)

// postBurst is how many posts a quiet channel takes at once. Slack allows
// "short bursts" and gives no number.
const postBurst = 3

// rateLimited is how long the caller must wait.
type rateLimited time.Duration

func (rateLimited) Error() string { return "ratelimited" }

func (r rateLimited) seconds() string {
	return strconv.Itoa(int((time.Duration(r) + time.Second - 1) / time.Second))
}

func (s *Sim) throttle(name string, m method, args arguments) error {
	if !s.config.RateLimits {
		return nil
	}
	if name == "chat.postMessage" {
		if err := s.spend(s.channelID(args["channel"]), time.Second, postBurst); err != nil {
			return err
		}
	}
	return s.spend(name, time.Minute/time.Duration(m.perMinute), m.perMinute)
}

// spend takes one call from a bucket that holds burst and regains one each interval.
func (s *Sim) spend(bucket string, interval time.Duration, burst int) error {
	now := s.config.Now()
	debt := max(s.busyUntil[bucket].Sub(now), 0) + interval
	if over := debt - interval*time.Duration(burst); over > 0 {
		return rateLimited(over)
	}
	s.busyUntil[bucket] = now.Add(debt)
	return nil
}
