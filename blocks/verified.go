package blocks

import (
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
)

// verification follows the requester's name, and says whether anything proves it.
func verification(r *request.Request) kit.Line {
	switch {
	case r.Credential.Steered && len(r.Askers()) > 0:
		return kit.Text(" (unverified: a program has also given the agent orders)")
	case r.Hosted && len(r.Askers()) > 0, r.VerifiedRequester() != "":
		return kit.Text(" (verified)")
	case r.Requester != "":
		return kit.Text(" (unverified: only the agent says so)")
	case r.Credential.Name != "":
		return kit.Text(" for ").Code(shortName(r.Credential.Name)).Text(" (not linked to anyone in Slack)")
	default:
		return nil
	}
}
