package upstream

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/tools"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// direct is the link to HTTP endpoints or Go functions. It speaks MCP for them.
type direct struct {
	server *Server
	tools  *tools.Direct
}

func (d direct) close() Exit { return Exit{} }

func (d direct) send(ctx context.Context, m rpc.Message) error {
	if !m.IsRequest() {
		return nil
	}
	response, err := d.answer(ctx, m.Method, rpc.Members(m.Params))
	if err == nil {
		d.server.receive(response.WithID(m.ID), nil)
	}
	return err
}

func (d direct) answer(ctx context.Context, method string, params rpc.Object) (rpc.Message, error) {
	var result rpc.Object
	switch method {
	case "ping":
	case "initialize":
		// Plain tools are the same in every version of the protocol that has this greeting.
		result = result.With("protocolVersion", params.Get("protocolVersion")).With("capabilities", json.RawMessage(`{"tools":{}}`)).
			With("serverInfo", json.RawMessage(`{"name":"gatepost","version":"1"}`))
	case "tools/list":
		var listed []json.RawMessage
		for _, tool := range d.tools.Tools {
			listed = append(listed, rpc.Object{}.With("name", jsonarg.String(tool.Name)).
				With("description", jsonarg.String(tool.Description)).With("inputSchema", tool.Schema).JSON())
		}
		result = result.With("tools", rpc.Array(listed))
	case "tools/call":
		ended := d.tools.Call(ctx, params.Text("name"), params.Get("arguments"), params.Object("_meta").Text(tools.KeyMeta))
		if ended.Outcome == tools.Unknown || ended.Outcome == tools.NotRun {
			return rpc.Message{}, &Failure{Unsent: ended.Outcome == tools.NotRun, Text: ended.Text}
		}
		text := rpc.Object{}.With("type", jsonarg.String("text")).With("text", jsonarg.String(ended.Text))
		result = result.With("content", rpc.Array([]json.RawMessage{text.JSON()})).
			With("isError", strconv.AppendBool(nil, ended.Outcome == tools.Failed))
	default:
		return rpc.Errorf(rpc.MethodNotFound, "This server has only tools."), nil
	}
	return rpc.Message{Result: result.JSON()}, nil
}
