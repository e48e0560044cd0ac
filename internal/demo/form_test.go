package demo_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gatepost-bot/gatepost/internal/demo/slacksim"
	"github.com/gatepost-bot/gatepost/internal/testkit/browsertest"
)

const invoice = `{"tool": "send_invoice", "args": {
	"ship_to": {"street": "1 Example Road", "city": "Bonn"},
	"lines": [{"item": "Teapot", "price": 80.00}, {"item": "Cup", "price": 15}],
	"cc": ["kim@example.com"]},
	"schema": {"type": "object", "required": ["ship_to", "lines"], "properties": {
		"ship_to": {"title": "Ship to", "type": "object", "required": ["city"], "properties": {
			"street": {"title": "Street", "type": "string"}, "city": {"title": "City", "type": "string"}, "floor": {"title": "Floor", "type": "integer"}}},
		"lines": {"title": "Lines", "type": "array", "items": {"type": "object", "required": ["item", "price"], "properties": {
			"item": {"title": "Item", "type": "string"}, "price": {"title": "Price", "type": "number", "minimum": 0, "description": "In euros."}}}},
		"cc": {"type": "array", "items": {"type": "string"}},
		"metadata": {"type": "object"}}}}`

// With -screenshots FOLDER, it saves pictures of the forms.
func TestNestedValuesAndLongTextsAreEditedOnAPhone(t *testing.T) {
	t.Parallel()
	b, v := browsertest.New(t), start(t)
	b.Do(chromedp.EmulateViewport(390, 2300), chromedp.Navigate(v.url))
	b.Reads("#messages", "Approve")
	open := func(body string) (id string) {
		id = v.post("requests", body)
		b.Press(fmt.Sprintf(`#messages [data-ts=%q]`, v.sees(ana, slacksim.Says(id)).TS), "Edit")
		return id
	}
	// edit waits for the input with a label, and runs a statement on it.
	edit := func(label, statement string) {
		t.Helper()
		b.Until(fmt.Sprintf(`[...document.querySelectorAll("#modal label")].filter((label) => label.textContent.startsWith(%q))
			.map(({ control: input }) => { %s }).length`, label, statement))
	}
	look := func(name string) {
		t.Helper()
		b.Until(`[...document.querySelectorAll("#modal, #modal :is(.body, .input, button)")].every((e) => e.scrollWidth <= e.clientWidth)`)
		b.Portrait(name, "#modal")
	}
	saved := func(id string) string {
		t.Helper()
		b.Press("#modal", "Save and approve")
		b.Until(`!document.querySelector("#modal").open`)
		key := "Bearer " + v.printed(`Bearer ([^']+)`)
		return string(fetch[struct{ Args json.RawMessage }](v, "POST", "/v1/requests/"+id+"/claim", `{"claimant": "a", "release": true}`, "Authorization", key).Args)
	}

	id := open(invoice)
	edit("Ship to › City", `input.value = "Köln"`)
	look("form")
	edit("2: Cup, 15", `input.click()`)
	b.Press("#modal", "Add an item")
	edit("Lines › 3 › Item", `input.value = "Saucer"`)
	edit("Lines › 3 › Price", `input.value = "-5"`)
	edit("cc", `input.value += "\nsam@example.com"`)
	b.Press("#modal", "Save and approve")
	b.Reads("#modal .input:has([aria-invalid=true])", "Lines › 3 › Price")
	look("form-added")
	edit("Lines › 3 › Price", `input.value = "5"`)
	want := `{"ship_to":{"street":"1 Example Road","city":"Köln"},"lines":[{"item":"Teapot","price":80.00},{"item":"Saucer","price":5}],"cc":["kim@example.com","sam@example.com"]}`
	if got := saved(id); got != want {
		t.Errorf("the claim has %s", got)
	}

	hours := strings.Repeat(`Weekdays, 9 to 5\nSaturdays, 10 to 2\n\n`, 150)
	id = open(`{"tool": "write_file", "args": {"path": "hours.md", "content": "` + hours + `Closed on Sundays.\n"}}`)
	edit("content, part 3 of 3", `input.value = input.value.replace("Closed", "Open")`)
	look("form-long")
	if got := saved(id); got != `{"path":"hours.md","content":"`+hours+`Open on Sundays.\n"}` {
		t.Errorf("the claim has %s", got)
	}
}
