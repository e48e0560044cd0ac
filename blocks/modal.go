package blocks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// The ids of inputs. Like a Control, an open modal can outlive a release.
const (
	reasonBlock  = "reason"
	grantBlock   = "grant"
	choiceBlock  = "choice"
	messageBlock = "message"
)

const (
	maxReason = 2000
	// reminderBytes is how much of a call is repeated in a modal that does not approve it.
	reminderBytes = 3000
)

// ModalState is what Slack reports of the modal that a person clicked in or submitted.
type ModalState struct {
	Submit struct{ Text string } `json:"submit"`
	Blocks []shownBlock          `json:"blocks"`
}

type shownBlock struct {
	Type string `json:"type"`
	ID   string `json:"block_id"`
}

// LastInput is the block id of the modal's last input, or "".
func (s ModalState) LastInput() (id string) {
	for _, block := range s.Blocks {
		if block.Type == "input" {
			id = block.ID
		}
	}
	return id
}

// Submission is what a person entered in a modal.
type Submission struct {
	// Message is their reason, or their response.
	Message string
	// Grant is set when, in Review, they also allowed the like.
	Grant bool
	// Args are the whole arguments after an edit.
	Args json.RawMessage
	// Complete is set when the Edit form showed everything. Only then may saving
	// count as the editor's vote.
	Complete bool
}

// NoticeModal tells a person something, literally, and has nothing to submit.
func NoticeModal(title, text string) slack.ModalViewRequest {
	view := modal("", Plain(text).Blocks)
	view.Title = kit.Plain(mask.Line(title), kit.MaxTitle)
	return view
}

// RejectModal asks for the reason of a rejection.
func RejectModal(r *request.Request) slack.ModalViewRequest {
	c := prepare(r)
	var body kit.Rich
	c.drawArguments(&body, reminderBytes)
	c.drawEdits(&body, reminderBytes/2)
	k := kindOf(r)
	reason := textInput(reasonBlock, k.rejection, k.rejectionHint, maxReason)
	reason.Optional = !r.Gate.RequireReason && (!isReserved(r) || k.wantsAnswer) // a draft goes back with feedback
	return controlOf(r, SubmitReject).modal(k.reject, k.reject, slices.Concat(c.modalHeading(), body.Blocks(), []slack.Block{reason}))
}

func modal(title string, blocks []slack.Block) slack.ModalViewRequest {
	return slack.ModalViewRequest{Type: slack.VTModal, Title: kit.Label(title), Close: kit.Label("Close"), Blocks: slack.Blocks{BlockSet: blocks}}
}

func (c Control) modal(title, submit string, blocks []slack.Block) slack.ModalViewRequest {
	view := modal(title, blocks)
	view.Submit, view.Close = kit.Label(submit), kit.Label("Cancel")
	view.CallbackID, view.PrivateMetadata = c.name(), c.value()
	return view
}

// modalHeading says which request a modal is about.
func (c *call) modalHeading() []slack.Block {
	const cautionBytes = 400
	who, _ := identity(c.Request, nameBytes)
	var rich kit.Rich
	rich.Line(who.Then(Mentions(nil).requester(c.Request)))
	c.drawCautions(&rich, cautionBytes)
	return append([]slack.Block{kit.Header(c.title()), kit.SmallMarkup(joinPresent("\n", statusAndRiskMarkup(c.Request), deadlineMarkup(c.Request)))}, rich.Blocks()...)
}

func reasonInput(r *request.Request, hint string) slack.Block {
	return textInput(reasonBlock, "Your reason", hint, maxReason).WithOptional(!r.Gate.RequireReason)
}

func textInput(blockID, label, hint string, maxLength int) *slack.InputBlock {
	element := slack.NewPlainTextInputBlockElement(nil, form.ActionID).WithMultiline(true).WithMaxLength(maxLength)
	return slack.NewInputBlock(blockID, kit.Label(label), kit.Label(hint), element)
}

// ReadReason reads a submitted RejectModal or ReviewModal, or returns its errors by block id.
func ReadReason(r *request.Request, state *slack.ViewState) (Submission, map[string]string) {
	reason := typedIn(state, reasonBlock)
	if reason == "" && r.Gate.RequireReason {
		return Submission{}, map[string]string{reasonBlock: "This rule needs a reason."}
	}
	return Submission{Message: reason, Grant: len(valuesOf(state)[grantBlock][form.ActionID].SelectedOptions) > 0}, nil
}

func typedIn(state *slack.ViewState, blockID string) string {
	return strings.TrimSpace(valuesOf(state)[blockID][form.ActionID].Value)
}

func valuesOf(state *slack.ViewState) map[string]map[string]slack.BlockAction {
	return cmp.Or(state, &slack.ViewState{}).Values
}

// errorBytes bounds what is shown beside one input.
const errorBytes = 500

const saveAndApprove = "Save and approve"

// editForm builds the form for a request. A plan's steps are edited as the lines of one text, which it returns too.
func editForm(r *request.Request) (f *form.Form, lines json.RawMessage) {
	if lines = planAsLines(r); lines != nil {
		return form.Lines(lines, r.Gate), lines
	}
	return form.New(r.CurrentArgs(), r.Schema, r.Gate), nil
}

// EditModal has one input for each argument that may be changed or added, and
// shows the others.
func EditModal(r *request.Request) slack.ModalViewRequest {
	c := prepare(r)
	f, _ := editForm(r)
	var edits, meta kit.Rich
	_, named := identity(r, nameBytes)
	submit, effect := saveAndApprove, "Saving counts as your approval, if you may approve the result."
	if !all(f.Complete, named, c.drawEdits(&edits, kit.MaxText), c.drawMeta(&meta, kit.MaxExcerpt)) {
		submit, effect = "Save and review", "This form cannot show everything, so saving does not approve."
	}
	return controlOf(r, SubmitEdit).modal("Edit", submit, slices.Concat(
		c.modalHeading(), edits.Blocks(), f.Blocks, meta.Blocks(),
		[]slack.Block{slack.NewDividerBlock(), reasonInput(r, "Why you changed it."), kit.Small(effect)},
	))
}

// ReadEdit reads an EditModal that was drawn for this revision of r, or returns
// its errors by block id. Arguments that were not changed keep their exact bytes,
// and masks give way to what they hid.
func ReadEdit(r *request.Request, state *slack.ViewState) (Submission, map[string]string) {
	f, lines := editForm(r)
	args, problems := f.Read(valuesOf(state))
	submission, reasonProblem := ReadReason(r, state)
	if problems == nil {
		problems = reasonProblem
	} else {
		maps.Copy(problems, reasonProblem)
	}
	if problems != nil {
		return Submission{}, problems
	}
	if bytes.Equal(args, lines) {
		args = r.CurrentArgs()
	} else if lines != nil {
		args = planFromLines(args)
	}
	return Submission{Message: submission.Message, Args: args, Complete: EditModal(r).Submit.Text == saveAndApprove}, nil
}

// OffersApproval reports whether an Edit form said that saving approves. Drawing the
// form again would not tell, because the policy or the release may have changed since.
func (s ModalState) OffersApproval() bool { return s.Submit.Text == saveAndApprove }

// EditErrors turns errors by top-level argument name, with "" for the whole, into
// errors by block id. One whose argument has no input goes below the last input.
func EditErrors(r *request.Request, byArgument map[string]string) map[string]string {
	f, _ := editForm(r)
	return prepare(r).errorsOn(f, reasonBlock, byArgument)
}

func (c *call) errorsOn(f *form.Form, lastBlock string, byArgument map[string]string) map[string]string {
	byBlock := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(byArgument)) {
		// A validator may quote the value that it refused.
		blockID, problem := f.BlockID(name), cmp.Or(mask.OneLine(c.prose(byArgument[name])), "This was not accepted.")
		if name == "" {
			blockID = lastBlock
		} else if blockID == "" {
			blockID, problem = lastBlock, kit.Clip(mask.Line(name), shortNameBytes)+": "+problem
		}
		byBlock[blockID] = kit.Clip(joinPresent(" ", byBlock[blockID], problem), errorBytes)
	}
	return byBlock
}
