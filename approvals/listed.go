package approvals

import "context"

// Grant returns a grant, even one that has ended.
func (s *Service) Grant(ctx context.Context, id string) (Grant, error) {
	head, _, err := s.loadGrant(ctx, id)
	return head.Grant, err
}
