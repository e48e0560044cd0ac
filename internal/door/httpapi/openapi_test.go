package httpapi_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/door/httpapi"
)

// node is a place in the OpenAPI file.
type node struct {
	pointer string
	value   any
}

// document is the file with its objects closed. Clients must allow for new
// fields, but a test must notice one that is not described.
var document = sync.OnceValue(func() node {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(httpapi.Description))
	if err != nil {
		panic(err)
	}
	closeObjects(value)
	return node{value: value}
})

func closeObjects(value any) {
	if object, ok := value.(map[string]any); ok {
		for _, member := range object {
			closeObjects(member)
		}
		if object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
}

// at descends, and follows references on the way.
func (n node) at(steps ...string) node {
	for _, step := range steps {
		n.pointer += "/" + strings.ReplaceAll(step, "/", "~1")
		if i, err := strconv.Atoi(step); err == nil && i < len(n.array()) {
			n.value = n.array()[i]
		} else {
			n.value = n.object()[step]
		}
		if ref, ok := n.object()["$ref"].(string); ok {
			n = document().at(strings.Split(ref, "/")[1:]...)
		}
	}
	return n
}

func (n node) object() map[string]any { object, _ := n.value.(map[string]any); return object }
func (n node) array() []any           { array, _ := n.value.([]any); return array }
func (n node) names() []string        { return slices.Sorted(maps.Keys(n.object())) }

// operations finds the described operation of an HTTP request.
var operations = sync.OnceValue(func() *http.ServeMux {
	mux := http.NewServeMux()
	for _, path := range document().at("paths").names() {
		for _, method := range document().at("paths", path).names() {
			mux.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	return mux
})

func operation(route string) node {
	method, path, _ := strings.Cut(route, " ")
	return document().at("paths", path, strings.ToLower(method))
}

// compiler is shared, since it remembers what it has compiled.
var (
	compiling sync.Mutex
	compiler  = sync.OnceValues(func() (*jsonschema.Compiler, error) {
		c := jsonschema.NewCompiler()
		c.AssertFormat()
		return c, c.AddResource("urn:openapi", document().value)
	})
)

func compileAt(pointer string) (*jsonschema.Schema, error) {
	compiling.Lock()
	defer compiling.Unlock()
	c, err := compiler()
	if err != nil {
		return nil, err
	}
	return c.Compile("urn:openapi#" + pointer)
}

func checkAgainstDescription(t *testing.T, request *http.Request, a answer) {
	t.Helper()
	response := document().at("components", "responses", "Problem")
	if _, route := operations().Handler(request); route != "" && a.text("code") != "no_such_route" && a.status != 500 {
		response = operation(route).at("responses", strconv.Itoa(a.status))
	}
	described := response.at("content", a.header.Get("Content-Type"), "schema")
	if described.value == nil {
		t.Fatalf("%s %s: a %d of type %q is not described: %.300s", request.Method, request.URL.Path, a.status, a.header.Get("Content-Type"), a.body)
	}
	schema, err := compileAt(described.pointer)
	if err != nil {
		t.Fatal(err)
	}
	body, err := jsonschema.UnmarshalJSON(strings.NewReader(a.body))
	if err == nil {
		err = schema.Validate(body)
	}
	if err != nil {
		t.Errorf("%s %s: %v", request.Method, request.URL.Path, err)
	}
}

func TestDescriptionAndHandlersHaveTheSameRoutes(t *testing.T) {
	routes := httpapi.Routes()
	for _, path := range document().at("paths").names() {
		for _, method := range document().at("paths", path).names() {
			if _, served := routes[strings.ToUpper(method)+" "+path]; !served && path != "/metrics" { // the service mounts that
				t.Errorf("%s %s is described, but not served", method, path)
			}
		}
	}
	for name, route := range routes {
		described := operation(name)
		if described.value == nil {
			t.Errorf("%s is served, but not described", name)
		}
		if public := described.at("security").value != nil; public != route.Public {
			t.Errorf("%s: described as public: %v", name, public)
		}
		var query []string
		for i := range described.at("parameters").array() {
			if parameter := described.at("parameters", strconv.Itoa(i)).object(); parameter["in"] == "query" {
				query = append(query, parameter["name"].(string))
			}
		}
		if !slices.Equal(query, route.Query) {
			t.Errorf("%s takes the parameters %v, described as %v", name, route.Query, query)
		}
		fields := described.at("requestBody", "content", "application/json", "schema", "properties").names()
		if slices.Sort(route.Fields); !slices.Equal(fields, route.Fields) {
			t.Errorf("%s takes the fields %v, described as %v", name, route.Fields, fields)
		}
	}
}

func TestDescriptionIsServedAndListsEveryStatus(t *testing.T) {
	statuses, err := json.Marshal(request.Statuses())
	if err != nil {
		t.Fatal(err)
	}
	start(t).send("GET", "/openapi.json", "", "Authorization", "").
		is(200, "openapi", `"3.1.0"`, "components.schemas.Status.enum", string(statuses))
}
