package upstream

import (
	"context"
	"time"

	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

const (
	listWithin = 30 * time.Second
	// listingLife is how long a list is trusted, since not every server announces changes.
	listingLife = time.Minute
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
	// A change during the fetch takes this entry out of the catalog, and the outdated items with it.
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
		*entry = listing{items, time.Now().Add(listingLife)}
	}
	return items, err
}

func (s *Server) fetch(ctx context.Context, list List) (items []rpc.Object, err error) {
	ctx, cancel := context.WithTimeout(ctx, listWithin)
	defer cancel()
	for params := (rpc.Object{}); ; {
		response, err := s.Request(ctx, list.Method, params.JSON(), nil)
		switch {
		case err != nil:
			return nil, err
		case string(rpc.Members(response.Error).Get("code")) == string(rpc.Number(rpc.MethodNotFound)):
			return nil, nil
		case response.Error != nil:
			return nil, &Failure{Text: "The server answered " + list.Method + " with an error."}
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

// noteChange forgets the lists that a notification outdates.
func (s *Server) noteChange(method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for list := range s.catalog {
		if method == "notifications/"+list.Capability+"/list_changed" {
			delete(s.catalog, list)
		}
	}
}
