package blocks

import "github.com/gatepost-bot/gatepost/approvals/request"

// Undelivered tells whoever waits for a request that its approvers have not seen it. It is never
// updated, and so holds nothing that an erasure would have to take out.
func Undelivered(r *request.Request) Message {
	return Plain("The approvers have not seen what " + shortName(r.Agent) + " is waiting for, because its card could not be posted. " + r.DeliveryError +
		"\nGatepost keeps trying. Meanwhile they can decide it from /gatepost pending. Its id is " + r.ID + ".")
}

// CardsRefused tells an admin why cards do not arrive.
func CardsRefused(problem string) Message {
	return Plain("Gatepost cannot post cards, so agents are waiting for approvers who have not been asked. " + problem +
		"\nThe cards are posted once that is mended. Meanwhile approvers can decide from /gatepost pending.")
}
