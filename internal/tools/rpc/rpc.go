// Package rpc reads and writes JSON-RPC messages without decoding what they carry.
// Unlike the MCP SDK's jsonrpc package, it refuses a message whose keys are
// repeated or wrongly cased, which a server could read differently than we did.
package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// The error codes of JSON-RPC.
const (
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
)

// Message is a request, a notification or a response. Its parts are JSON, or nil.
type Message struct {
	ID                    json.RawMessage
	Method                string
	Params, Result, Error json.RawMessage
}

// Sink takes messages to the other side, or says that it no longer can.
type Sink func(Message) error

// Parse reads one message. It refuses what two readers could read differently.
// With an error it still returns the id, if there is a usable one.
func Parse(data []byte) (Message, error) {
	// Without white space, no line break can make two messages out of one.
	compact := jsontext.Value(bytes.Clone(data))
	if compact.Compact() != nil {
		return Message{}, errors.New("the message is not valid JSON")
	}
	if data = compact; data[0] == '[' {
		return Message{}, errors.New("batches are not supported; send one message at a time")
	}
	o := Members(data)
	m := Message{Method: o.Text("method"), Params: o.Get("params"), Result: o.Get("result"), Error: o.Get("error")}
	id := o.Get("id")
	if len(id) > 0 && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9') {
		m.ID = id
	}
	if string(m.Error) == "null" {
		m.Error = nil
	}
	switch err := o.Unambiguous("jsonrpc", "id", "method", "params", "result", "error"); {
	case err != nil:
		return Message{ID: m.ID}, err
	case o.Text("jsonrpc") != "2.0":
		return Message{ID: m.ID}, errors.New(`a message is an object with "jsonrpc": "2.0"`)
	case m.Method != "" && id != nil && m.ID == nil:
		return Message{}, errors.New("an id is a string or a number")
	case m.Method == "" && m.Result == nil && m.Error == nil:
		return Message{ID: m.ID}, errors.New("a message needs a method, a result or an error")
	default:
		return m, nil
	}
}

// IsRequest reports whether the message expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// ErrorCode is the code of an error response, or 0.
func (m Message) ErrorCode() int64 {
	code, _ := strconv.ParseInt(string(Members(m.Error).Get("code")), 10, 64)
	return code
}

// WithID returns the message under another id.
func (m Message) WithID(id json.RawMessage) Message {
	m.ID = id
	return m
}

// Bytes is the message on one line. A line break in one of its parts would let a
// server read what follows as a message of its own, and JSON never needs one.
func (m Message) Bytes() []byte {
	return slices.DeleteFunc(m.members().JSON(), func(b byte) bool { return b == '\n' || b == '\r' })
}

// members are only those that the message's kind has.
func (m Message) members() Object {
	o := Object{}.WithText("jsonrpc", "2.0").With("id", m.ID)
	if m.Method != "" {
		return o.WithText("method", m.Method).With("params", m.Params)
	}
	if m.ID == nil {
		o = o.With("id", json.RawMessage("null"))
	}
	if m.Error != nil {
		return o.With("error", m.Error)
	}
	return o.With("result", m.Result)
}

// Errorf is an error response, as yet without an id.
func Errorf(code int64, format string, args ...any) Message {
	return Message{Error: Object{}.With("code", Number(code)).WithText("message", fmt.Sprintf(format, args...)).JSON()}
}

// Number is n as JSON.
func Number(n int64) json.RawMessage { return strconv.AppendInt(nil, n, 10) }

// Lines splits a stream into lines of at most limit bytes.
func Lines(r io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, limit)
	return lines
}

// Object is a JSON object whose members keep their order and their bytes.
type Object []jsonarg.Field

// Members splits an object. Anything else has none. It
// tolerates flaws inside the values, which are for their reader to judge.
func Members(object json.RawMessage) Object {
	return jsonarg.Fields(object, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Get returns a member's value, or nil.
func (o Object) Get(name string) json.RawMessage {
	if i := o.index(name); i >= 0 {
		return o[i].Value
	}
	return nil
}

func (o Object) index(name string) int {
	return slices.IndexFunc(o, func(member jsonarg.Field) bool { return member.Name == name })
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string {
	text, _ := jsontext.AppendUnquote(nil, o.Get(name)) // invalid UTF-8 is replaced, and any other value gives nothing
	return string(text)
}

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object { return Members(o.Get(name)) }

// Array returns the items of a member that is an array, or nil.
func (o Object) Array(name string) (items []json.RawMessage) {
	_ = json.Unmarshal(o.Get(name), &items)
	return items
}

// With returns a copy in which a member has this value or, for nil, is absent.
func (o Object) With(name string, value json.RawMessage) Object {
	place := o.index(name)
	o = o.Without(name)
	if value == nil {
		return o
	}
	if place < 0 {
		place = len(o)
	}
	return slices.Insert(o, place, jsonarg.Field{Name: name, Value: value})
}

// WithText is With for a string.
func (o Object) WithText(name, text string) Object { return o.With(name, jsonarg.String(text)) }

// Without returns a copy that lacks some members.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(member jsonarg.Field) bool { return slices.Contains(names, member.Name) })
}

// Unambiguous fails if one of names is repeated, or is written in another case.
func (o Object) Unambiguous(names ...string) error {
	for _, name := range names {
		first := o.index(name)
		for i, member := range o {
			if i != first && strings.EqualFold(member.Name, name) {
				return fmt.Errorf("the key %q is repeated or written in another case; send it once, just so", name)
			}
		}
	}
	return nil
}

// JSON joins the members.
func (o Object) JSON() json.RawMessage { return jsonarg.Object(o) }

// Array joins items, leaving their bytes as they are.
func Array(items []json.RawMessage) json.RawMessage {
	array := []byte{'['}
	for _, item := range items {
		array = append(append(array, item...), ',')
	}
	return append(bytes.TrimSuffix(array, []byte{','}), ']')
}
