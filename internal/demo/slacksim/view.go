package slacksim

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

// A View is a snapshot of a modal or a Home tab.
type View struct {
	ID              string              `json:"id"`
	Type            string              `json:"type"` // "modal" or "home"
	Hash            string              `json:"hash"` // changes with each update
	Title           string              `json:"title"`
	SubmitLabel     string              `json:"submit"`
	CloseLabel      string              `json:"close"`
	Blocks          json.RawMessage     `json:"blocks"`
	Values          map[string][]string `json:"values"` // by block id: the text, or the chosen options' values
	CallbackID      string              `json:"-"`
	PrivateMetadata string              `json:"-"`
}

// Text is what a person reads in the view, below its title.
func (v View) Text() string { return blockkit.Text(v.Blocks) }

// Buttons returns the buttons among the view's blocks, in order.
func (v View) Buttons() []blockkit.Button { return blockkit.Buttons(v.Blocks) }

// Button returns the first button with the label.
func (v View) Button(label string) (blockkit.Button, bool) { return findButton(v.Buttons(), label) }

// Inputs returns the view's inputs, in order.
func (v View) Inputs() []blockkit.Input { return blockkit.Inputs(v.Blocks) }

// Input returns the first input with the label.
func (v View) Input(label string) (blockkit.Input, bool) {
	if in := find(v.Inputs(), func(in blockkit.Input) bool { return in.Label == label }); in != nil {
		return *in, true
	}
	return blockkit.Input{}, false
}

func (v View) snapshot() View {
	v.Blocks, v.Values = bytes.Clone(v.Blocks), maps.Clone(v.Values)
	for id, values := range v.Values {
		v.Values[id] = slices.Clone(values)
	}
	return v
}

// readView checks a view that the app sent, and gives it a new identity.
func (s *Sim) readView(raw json.RawMessage, kind string) (*View, error) {
	if err := blockkit.CheckView(raw); err != nil {
		return nil, err
	}
	var sent struct {
		Type                 string
		Title, Submit, Close struct{ Text string }
		Blocks               json.RawMessage
		CallbackID           string `json:"callback_id"`
		PrivateMetadata      string `json:"private_metadata"`
		ExternalID           string `json:"external_id"`
		ClearOnClose         bool   `json:"clear_on_close"`
		NotifyOnClose        bool   `json:"notify_on_close"`
	}
	if json.Unmarshal(raw, &sent) != nil || sent.Type != kind {
		return nil, &blockkit.Error{Code: "invalid_arguments", Problems: []string{"must be " + kind + " [json-pointer:/view/type]"}}
	}
	if sent.ExternalID != "" || sent.ClearOnClose || sent.NotifyOnClose {
		return nil, refusal("not_simulated: external_id, clear_on_close and notify_on_close")
	}
	v := &View{
		ID: s.newID("V"), Type: kind, Hash: s.newTS(), Blocks: s.withIDs(sent.Blocks), Values: map[string][]string{},
		Title: sent.Title.Text, SubmitLabel: sent.Submit.Text, CloseLabel: sent.Close.Text,
		CallbackID: sent.CallbackID, PrivateMetadata: sent.PrivateMetadata,
	}
	for _, in := range v.Inputs() {
		v.Values[in.BlockID] = in.Initial
	}
	return v, nil
}

// replaceWith updates v in place. An input that keeps both its ids keeps what it
// holds, and ignores a new initial value.
func (v *View) replaceWith(next *View) {
	next.ID = v.ID
	old := v.Inputs()
	for _, in := range next.Inputs() {
		if slices.ContainsFunc(old, func(o blockkit.Input) bool { return o.BlockID == in.BlockID && o.ActionID == in.ActionID }) {
			next.Values[in.BlockID] = v.Values[in.BlockID]
		}
	}
	*v = *next
}

func (v View) json(team string) object {
	state := object{}
	for _, in := range v.Inputs() {
		state[in.BlockID] = object{in.ActionID: inputState(in, v.Values[in.BlockID])}
	}
	o := object{
		"id": v.ID, "type": v.Type, "hash": v.Hash, "blocks": []any{}, "state": object{"values": state},
		"team_id": team, "app_installed_team_id": TeamID, "app_id": AppID, "bot_id": BotID,
		"callback_id": v.CallbackID, "private_metadata": v.PrivateMetadata, "external_id": "",
		"root_view_id": v.ID, "previous_view_id": nil,
		"clear_on_close": false, "notify_on_close": false,
		"title": plainText(v.Title), "submit": plainText(v.SubmitLabel), "close": plainText(v.CloseLabel),
	}
	if len(v.Blocks) > 0 {
		o["blocks"] = v.Blocks
	}
	return o
}

// inputState is an input's part of a submission. Nothing typed or chosen is null.
func inputState(in blockkit.Input, values []string) object {
	if len(in.Options) == 0 {
		state := object{"type": in.Type, "value": nil}
		if len(values) > 0 {
			state["value"] = nullable(values[0])
		}
		return state
	}
	chosen := []any{}
	for _, value := range values {
		option := object{"text": plainText(value), "value": value} // forged
		if offered := find(in.Options, func(o blockkit.Option) bool { return o.Value == value }); offered != nil {
			option = offered.JSON
		}
		chosen = append(chosen, option)
	}
	if in.Type == "checkboxes" {
		return object{"type": in.Type, "selected_options": chosen}
	}
	return object{"type": in.Type, "selected_option": append(chosen, nil)[0]}
}

func nullable(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func plainText(text string) any {
	if text == "" {
		return nil
	}
	return object{"type": "plain_text", "text": text, "emoji": true}
}

// A trigger lets the app open one modal for the user who just acted.
type trigger struct {
	user    string
	expires time.Time
	used    bool
}

func (s *Sim) newTrigger(user string) string {
	id := s.newTS() + "." + rand.Text()
	s.triggers[id] = &trigger{user: user, expires: s.config.Now().Add(s.config.AckTimeout)}
	return id
}

func (s *Sim) viewsOpen(args arguments) (object, error) {
	v, err := s.readView(json.RawMessage(args["view"]), "modal")
	t := s.triggers[args["trigger_id"]]
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return nil, refusal("invalid_trigger_id")
	case t.used:
		return nil, refusal("exchanged_trigger_id")
	case s.config.Now().After(t.expires):
		return nil, refusal("expired_trigger_id")
	}
	t.used, s.modals[t.user] = true, v
	return object{"view": v.json(TeamID)}, nil
}

func (s *Sim) openView(id string) *View {
	for _, v := range slices.AppendSeq(slices.Collect(maps.Values(s.homes)), maps.Values(s.modals)) {
		if v.ID == id {
			return v
		}
	}
	return nil
}

func (s *Sim) viewsUpdate(args arguments) (object, error) {
	v := s.openView(args["view_id"])
	if v == nil {
		return nil, refusal("not_found")
	}
	return s.update(v, args)
}

func (s *Sim) update(v *View, args arguments) (object, error) {
	next, err := s.readView(json.RawMessage(args["view"]), v.Type)
	if err != nil {
		return nil, err
	}
	if args["hash"] != "" && args["hash"] != v.Hash {
		return nil, refusal("hash_conflict")
	}
	v.replaceWith(next)
	return object{"view": v.json(TeamID)}, nil
}

func (s *Sim) viewsPublish(args arguments) (object, error) {
	user := args["user_id"]
	if s.user(user) == nil {
		return nil, refusal("user_not_found")
	}
	if v := s.homes[user]; v != nil {
		return s.update(v, args)
	}
	v, err := s.readView(json.RawMessage(args["view"]), "home")
	if err != nil {
		return nil, err
	}
	s.homes[user] = v
	return object{"view": v.json(TeamID)}, nil
}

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
