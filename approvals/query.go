package approvals

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
)

// queryTimeout bounds the read-only calls of one ask or claim, so that it answers before its caller gives up.
const queryTimeout = 8 * time.Second

// errNoAnswer means that a read-only call's server could not be reached, or did not answer
// in time, so that asking again may help. Any other failure of such a call would be the same again.
var errNoAnswer = errors.New("the server did not answer")

// toolError is the error with which a read-only tool answered. Its message leaves the tool's own words out.
type toolError struct{ tool, answer string }

func (e toolError) Error() string { return e.tool + " answered with an error" }

// read makes a read-only call that a rule asks for, and returns the text of its answer.
// An error quotes nothing of that or of the gated call.
func (s *Service) read(ctx context.Context, template policy.Template, gated policy.Call) (string, error) {
	args, err := template.Arguments(gated)
	if err != nil {
		return "", err
	}
	call, err := s.servers.Connect(ctx, template.Server)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	// A key of its own each time, or a server might answer with what it said before.
	switch answer := call(ctx, template.Tool, args, "check_"+rand.Text()); answer.Status {
	case request.Succeeded:
		return answer.Text, nil
	case request.Failed:
		return "", toolError{template.Tool, answer.Text}
	default:
		return "", fmt.Errorf("%w: %s", errNoAnswer, answer.Text)
	}
}

// query is read, and returns what the query keeps of the answer.
func (s *Service) query(ctx context.Context, q policy.Query, gated policy.Call) (json.RawMessage, error) {
	answer, err := s.read(ctx, q.Template, gated)
	if err != nil {
		return nil, err
	}
	return q.Result(s.withAliases(ctx, gated, q.Pick), answer)
}

// withAliases gives a call its Aliases, if an expression may need them. Without them, one that does cannot be evaluated.
func (s *Service) withAliases(ctx context.Context, gated policy.Call, expression string) policy.Call {
	if strings.Contains(expression, "requester") {
		gated.Aliases, _ = FindAliases(ctx, s.directory, gated)
	}
	return gated
}
