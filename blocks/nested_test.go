package blocks_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slack-go/slack"
	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

// openForm is a form in front of a person. Like Slack, it keeps what was entered in an input that keeps its id.
type openForm struct {
	t tester
	r *request.Request
	screen
	verb    blocks.Verb
	modal   slack.ModalViewRequest
	entries map[string]string
}

func openEdit(t tester, r *request.Request) *openForm {
	modal := blocks.EditModal(r)
	return &openForm{t, r, view(t, modal), blocks.SubmitEdit, modal, map[string]string{}}
}

// do takes steps such as "label=text" and "[button]", which is the last one with that label.
func (f *openForm) do(steps ...string) *openForm {
	f.t.Helper()
	for _, step := range steps {
		if label, text, typed := strings.Cut(step, "="); typed {
			f.entries[label] = text
			continue
		}
		buttons := slices.DeleteFunc(blockkit.Buttons(f.blocks), func(b blockkit.Button) bool { return "["+b.Label+"]" != step })
		if len(buttons) == 0 {
			f.t.Fatalf("no %s in:\n%s", step, f.text)
		}
		f.press(buttons[len(buttons)-1])
	}
	return f
}

func (f *openForm) press(button blockkit.Button) {
	f.t.Helper()
	var shown blocks.ModalState
	equal(f.t, json.Unmarshal(encode(f.t, f.modal), &shown), nil)
	modal, err := shown.Unfold(f.r, f.verb, f.submit(f.t, f.entries, mangled), button.Value)
	equal(f.t, err, nil)
	f.modal, f.screen = modal, view(f.t, modal)
}

// saved is the edited arguments, or else the problems by the labels of their inputs.
func (f *openForm) saved() string {
	f.t.Helper()
	got, problems := blocks.ReadEdit(f.r, f.submit(f.t, f.entries, mangled))
	text := string(got.Args)
	for _, input := range blockkit.Inputs(f.blocks) {
		if problem, has := problems[input.BlockID]; has {
			text += input.Label + ": " + problem
		}
	}
	return text
}

const invoiceSchema = `{"properties":{
	"ship_to":{"title":"Ship To","type":"object","required":["city"],"properties":{
		"city":{"type":"string","title":"Town"},"zip":{"type":"string"},"floor":{"type":"integer"},"id":{"readOnly":true}}},
	"lines":{"type":"array","items":{"$ref":"#/$defs/Line"}},
	"tags":{"type":"array","items":{"type":"string"}},
	"sizes":{"type":"array","items":{"enum":["S","M"]}},
	"meta":{"type":"object"},
	"parent":{"oneOf":[
		{"type":"object","properties":{"type":{"const":"page"},"page":{"type":"string"}}},
		{"type":"object","properties":{"type":{"const":"table"},"table":{"type":"string"}}},{"type":"string"}]}},
	"$defs":{"Line":{"type":"object","required":["sku"],"properties":{"sku":{"type":"string"},"price":{"type":"number"}}}}}`

func TestNestedValuesHaveFieldsOfTheirOwn(t *testing.T) {
	const (
		shipTo = `"ship_to":{"c\u0069ty":"K\u00f6ln","zip":"50667","id":1E3}`
		first  = `{"sku":"\u0041","price":1.50}`
		second = `{"sku":"B","price":2}`
		lines  = `"lines":[` + first + `,` + second + `]`
		tags   = `"tags":["\u0061","b "]`
		args   = `{` + shipTo + `,` + lines + `,` + tags + `}`
	)
	with := func(old, changed string) string { return strings.Replace(args, old, changed, 1) }
	plus := func(member string) string { return args[:len(args)-1] + "," + member + "}" }
	for name, c := range map[string]struct {
		steps []string
		want  string
	}{
		"nothing":          {nil, args},
		"a member":         {[]string{"Ship To › zip=10115"}, with("50667", "10115")},
		"by its title":     {[]string{"Ship To › Town (city)=Bonn"}, with(`K\u00f6ln`, "Bonn")},
		"within an item":   {[]string{"lines › 2 › price=2.5"}, with(`"price":2}`, `"price":2.5}`)},
		"an item dropped":  {[]string{"Remove from lines=2: B, 2"}, with(","+second, "")},
		"a bad one":        {[]string{"lines › 2 › price=x", "Remove from lines=2: B, 2"}, with(","+second, "")},
		"an empty item":    {[]string{"[Add an item]"}, args},
		"lines":            {[]string{"tags=new\n\n b⟦space⟧\na"}, with(tags, `"tags":["new","b ","\u0061"]`)},
		"no lines":         {[]string{"tags="}, with(tags, `"tags":[]`)},
		"a whole argument": {[]string{"Leave out lines=Leave all of it out"}, with(lines+",", "")},
		"items added": {
			[]string{"lines › 1 › price=1", "[Add an item]", "lines › 3 › sku=C", "[Add an item]", "[Add an item]", "lines › 5 › sku=7"},
			with(`1.50},`+second, `1},`+second+`,{"sku":"C"},{"sku":"7"}`),
		},
		"a list of choices": {[]string{"[Add sizes]", "sizes › 1=M", "[Add an item]", "sizes › 2=S"}, plus(`"sizes":["M","S"]`)},
		"alternatives":      {[]string{"[Add parent]", "parent › type=table", "parent › table=t1"}, plus(`"parent":{"type":"table","table":"t1"}`)},
		"free members": {
			[]string{"[Add meta]", "meta › New field 1: its name=n", "meta › New field 1=5", "[Add a field]", "meta › New field 2: its name=who", "meta › New field 2=5 people"},
			plus(`"meta":{"n":5,"who":"5 people"}`),
		},
		"no name": {[]string{"[Add meta]", "meta › New field 1=5"}, "meta › New field 1: its name: Give the new field a name."},
		"a name twice": {
			[]string{"[Add meta]", "[Add a field]", "meta › New field 1: its name=n", "meta › New field 1=5", "meta › New field 2: its name=n", "meta › New field 2=6"},
			"meta › New field 2: its name: There is already a field of this name.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			form := openEdit(t, newRequest(args, withSchema(invoiceSchema)))
			form.shows(t, "Ship To › id (cannot be changed): 1E3")
			equal(t, form.do(c.steps...).saved(), c.want)
			form.hides(t, "JSON")
		})
	}
	form := openEdit(t, newRequest(`{`+shipTo+`}`, withSchema(invoiceSchema)))
	form.do("[Add or remove fields]", "Ship To › floor=3", "Remove from Ship To=zip: 50667")
	equal(t, form.saved(), `{"ship_to":{"c\u0069ty":"K\u00f6ln","id":1E3,"floor":3}}`)
}

func TestWithoutASchemaANewItemIsLikeTheFirst(t *testing.T) {
	form := openEdit(t, newRequest(`{"rows":[{"zip":"1","n":1}]}`))
	equal(t, form.do("[Add an item]", "rows › 2 › zip=2", "rows › 2 › n=2").saved(), `{"rows":[{"zip":"1","n":1},{"zip":"2","n":2}]}`)
}

func TestANestedEditKeepsWhatIsHiddenHidden(t *testing.T) {
	const env = `{"env":[{"name":"REGION","value":"eu"},{"name":"DB_PASSWORD","value":"mangotreehouse"}]}`
	const refused = "This would show a hidden value to everyone"
	for _, c := range []struct {
		r    *request.Request
		step string
		want string
	}{
		{newRequest(env), "env › 1 › value=us", strings.Replace(env, "eu", "us", 1)},
		{newRequest(env), "Remove from env=1: REGION, eu", `{"env":[{"name":"DB_PASSWORD","value":"mangotreehouse"}]}`},
		{newRequest(env), "env › 2 › name=CITY", refused},
		{newRequest(env), "env › 1 › value=⟦secret⟧", refused},
		{newRequest(`{"a":["x","mango"]}`, redacting("a.1")), "a=⟦redacted⟧", refused},
		{newRequest(`{"a":{"b":{"pin":["mango"]},"n":1}}`, redacting("pin")), "a › n=2", `{"a":{"b":{"pin":["mango"]},"n":2}}`},
	} {
		form := openEdit(t, c.r)
		form.hides(t, "mango")
		if got := form.do(c.step).saved(); !strings.Contains(got, c.want) {
			t.Errorf("%s with %s gives %s", c.r.Args, c.step, got)
		}
	}
}

func TestALongTextIsEditedInParts(t *testing.T) {
	for name, end := range map[string]string{"LF": "\n", "CRLF": "\r\n", "one line": " ", "emoji": strings.Repeat("👍", 3) + "\n"} {
		t.Run(name, func(t *testing.T) {
			text := "key: xoxb-1-FAKE " + end
			for i := range 400 {
				text += fmt.Sprintf("This is sentence number %d.%s", i, end)
			}
			args := `{"body":` + string(jsonarg.String(text)) + `}`
			form := openEdit(t, newRequest(args))
			form.hides(t, "xoxb")
			equal(t, form.saved(), args)
			for _, input := range blockkit.Inputs(form.blocks) {
				if part := strings.Join(input.Initial, ""); strings.Contains(part, " 200.") {
					form.entries[input.Label] = strings.Replace(part, " 200.", " two hundred.", 1)
				}
			}
			equal(t, form.saved(), strings.Replace(args, " 200.", " two hundred.", 1))
		})
	}
}

func TestAnyItemOfALongListCanBeReached(t *testing.T) {
	rows := make([]string, 500)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"a":%d,"b":"x"}`, i+1)
	}
	args := `{"rows":[` + strings.Join(rows, ",") + `],"note":"n"}`
	form := openEdit(t, newRequest(args))
	equal(t, form.modal.Submit.Text, "Save and review")
	form.do("note=m", "[Edit rows › 401 to 500]", "[Edit rows › 451 to 460]", "rows › 457 › a=0", "Remove from rows, 451 to 460=451: 451, x")
	form.do("[Edit rows › 1 to 100]", "[Edit rows › 1 to 10]") // for which there is no room while those changes are kept
	form.shows(t, "no room for more fields")
	equal(t, form.saved(), strings.NewReplacer(`:457,`, `:0,`, rows[450]+",", "", `"n"}`, `"m"}`).Replace(args))
}

func TestAnAnswerHasNestedFieldsToo(t *testing.T) {
	r := newRequest(`{"question":"Who?","schema":{"required":["none"],"properties":{"none":{"type":"array","items":{"type":"object"}},
		"people":{"type":"array","items":{"properties":{"name":{"type":"string"}}}}}}}`, asking)
	r.Args, _ = jsonarg.Clean(r.Args)
	modal := blocks.RespondModal(r)
	form := (&openForm{t, r, view(t, modal), blocks.SubmitRespond, modal, map[string]string{}}).do("[Add an item]", "people › 2 › name=Bo")
	got, _ := blocks.ReadRespond(r, form.submit(t, form.entries, intact))
	equal(t, got.Message, `{"none":[],"people":[{"name":"Bo"}]}`)
}

// The first release had one input for each argument, and JSON in it for all but texts, numbers and choices.
func TestAFormThatHoldsJSONStillSubmits(t *testing.T) {
	r := newRequest(`{"o":{"pin":12,"n":1.0},"l":["a"],"u":null,"same":{"z":1.50}}`, redacting("pin"), withSchema(`{"properties":{"new":{"type":"array"}}}`))
	state := &slack.ViewState{Values: map[string]map[string]slack.BlockAction{}}
	for i, typed := range []string{`{"pin": "⟦redacted⟧", "n": 2}`, `["a", "b"]`, `"7"`, "{\n  \"z\": 1.50\n}", `[1]`} {
		state.Values[fmt.Sprint("arg.", i)] = map[string]slack.BlockAction{"value": {Value: typed}}
	}
	got, _ := blocks.ReadEdit(r, state)
	equal(t, string(got.Args), `{"o":{"pin":12,"n":2},"l":["a","b"],"u":"7","same":{"z":1.50},"new":[1]}`)

	state.Values["arg.1"]["value"] = slack.BlockAction{Value: `["a"`}
	_, problems := blocks.ReadEdit(r, state)
	equal(t, strings.Contains(problems["arg.1"], "not valid JSON"), true)
}

func TestNoButtonOfAFormChangesOrLosesAnything(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		r := newRequest(anyArgs.Draw(t, "args"), withSchema(`{"properties":`+objectOf(anyProperty, 3).Draw(t, "properties")+`}`), redacting("b.a"))
		form := openEdit(t, r)
		inputs := slices.DeleteFunc(blockkit.Inputs(form.blocks), func(in blockkit.Input) bool { return in.Type == "checkboxes" })
		label := rapid.SampledFrom(inputs).Draw(t, "input").Label
		form.entries[label] = rapid.SampledFrom([]string{"7", "x", ""}).Draw(t, "typed")
		want := form.saved()
		for range 3 {
			if buttons := blockkit.Buttons(form.blocks); len(buttons) > 0 {
				form.press(rapid.SampledFrom(buttons).Draw(t, "button"))
				if want == string(r.Args) {
					clear(form.entries) // an input that is as it was may be folded away
				}
				equal(t, form.saved(), want)
			}
		}
	})
}
