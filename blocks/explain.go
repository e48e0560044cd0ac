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
	add(whole && grantable(r), grantExplanation)
	add(len(r.Origin.Read) > 0, readExplanation)
	return joinPresent(" ", sentences...)
}

const (
	readExplanation  = "“What it read” shows what the agent was going by."
	grantExplanation = "“Allow similar” approves this one. For that long, the agent may also do this kind of thing again for whoever asked, with any details, and nobody is asked."
)
