package config

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
)

// maxSchemaValues bounds what anchors can make of a few lines.
const maxSchemaValues = 10_000

var (
	endpointKeys = []string{"description", "method", "url", "headers", "schema"}
	// Placeholder is where an argument goes in an endpoint's URL. It captures the argument's name.
	Placeholder = regexp.MustCompile(`\{([\w.-]+)\}`)
	// urlParts captures what comes before a URL's path, the path, and what follows it.
	urlParts = regexp.MustCompile(`^([^/]*//[^/?#]*)([^?#]*)(.*)$`)
)

// Endpoint is a tool that is one HTTP request.
type Endpoint struct {
	Name        string
	Description string
	// Schema is of type object, and requires each argument that URL names.
	Schema json.RawMessage
	Method string
	// URL has a Placeholder nowhere but in its path.
	URL string
	// Headers are sent besides those of the server, and win over them.
	Headers map[string]string
}

func readEndpoints(v value) (endpoints []Endpoint) {
	before := len(v.parser.problems)
	for _, entry := range v.named() {
		m := entry.fields(endpointKeys)
		address := m.need("url", "say where the call is sent")
		inPath := address.placeholders()
		endpoint := Endpoint{
			Name:    entry.key,
			Schema:  readEndpointSchema(m.get("schema"), inPath),
			Method:  readMethod(m.get("method")),
			URL:     address.httpURL(""),
			Headers: m.section("headers").settings(),
		}
		endpoint.Description, _ = m.get("description").verbatim()
		endpoints = append(endpoints, endpoint)
	}
	if !v.absent() && len(endpoints) == 0 && len(v.parser.problems) == before {
		v.fail("is empty; add a tool, like refund: {url: ...}")
	}
	return endpoints
}

func readMethod(v value) string {
	return strings.ToUpper(choose(v, http.MethodPost, "get", "post", "put", "patch", "delete"))
}

// placeholders returns the names of the arguments in a URL.
func (v value) placeholders() (names []string) {
	// Offline a variable may be left as written, and is no placeholder.
	text := variable.ReplaceAllString(strings.TrimSpace(v.secret()), "")
	path, rest := text, ""
	if parts := urlParts.FindStringSubmatch(text); parts != nil {
		path, rest = parts[2], parts[1]+parts[3]
	}
	if strings.ContainsAny(rest+Placeholder.ReplaceAllString(path, ""), "{}") {
		v.fail("an argument may stand only in the path, written like /orders/{id}; the others are sent in the body or the query")
	}
	for _, found := range Placeholder.FindAllStringSubmatch(path, -1) {
		names = append(names, found[1])
	}
	return distinct(names)
}

func readEndpointSchema(v value, inPath []string) json.RawMessage {
	if v.absent() {
		return pathSchema(inPath)
	}
	before, budget := len(v.parser.problems), maxSchemaValues
	raw := v.json(&budget)
	if len(v.parser.problems) > before {
		return nil
	}
	// This comes before compiling, which takes minutes for a schema that is thousands of levels deep.
	if _, err := jsonarg.CleanValue(raw); err != nil || budget < 0 {
		v.fail("is too large or too deep; shorten it, and see that no anchor refers to itself")
		return nil
	}
	var top struct {
		Type     any
		Required []string
	}
	_ = json.Unmarshal(raw, &top) // Compile says what does not fit
	switch _, err := schema.Compile(raw); {
	case err != nil:
		v.fail("%s", err)
	case top.Type != "object":
		v.fail("arguments are an object; write `type: object`, and list them under `properties`")
	default:
		for _, name := range inPath {
			if !slices.Contains(top.Required, name) {
				v.fail("the url needs {%s}; list it under `required`", name)
			}
		}
	}
	return raw
}

// pathSchema takes the arguments in a URL, and no others.
func pathSchema(names []string) json.RawMessage {
	var properties []jsonarg.Field
	for _, name := range names {
		properties = append(properties, jsonarg.Field{Name: name, Value: json.RawMessage(`{"type":"string"}`)})
	}
	raw, _ := json.Marshal(struct { // it holds only strings
		Type       string          `json:"type"`
		Properties json.RawMessage `json:"properties"`
		Required   []string        `json:"required,omitempty"`
		Others     bool            `json:"additionalProperties"`
	}{Type: "object", Properties: jsonarg.Object(properties), Required: names})
	return raw
}
