package mcpgate

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// initialize greets every server in the client's name. A session does not start
// with some of them missing, which would silently change what a name means.
func (s *session) initialize(ctx context.Context, m rpc.Message) rpc.Message {
	if params := rpc.Members(m.Params); s.hideRoots && params.Get("capabilities") != nil {
		m.Params = params.With("capabilities", params.Object("capabilities").With("roots", nil).JSON()).JSON()
	}
	responses := make([]rpc.Message, len(s.servers))
	var greeting sync.WaitGroup
	for i, server := range s.servers {
		greeting.Go(func() {
			var err error
			if responses[i], err = server.Initialize(ctx, m.Params); err != nil {
				responses[i] = serverFailure(server, err)
				s.log.Error("a tool server did not start", "server", server.Name, "error", tools.Detail(err))
			}
		})
	}
	greeting.Wait()
	if i := slices.IndexFunc(responses, func(response rpc.Message) bool { return response.Error != nil }); i >= 0 {
		return responses[i]
	}
	if len(s.servers) > 1 {
		return rpc.Message{Result: s.jointGreeting().JSON()}
	}
	// A task's tool would run after its claim has ended, so calls are only ever plain ones.
	result := s.servers[0].Info()
	return rpc.Message{Result: result.With("capabilities", result.Object("capabilities").With("tasks", nil).JSON()).JSON()}
}

// jointGreeting presents several servers as one, with the capabilities that route knows.
func (s *session) jointGreeting() rpc.Object {
	var capabilities rpc.Object
	var versions, instructions []string
	for _, server := range s.servers {
		own := server.Info()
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
	greeting := rpc.Object{}.With("protocolVersion", jsonarg.String(slices.Min(versions))).
		With("capabilities", capabilities.JSON()).With("serverInfo", json.RawMessage(tools.Identity))
	if instructions != nil {
		greeting = greeting.With("instructions", jsonarg.String(strings.Join(instructions, "\n\n")))
	}
	return greeting
}

// union has each flag that either has set.
func union(flags, more rpc.Object) json.RawMessage {
	for _, flag := range more {
		if string(flag.Value) == "true" {
			flags = flags.With(flag.Name, flag.Value)
		}
	}
	return flags.JSON()
}
