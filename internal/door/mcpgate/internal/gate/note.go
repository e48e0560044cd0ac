package gate

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/approvals/outcome"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/base/schema"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// noteMember is the member of a result's structured content that holds our notes.
const noteMember = "gatepost_note"

// annotate puts a note before the tool's own words. Some clients give the model
// only a result's structured content, so the note goes there too. Where the output
// schema forbids that, the content becomes text, which a client takes only in an error.
func (p *passage) annotate(response rpc.Message, note string) rpc.Message {
	if response.Error != nil {
		failure := rpc.Members(response.Error)
		return rpc.Message{Error: failure.With("message", jsonarg.String(outcome.Prefix+note+"\n"+failure.Text("message"))).JSON()}
	}
	result := rpc.Members(response.Result)
	content := slices.Insert(result.Array("content"), 0, text(note))
	if structured := result.Get("structuredContent"); structured != nil && string(structured) != "null" {
		noted := withNote(structured, note, p.call.OutputSchema)
		if result = result.With("structuredContent", noted); noted == nil {
			content = append(content, text("The tool's structured result:\n"+string(structured)))
		}
		if noted == nil && p.call.OutputSchema != nil && string(result.Get("isError")) != "true" {
			content = slices.Insert(content, 0, text("The call succeeded, so do not repeat it. It is marked as an error only so that you get this note."))
			result = result.With("isError", json.RawMessage("true"))
		}
	}
	return rpc.Message{Result: result.With("content", rpc.Array(content)).JSON()}
}

// withNote returns structured content that starts with a note, or nil if it cannot hold one.
func withNote(structured json.RawMessage, note string, outputSchema json.RawMessage) json.RawMessage {
	if structured[0] != '{' {
		return nil
	}
	members := rpc.Members(structured)
	notes := jsonarg.String(strings.TrimSpace(outcome.Prefix + note + "\n" + members.Text(noteMember)))
	noted := append(rpc.Object{}.With(noteMember, notes), members.With(noteMember, nil)...).JSON()
	if outputSchema != nil {
		if compiled, err := schema.Compile(outputSchema); err != nil || len(compiled.Problems(noted)) > 0 {
			return nil
		}
	}
	return noted
}
