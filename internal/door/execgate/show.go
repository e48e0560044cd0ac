package execgate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/request"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// show is a command whose output is attached to the main command's request, and pinned.
// It runs before that request is made and again before it is claimed, each time as a call of its own.
type show struct {
	main    *gatedCommand
	context any
	// proposed is the command as it was given or, once it has run, as it was approved. approved also has its pins.
	proposed, approved arguments
	// first is its first run in this process, and shown what that printed.
	first *gatedCommand
	shown string
}

// CheckShows refuses a --show that a card could not name.
func CheckShows(lines []string) error {
	for i, line := range lines {
		if request.CheckName("--show", line) != nil {
			return errors.New("--show takes a command on one line, of up to 255 bytes and with no space at either end; put a longer one in a script")
		} else if slices.Contains(lines[:i], line) {
			return errors.New("the same --show is given twice; give it once")
		}
	}
	return nil
}

// showFirst runs each --show for a request that is about to be made.
func (g *gatedCommand) showFirst(waiting context.Context) (attachments []gatepost.Attachment, err error) {
	for _, s := range g.shows {
		if s.first, s.shown, err = s.run(waiting); err != nil {
			return nil, fmt.Errorf("nothing was asked, because --show failed: %w", err)
		}
		attachments = append(attachments, s.attachment(s.shown))
	}
	return attachments, nil
}

// showAgain is the call's Recheck. The service compares its outputs with those that approvers saw.
func (g *gatedCommand) showAgain(waiting context.Context) (attachments []gatepost.Attachment, err error) {
	if !g.needsPins { // the call was allowed at once, and nothing was shown
		return nil, g.missing
	}
	differs := false
	for _, s := range g.shows {
		_, output, err := s.run(waiting)
		if failure, _ := errors.AsType[exitError](err); err != nil && waiting.Err() == nil && failure.status != Unreachable {
			g.progress.say("--show failed: " + err.Error())
			output = "⚠️ It could not be run again: " + err.Error() // which differs, and so cancels the request
		} else if err != nil {
			return nil, err
		}
		attachments, differs = append(attachments, s.attachment(output)), differs || s.first != nil && output != s.shown
	}
	if !differs {
		g.enforcePins(waiting, g.latest)
	}
	return attachments, context.Cause(waiting)
}

func (s *show) attachment(output string) gatepost.Attachment {
	return gatepost.Attachment{Name: s.proposed.Command, Text: output, Pinned: true}
}

// run puts the command to the policy, runs it if it may, and returns its output.
func (s *show) run(ctx context.Context) (g *gatedCommand, output string, err error) {
	g = &gatedCommand{client: s.main.client, progress: s.main.progress, endWatch: func() {}, asked: s.proposed}
	ctx, g.stop = context.WithCancelCause(ctx)
	defer g.stop(nil)
	g.pins = pins{
		words: shellFor(s.proposed.Command), proposed: s.proposed, noInput: true,
		exempt: s.main.pins.exempt, apiKey: s.main.pins.apiKey, onHashStep: s.main.pins.onHashStep,
	}
	var failure error
	g.launch = func(leased context.Context, _ []string, approved arguments) (status int, _ error) {
		s.approved, s.proposed = approved, arguments{Command: approved.Command, Dir: approved.Dir}
		output, status, failure = capture(leased, s.proposed)
		return status, nil
	}
	if s.first != nil && s.first.needsPins { // a person has approved both runs
		g.insteadOfAsking = func() (int, error) {
			if err := s.first.pins.checkUnchanged(s.approved); err != nil {
				return statusOf(err)
			}
			return g.launch(ctx, nil, s.approved)
		}
	}
	status, err := g.ask(ctx, gatepost.Call{
		Tool: "shell", Schema: schema, Context: s.context, Create: "unless_pending", OnChange: g.follow(ctx),
		Reason: "Its output is the evidence for the command below. It runs now, and once more just before that starts.\n" +
			strings.ToValidUTF8(fmt.Sprintf("%.2000s", s.main.asked.Command), ""),
	})
	if err != nil {
		return g, "", exitError{status, err}
	}
	return g, output, failure
}

const (
	// maxOutput is the most that the attachments of a call may hold, and maxErrors the most that is kept of standard error.
	maxOutput = 1 << 20
	maxErrors = 4 << 10
	// endsAfter is how long a --show that was told to end, or a process that it left behind, is waited for.
	endsAfter = 5 * time.Second
)

// colours matches the sequences with which programs such as Terraform colour even an output that is no terminal.
var colours = regexp.MustCompile(`\x1b\[[\d;]*[mK]`)

// capture runs a command without input, and returns what approvers are to read of it. A
// status other than 0 is no error, since that is how diff and its like say that there are changes.
func capture(ctx context.Context, a arguments) (output string, status int, err error) {
	words := shellFor(a.Command)
	stdout, stderr := &limitedBuffer{limit: maxOutput, strict: true}, &limitedBuffer{limit: maxErrors}
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Stdout, command.Stderr = a.Dir, stdout, io.MultiWriter(stderr, os.Stderr)
	command.Env = slices.DeleteFunc(command.Environ(), holdsAPIKey)
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(syscall.SIGTERM) }, endsAfter
	if err := command.Start(); err != nil {
		return "", CannotStart, notStarted(err)
	}
	switch status, err = exitStatus(command, command.Wait()); {
	case ctx.Err() != nil:
		return "", status, context.Cause(ctx)
	case err != nil:
		return "", status, exitError{status, err}
	case stdout.full:
		return "", Usage, exitError{Usage, errors.New("its output is larger than 1 MiB; have it print less")}
	case status == NotFound || status == CannotStart:
		return "", status, exitError{status, errors.New("its program does not exist, or cannot start")}
	}
	// Standard error often holds progress and times, which would differ from run to run.
	if output = stdout.kept.String(); strings.TrimSpace(output) == "" {
		output = stderr.kept.String()
	}
	if status != 0 {
		output = fmt.Sprintf("⚠️ It ended with exit status %d.\n%s", status, output)
	}
	return strings.ToValidUTF8(colours.ReplaceAllString(output, ""), "\uFFFD"), status, nil
}

// limitedBuffer keeps the start of what is written. If strict, it refuses the rest, which ends the writer.
type limitedBuffer struct {
	kept         bytes.Buffer
	limit        int
	strict, full bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	room := b.limit - b.kept.Len()
	b.kept.Write(data[:min(len(data), room)])
	if b.full = b.full || len(data) > room; b.full && b.strict {
		return 0, io.ErrShortWrite
	}
	return len(data), nil
}
