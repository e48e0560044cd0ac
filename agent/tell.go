package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxResult is the most of a tool's output that is kept, and shown to the model.
const maxResult = 64 << 10

const doNotRepeat = "Do not repeat it, or reach the same end another way, unless a person tells you to."

const tellHold = "That holds until a person addresses you, which in a thread they do by mentioning you. "

const tellUnheard = "[Gatepost] Nobody has seen your last answer, since the work was not over. Put all that still matters in your next one."

// tell words the end of a request for the model. A model that is left to guess
// takes silence for an empty result, and an edit for a fault to put right.
func tell(r *approvals.Request) string {
	if words := tellReserved(r); words != "" {
		return words
	}
	switch r.Status {
	case approvals.Succeeded, approvals.Failed:
		return tellEdit(r) + tellOutcome(r)
	case approvals.Rejected:
		if len(r.Decision.By) == 0 {
			return notRun("Policy forbids it. " + r.Decision.Message + " " + doNotRepeat)
		}
		if r.Decision.Message == "" {
			return notRun("A person rejected it, and gave no reason. " + doNotRepeat)
		}
		return notRun("A person rejected it. " + doNotRepeat + " Their reason:\n" + r.Decision.Message)
	case approvals.Responded:
		return notRun("A person answered in its place:\n" + r.Decision.Message)
	case approvals.Expired:
		return notRun("Nobody answered the request for approval in time. Nobody refused it, and this is not an empty result.")
	case approvals.Lapsed:
		return notRun("It was approved, but the approval lapsed before it could be used. Nobody refused it.")
	default:
		return notRun(strings.TrimSpace("Its request was cancelled. " + r.Note))
	}
}

func tellQueued(r *approvals.Request) string {
	return fmt.Sprintf("[Gatepost] This call has not run yet. It is queued for a person, as %s. Do not repeat it. "+
		"Go on with the work that does not depend on it, or end your turn: you will be told how it ends.", r.ID)
}

// tellArrival comes in a person's place in the transcript, so it says that no person speaks.
func tellArrival(r *approvals.Request) string {
	return fmt.Sprintf("[Gatepost] Your queued call of %s, %s, has ended. The rest of this message is its result, not a new instruction.\n%s", r.Tool, r.ID, tell(r))
}

func notRun(why string) string { return "[Gatepost] This call never ran. " + why }

func tellEdit(r *approvals.Request) string {
	if jsonarg.Equal(r.Args, r.CurrentArgs()) {
		return ""
	}
	advice := "The edit was deliberate, so do not go back to your own arguments."
	if r.Status == approvals.Succeeded {
		advice = "The edit was deliberate and the call is done. Do not repeat it with your own arguments."
	}
	return fmt.Sprintf("[Gatepost] A person edited this call before approving it. Its arguments were:\n%s\n%s\n\n",
		cut(string(r.CurrentArgs()), maxResult), advice)
}

func tellOutcome(r *approvals.Request) string {
	const lost = "[Gatepost] The tool's answer was lost. A person checked, and says that the call "
	var output string
	_ = json.Unmarshal(r.Output, &output) // the host reports a string; a person who settles reports nothing
	switch ok, settled := r.Result.OK, r.Result.SettledBy != nil; {
	case settled && ok:
		return lost + "ran. It is done, so do not repeat it."
	case settled:
		return lost + "failed."
	case ok:
		return cmp.Or(output, "[Gatepost] The call succeeded, and returned nothing.")
	default:
		return "[Gatepost] The call failed.\n" + output
	}
}

// cut shortens text to about limit bytes, between characters, and says so.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return fmt.Sprintf("%s\n[Gatepost] Cut here: these are the first %d of %d bytes.", text[:limit], limit, len(text))
}
