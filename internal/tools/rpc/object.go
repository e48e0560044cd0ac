package rpc

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// Object is a JSON object whose members keep their order and their bytes.
type Object []jsonarg.Field

// Members splits an object. Anything else has none. It
// tolerates flaws inside the values, which are not the gateway's to judge.
func Members(object json.RawMessage) Object {
	return jsonarg.Fields(object, tolerant...)
}

var tolerant = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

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
	o = slices.DeleteFunc(slices.Clone(o), func(member jsonarg.Field) bool { return member.Name == name })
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
	for i, item := range items {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, item...)
	}
	return append(array, ']')
}
