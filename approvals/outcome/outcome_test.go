package outcome_test

import (
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
)

func TestOnlyARequestThatNeverRanIsSaidToHaveNeverRun(t *testing.T) {
	for _, status := range request.Statuses() {
		if words := outcome.Of(outcome.Request{Status: string(status)}); !status.Ran() && strings.Contains(words, "never ran") != status.NeverRan() {
			t.Errorf("%s: %s", status, words)
		}
	}
}

func TestEachStatusHasWordsOfItsOwn(t *testing.T) {
	for _, status := range request.Statuses() {
		words := outcome.Of(outcome.Request{Status: string(status)})
		if !status.Ran() && status != request.Cancelled && strings.Contains(words, "Its request was") {
			t.Errorf("%s: %s", status, words)
		}
	}
}

func TestAPersonsWordsComeLast(t *testing.T) {
	for _, status := range []request.Status{request.Rejected, request.Responded} {
		words := outcome.Of(outcome.Request{Status: string(status), Message: "Not today.", Hold: "That holds."})
		if !strings.HasSuffix(words, ":\nNot today.") || !strings.Contains(words, " That holds. ") {
			t.Errorf("%s: %s", status, words)
		}
	}
}
