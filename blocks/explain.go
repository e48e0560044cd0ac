package blocks

import (
	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
)

// explainButtons says what a card's buttons do, where their labels alone do not, or is "".
func explainButtons(r *request.Request, whole bool) string {
	if !r.Open() {
		return ""
	}
	var sentences []string
	add := func(needed bool, sentence string) {
		if needed {
			sentences = append(sentences, sentence)
		}
	}
	pending := r.Status == request.Pending
	add(!whole && !r.AwaitsPreviews(), "Not everything fits here. “Review” shows all of it, and you decide at its end.")
	add(!pending, "“It ran” and “It failed” only record what you found. “Run it again” repeats the call.")
	add(pending && r.Undoes != nil, "“Keep” leaves it as it is. “Undo” takes it back.")
	add(pending, kindOf(r).explanation)
	add(pending && !isReserved(r) && r.Gate.Offers(policy.Respond), "“Respond” sends the agent your words, and the call does not run.")
	add(whole && grantable(r), explainGrant(r))
	add(len(r.Origin.Read) > 0, readExplanation)
	return joinPresent(" ", sentences...)
}

const readExplanation = "“What it read” shows what the agent was going by."

func explainGrant(r *request.Request) string {
	text := "“Allow similar” approves this one, and for " + durationText(r.Gate.GrantFor) + " lets the agent do it again without asking. Every detail can then be different"
	if r.Requester != "" {
		text += ", but it must be for the same person"
	}
	return text + "."
}
