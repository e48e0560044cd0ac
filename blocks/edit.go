package blocks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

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

// EditModal has inputs for the arguments that may be changed or added, and shows the others.
func EditModal(r *request.Request) slack.ModalViewRequest {
	f, _ := editForm(r)
	return editModal(r, f.Draw())
}

func editModal(r *request.Request, f form.View) slack.ModalViewRequest {
	c := prepare(r)
	var edits, meta kit.Rich
	_, named := identity(r, nameBytes)
	evidence, _ := c.evidenceLine(nameBytes) // the button may have been on a card that had no room for it
	edits.Line(kit.Text(evidence))
	submit, effect := saveAndApprove, "Saving counts as your approval, if you may approve the result."
	if !all(f.Complete, named, !r.AwaitsPreviews(), c.drawEdits(&edits, kit.MaxText), c.drawMeta(&meta, kit.MaxExcerpt)) {
		submit, effect = "Save and review", "This form cannot show everything, so saving does not approve."
	} else if len(r.Gate.Previews) > 0 {
		effect += " If it changes the evidence, you decide on the card once you have read that."
	}
	return controlOf(r, SubmitEdit).modal("Edit", submit, slices.Concat(
		c.modalHeading(), edits.Blocks(), f.Blocks, meta.Blocks(),
		[]slack.Block{slack.NewDividerBlock(), reasonInput(r, "Why you changed it."), kit.Small(effect)},
	))
}

// UnfoldAction is the action id of the buttons within a form, which add or unfold fields.
const UnfoldAction = form.UnfoldAction

// Unfold draws the open form of an edit or of an answer again, after a click on the
// button with this value. Its inputs keep their ids, and so Slack keeps what they hold.
func (s ModalState) Unfold(r *request.Request, verb Verb, state *slack.ViewState, button string) (slack.ModalViewRequest, error) {
	f, draw := form.Blank(r.Form()), answerModal
	if verb == SubmitEdit {
		f, _ = editForm(r)
		draw = editModal
	} else if verb != SubmitRespond || f == nil {
		return slack.ModalViewRequest{}, ErrNotControl
	}
	view, err := f.Unfold(lists.Map(s.Blocks, func(b shownBlock) string { return b.ID }), valuesOf(state), button)
	view.Complete = view.Complete && s.OffersApproval() // as ReadEdit will judge it
	return draw(r, view), err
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
// errors by block id of a submitted form. One whose argument has no input goes below the last input.
func EditErrors(r *request.Request, state *slack.ViewState, byArgument map[string]string) map[string]string {
	f, _ := editForm(r)
	return prepare(r).errorsOn(f, state, reasonBlock, byArgument)
}

func (c *call) errorsOn(f *form.Form, state *slack.ViewState, lastBlock string, byArgument map[string]string) map[string]string {
	byBlock := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(byArgument)) {
		blockID, problem := f.Place(valuesOf(state), name, byArgument[name])
		problem = cmp.Or(mask.OneLine(c.prose(problem)), "This was not accepted.") // a validator may quote the value that it refused
		if name == "" {
			blockID = lastBlock
		} else if blockID == "" {
			blockID, problem = lastBlock, kit.Clip(mask.Line(name), shortNameBytes)+": "+problem
		}
		byBlock[blockID] = kit.Clip(joinPresent(" ", byBlock[blockID], problem), errorBytes)
	}
	return byBlock
}
