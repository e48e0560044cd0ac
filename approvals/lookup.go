package approvals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
)

// lookUpApprovers makes the query that facts lack. A failure is an answer too: the rule's own approvers are then asked.
func (s *Service) lookUpApprovers(ctx context.Context, facts *request.Facts) {
	timeout := queryTimeout
	if deadline, ok := ctx.Deadline(); ok { // an edit must still be stored before Slack gives up on it
		timeout = min(timeout, time.Until(deadline)-time.Second)
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resume, query := admit.Yield(ctx), facts.MissingQuery
	picked, err := s.query(waiting, query.Query, query.Call)
	_ = resume() // it fails only once ctx has ended, as the commit then does
	if errors.Is(err, errNoAnswer) {
		s.log.Error("cannot look up approvers", "server", query.Server, "tool", query.Tool, "error", err)
		err = fmt.Errorf("the server %q did not answer", query.Server)
	}
	facts.AddAnswer(picked, err, s.settings().Policy.Options().Aliases)
}
