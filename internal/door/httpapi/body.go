package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/approvals"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxBody leaves room for the largest arguments with a schema and some indentation.
const maxBody = 4 << 20

// byteOrderMark is what Windows tools put before UTF-8.
const byteOrderMark = "\uFEFF"

func (x *exchange) text() []byte { return bytes.TrimPrefix(x.body, []byte(byteOrderMark)) }

// decode reads the body into a struct, whatever the Content-Type says. Only a
// route without fields may go without a body.
func (x *exchange) decode(into any) error {
	data := x.text()
	body := reflect.TypeOf(into).Elem()
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0 && body.NumField() == 0:
		return nil
	case len(text) == 0:
		return invalid("body", "The body is empty. Send a JSON object; its fields are %s.", strings.Join(fieldNames(body), ", "))
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return invalid("body", "The body is not text in UTF-8. Send it uncompressed and in that encoding, with binary data as base64.")
	case text[0] != '{':
		return invalid("body", "The body must be a JSON object, which starts with {. Check how your shell or client quotes it.")
	}
	if err := json.Unmarshal(data, into, json.RejectUnknownMembers(true)); err != nil {
		return misread(err, data, body)
	}
	return nil
}

func unread(err error) *problem {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return newProblem(http.StatusRequestEntityTooLarge, string(approvals.TooLarge),
			"The body is larger than %d MiB. Send less, or a reference to the data.", maxBody>>20).about("body")
	}
	if errors.Is(err, admit.ErrBusy) {
		return busy()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return newProblem(http.StatusRequestTimeout, "timeout",
			"The body did not arrive within %v. Check Content-Length, and send it again.", admit.TransferTime).about("body")
	}
	return invalid("body", "The body was cut short. Check Content-Length, and send it again.")
}

// misread explains a decoder's error in words of our own, since its text quotes the input.
func misread(err error, data []byte, body reflect.Type) *problem {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		field, _ := locate(body, syntax.JSONPointer)
		return malformed(syntax, cmp.Or(field, "body"), data)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return invalid("body", "The body is not valid JSON. Write it with a JSON library.")
	}
	field, kind := locate(body, semantic.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return unknownName("field", field, semantic.JSONPointer.LastToken(), fieldNames(kind))
	}
	return invalid(field, "%s has the wrong type. Send %s.", field, typeWords[kind.Kind()])
}

var typeWords = map[reflect.Kind]string{
	reflect.String:  "a string",
	reflect.Int:     "a whole number, without quotes",
	reflect.Bool:    "true or false, without quotes",
	reflect.Pointer: "true or false, without quotes",
	reflect.Slice:   "an array",
	reflect.Struct:  "an object",
}

func malformed(syntax *jsontext.SyntacticError, field string, data []byte) *problem {
	before := data[:min(int(syntax.ByteOffset), len(data))]
	line := bytes.Count(before, []byte{'\n'}) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	switch {
	case errors.Is(syntax, jsontext.ErrDuplicateName):
		return invalid(field, "The key %.60q is repeated at line %d, column %d, so a reviewer and the tool could read different values. Send it once.",
			syntax.JSONPointer.LastToken(), line, column)
	case strings.Count(string(syntax.JSONPointer), "/") > 2*jsonarg.MaxDepth:
		return invalid(field, "%s is nested deeper than %d levels; flatten it.", field, jsonarg.MaxDepth)
	case errors.Is(syntax, io.ErrUnexpectedEOF):
		return invalid(field, "The body ends in the middle of its JSON. Close each string, object and array.")
	case jsontext.Value(before).IsValid():
		return invalid("body", "The body has text after its JSON object, at line %d, column %d. Send one object and nothing else.", line, column)
	default:
		return invalid(field, "The body is not valid JSON at line %d, column %d. Look there for a missing double quote, a stray comma, a comment or a bad escape.",
			line, column)
	}
}

var rawType = reflect.TypeFor[jsontext.Value]()

// locate follows a pointer through a body's type, and returns its path, such as
// calls[0].tool, and the type there. It stops at a field that is raw or unknown.
func locate(kind reflect.Type, pointer jsontext.Pointer) (path string, _ reflect.Type) {
	for token := range pointer.Tokens() {
		if kind.Kind() == reflect.Slice && kind != rawType {
			path, kind = path+"["+token+"]", kind.Elem()
			continue
		}
		if kind.Kind() != reflect.Struct {
			break
		}
		path += "." + clip(token)
		inner := fieldType(kind, token)
		if inner == nil {
			break
		}
		kind = inner
	}
	return strings.TrimPrefix(path, "."), kind
}

func fieldType(object reflect.Type, name string) reflect.Type {
	for _, field := range reflect.VisibleFields(object) {
		if !field.Anonymous && field.Tag.Get("json") == name {
			return field.Type
		}
	}
	return nil
}

func fieldNames(object reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(object) {
		if !field.Anonymous {
			names = append(names, field.Tag.Get("json"))
		}
	}
	return names
}
