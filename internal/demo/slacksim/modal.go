package slacksim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// ErrNoModal means that the person has no modal open.
var ErrNoModal = errors.New("no modal is open")

// FieldErrors are the errors shown in a form, by the label of their input.
type FieldErrors map[string]string

// Modal returns the modal in front of the person, if there is one.
func (p *Person) Modal() (View, bool) {
	p.sim.mu.Lock()
	defer p.sim.mu.Unlock()
	if v := p.sim.modals[p.ID]; v != nil {
		return v.snapshot(), true
	}
	return View{}, false
}

// WaitModal waits for a modal in which the person reads all the texts.
func (p *Person) WaitModal(ctx context.Context, texts ...string) (View, error) {
	return p.waitView(ctx, "modal", p.Modal, texts)
}

// Fill replaces what the open modal's input holds: with a text, or with the
// options of these labels. With no answer it empties the input.
func (p *Person) Fill(label string, answers ...string) error {
	v, ok := p.Modal()
	if !ok {
		return ErrNoModal
	}
	in, ok := v.Input(label)
	if !ok {
		return fmt.Errorf("no input %q in:\n%s", label, v.Text())
	}
	if len(answers) > 1 && in.Type != "checkboxes" {
		return fmt.Errorf("input %q takes one answer", label)
	}
	values := slices.Clone(answers)
	for i, answer := range answers {
		if option := find(in.Options, func(o blockkit.Option) bool { return o.Label == answer }); option != nil {
			values[i] = option.Value
		} else if len(in.Options) > 0 {
			return fmt.Errorf("input %q has no option %q", label, answer)
		}
	}
	return p.SetValues(v.ID, map[string][]string{in.BlockID: values})
}

// SetValues is [Person.Fill] in the terms of [View.Values], for the open modal with that ID.
func (p *Person) SetValues(viewID string, values map[string][]string) (err error) {
	p.sim.change(func() {
		v := p.sim.modals[p.ID]
		if v == nil || v.ID != viewID {
			err = ErrNoModal
			return
		}
		for block, held := range values {
			v.Values[block] = slices.Clone(held)
		}
	})
	return err
}

// Submit submits the open modal. If Slack's client or the app objects to a field,
// the modal stays open and the objections are returned. Otherwise it closes, or
// becomes what the app answered with.
func (p *Person) Submit() (FieldErrors, error) {
	v, ok := p.Modal()
	if !ok {
		return nil, ErrNoModal
	}
	byBlock, err := p.SubmitChecked(v)
	return v.byLabel(byBlock), err
}

// SubmitChecked is [Person.Submit] for a snapshot, with errors by block id.
func (p *Person) SubmitChecked(v View) (map[string]string, error) {
	if v.SubmitLabel == "" {
		return nil, fmt.Errorf("modal %q has no submit button", v.Title)
	}
	fieldErrors := map[string]string{}
	for _, in := range v.Inputs() {
		if problem := in.ClientError(v.Values[in.BlockID]); problem != "" {
			fieldErrors[in.BlockID] = problem
		}
	}
	if len(fieldErrors) > 0 {
		return fieldErrors, nil
	}
	return p.submit(v)
}

// SubmitView submits a snapshot without the checks of Slack's client. The view
// may be closed, altered or somebody else's.
func (p *Person) SubmitView(v View) (FieldErrors, error) {
	byBlock, err := p.submit(v)
	return v.byLabel(byBlock), err
}

func (v View) byLabel(byBlock map[string]string) FieldErrors {
	if len(byBlock) == 0 {
		return nil
	}
	byLabel := FieldErrors{}
	for _, in := range v.Inputs() {
		if text, ok := byBlock[in.BlockID]; ok {
			byLabel[in.Label] = text
		}
	}
	return byLabel
}

func (p *Person) submit(v View) (fieldErrors map[string]string, err error) {
	var payload object
	p.sim.change(func() {
		payload = p.interaction("view_submission")
		team := p.account().team()
		if team != TeamID { // unlike a click, a submission names the person's own team
			payload["team"] = object{"id": team, "domain": "partner"}
		}
		payload["view"], payload["trigger_id"], payload["response_urls"] = v.json(team), p.sim.newTrigger(p.ID), []any{}
	})
	d := p.sim.interact(payload)
	if d.Err != nil {
		return nil, d.Err
	}
	var reply submissionReply
	if len(bytes.TrimSpace(d.Reply)) > 0 {
		if err := json.Unmarshal(d.Reply, &reply); err != nil {
			return nil, fmt.Errorf("the app's answer to a submission: %w", err)
		}
	}
	if reply.Action == "errors" {
		return reply.Errors, v.checkErrors(reply.Errors)
	}
	p.sim.change(func() { err = p.applyReply(v, reply) })
	return nil, err
}

type submissionReply struct {
	Action string            `json:"response_action"`
	Errors map[string]string `json:"errors"`
	View   json.RawMessage   `json:"view"`
}

// checkErrors refuses errors that Slack would have nowhere to show.
func (v View) checkErrors(byBlock map[string]string) error {
	if len(byBlock) == 0 {
		return errors.New(`the app answered "errors" and named none`)
	}
	inputs := v.Inputs()
	for block, text := range byBlock {
		if text == "" || !slices.ContainsFunc(inputs, func(in blockkit.Input) bool { return in.BlockID == block }) {
			return fmt.Errorf("the app's error %q for block %q cannot be shown beside an input", text, block)
		}
	}
	return nil
}

// applyReply closes or updates the modal, as the app's reply says. A modal that has closed meanwhile stays closed.
func (p *Person) applyReply(submitted View, reply submissionReply) error {
	s := p.sim
	open := s.modals[p.ID]
	stillOpen := open != nil && open.ID == submitted.ID
	switch reply.Action {
	case "":
		if stillOpen {
			delete(s.modals, p.ID)
		}
		return nil
	case "update":
		next, err := s.readView(reply.View, "modal")
		if err == nil && stillOpen {
			open.replaceWith(next)
		}
		return err
	}
	return fmt.Errorf("the app answered with the response_action %q, which is unknown or not simulated", reply.Action)
}

// CloseModal clicks the open modal's close button.
func (p *Person) CloseModal() error {
	err := ErrNoModal
	p.sim.change(func() {
		if p.sim.modals[p.ID] != nil {
			delete(p.sim.modals, p.ID)
			err = nil
		}
	})
	return err
}

// Reopen puts a modal that an earlier Sim held in front of the person, in place of any other.
func (p *Person) Reopen(v View) {
	v = v.snapshot()
	p.sim.change(func() { p.sim.modals[p.ID] = &v })
}
