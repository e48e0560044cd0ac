package approvals

import "context"

// Recorded returns a request as it is stored. Unlike Get it applies no
// deadline, so it never writes and needs no settings.
func (s *Service) Recorded(ctx context.Context, id string) (*Request, error) {
	r, _, err := s.load(ctx, id)
	return r, err
}
