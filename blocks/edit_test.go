package blocks_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

const orderSchema = `{"$ref":"#/$defs/Order","$defs":{
	"Speed":{"type":"string","enum":["slow","fast"]},
	"Loop":{"$ref":"#/$defs/Loop"},
	"Order":{"type":"object","required":["count","speed"],"properties":{
		"count":{"type":"integer","description":"How many"},
		"speed":{"allOf":[{"$ref":"#/$defs/Speed"}]},
		"limit":{"anyOf":[{"type":"number"},{"type":"null"}]},
		"price":{"type":"number"},
		"gift":{"type":"boolean"},
		"note":{"type":["string","null"]},
		"size":{"oneOf":[{"const":1},{"const":"1"}]},
		"loop":{"$ref":"#/$defs/Loop"},
		"remote":{"$ref":"https://schemas.invalid/x"}}}}}`

func order() *request.Request {
	return newRequest(`{"count":2,"speed":"slow","limit":5,"price":3,"note":null}`, withSchema(orderSchema))
}

func edit(t tester, r *request.Request, entries map[string]string) (blocks.Submission, map[string]string) {
	t.Helper()
	return blocks.ReadEdit(r, view(t, blocks.EditModal(r)).submit(t, entries, mangled))
}

func inputTypes(s screen) string {
	var types []string
	for _, input := range blockkit.Inputs(s.blocks) {
		types = append(types, input.Label+"="+strings.TrimSuffix(input.Type, "_input"))
	}
	return strings.Join(types, " ")
}

func TestInputsAreTypedBySchemaOrValue(t *testing.T) {
	s := view(t, blocks.EditModal(order()))
	equal(t, inputTypes(s), "count=number speed=static_select limit=number price=number note=plain_text "+
		"gift=static_select size=static_select loop=plain_text remote=plain_text Your reason=plain_text")
	equal(t, s.input(t, "count").Optional, false)
	s.shows(t, "How many")

	s = view(t, blocks.EditModal(newRequest(`{"a":"x","b":1.5,"c":true,"d":[1],"id":9007199254740993}`)))
	equal(t, inputTypes(s), "a=plain_text b=number c=radio_buttons d=plain_text id=plain_text Your reason=plain_text")
}

func TestAnEditChangesOnlyWhatWasTouched(t *testing.T) {
	type entries = map[string]string
	const odd = `"\u0069d":9007199254740993,"one":1.0,"e":1E3,"nil":null,"empty":"","esc":"\u00e9\/","pad":" a\n","dos":"a\r\nb\r\n","fun":"❤️ 👍","o":{"z":1.50,"a":"\u0041"}`
	for name, c := range map[string]struct {
		r       *request.Request
		entries entries
		want    string
	}{
		"beside odd values":  {newRequest(`{` + odd + `,"to":"a"}`), entries{"to": "b"}, `{` + odd + `,"to":"b"}`},
		"a name with spaces": {newRequest(`{"first name":"a","Your reason":"b"}`), entries{"first name": "c", `"Your reason"`: "d"}, `{"first name":"c","Your reason":"d"}`},
		"digits stay text":   {newRequest(`{"zip":"1"}`), entries{"zip": "0123"}, `{"zip":"0123"}`},
		"big number":         {newRequest(`{"id":9007199254740993}`), entries{"id": "9007199254740995"}, `{"id":9007199254740995}`},
		"fraction":           {newRequest(`{"n":1}`), entries{"n": "-.5"}, `{"n":-0.5}`},
		"boolean":            {newRequest(`{"force":true}`), entries{"force": "false"}, `{"force":false}`},
		"emptied":            {newRequest(`{"cc":"a"}`), entries{"cc": ""}, `{"cc":""}`},
		"trimmed on purpose": {newRequest(`{"a":" x\n"}`), entries{"a": "x"}, `{"a":"x"}`},
		"another emoji":      {newRequest(`{"a":"👍"}`), entries{"a": "👎"}, `{"a":":-1:"}`},
		"around an emoji":    {newRequest(`{"a":"👍"}`), entries{"a": "ok ⟦👍 U+1F44D⟧"}, `{"a":"ok 👍"}`},
		"CRLF file":          {newRequest(`{"a":"x\r\ny"}`), entries{"a": "x\ny\nz"}, `{"a":"x\r\ny\r\nz"}`},
		"nested":             {newRequest(`{"o":{"id":9007199254740993}}`), entries{"o › id": "1.0"}, `{"o":{"id":1.0}}`},
		"around a token":     {newRequest(`{"cmd":"echo TOKEN=xapp-1-FAKE >> .env"}`), entries{"cmd": "echo KEY=⟦secret⟧ > a"}, `{"cmd":"echo KEY=xapp-1-FAKE > a"}`},
		"beside a redaction": {newRequest(`{"c":{"pin":12,"n":1}}`, redacting("c.pin")), entries{"c › n": "2"}, `{"c":{"pin":12,"n":2}}`},
		"over a redaction":   {newRequest(`{"pin":12,"key":"k"}`, redacting("pin", "key")), entries{"pin": "34", "key": "56"}, `{"pin":34,"key":"56"}`},
		"by schema": {
			order(), entries{"speed": "fast", "limit": "", "price": "", "note": "7", "gift": "true", "size": `"1"`},
			`{"count":2,"speed":"fast","limit":null,"note":"7","gift":true,"size":"1"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := edit(t, c.r, c.entries)
			equal(t, fmt.Sprint(problems), "map[]")
			equal(t, string(got.Args), c.want)
			equal(t, got.Complete, true)
		})
	}
}

func TestABadEntryIsExplainedBesideItsInput(t *testing.T) {
	r := newRequest(`{"n":1,"o":{"a":1},"cmd":"a xoxb-1-FAKE","pin":"1234","to":"x","ids":[1]}`, redacting("pin"))
	for _, entry := range [][2]string{
		{"n", "1,000"}, {"n", ""}, {"n", "NaN"}, {"o › a", ""}, {"o › a", "1 2"}, {"ids", "1\nx"},
		{"cmd", "a ⟦secre"}, {"cmd", "a⟦secret⟧"}, {"pin", "⟦redacted⟧5"}, {"to", "⟦redacted⟧"}, {"to", "⟦secret⟧"},
	} {
		got, problems := edit(t, r, map[string]string{entry[0]: entry[1]})
		if blockID := view(t, blocks.EditModal(r)).input(t, entry[0]).BlockID; got.Args != nil || len(problems) != 1 || problems[blockID] == "" {
			t.Errorf("%q gave %s, %v", entry, got.Args, problems)
		}
	}
}

func TestWhatCannotBeEditedIsShownAndKept(t *testing.T) {
	r := newRequest(refund, func(r *request.Request) { r.Gate.Editable = []string{"amount"} })
	s := view(t, blocks.EditModal(r))
	equal(t, inputTypes(s), "amount=plain_text Your reason=plain_text")
	s.shows(t, "order (cannot be changed): A-1001")

	// A submission of the form as it was before the rule was narrowed.
	state := view(t, blocks.EditModal(newRequest(refund))).submit(t, map[string]string{"order": "B", "amount": "1"}, intact)
	got, _ := blocks.ReadEdit(r, state)
	equal(t, string(got.Args), `{"order":"A-1001","amount":1}`)
}

func TestAFormThatCannotShowEverythingSaysSo(t *testing.T) {
	many := `{"ticket":7`
	for i := range 200 {
		many += fmt.Sprintf(`,"f%d":%d`, i, i)
	}
	for _, args := range []string{`{"ticket":7,"body":"` + strings.Repeat("word ", 50_000) + `"}`, many + "}"} {
		got, _ := edit(t, newRequest(args), map[string]string{"ticket": "8"})
		equal(t, got.Complete, false)
		equal(t, string(got.Args), strings.Replace(args, `"ticket":7`, `"ticket":8`, 1))
		view(t, blocks.EditModal(newRequest(args))).shows(t, "saving does not approve")
	}
}

func TestTheCoresErrorsLandOnInputsThatExist(t *testing.T) {
	r := newRequest(`{"amount":1,"pin":"4242","body":"x","rows":[{"n":1},{"n":2},{"n":3}]}`, redacting("pin"), withSchema(`{"properties":{"body":{"readOnly":true}}}`))
	s := view(t, blocks.EditModal(r))
	state := s.submit(t, map[string]string{"Remove from rows": "1: 1"}, intact)
	got := blocks.EditErrors(r, state, map[string]string{"rows": "At 1.n: Too low.", "amount": "Too high.", "pin": "4242 is short.", "body": "Too long.", "": "Denied."})
	want := map[string]string{
		s.input(t, "amount").BlockID:       "Too high.",
		s.input(t, "rows › 3 › n").BlockID: "Too low.",
		s.input(t, "pin").BlockID:          "⟦redacted⟧ is short.",
		s.input(t, "Your reason").BlockID:  "Denied. body: Too long.",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Like a card, an open modal may be submitted to a later release.
func TestBlockIDsOfTheFormDoNotChange(t *testing.T) {
	var ids []string
	for _, input := range blockkit.Inputs(view(t, blocks.EditModal(newRequest(refund))).blocks) {
		ids = append(ids, input.BlockID+"/"+input.ActionID)
	}
	equal(t, slices.Equal(ids, []string{"arg.0/value", "arg.1/value", "reason/value"}), true)
}

func TestAnEditOfOneArgumentCannotUnmaskAnother(t *testing.T) {
	const pair, command = `{"name":"DB_PASSWORD","value":"mangotreehouse"}`, `{"command":"mysql","args":["-pmangotreehouse","xoxb-1-FAKE"]}`
	for _, c := range []struct {
		r       *request.Request
		entries map[string]string
		want    string // "" for a refusal
	}{
		{newRequest(pair), map[string]string{"name": "REGION"}, ""},
		{newRequest(pair, withSchema(`{"properties":{"value":{"readOnly":true}}}`)), map[string]string{"name": "REGION"}, ""},
		{newRequest(`{"name":"pin","value":"mangotreehouse"}`, redacting("pin")), map[string]string{"name": "city"}, ""},
		{newRequest(pair, withSchema(`{"properties":{"key":{"type":"string"}}}`)), map[string]string{"key": "second"}, ""},
		{newRequest(command), map[string]string{"command": "echo"}, ""},
		{newRequest(command), map[string]string{"command": "echo", "args": "-p⟦secret⟧"}, ""},
		{newRequest(command), map[string]string{"args": "-p⟦secret⟧"}, `{"command":"mysql","args":["-pmangotreehouse"]}`},
		{newRequest(pair), map[string]string{"name": "API_TOKEN"}, `{"name":"API_TOKEN","value":"mangotreehouse"}`},
		{newRequest(pair), map[string]string{"name": "REGION", "value": "eu"}, `{"name":"REGION","value":"eu"}`},
		{newRequest(`{"name":"NOTE","value":"xoxb-1-FAKE x"}`), map[string]string{"name": "PASSWORD"}, `{"name":"PASSWORD","value":"xoxb-1-FAKE x"}`},
	} {
		view(t, blocks.EditModal(c.r)).hides(t, "mango")
		got, problems := edit(t, c.r, c.entries)
		if string(got.Args) != c.want || (c.want == "") != (len(problems) == 1) || problems[""] != "" {
			t.Errorf("%s with %v gave %s, %v", c.r.Args, c.entries, got.Args, problems)
		}
	}
}
