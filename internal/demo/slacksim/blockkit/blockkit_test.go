package blockkit_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

func plain(text string) string { return fmt.Sprintf(`{"type":"plain_text","text":%q}`, text) }

func section(mrkdwn string) string {
	return fmt.Sprintf(`{"type":"section","text":{"type":"mrkdwn","text":%q}}`, mrkdwn)
}

func button(more string) string {
	return `{"type":"actions","elements":[{"type":"button","text":` + plain("Go") + more + `}]}`
}

func input(element string) string {
	return `{"type":"input","label":` + plain("Field") + `,"element":{` + element + `}}`
}

func option(value string) string { return `{"text":` + plain("Choice") + `,"value":"` + value + `"}` }

func preformatted(text string) string {
	return fmt.Sprintf(`{"type":"rich_text","elements":[{"type":"rich_text_preformatted","elements":[{"type":"text","text":%q}]}]}`, text)
}

func x(n int) string { return strings.Repeat("x", n) }

func times(n int, item string) string { return strings.Join(slices.Repeat([]string{item}, n), ",") }

func checkBlocks(blocks string) error {
	return blockkit.CheckMessage("", json.RawMessage("["+blocks+"]"))
}

func checkModal(title, more, blocks string) error {
	return blockkit.CheckView(json.RawMessage(`{"type":"modal","title":` + plain(title) + more + `,"blocks":[` + blocks + `]}`))
}

func TestEachLimitHoldsExactly(t *testing.T) {
	const divider = `{"type":"divider"}`
	for name, test := range map[string]struct {
		limit int
		check func(n int) error
	}{
		"fallback":       {4000, func(n int) error { return blockkit.CheckMessage(x(n), nil) }},
		"message blocks": {50, func(n int) error { return checkBlocks(times(n, divider)) }},
		"section":        {3000, func(n int) error { return checkBlocks(section(x(n))) }},
		"astral section": {1500, func(n int) error { return checkBlocks(section(strings.Repeat("😀", n))) }},
		"header":         {150, func(n int) error { return checkBlocks(`{"type":"header","text":` + plain(x(n)) + `}`) }},
		"fields":         {10, func(n int) error { return checkBlocks(`{"type":"section","fields":[` + times(n, plain("a")) + `]}`) }},
		"field":          {2000, func(n int) error { return checkBlocks(`{"type":"section","fields":[` + plain(x(n)) + `]}`) }},
		"context":        {10, func(n int) error { return checkBlocks(`{"type":"context","elements":[` + times(n, plain("a")) + `]}`) }},
		"button value":   {2000, func(n int) error { return checkBlocks(button(`,"value":"` + x(n) + `"`)) }},
		"action id":      {255, func(n int) error { return checkBlocks(button(`,"action_id":"` + x(n) + `"`)) }},
		"option value":   {150, func(n int) error { return checkBlocks(input(`"type":"checkboxes","options":[` + option(x(n)) + `]`)) }},
		"initial value": {3000, func(n int) error {
			return checkBlocks(input(`"type":"plain_text_input","initial_value":"` + x(n) + `"`))
		}},
		"total text":   {11_000, func(n int) error { return checkBlocks(preformatted(x(n))) }},
		"total bytes":  {13_000 - 2 - len(preformatted("")) - 12_000, func(n int) error { return checkBlocks(preformatted(strings.Repeat("語", 4000) + x(n))) }},
		"modal title":  {24, func(n int) error { return checkModal(x(n), "", divider) }},
		"modal blocks": {100, func(n int) error { return checkModal("T", "", times(n, divider)) }},
		"metadata":     {3000, func(n int) error { return checkModal("T", `,"private_metadata":"`+x(n)+`"`, divider) }},
		"view size":    {82, func(n int) error { return checkModal("T", "", times(n, section(x(2990)))) }},
	} {
		if err := test.check(test.limit); err != nil {
			t.Errorf("%s at %d: %v", name, test.limit, err)
		}
		if test.check(test.limit+1) == nil {
			t.Errorf("%s at %d was accepted", name, test.limit+1)
		}
	}
}

func TestRefusalsPointAtTheFault(t *testing.T) {
	const submit = `,"submit":{"type":"plain_text","text":"Save"}`
	twin := `{"type":"button","action_id":"a","text":` + plain("Go") + `}`
	for want, err := range map[string]error{
		"no_text":                         checkBlocks(""),
		"/blocks/0/text/text":             checkBlocks(section("")),
		"/blocks/1/block_id":              checkBlocks(times(2, `{"type":"divider","block_id":"a"}`)),
		"/blocks/0/elements/1/action_id":  checkBlocks(`{"type":"actions","elements":[` + times(2, twin) + `]}`),
		"/blocks/0/text/emoji":            checkBlocks(`{"type":"section","text":{"type":"mrkdwn","text":"a","emoji":false}}`),
		"/blocks/0/text/type":             checkBlocks(`{"type":"header","text":{"type":"mrkdwn","text":"a"}}`),
		`unsupported type "carousel"`:     checkBlocks(`{"type":"carousel"}`),
		`unknown key "colour"`:            checkBlocks(button(`,"colour":"red"`)),
		"/blocks/0/elements/0/style":      checkBlocks(button(`,"style":"loud"`)),
		"/blocks/0/elements/0/elements/0": checkBlocks(preformatted("")),
		"must be an object":               checkBlocks("null"),
		"allowed only in a modal":         checkBlocks(input(`"type":"number_input","is_decimal_allowed":true`)),
		"/view/submit":                    checkModal("T", "", input(`"type":"plain_text_input"`)),
		"/element/initial_value":          checkModal("T", submit, input(`"type":"number_input","is_decimal_allowed":false,"initial_value":"1.5"`)),
		"/element/initial_option":         checkModal("T", submit, input(`"type":"static_select","options":[`+option("a")+`],"initial_option":`+option("b"))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestText(t *testing.T) {
	blocks := section("*Refund* _now_ for <@U1> by <!date^1^{time}|noon>: `*a*` &lt;b&gt; snake_case_name") + "," + preformatted("*raw* &amp;") + "," + button("")
	want := "Refund now for @U1 by noon: *a* <b> snake_case_name\n*raw* &amp;\n[Go]"
	if got := blockkit.Text(json.RawMessage("[" + blocks + "]")); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMentionsAndLinks(t *testing.T) {
	const bare = "@here @ana #general https://a.example/x b.com"
	for _, test := range []struct{ text, blocks, mentions, links string }{
		{"", section(bare), "here @ana", "https://a.example/x b.com #general"},
		{"", `{"type":"section","text":{"type":"mrkdwn","verbatim":true,"text":"` + bare + ` <@U1>"}}`, "U1", ""},
		{bare, "", "", "https://a.example/x b.com"},
		{"<!channel> <!subteam^S1|@team> <https://c.example|here>", "", "channel S1", "https://c.example"},
		{"&lt;!channel&gt;", preformatted("<@U1> " + bare), "", ""},
		{"", `{"type":"rich_text","elements":[{"type":"rich_text_section","elements":[{"type":"user","user_id":"U2"},{"type":"link","url":"https://d.example"}]}]}`, "U2", "https://d.example"},
	} {
		blocks := json.RawMessage("[" + test.blocks + "]")
		mentions, links := strings.Join(blockkit.Mentions(test.text, blocks), " "), strings.Join(blockkit.Links(test.text, blocks), " ")
		if mentions != test.mentions || links != test.links {
			t.Errorf("%+v: got mentions %q and links %q", test, mentions, links)
		}
	}
}
