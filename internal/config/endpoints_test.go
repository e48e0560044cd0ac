package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestAnEndpointWithoutASchemaTakesOnlyItsPath(t *testing.T) {
	text := []byte(minimal + `servers: {a: {endpoints: {t: {url: "${SHOP}/orders/{id}?key=${KEY}"}}}}`)
	for want, p := range map[string]*parser{
		"${SHOP}/orders/{id}?key=${KEY}": {inspecting: true},
		"https://shop.example/orders/{id}?key=k": {lookup: func(name string) (string, bool) {
			value, ok := map[string]string{"SHOP": "https://shop.example", "KEY": "k"}[name]
			return value, ok
		}},
	} {
		file, err := p.parse(text)
		if err != nil {
			t.Fatal(err)
		}
		schema := `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"],"additionalProperties":false}`
		if got := file.Servers["a"].Endpoints; !reflect.DeepEqual(got, []Endpoint{{Name: "t", Method: "POST", URL: want, Schema: []byte(schema)}}) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAFlawedSourceOfToolsIsRefused(t *testing.T) {
	endpoint := func(keys string) string { return "endpoints: {t: {" + keys + "}}" }
	const url = `url: "https://shop.example/{id}?key=hunter2", `
	for server, want := range map[string]string{
		endpoint(""):                                          "url: missing",
		endpoint(`url: "https://{host}/a"`):                   "only in the path",
		endpoint(`url: "https://shop.example{rest}"`):         "only in the path",
		endpoint(`url: "https://{user}@shop.example/"`):       "only in the path",
		endpoint(`url: "https://shop.example/?hunter2={q}"`):  "only in the path",
		endpoint(`url: "https://shop.example/{{id}}"`):        "only in the path",
		endpoint(`url: "{all}"`):                              "not a web address",
		endpoint(`url: "{scheme}://shop.example/"`):           "not a web address",
		endpoint(url + "method: FETCH"):                       `"FETCH" is not known`,
		endpoint(url + "schema: {type: array}"):               "type: object",
		endpoint(url + "schema: {type: object}"):              "list it under `required`",
		endpoint(url + "schema: {type: object, required: 7}"): "not a valid JSON Schema",
		endpoint(url + "schema: &s {type: object, not: *s}"):  "refers to itself",
		"endpoints: {}":                 "is empty",
		"functions: []":                 "the list is empty",
		"functions: [a b]":              "not a usable name",
		"functions: a, headers: {A: b}": "only for a server with a url",
		"functions: a, " + endpoint("url: https://shop.example"): "exactly one",
	} {
		_, err := Parse("g.yaml", []byte(minimal+"servers: {a: {"+server+"}}"), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", server, err, want)
		}
	}
}
