package web

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
)

var errGone = errors.New("that button is no longer there")

// An action is something that the visitor did. Each kind uses some of the fields.
type action struct {
	As       string
	Channel  string
	TS       string // the clicked message, or the thread to reply in
	Text     string
	View     string
	Hash     string
	BlockID  string
	ActionID string
	Value    string
	Values   map[string][]string
}

func (p *page) serveAction(w http.ResponseWriter, r *http.Request) {
	var a action
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&a); err != nil {
		http.Error(w, "the body must be a JSON object of at most 1 MiB", http.StatusBadRequest)
		return
	}
	if !slices.Contains(p.personas(), a.As) {
		http.Error(w, `"as" must name one of the personas`, http.StatusBadRequest)
		return
	}
	me := p.sim.Person(a.As)
	var fieldErrors map[string]string
	var err error
	switch r.PathValue("action") {
	case "say":
		err = say(me, a)
	case "click":
		err = click(me, a)
	case "submit":
		fieldErrors, err = submit(me, a)
	case "close":
		err = me.CloseModal()
	case "home":
		me.OpenHome()
	default:
		http.NotFound(w, r)
		return
	}
	// An error from Slack is shown on the page, so this request still succeeds.
	outcome := map[string]any{"fieldErrors": fieldErrors}
	if err != nil {
		outcome["problem"] = err.Error()
	}
	writeJSON(w, outcome)
}

func say(me *slacksim.Person, a action) (err error) {
	switch isCommand := strings.HasPrefix(a.Text, "/"); {
	case strings.TrimSpace(a.Text) == "":
		err = errors.New("there is nothing to send")
	case isCommand && a.TS != "":
		err = errors.New("commands do not work in threads")
	case isCommand:
		err = me.Command(a.Channel, a.Text)
	case a.TS != "":
		_, err = me.Reply(slacksim.Message{Channel: a.Channel, TS: a.TS}, a.Text)
	default:
		_, err = me.Say(a.Channel, a.Text)
	}
	return err
}

// click presses the button that the visitor saw, and never one that has since taken its place.
func click(me *slacksim.Person, a action) error {
	surface := clicked(me, a)
	if surface == nil {
		return errGone
	}
	for _, button := range surface.Buttons() {
		if button.BlockID == a.BlockID && button.ActionID == a.ActionID && button.Value == a.Value {
			return me.Press(surface, button)
		}
	}
	return errGone
}

func clicked(me *slacksim.Person, a action) slacksim.Surface {
	if found := me.Sees(a.Channel, slacksim.Is(slacksim.Message{Channel: a.Channel, TS: a.TS})); len(found) > 0 {
		return found[0]
	}
	if home, ok := me.Home(); ok && home.ID == a.View {
		return home
	}
	if modal, err := filled(me, a); err == nil {
		return modal
	}
	return nil
}

func submit(me *slacksim.Person, a action) (map[string]string, error) {
	modal, err := filled(me, a)
	if err != nil {
		return nil, err
	}
	return me.SubmitChecked(modal)
}

// filled returns the modal that the visitor saw, holding what they typed.
func filled(me *slacksim.Person, a action) (slacksim.View, error) {
	if err := me.SetValues(a.View, a.Values); err != nil {
		return slacksim.View{}, err
	}
	modal, ok := me.Modal()
	if !ok || modal.Hash != a.Hash {
		return slacksim.View{}, errors.New("the form has just changed")
	}
	return modal, nil
}
