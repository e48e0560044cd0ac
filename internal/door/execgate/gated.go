package execgate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// gated is one command on its way from the first ask to its exit status.
type gated struct {
	client   *gatepost.Client
	signals  *signals
	tell     *progress
	stop     context.CancelCauseFunc
	endWatch func()

	pins pins
	// asked are the request's arguments: this process's, or those that the key already has.
	asked arguments
	// missing is why the program cannot start, if it cannot.
	missing error
	// rejoined is set if the key had other pins than the ask.
	rejoined bool
	// needsPins is set once the request is seen to have waited, or to have pins.
	needsPins bool

	ran    bool
	status int
}

func (g *gated) run(waiting context.Context, call gatepost.Call) (int, error) {
	for {
		_, err := gatepost.Do(waiting, g.client, call, g.asked, g.start)
		ended, _ := errors.AsType[*gatepost.StatusError](err)
		refusal, _ := errors.AsType[*gatepost.APIError](err)
		switch {
		case g.ran && errors.Is(err, gatepost.ErrUnknown):
			return g.status, errors.New("the command failed while Gatepost had lost track of it, so a person must settle its request")
		case g.ran:
			return g.status, nil
		case waiting.Err() != nil:
			return statusOf(context.Cause(waiting))
		case refusal != nil && refusal.Code == "not_created":
			if err = g.missing; err == nil {
				err = g.pins.take()
			}
			g.asked, call.Create = g.pins.proposed, ""
		case refusal != nil && refusal.RequestID != "":
			err = g.rejoin(waiting, refusal)
		case ended != nil && ended.Request.Status == gatepost.Running:
			// Another process runs this key. What follows in the script must wait for it, and share its fate.
			g.tell.waitFor("the process that runs this key")
			time.Sleep(time.Second)
			err = nil
		default:
			return statusOf(err)
		}
		if err != nil {
			return statusOf(cmp.Or(context.Cause(waiting), err))
		}
	}
}

// rejoin takes up the request of a key whose arguments differ only in their pins.
// If it has finished that gives its status, and otherwise follow compares the pins.
func (g *gated) rejoin(ctx context.Context, reused *gatepost.APIError) error {
	r, err := g.client.Get(ctx, reused.RequestID)
	if err != nil {
		return err
	}
	var stored arguments
	if json.Unmarshal(r.Args, &stored) != nil || !stored.sameCommand(g.asked) || g.rejoined {
		return reused
	}
	g.asked, g.rejoined = stored, true
	return nil
}

// follow cancels an open request that does not cover what would run, before it is claimed.
func (g *gated) follow(waiting context.Context) func(*gatepost.Request) {
	report := g.tell.onChange(g.asked)
	return func(r *gatepost.Request) {
		report(r)
		waited := r.Decision == nil || !r.Decision.At.Equal(r.CreatedAt)
		if g.needsPins = waited || g.rejoined || !g.pins.taken.IsZero(); r.Status != gatepost.Pending && r.Status != gatepost.Approved {
			return
		}
		var err error
		if g.needsPins && r.Status == gatepost.Pending {
			err = g.pins.matches(g.asked)
		} else if g.needsPins {
			approved := arguments{}
			if err = json.Unmarshal(approvedArgs(r), &approved); err == nil {
				err = g.pins.hold(approved)
			}
		}
		if _, ok := errors.AsType[changed](err); ok {
			_, _ = g.client.Cancel(waiting, r.ID) // failing that, this process still does not run it
		}
		if err = cmp.Or(err, g.missing); err != nil {
			g.stop(err)
		}
	}
}

func approvedArgs(r *gatepost.Request) json.RawMessage {
	if r.Decision != nil && r.Decision.Args != nil {
		return r.Decision.Args
	}
	return r.Args
}

// start runs the command under its claim.
func (g *gated) start(leased context.Context, approved arguments) (outcome, error) {
	// A freeze or an outage can put a long time between the approval and the claim.
	if g.needsPins {
		if err := g.pins.hold(approved); err != nil {
			g.stop(err)
			return outcome{}, fmt.Errorf(failureFormat+": the command did not run, because its input or a file had changed", Rejected)
		}
	}
	if g.endWatch(); leased.Err() != nil {
		return outcome{}, errors.New("the command was interrupted before it started")
	}
	words := g.pins.words
	if approved.Command != g.asked.Command {
		words = shellFor(approved.Command)
	}
	if !approved.sameCommand(g.asked) {
		g.tell.edited(approved)
	}
	var err error
	g.ran = true
	if g.status, err = execute(words, approved.Dir, g.pins.input, g.signals, g.tell); err != nil {
		g.tell.line(err.Error())
	}
	return outcomeOf(g.status)
}
