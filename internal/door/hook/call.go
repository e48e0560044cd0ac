package hook

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

// ackTime bounds an ack that can be left to the next call.
const ackTime = 2 * time.Second

// decide asks about a call. It waits for a person until the deadline.
func (h *hook) decide(ctx context.Context, deadline time.Time) (answer, error) {
	if id, text, ok := h.asReply(); ok {
		return h.reply(ctx, id, text)
	}
	call, args, err := h.call()
	if err != nil {
		return answer{}, err
	}
	for {
		r, err := h.join(ctx, call, args)
		if err == nil && r.Status == gatepost.Pending {
			r, err = h.wait(ctx, r, deadline)
		}
		if err != nil {
			return answer{}, err
		}
		if r.Status == gatepost.Approved {
			edited := r.Decision != nil && r.Decision.Type == "edit" && !jsonarg.Equal(r.Decision.Args, args)
			if edited && !h.takesEdit() {
				return h.handBack(r)
			}
			allowed, err := h.release(ctx, r, edited)
			if refusal, ok := errors.AsType[*gatepost.APIError](err); !ok || refusal.RequestStatus == "" || ctx.Err() != nil {
				return allowed, err
			}
			if byPolicy(r) {
				continue // an identical call took this request, and the policy will allow another
			}
			if r, err = h.client.Get(ctx, r.ID); err != nil {
				return answer{}, err
			}
		}
		return h.refuse(ctx, r)
	}
}

// join finds the request that this call made before, unless that one is used up, or else makes one.
func (h *hook) join(ctx context.Context, call gatepost.Call, args json.RawMessage) (*gatepost.Request, error) {
	if edit := (editNote{}); h.notes.read(&edit, h.Session, call.Tool, string(jsonarg.Canonical(args))) {
		r, err := h.client.Get(ctx, edit.Request)
		if err == nil && r.Status == gatepost.Approved && r.Tool == call.Tool && r.Decision != nil && jsonarg.Equal(r.Decision.Args, args) {
			return r, nil
		}
	}
	for {
		r, err := h.client.Rejoin(ctx, call, args)
		if err != nil || !h.usedUp(r) {
			return r, err
		}
		finish := h.client.Ack
		if r.Status == gatepost.Rejected {
			finish = h.client.LiftRejection
		}
		if _, err := finish(ctx, r.ID); err != nil {
			return nil, err
		}
	}
}

// usedUp reports whether a request belongs to an earlier call, so that this one needs a new request.
func (h *hook) usedUp(r *gatepost.Request) bool {
	switch r.Status {
	case gatepost.Pending, gatepost.Approved, gatepost.Expired, gatepost.Cancelled:
		return false
	case gatepost.Rejected, gatepost.Responded:
		// A model that repeats a refused call gets no new card until the user has spoken.
		var told refusalNote
		return h.notes.read(&told, r.ID) && h.Prompt != "" && h.userSpokeSince(told.Prompt)
	default:
		return true
	}
}

// wait returns the request once it is decided or has a new question, or as it stands at the deadline.
func (h *hook) wait(ctx context.Context, r *gatepost.Request, deadline time.Time) (*gatepost.Request, error) {
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	decided, err := h.client.WaitForQuestion(waiting, r.ID)
	if err != nil && waiting.Err() != nil {
		return h.client.Get(ctx, r.ID)
	}
	return decided, err
}

// handBack refuses a call that might run without its edit. The approval stays, for the edited call.
func (h *hook) handBack(r *gatepost.Request) (answer, error) {
	input, err := h.input(r.Decision.Args)
	if err == nil {
		err = h.notes.write(editNote{Request: r.ID}, h.Session, r.Tool, string(jsonarg.Canonical(r.Decision.Args)))
	}
	return deny(fmt.Sprintf("The call did not run. A person edited it before approving it, and the edit cannot be applied to this call. "+
		"Call the tool again with this input, which is approved: %s The edit is deliberate, so do not repeat the original.", input)), err
}

// release takes the approval for this one use of the tool.
func (h *hook) release(ctx context.Context, r *gatepost.Request, edited bool) (answer, error) {
	claimant := rand.Text()
	approved, err := h.client.Release(ctx, r.ID, claimant)
	if err != nil {
		return answer{}, err
	}
	h.ack(ctx, r)
	input, err := h.input(approved)
	if err == nil {
		err = h.notes.write(claimNote{Request: r.ID, Claimant: claimant}, h.Session, h.ToolUse)
	}
	if err != nil {
		_, _ = h.client.Report(ctx, r.ID, claimant, false, toolError{"The hook could not hand the call over, so it did not run."})
		return answer{}, err
	}

	// An allow skips Claude Code's own prompt. Only a person may stand in for that, and a rule may not.
	if byPolicy(r) {
		return answer{}, nil
	}
	allow := answer{Event: beforeTool, Decision: "allow", Reason: "Approved in Slack by " + strings.Join(r.Decision.By, ", ") + "."}
	if edited {
		allow.Input = input
		allow.Context = outcome.Edited(string(input), false)
	}
	return allow, nil
}

func byPolicy(r *gatepost.Request) bool {
	return r.Decision == nil || slices.Equal(r.Decision.By, []string{"policy"})
}

// ack makes the same call a new request. If it fails, the next call hears the same answer or finds the request used up.
func (h *hook) ack(ctx context.Context, r *gatepost.Request) {
	ctx, cancel := context.WithTimeout(ctx, ackTime)
	defer cancel()
	_, _ = h.client.Ack(ctx, r.ID)
}

// refuse tells the model why its call does not run.
func (h *hook) refuse(ctx context.Context, r *gatepost.Request) (_ answer, err error) {
	known := outcome.Request{
		ID: r.ID, Status: request.Status(r.Status), ByPolicy: byPolicy(r), Note: r.Note, Permalink: r.Permalink, DeliveryError: r.DeliveryError,
	}
	for _, question := range r.Questions() {
		known.Questions, known.HowToReply = append(known.Questions, outcome.Question{By: question.By, Text: question.Text}), howToReply(r.ID)
	}
	if r.Decision != nil {
		known.Message = r.Decision.Message
	}
	switch refusedByPerson := (r.Status == gatepost.Rejected || r.Status == gatepost.Responded) && !byPolicy(r); {
	case known.Status.Cancellable(): // the same call must find it again
	case !known.Status.NeverRan():
		h.ack(ctx, r)
		return deny("This call did not run here, because an identical call has used its approval. Do not repeat it."), nil
	case refusedByPerson && h.Prompt != "":
		known.Hold = "Until the user next writes to you, the same call gets this answer, and nobody is asked."
		err = h.notes.write(refusalNote{Prompt: h.Prompt}, r.ID)
	case refusedByPerson && r.Status == gatepost.Rejected:
		known.Hold = request.HoldNotice
		fallthrough
	default:
		h.ack(ctx, r)
	}
	return deny(outcome.Of(known)), err
}

// toolError is the output of a call that failed.
type toolError struct {
	Error string `json:"error"`
}

var exitCode = regexp.MustCompile(`^Exit code \d+`)

// report records how a call ended. What the tool returned stays on this machine,
// since it would show on the card and may be any file's content.
func (h *hook) report(ctx context.Context) error {
	var claim claimNote
	if !h.notes.read(&claim, h.Session, h.ToolUse) {
		return nil // the call did not pass through the gate
	}
	var output any
	if code := exitCode.FindString(h.Error); code != "" {
		output = toolError{code}
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if _, err := h.client.Report(ctx, claim.Request, claim.Claimant, h.Name == afterSuccess, output); err != nil {
		return err
	}
	h.notes.remove(h.Session, h.ToolUse)
	return nil
}

// keepNotesFor outlasts any tool. Notes are left behind by calls that Claude Code itself then refused.
const keepNotesFor = 7 * 24 * time.Hour

// notes is a folder of small files that one run of the hook leaves for a later
// one. They hold no arguments, and none can let a call run.
type notes string

// claimNote tells the hook after a tool use which request to report on. The
// input cannot, as it may have been edited.
type claimNote struct {
	Request  string `json:"request"`
	Claimant string `json:"claimant"`
}

// refusalNote says during which prompt the model was told of a refusal.
type refusalNote struct {
	Prompt string `json:"prompt"`
}

// editNote names the request that approved an edited input, which the model was told to send itself.
type editNote struct {
	Request string `json:"request"`
}

func openNotes() (notes, error) {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "gatepost", "claude-code")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	return notes(dir), unwritable(err)
}

// unwritable adds the fix to an error, if there is one.
func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the hook needs a cache folder that it can write to; set HOME or XDG_CACHE_HOME: %w", err)
}

func (n notes) path(ids []string) string {
	name := sha256.Sum256([]byte(strings.Join(ids, "\x00")))
	return filepath.Join(string(n), hex.EncodeToString(name[:16]))
}

func (n notes) write(note any, ids ...string) error {
	n.sweep()
	data, err := json.Marshal(note)
	if err == nil {
		err = os.WriteFile(n.path(ids), data, 0o600)
	}
	return unwritable(err)
}

func (n notes) read(note any, ids ...string) (found bool) {
	data, err := os.ReadFile(n.path(ids))
	return err == nil && json.Unmarshal(data, note) == nil
}

func (n notes) remove(ids ...string) { _ = os.Remove(n.path(ids)) }

func (n notes) sweep() {
	entries, _ := os.ReadDir(string(n))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepNotesFor {
			_ = os.Remove(filepath.Join(string(n), entry.Name()))
		}
	}
}
