package blocks

import (
	"bytes"
	"maps"
	"slices"

	"github.com/slack-go/slack"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/blocks/internal/form"
	"github.com/gatepost-bot/gatepost/blocks/internal/kit"
	"github.com/gatepost-bot/gatepost/internal/base/mask"
)

// errorBytes bounds what is shown beside one input.
const errorBytes = 500

const saveAndApprove = "Save and approve"

func editForm(r *approvals.Request) *form.Form {
	if lines, ok := planAsLines(r); ok {
		return form.Lines(lines, r.Gate)
	}
	return form.New(r.CurrentArgs(), r.Schema, r.Gate)
}

// EditModal has one input for each argument that may be changed or added, and
// shows the others.
func EditModal(r *approvals.Request) slack.ModalViewRequest {
	c, f := prepare(r), editForm(r)
	var edits, meta kit.Rich
	_, named := identity(r, nameBytes)
	submit, effect := saveAndApprove, "Saving counts as your approval, if you may approve the result."
	if !all(f.Complete, named, c.drawEdits(&edits, kit.MaxText), c.drawMeta(&meta, kit.MaxText-100)) {
		submit, effect = "Save and review", "This form cannot show everything, so saving does not approve."
	}
	return controlOf(r, SubmitEdit).modal("Edit", submit, slices.Concat(
		c.modalHead(), edits.Blocks(), f.Blocks, meta.Blocks(),
		[]slack.Block{slack.NewDividerBlock(), reasonInput(r, "Why you changed it."), kit.Small(effect)},
	))
}

// ReadEdit reads an EditModal that was drawn for this revision of r, or returns
// its errors by block id. Arguments that were not changed keep their exact bytes,
// and masks give way to what they hid.
func ReadEdit(r *approvals.Request, state *slack.ViewState) (Submission, map[string]string) {
	args, problems := editForm(r).Read(valuesOf(state))
	submission, reasonProblem := readReason(r, state)
	if problems == nil {
		problems = reasonProblem
	} else {
		maps.Copy(problems, reasonProblem)
	}
	if problems != nil {
		return Submission{}, problems
	}
	if lines, ok := planAsLines(r); ok && bytes.Equal(args, lines) {
		args = r.CurrentArgs()
	} else if ok {
		args = planFromLines(args)
	}
	submission.Args, submission.Complete = args, EditModal(r).Submit.Text == saveAndApprove
	return submission, nil
}

// OffersApproval reports whether an Edit form said that saving approves. The
// policy or the release may have changed since, and with it what would fit.
func (s Shown) OffersApproval() bool { return s.Submit == saveAndApprove }

// EditErrors turns errors by top-level argument name, with "" for the whole, into
// errors by block id. One whose argument has no input goes below the last input.
func EditErrors(r *approvals.Request, byArgument map[string]string) map[string]string {
	return prepare(r).errorsOn(editForm(r), reasonBlock, byArgument)
}

func (c *call) errorsOn(f *form.Form, lastBlock string, byArgument map[string]string) map[string]string {
	byBlock := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(byArgument)) {
		// A validator may quote the value that it refused.
		problem := mask.OneLine(c.prose(byArgument[name]))
		if problem == "" {
			problem = "This was not accepted."
		}
		blockID, ok := f.BlockID(name)
		switch {
		case name == "":
			blockID = lastBlock
		case !ok:
			blockID, problem = lastBlock, kit.Clip(mask.Line(name), shortNameBytes)+": "+problem
		}
		byBlock[blockID] = kit.Clip(joinPresent(" ", byBlock[blockID], problem), errorBytes)
	}
	return byBlock
}
