package approvals

import (
	"context"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
)

// Principal is who a credential shows its bearer to be.
type Principal struct {
	Agent string
	// Requester is the person for whom the credential vouches. It may be empty.
	Requester string
	// Email is that of a personal key's person, so that their calls need no look-up in Slack.
	Email      string
	Credential request.Credential
}

// Attribute makes a call the principal's. Where the credential names a requester, the call may name only that person.
func (s *Service) Attribute(ctx context.Context, by Principal, call request.Call) (request.Call, error) {
	today := s.settings().Policy
	claimed := today.Options().Aliases.Resolve(call.Requester)
	call.Agent, call.Credential, call.Requester, call.RequesterVerified = by.Agent, by.Credential, by.Requester, by.Requester != ""
	if by.Email != "" && today.NeedsAliases(call.ForPolicy(nil)) {
		call.Aliases = map[string]string{by.Requester: by.Email}
	}
	switch {
	case by.Requester == "" && by.Credential.Name == "":
		call.Requester = claimed
		return call, nil
	case claimed == "", strings.EqualFold(claimed, by.Requester), strings.EqualFold(claimed, by.Email), strings.EqualFold(claimed, by.Credential.Name):
		return call, nil
	}
	aliases, err := FindAliases(ctx, s.directory, policy.Call{Requester: by.Requester})
	if strings.EqualFold(claimed, aliases[by.Requester]) {
		return call, nil
	}
	if err != nil {
		return call, slackIsAway(err)
	}
	refusal := request.Refuse(request.Forbidden, "This credential acts for one person, and the call names another. Leave the requester out, and unset GATEPOST_REQUESTER.")
	refusal.Field = "requester"
	return call, refusal
}

func slackIsAway(cause error) error {
	return &request.Error{Code: request.Unavailable, Cause: cause, Message: "Gatepost could not check with Slack who is asking, so nothing has changed. Try again in a moment."}
}

// CheckOwner refuses a request that belongs to another person than the principal, as if it did not exist.
// An agent's API key and its tokens are no person's, so they see only the requests of no personal key.
func (s *Service) CheckOwner(ctx context.Context, by Principal, id string) (err error) {
	if by.Credential.Owner == "" && s.usersOf(by.Agent) == nil {
		return nil // the agent has no personal keys, which spares the read
	}
	r, _ := s.cached(id) // a request's owner never changes
	if r == nil {
		r, _, err = s.load(ctx, id)
	}
	if err == nil && r.Credential.Owner != by.Credential.Owner {
		return notFound("request", id)
	}
	return err
}

// belongsTo reports whether a request is an agent's. What its people asked does not pass to its
// API key once it has no users left, when CheckOwner no longer looks. Gatepost still runs its own calls.
func (s *Service) belongsTo(r *request.Request, agent string) bool {
	return r.Agent == agent && (r.Credential.Owner == "" || r.Hosted || r.Undoes != nil || s.usersOf(agent) != nil)
}

// ownedIndex is statusIndex for the requests of one person's keys.
func ownedIndex(agent, owner string, status request.Status) string {
	return "owned:" + string(status) + ":" + owner + ":" + agent
}
