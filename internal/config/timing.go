package config

import (
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
)

var levelKeys = []string{"approvers", "timeout"}

func readTiming(m mapping, gate *policy.Gate) {
	if m.has("working_hours") {
		gate.Hours = m.get("working_hours").hours()
	}
	gate.Timeout = m.get("timeout").duration(gate.Timeout)
	gate.ValidFor = m.get("valid_for").duration(gate.ValidFor)
	gate.Lease = m.get("lease").duration(gate.Lease)
	readEscalation(m, gate)

	if m.has("remind") {
		gate.Remind = nil
		for _, item := range m.get("remind").list() {
			after := item.duration(0)
			if gate.Remind = append(gate.Remind, after); expiresBy(*gate, after) {
				item.warn("the request expires before the reminder at %s; remind sooner, or raise the timeout", item.written())
			}
		}
		gate.Remind = slices.Compact(slices.Sorted(slices.Values(gate.Remind)))
	}
}

func readEscalation(m mapping, gate *policy.Gate) {
	levels, onTimeout := m.get("escalate"), m.get("on_timeout")
	if !levels.absent() {
		gate.OnTimeout, gate.Escalate = policy.TimeoutEscalate, nil
		for _, item := range levels.filled("to turn escalation off, say on_timeout: reject") {
			level := item.fields(levelKeys)
			gate.Escalate = append(gate.Escalate, policy.Level{
				Approvers: level.need("approvers", "name who is added at this level").approvers(),
				Timeout:   level.get("timeout").duration(gate.Timeout),
			})
		}
	}
	gate.OnTimeout = choose(onTimeout, gate.OnTimeout, policy.TimeoutReject, policy.TimeoutEscalate, policy.TimeoutHold)
	switch {
	case gate.OnTimeout != policy.TimeoutEscalate:
		if gate.Escalate = nil; !levels.absent() {
			levels.fail("has no effect with on_timeout: %s; remove one of the two", gate.OnTimeout)
		}
	case len(gate.Escalate) == 0 && levels.absent() && !onTimeout.absent():
		onTimeout.fail("there is nobody to escalate to; add escalate: [{approvers: [GROUP], timeout: 2h}]")
	}
}

func expiresBy(gate policy.Gate, after time.Duration) bool {
	life := gate.Timeout
	for _, level := range gate.Escalate {
		life += level.Timeout
	}
	return gate.OnTimeout != policy.TimeoutHold && after >= life
}
