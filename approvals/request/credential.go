package request

// VerifiedRequester is the requester's user id or email, or "" where there is none or it is
// only the agent's claim. A hosted run has its requester from Slack.
func (c Call) VerifiedRequester() string {
	if c.RequesterVerified || c.Hosted {
		return c.Requester
	}
	return ""
}
