package gate

import (
	"context"
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/testkit/storetest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// slowToRecord is a service whose caller gives up just as a result is on its way.
type slowToRecord struct {
	Local
	giveUp func()
}

func (s slowToRecord) report(ctx context.Context, id, claimant string, ok bool, output json.RawMessage) error {
	s.giveUp()
	return s.Local.report(ctx, id, claimant, ok, output)
}

func TestAnAllowedWriteIsNotRunAgainForACallerThatLeftWhileItsResultWasRecorded(t *testing.T) {
	file, err := config.Parse("test.yaml", []byte(`
defaults: {channel: C0APPROVALS, approvers: [U0ANA]}
rules: [{tools: tag, risk: soft_write, action: allow}]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	service := approvals.NewService(storetest.Open(t, testenv.Redis(t)), nil, func() approvals.Settings { return approvals.Settings{Policy: file.Policy} })
	impatient, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	g := &Gate{Service: slowToRecord{Local{Approvals: service, Principal: approvals.Principal{Agent: "agent"}}, giveUp}, Log: slog.Default(), Ending: t.Context()}
	defer g.WaitForReports()

	runs := 0
	var response rpc.Message
	for _, caller := range []context.Context{impatient, t.Context()} {
		var confirm func(bool)
		response, confirm = g.Pass(caller, Call{Server: "shop", Tool: "tag", Args: []byte(`{}`)}, time.Now().Add(time.Minute),
			func(context.Context, json.RawMessage, json.RawMessage, string) (rpc.Message, error) {
				runs++
				return textResult(false, "Tagged."), nil
			})
		if confirm != nil {
			confirm(true)
		}
	}
	if runs != 1 || response.Result == nil {
		t.Errorf("it ran %d times, and the repeat got %s", runs, response.Bytes())
	}
}
