package blocks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"
)

// Loss is what Redis or the database has lost, and what Gatepost has done about it.
type Loss struct {
	At                  time.Time
	OfRedis, OfDatabase bool
	// Decisions, Claims and Freezes count what was put back.
	Decisions, Claims, Freezes   int
	Unknown, Running, PausedRuns int
	// Gone counts the requests that are known to be lost altogether.
	Gone int
	// Frozen are the agents that are frozen now, with "" for all.
	Frozen []string
}

// LossNotice tells an admin of a loss.
func LossNotice(loss Loss) Message {
	var lines []string
	add := func(needed bool, format string, args ...any) {
		if needed {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	at, all := loss.At.UTC().Format("15:04 UTC on 2 January"), slices.Contains(loss.Frozen, "")
	add(loss.OfDatabase, "Gatepost's database is older than it should be, as if it had been restored from a backup. Gatepost noticed at about %s, "+
		"and has frozen every agent. To go on, stop every replica, run gatepost restore, start them again, and type /gatepost unfreeze.", at)
	if loss.OfRedis {
		add(true, "Redis lost data at about %s. Gatepost has brought it into line with its database, and goes on.", at)
		add(true, "Put back: %s, %s and %s.", counted(loss.Decisions, "decision"), counted(loss.Claims, "claim"), counted(loss.Freezes, "freeze"))
		add(all, "Every agent is frozen.")
		add(!all && len(loss.Frozen) > 0, "Frozen: %s.", strings.Join(loss.Frozen, ", "))
		add(len(loss.Frozen) == 0, "No agent is frozen.")
		add(loss.PausedRuns > 0, "Paused until someone presses Resume or Stop: %s that had forgotten what ran.", counted(loss.PausedRuns, "run"))
		add(loss.Unknown > 0, "Outcome unknown, for the approvers to settle: %s.", counted(loss.Unknown, "call"))
		add(loss.Running > 0, "Still running, and unknown unless a result comes: %s.", counted(loss.Running, "call"))
		add(loss.PausedRuns+loss.Unknown+loss.Running == 0, "No run was paused, and no call became unknown.")
		add(loss.Gone > 0, "Gone for good: at least %s.", counted(loss.Gone, "request"))
		add(true, "Requests that nobody had decided may be gone for good. They did not run, and their agents will ask again. "+
			"So may the latest steps of hosted runs, and the records of the latest read-only calls.")
	}
	return Plain(strings.Join(lines, "\n"))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// LostCard is a card as Slack shows it, without its buttons and with a note that
// Gatepost no longer has its requests. It also returns the requests that the buttons named.
func LostCard(shown []slack.Block) (closed Message, requests []string) {
	note := func(button *slack.ButtonBlockElement) {
		if control, err := ParseButton(button.ActionID, button.Value); err == nil && control.RequestID != "" {
			requests = append(requests, control.RequestID)
		}
	}
	closed = Plain("Closed: Gatepost no longer has this request, so nothing can be decided here.")
	for _, block := range shown {
		if actions, ok := block.(*slack.ActionBlock); ok {
			for _, element := range actions.Elements.ElementSet {
				if button, ok := element.(*slack.ButtonBlockElement); ok {
					note(button)
				}
			}
			continue
		}
		if section, ok := block.(*slack.SectionBlock); ok && section.Accessory != nil && section.Accessory.ButtonElement != nil {
			note(section.Accessory.ButtonElement)
			section.Accessory = nil
		}
		closed.Blocks = append(closed.Blocks, block)
	}
	return closed, slices.Compact(requests)
}
