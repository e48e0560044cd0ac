package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	listTimeout = 30 * time.Second
	// listMaxAge is how long a list is trusted, since not every server announces changes.
	listMaxAge = time.Minute
)

// List is one of the kinds of thing that a server lists.
type List struct {
	Capability, Method string
	// Member holds the items in the result, and Key tells one item from another.
	Member, Key string
}

// The lists of the protocol.
var (
	Tools     = List{"tools", "tools/list", "tools", "name"}
	Prompts   = List{"prompts", "prompts/list", "prompts", "name"}
	Resources = List{"resources", "resources/list", "resources", "uri"}
	Templates = List{"resources", "resources/templates/list", "resourceTemplates", "uriTemplate"}
)

type listing struct {
	items []rpc.Object
	until time.Time
}

// Items returns every page of a list. Unless fresh is set, a recent copy will do.
func (s *Server) Items(ctx context.Context, list List, fresh bool) ([]rpc.Object, error) {
	s.mu.Lock()
	if s.catalog[list] == nil {
		s.catalog[list] = &listing{}
	}
	// If the server announces a change during the fetch, this entry leaves the
	// catalog, so the outdated items that are then put in it are never used again.
	entry := s.catalog[list]
	known := *entry
	s.mu.Unlock()
	if !fresh && time.Now().Before(known.until) {
		return known.items, nil
	}

	items, err := s.fetch(ctx, list)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		*entry = listing{items, time.Now().Add(listMaxAge)}
	}
	return items, err
}

func (s *Server) fetch(ctx context.Context, list List) (items []rpc.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for params := (rpc.Object{}); ; {
		response, err := s.request(ctx, 0, list.Method, params.JSON(), nil)
		switch {
		case err != nil:
			return nil, err
		case response.ErrorCode() == rpc.MethodNotFound:
			return nil, nil
		case response.Error != nil:
			return nil, s.refusal(list.Method, response)
		}
		page := rpc.Members(response.Result)
		for _, item := range page.Array(list.Member) {
			items = append(items, rpc.Members(item))
		}
		if page.Text("nextCursor") == "" {
			return items, nil
		}
		params = params.With("cursor", page.Get("nextCursor"))
	}
}

// refusal is the failure for an error response to a request that holds no arguments of a call.
func (s *Server) refusal(method string, response rpc.Message) *Failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	said := hide(rpc.Members(response.Error).Text("message"), []string{s.lastToken})
	return &Failure{Text: "The server answered " + method + " with an error.", cause: scrub(said, s.Config)}
}

// forgetLists drops the lists that a notification outdates.
func (s *Server) forgetLists(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for list := range s.catalog {
		if method == "notifications/"+list.Capability+"/list_changed" {
			delete(s.catalog, list)
		}
	}
}

// Tool is what a server says of one of its tools.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Schema      json.RawMessage `json:"schema,omitempty"`
	Annotations json.RawMessage `json:"annotations,omitempty"`
}

func toolsOf(listed []rpc.Object) (tools []Tool) {
	for _, item := range listed {
		tool := Tool{Name: item.Text("name"), Description: item.Text("description"), Schema: objectIn(item, "inputSchema")}
		if annotations := objectIn(item, "annotations"); annotations != nil {
			// These hints are false unless the server says otherwise, and rules may count on finding them.
			hints := rpc.Members(annotations)
			for _, name := range []string{"idempotentHint", "readOnlyHint"} {
				hints = hints.With(name, strconv.AppendBool(nil, string(hints.Get(name)) == "true"))
			}
			tool.Annotations = hints.JSON()
		}
		if tool.Name != "" {
			tools = append(tools, tool)
		}
	}
	return tools
}

// objectIn returns a member that is an object, in a form that can be stored, or nil.
func objectIn(item rpc.Object, name string) json.RawMessage {
	raw := item.Get(name)
	if clean, err := jsonarg.Clean(raw); err == nil {
		return clean
	}
	// Decoding mends a repeated key or invalid UTF-8, at the cost of the members' order.
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&members) != nil || members == nil {
		return nil
	}
	mended, _ := jsonarg.Marshal(members) // it was decoded from JSON
	return mended
}
