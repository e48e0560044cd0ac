package agent

import (
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// withinShare does slow work now, or returns when to try again, so that one
// agent's runs cannot take every worker. An agent that is alone may have them all.
func (h *Host) withinShare(share *admit.Workers, agent string, work func() error) (again time.Time, err error) {
	if !h.hostsSeveral() {
		return again, work()
	}
	release, later := share.Take(agent, workers)
	if release == nil {
		return h.store.Now().Add(later), nil
	}
	defer release()
	return again, work()
}

func (h *Host) hostsSeveral() bool {
	hosted := 0
	for _, agent := range h.agents() {
		if agent.Model != nil {
			hosted++
		}
	}
	return hosted > 1
}
