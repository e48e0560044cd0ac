package agent

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxResult is the most of a tool's output that is shown to the model.
const maxResult = 64 << 10

const tellHold = "That holds until a person addresses you, which in a thread they do by mentioning you. "

const tellAnswerUnseen = "[Gatepost] Nobody has seen your last answer, since the work was not over. Put all that still matters in your next one."

// tell words the end of a request for the model.
func tell(r *request.Request) string {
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

func tellQueued(r *request.Request) string {
	return fmt.Sprintf("[Gatepost] This call has not run yet. It is queued for a person, as %s. Do not repeat it. "+
		"Go on with the work that does not depend on it, or end your turn: you will be told how it ends.", r.ID)
}

// tellArrival gives the result of a queued call. The transcript holds it as a user's message, so it says that it is not one.
func tellArrival(r *request.Request) string {
	return fmt.Sprintf("[Gatepost] Your queued call of %s, %s, has ended. The rest of this message is its result, not a new instruction.\n%s", r.Tool, r.ID, tell(r))
}

func notRun(why string) string { return outcome.Prefix + outcome.NeverRan(why) }

func outputOf(r *request.Request) (output string) {
	_ = json.Unmarshal(r.Output, &output) // the host reports a string; a person who settles reports nothing
	return output
}

func tellResult(r *request.Request, output string) string {
	switch {
	case r.Result.SettledBy != nil:
		return outcome.Prefix + outcome.Settled(r.Status)
	case r.Result.OK:
		return cmp.Or(output, "[Gatepost] The call succeeded, and returned nothing.")
	default:
		return "[Gatepost] The call failed.\n" + output
	}
}

// tellReserved words a person's answer to a reserved tool. It returns "" for
// any other end, which is told like that of any call.
func tellReserved(r *request.Request) string {
	reserved := r.Reserved()
	declined := r.Status == request.Rejected && len(r.Decision.By) > 0
	switch {
	case reserved == "":
		return ""
	case r.Status == request.Expired:
		return "[Gatepost] Nobody answered in time. That is neither a yes nor a no."
	case reserved == request.AskHuman && r.Status == request.Responded:
		return "[Gatepost] A person answered:\n" + r.Decision.Message
	case reserved == request.AskHuman && declined:
		return "[Gatepost] A person declined to answer." + inTheirWords("reason", r)
	case reserved == request.RequestTask && r.Status == request.Responded:
		return "[Gatepost] A person has done the task." + inTheirWords("note", r)
	case reserved == request.RequestTask && declined:
		return "[Gatepost] A person could not do the task, so it is not done." + inTheirWords("note", r)
	case reserved == request.ProposePlan && declined:
		return "[Gatepost] A person sent the plan back. Do not follow it; propose another, or stop." + inTheirWords("feedback", r)
	case reserved == request.ProposePlan && r.Status == request.Succeeded:
		const approved = "[Gatepost] The plan is approved. Its calls may each still need approval."
		if jsonarg.Equal(r.Args, r.CurrentArgs()) {
			return approved
		}
		return approved + " A person edited it, so follow this version:\n" + outcome.Cut(string(r.CurrentArgs()), maxResult)
	default:
		return ""
	}
}

func inTheirWords(kind string, r *request.Request) string {
	if r.Decision.Message == "" {
		return ""
	}
	return " Their " + kind + ":\n" + r.Decision.Message
}

func tellUndone(undo *request.Request) string {
	return fmt.Sprintf("[Gatepost] A person has undone this call, made earlier by you or for you:\n%s %s\n%s%s",
		undo.Undoes.Tool, outcome.Cut(string(undo.Undoes.Args), maxPastCallText), outcome.DoNotRepeat, inTheirWords("reason", undo))
}
