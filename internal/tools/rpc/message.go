// Package rpc reads and writes JSON-RPC messages without decoding what they carry.
package rpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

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

// Message is a request, a notification or a response. Its parts are compact JSON, or nil.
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

// WithID returns the message under another id.
func (m Message) WithID(id json.RawMessage) Message {
	m.ID = id
	return m
}

// Bytes is the message on one line, with only the members that its kind has.
func (m Message) Bytes() []byte {
	o := append(make(Object, 0, 4), jsonarg.Field{Name: "jsonrpc", Value: version})
	add := func(name string, value json.RawMessage) {
		if value != nil {
			o = append(o, jsonarg.Field{Name: name, Value: value})
		}
	}
	if m.Method == "" && m.ID == nil {
		m.ID = json.RawMessage("null")
	}
	switch add("id", m.ID); {
	case m.Method != "":
		add("method", jsonarg.String(m.Method))
		add("params", m.Params)
	case m.Error != nil:
		add("error", m.Error)
	default:
		add("result", m.Result)
	}
	return o.JSON()
}

var version = jsonarg.String("2.0")

// Errorf is an error response, as yet without an id.
func Errorf(code int64, format string, args ...any) Message {
	return Message{Error: Object{}.With("code", Number(code)).With("message", jsonarg.String(fmt.Sprintf(format, args...))).JSON()}
}

// Number is n as JSON.
func Number(n int64) json.RawMessage { return strconv.AppendInt(nil, n, 10) }

// Lines splits a stream into lines of at most limit bytes.
func Lines(r io.Reader, limit int) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, limit)
	return lines
}
