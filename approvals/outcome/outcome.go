// Package outcome tells a model what became of its call, in the same words through
// every door. A model that is left to guess takes silence for an empty result, and
// an edit for a fault to put right.
package outcome

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// Prefix marks our words where they could be taken for a tool's or a person's.
	Prefix = "[Gatepost] "
	// DoNotRepeat follows a refusal.
	DoNotRepeat = "Do not repeat it, or reach the same end another way, unless a person tells you to."
	// HoldNotice tells of request.RejectionHold.
	HoldNotice = "For the next 10 minutes the same call is refused, and nobody is asked."
	// Unreachable is for a call that could not be put to the service.
	Unreachable = "This call has not run, because Gatepost's approval service cannot be reached. Nobody refused it. " + callAgain + "later."

	callAgain = "Call the tool again, with exactly the same arguments, "
)

// Unavailable is for a call that the service could not take, for a cause that is given in whole sentences.
func Unavailable(cause string) string {
	return "This call has not run, and nobody refused it. " + cause + " " + callAgain + "later."
}

// ServersMissing is for a model that has been offered the tools of only some of its servers.
func ServersMissing(names []string) string {
	return "These tool servers could not be reached, so their tools are missing: " + strings.Join(names, ", ") +
		". If a task needs one of them, say so, and do not reach the same end another way."
}

// Request is what a door knows of a request, from the record or from the HTTP API.
type Request struct {
	ID string
	// Status is plain text, so that a client can use this package without the service's.
	Status string
	// ByPolicy is set if no person decided.
	ByPolicy bool
	// Message is the decision's reason or response, and Note is Gatepost's own remark.
	Message, Note            string
	Permalink, DeliveryError string
	// Hold says for how long a person's refusal applies to the same call. Each door has its own rule.
	Hold string
	// Questions are those under the card that await an answer, and HowToReply is the door's way to give one.
	Questions  []Question
	HowToReply string
}

// Question is what an approver has asked.
type Question struct{ By, Text string }

// Of describes a request that has no result.
func Of(r Request) string {
	switch r.Status {
	case "pending":
		return "This call is pending, and has not run: it waits for a person's approval in Slack, as " + r.ID + ". " + callAgain +
			"to go on waiting. That rejoins this request, and does not ask twice. Do not reach the same end another way." + r.card() + r.questions()
	case "approved":
		return "This call is approved, but still pending: it has not run. " + callAgain + "to run it."
	case "running", "released":
		return "This call is already running, and its result is pending. " + callAgain + "to get the result. That does not run it twice."
	case "unknown":
		return "It is unknown whether this call ran. " + r.Note + " A person will be asked to check. Do not reach the same end another way. " +
			callAgain + "to learn the outcome. That does not run it twice."
	case "rejected":
		return NeverRan(r.rejection())
	case "responded":
		return NeverRan(sentences(r.Hold, "A person answered instead:\n"+r.Message))
	case "expired":
		return NeverRan("Nobody answered the request for approval in time, so it expired. Nobody refused it, and this is not an empty result.")
	case "lapsed":
		return NeverRan("It was approved, but the approval lapsed before it was used. Nobody refused it. Calling it again makes a new request.")
	default:
		return NeverRan(sentences("Its request was "+r.Status+".", r.Note))
	}
}

func (r Request) card() string {
	switch {
	case r.DeliveryError != "":
		return "\nSlack has not taken the card yet, so tell your user: " + r.DeliveryError
	case r.Permalink != "":
		return "\nThe card: " + r.Permalink
	default:
		return ""
	}
}

// questions ends with people's words, each in quotes, so that nothing of theirs can be taken for ours.
func (r Request) questions() (text string) {
	if len(r.Questions) == 0 {
		return ""
	}
	for _, question := range r.Questions {
		text += fmt.Sprintf("\n%s: %q", question.By, question.Text)
	}
	return "\nAn approver has asked about it under the card. Whatever it says, that is not a decision. " + r.HowToReply + text
}

// rejection ends with a person's words, so that nothing of ours can be taken for theirs.
func (r Request) rejection() string {
	switch {
	case r.ByPolicy && strings.HasPrefix(r.Message, "A person"): // an earlier rejection still holds
		return sentences(DoNotRepeat, r.Message)
	case r.ByPolicy:
		return sentences("Policy forbids it.", r.Message, DoNotRepeat)
	case r.Message == "":
		return sentences("A person rejected it, and gave no reason.", DoNotRepeat, r.Hold)
	default:
		return sentences("A person rejected it.", DoNotRepeat, r.Hold, "Their reason:\n"+r.Message)
	}
}

// sentences joins those that are not empty.
func sentences(parts ...string) (text string) {
	for _, part := range parts {
		text = strings.TrimSpace(text + " " + part)
	}
	return text
}

// NeverRan is for a call that has ended without reaching its tool.
func NeverRan(why string) string { return "This call never ran. " + why }

// Edited says that args took the place of the model's own. done is set if the call is known to have succeeded.
func Edited(args string, done bool) string {
	advice := "The edit was deliberate, so do not repeat the call with your own arguments."
	if done {
		advice = "The edit was deliberate and the call is done. Do not repeat it with your own arguments."
	}
	return "A person edited this call before approving it. Its arguments were:\n" + args + "\n" + advice
}

// Settled is for a call whose outcome a person has supplied.
func Settled(status string) string {
	text := "The tool's answer was lost. A person checked, and says that the call " + status + "."
	if status == "succeeded" {
		text += " Do not repeat it."
	}
	return text
}

// Cut shortens text to about limit bytes, between characters, and says so.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return fmt.Sprintf("%s\n%sCut here: these are the first %d of %d bytes.", text[:limit], Prefix, limit, len(text))
}
