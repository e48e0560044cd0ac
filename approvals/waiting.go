package approvals

import "context"

// SetWaiting records whether an agent is still there for its request's answer.
// It informs the approvers, and changes nothing about what may run.
func (s *Service) SetWaiting(ctx context.Context, agent, id string, waiting bool) (*Request, error) {
	return s.applyOwn(ctx, agent, id, func(t *transition) error {
		if t.r.Hosted {
			return refuse(Forbidden, "A hosted agent waits for as long as its request is open, so there is nothing to set.")
		}
		t.r.StoppedWaiting = !waiting
		return nil
	})
}

// Unattended reports whether the call could still run, but only if its agent comes back.
func (r *Request) Unattended() bool {
	return r.StoppedWaiting && (r.Status == Pending || r.Status == Approved)
}
