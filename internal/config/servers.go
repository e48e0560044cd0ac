package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/config/check"
)

const (
	defaultServerTimeout = 5 * time.Minute
	// maxSchemaValues is needed because YAML anchors can expand a few lines without limit.
	maxSchemaValues = 10_000
)

var (
	serverKeys   = []string{"command", "env", "url", "endpoints", "functions", "headers", "oauth", "timeout"}
	endpointKeys = []string{"description", "method", "url", "headers", "schema"}
	// settingName is the form of a variable's or a header's name.
	settingName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	// Placeholder is where an argument goes in an endpoint's URL. It captures the argument's name.
	Placeholder = regexp.MustCompile(`\{([\w.-]+)\}`)
	// urlParts captures what comes before a URL's path, the path, and what follows it.
	urlParts = regexp.MustCompile(`^([^/]*//[^/?#]*)([^?#]*)(.*)$`)
)

// Server is a source of tools: an MCP server, as a Command with its Env or as a
// URL; or Endpoints; or Functions. Headers go to the URL or the Endpoints.
type Server struct {
	Command   []string
	Env       map[string]string
	URL       string
	Endpoints []Endpoint
	Functions []*Function
	Headers   map[string]string
	// OAuth is nil unless the URL needs it.
	OAuth *OAuth
	// Timeout bounds one tool call.
	Timeout time.Duration
}

func readServers(v value) map[string]Server {
	servers := map[string]Server{}
	for _, entry := range v.named() {
		m := entry.fields(serverKeys)
		kinds := slices.DeleteFunc([]string{"command", "url", "endpoints", "functions"}, func(key string) bool { return !m.has(key) })
		switch local := m.has("command"); {
		case m.absent():
		case len(kinds) != 1:
			entry.fail("a server needs exactly one of `command`, `url`, `endpoints` and `functions`")
		case (local || m.has("functions")) && m.has("headers"):
			m.get("headers").fail("only for a server with a url or endpoints; pass settings to a command in `env`")
		case !local && m.has("env"):
			m.get("env").fail("only for a server with a command; pass credentials to a url in `headers`")
		}
		headers := m.section("headers").settings()
		servers[entry.key] = Server{
			Command:   m.get("command").command(),
			Env:       m.section("env").settings(),
			URL:       m.get("url").httpURL(""),
			Endpoints: readEndpoints(m.get("endpoints")),
			Functions: readFunctions(m.get("functions")),
			Headers:   headers,
			OAuth:     readOAuth(m, headers),
			Timeout:   m.get("timeout").duration(defaultServerTimeout),
		}
	}
	return servers
}

func (v value) command() []string {
	words := lists.Map(v.nonEmptyList("name the program and its arguments"), value.secret)
	switch {
	case len(words) == 0:
	case v.node.Content == nil && strings.ContainsAny(v.node.Value, " \t"):
		v.fail("no shell splits this; write the program and its arguments as a list, like [npx, -y, some-server]")
	case words[0] == "" && v.list()[0].node.ShortTag() == "!!str":
		v.fail("the program's name is blank; fill it in")
	}
	return words
}

func (v value) settings() map[string]string {
	if v.absent() {
		return nil
	}
	settings := map[string]string{}
	for _, entry := range v.mapping().entries {
		if !settingName.MatchString(entry.key) {
			entry.key = v.key // the key may have run on into a secret
			entry.fail("write each entry as `NAME: value`, with a space after the colon")
			continue
		}
		settings[entry.key] = entry.secret()
	}
	return settings
}

func (v value) httpURL(fallback string) string {
	if v.absent() {
		return fallback
	}
	text, ok := v.resolvedSecret()
	if ok && !check.IsHTTP(text) {
		v.fail("not a web address; it starts with https:// or http://, and a host")
	}
	return text
}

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
			Method:  strings.ToUpper(choose(m.get("method"), http.MethodPost, "get", "post", "put", "patch", "delete")),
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

// placeholders returns the names of the arguments in a URL.
func (v value) placeholders() []string {
	// Under Inspect a variable may be left as written, and is no placeholder.
	text := variable.ReplaceAllString(strings.TrimSpace(v.secret()), "")
	path, rest := text, ""
	if parts := urlParts.FindStringSubmatch(text); parts != nil {
		path, rest = parts[2], parts[1]+parts[3]
	}
	if strings.ContainsAny(rest+Placeholder.ReplaceAllString(path, ""), "{}") {
		v.fail("an argument may stand only in the path, written like /orders/{id}; the others are sent in the body or the query")
	}
	return lists.Distinct(lists.Map(Placeholder.FindAllStringSubmatch(path, -1), func(found []string) string { return found[1] }))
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

// pathSchema is the schema that accepts the arguments in a URL, and no others.
func pathSchema(names []string) json.RawMessage {
	properties := lists.Map(names, func(name string) jsonarg.Field {
		return jsonarg.Field{Name: name, Value: json.RawMessage(`{"type":"string"}`)}
	})
	raw, _ := json.Marshal(struct { // it holds only strings
		Type       string          `json:"type"`
		Properties json.RawMessage `json:"properties"`
		Required   []string        `json:"required,omitempty"`
		Others     bool            `json:"additionalProperties"`
	}{Type: "object", Properties: jsonarg.Object(properties), Required: names})
	return raw
}

// Function is a tool that is a Go function of the program that embeds Gatepost.
// The file gives only its name, and Bind the rest. Functions are held by
// pointer, so that a server is deeply equal to itself after a reload.
type Function struct {
	Name        string
	Description string
	Schema      json.RawMessage
	Run         func(ctx context.Context, args json.RawMessage) (string, error)
}

func readFunctions(v value) []*Function {
	names := texts(v.nonEmptyList("name the Go functions that the server offers"), func(item value, name string) {
		if !check.PlainName.MatchString(name) {
			item.fail("%s is not a usable name; %s", item.written(), check.NameHint)
		}
	})
	return lists.Map(names, func(name string) *Function { return &Function{Name: name} })
}

// Bind gives each server the functions that it names, from those that the program has.
func (f *File) Bind(program map[string]*Function) error {
	var missing []error
	for _, server := range slices.Sorted(maps.Keys(f.Servers)) {
		functions := f.Servers[server].Functions
		for i, named := range functions {
			if function := program[named.Name]; function != nil {
				functions[i] = function
				continue
			}
			hint := "such a server needs a Go program that passes its functions to gatepost.Serve, in Options.Tools"
			if len(program) > 0 {
				hint = check.Suggest(named.Name, slices.Sorted(maps.Keys(program)))
			}
			missing = append(missing, fmt.Errorf("the server %q names the function %q, which this program does not have; %s", server, named.Name, hint))
		}
	}
	return errors.Join(missing...)
}
