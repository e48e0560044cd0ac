package agent

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxResult is the most of a tool's output that is shown to the model.
const maxResult = 64 << 10

const tellHold = "That holds until a person addresses you, which in a thread they do by mentioning you. "

const tellUnheard = "[Gatepost] Nobody has seen your last answer, since the work was not over. Put all that still matters in your next one."

// tell words the end of a request for the model.
func tell(r *approvals.Request) string {
	switch words := tellReserved(r); {
	case words != "":
		return words
	case !r.Status.Ran():
		ended := outcome.Request{Status: r.Status, Note: r.Note}
		if r.Decision != nil {
			ended.ByPolicy, ended.Message = len(r.Decision.By) == 0, r.Decision.Message
		}
		return outcome.Prefix + outcome.Of(ended)
	case jsonarg.Equal(r.Args, r.CurrentArgs()):
		return tellResult(r, outputOf(r))
	default:
		return outcome.Prefix + outcome.Edited(outcome.Cut(string(r.CurrentArgs()), maxResult), r.Result.OK) + "\n\n" + tellResult(r, outputOf(r))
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

func notRun(why string) string { return outcome.Prefix + outcome.NeverRan(why) }

func outputOf(r *approvals.Request) (output string) {
	_ = json.Unmarshal(r.Output, &output) // the host reports a string; a person who settles reports nothing
	return output
}

func tellResult(r *approvals.Request, output string) string {
	switch {
	case r.Result.SettledBy != nil:
		return outcome.Prefix + outcome.Settled(r.Status)
	case r.Result.OK:
		return cmp.Or(output, "[Gatepost] The call succeeded, and returned nothing.")
	default:
		return "[Gatepost] The call failed.\n" + output
	}
}
