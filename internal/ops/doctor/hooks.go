package doctor

import (
	"context"
	"os"

	"github.com/gatepost-bot/gatepost/internal/door/hook"
	"github.com/gatepost-bot/gatepost/internal/door/hook/install"
)

// examineHooks checks each coding agent that has the hook in this user's settings, and reports whether any has.
func examineHooks(ctx context.Context, report reporter) (found bool) {
	for _, agent := range hook.Agents {
		setup, err := install.For(agent, os.LookupEnv)
		if err != nil {
			continue // without a home directory there are no settings
		}
		problems, installed := setup.Check(ctx)
		if !installed {
			continue
		}
		if found = true; len(problems) == 0 {
			report.say(OK, "hook", "%s has the hook, in %s", agent.Title, setup.Path())
		}
		for _, problem := range problems {
			level := Warn
			if problem.Fatal {
				level = Fail
			}
			report.say(level, "hook", "%s", problem.Message)
		}
	}
	if !found {
		return false
	}
	if err := hook.Reach(ctx, os.LookupEnv); err != nil {
		report.say(Fail, "hook", "an agent started from this shell would have every call denied: %v", err)
	} else {
		report.say(OK, "hook", "the service takes this shell's key")
	}
	return true
}
