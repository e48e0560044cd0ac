package mcpgate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// route answers for several servers as one.
func (s *session) route(ctx context.Context, m rpc.Message, reply rpc.Sink) rpc.Message {
	for _, list := range []tools.List{tools.Tools, tools.Prompts, tools.Resources, tools.Templates} {
		if m.Method == list.Method {
			return s.list(ctx, list)
		}
	}
	params := rpc.Members(m.Params)
	switch ref := params.Object("ref"); m.Method {
	case "ping":
		return rpc.Message{Result: json.RawMessage("{}")}
	case "logging/setLevel":
		response := unknownMethod(m)
		for _, server := range s.offering("logging") {
			response = relay(ctx, server, m, reply)
		}
		return response
	case "prompts/get":
		return s.toPrompt(ctx, m, reply, params.Text("name"), func(name string) rpc.Object { return params.WithText("name", name) })
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		return s.toResource(ctx, m, reply, params.Text("uri"))
	case "completion/complete":
		if ref.Text("type") != "ref/prompt" {
			return s.toResource(ctx, m, reply, ref.Text("uri"))
		}
		return s.toPrompt(ctx, m, reply, ref.Text("name"), func(name string) rpc.Object {
			return params.With("ref", ref.WithText("name", name).JSON())
		})
	default:
		return unknownMethod(m)
	}
}

func (s *session) list(ctx context.Context, list tools.List) rpc.Message {
	offers, err := s.offers(ctx, list, true)
	if err != nil && offers == nil {
		return rpc.Errorf(rpc.InternalError, "%v", err)
	}
	items := lists.Map(offers, func(o offer) json.RawMessage { return o.item.WithText(list.Key, o.alias).JSON() })
	return rpc.Message{Result: rpc.Object{}.With(list.Member, rpc.Array(items)).JSON()}
}

// toPrompt relays m to a prompt's server. rename gives m's params with the server's name for it.
func (s *session) toPrompt(ctx context.Context, m rpc.Message, reply rpc.Sink, alias string, rename func(string) rpc.Object) rpc.Message {
	prompt, err := s.find(ctx, tools.Prompts, alias)
	switch {
	case err != nil:
		return rpc.Errorf(rpc.InternalError, "%v", err)
	case prompt.server == nil:
		return rpc.Errorf(rpc.InvalidParams, "There is no prompt %.130q. List the prompts again.", alias)
	}
	m.Params = rename(prompt.key).JSON()
	return relay(ctx, prompt.server, m, reply)
}

// toResource relays m to the server that lists a URI. A server may know more
// than it lists, so any other URI is tried on each in turn.
func (s *session) toResource(ctx context.Context, m rpc.Message, reply rpc.Sink, uri string) rpc.Message {
	response := unknownMethod(m)
	for _, server := range s.candidates(ctx, uri) {
		if response = relay(ctx, server, m, reply); response.Error == nil {
			break
		}
	}
	return response
}

// candidates returns the servers that may have a resource.
func (s *session) candidates(ctx context.Context, uri string) (servers []*tools.Server) {
	// If a list cannot be fetched, there are only more servers to try.
	resources, _ := s.offers(ctx, tools.Resources, false)
	if i := slices.IndexFunc(resources, func(o offer) bool { return o.key == uri }); i >= 0 {
		return []*tools.Server{resources[i].server}
	}
	templates, _ := s.offers(ctx, tools.Templates, false)
	for _, template := range templates {
		if start, _, _ := strings.Cut(template.key, "{"); strings.HasPrefix(uri, start) {
			servers = append(servers, template.server)
		}
	}
	if servers == nil {
		return s.offering("resources")
	}
	return slices.Compact(servers)
}

// offering returns the servers that have a capability. A lone server is asked whatever it declared.
func (s *session) offering(capability string) []*tools.Server {
	return slices.DeleteFunc(slices.Clone(s.servers), func(server *tools.Server) bool {
		return s.several && !server.Offers(capability)
	})
}

// offer is a tool, prompt, resource or template that a server lists.
type offer struct {
	server *tools.Server
	item   rpc.Object
	// key is what the server calls it, and alias what the client does.
	key, alias string
}

// find returns what the client knows by an alias, or the zero offer. The error says which servers could not be asked for it.
func (s *session) find(ctx context.Context, list tools.List, alias string) (_ offer, err error) {
	for _, fresh := range []bool{false, true} {
		var offers []offer
		offers, err = s.offers(ctx, list, fresh)
		i := slices.IndexFunc(offers, func(o offer) bool { return o.alias == alias })
		if i < 0 && s.several {
			// The client may have listed it while a server with the same name for something was there.
			i = slices.IndexFunc(offers, func(o offer) bool { return o.server.Name+"__"+o.key == alias })
		}
		if i >= 0 {
			return offers[i], nil
		}
	}
	return offer{}, err
}

// retryTime is how long a server that did not start may hold up a listing.
const retryTime = 5 * time.Second

// offers joins the lists of the servers that answer. The error names the others.
// A fresh list also tries again to reach those that did not start.
func (s *session) offers(ctx context.Context, list tools.List, fresh bool) (offers []offer, err error) {
	for _, server := range s.servers {
		items, failure := s.itemsOf(ctx, server, list, fresh)
		if failure != nil {
			s.log.Warn("a tool server is left out of a list", "server", server.Name, "error", tools.Detail(failure))
			err = errors.Join(err, fmt.Errorf("the server %q did not list its %s: %w", nameOf(server), list.Capability, failure))
		}
		for _, item := range items {
			offers = append(offers, offer{server: server, item: item, key: item.Text(list.Key), alias: item.Text(list.Key)})
		}
	}
	if list.Key == "name" {
		resolveClashes(offers)
	}
	return offers, err
}

func (s *session) itemsOf(ctx context.Context, server *tools.Server, list tools.List, fresh bool) ([]rpc.Object, error) {
	if s.several && server.Info() == nil && fresh {
		retrying, cancel := context.WithTimeout(ctx, retryTime)
		defer cancel()
		if err := server.Reach(retrying); err != nil {
			return nil, err
		}
	}
	if s.several && !server.Offers(list.Capability) {
		return nil, nil
	}
	return server.Items(ctx, list, fresh)
}

// resolveClashes renames what several servers call alike to SERVER__NAME. None
// keeps the plain name, so a call meant for one can never reach another.
func resolveClashes(offers []offer) {
	owner, shared := map[string]*tools.Server{}, map[string]bool{}
	for _, o := range offers {
		shared[o.key] = shared[o.key] || owner[o.key] != nil && owner[o.key] != o.server
		owner[o.key] = o.server
	}
	for i, o := range offers {
		if shared[o.key] {
			alias := o.server.Name + "__" + o.key
			for owner[alias] != nil {
				alias += "_"
			}
			offers[i].alias, owner[alias] = alias, o.server
		}
	}
}

// combinedInfo presents several servers as one, with the capabilities that route knows.
func (s *session) combinedInfo() rpc.Object {
	var capabilities rpc.Object
	var versions, instructions []string
	missing := slices.Clone(s.neverStarted)
	for _, server := range s.servers {
		own := server.Info()
		if own == nil {
			missing = append(missing, server.Name)
			capabilities = capabilities.With("tools", capabilities.Object("tools").JSON()) // it may have some later
			continue
		}
		versions = append(versions, own.Text("protocolVersion"))
		if text := own.Text("instructions"); text != "" {
			instructions = append(instructions, "# "+server.Name+"\n\n"+text)
		}
		for _, name := range []string{"tools", "prompts", "resources", "logging", "completions"} {
			if server.Offers(name) {
				capabilities = capabilities.With(name, union(capabilities.Object(name), own.Object("capabilities").Object(name)))
			}
		}
	}
	if missing != nil {
		instructions = append(instructions, outcome.Prefix+outcome.ServersMissing(missing))
	}
	info := rpc.Object{}.WithText("protocolVersion", slices.Min(versions)).
		With("capabilities", capabilities.JSON()).With("serverInfo", json.RawMessage(tools.Identity))
	if instructions != nil {
		info = info.WithText("instructions", strings.Join(instructions, "\n\n"))
	}
	return info
}

// union returns flags with each flag of more that is true.
func union(flags, more rpc.Object) json.RawMessage {
	for _, flag := range more {
		if string(flag.Value) == "true" {
			flags = flags.With(flag.Name, flag.Value)
		}
	}
	return flags.JSON()
}
