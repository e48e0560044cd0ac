package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/internal/base/admit"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
)

// maxBody leaves room for the largest arguments with a schema and some indentation.
const maxBody = 4 << 20

// byteOrderMark is what Windows tools put before UTF-8.
const byteOrderMark = "\uFEFF"

// decode reads the body into a struct, whatever the Content-Type says. Only a
// route without fields may go without a body.
func (x *exchange) decode(into any) error {
	body := reflect.TypeOf(into).Elem()
	switch text := bytes.TrimSpace(x.body); {
	case len(text) == 0 && body.NumField() == 0:
		return nil
	case len(text) == 0:
		return invalid("body", "The body is empty. Send a JSON object; its fields are %s.", strings.Join(fieldNames(body), ", "))
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return invalid("body", "The body is not text in UTF-8. Send it uncompressed and in that encoding, with binary data as base64.")
	case text[0] != '{':
		return invalid("body", "The body must be a JSON object, which starts with {. Check how your shell or client quotes it.")
	}
	if err := json.Unmarshal(x.body, into, json.RejectUnknownMembers(true)); err != nil {
		return decodeProblem(err, x.body, body)
	}
	return nil
}

// readProblem explains why the body could not be read.
func readProblem(err error) *problem {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return newProblem(http.StatusRequestEntityTooLarge, string(request.TooLarge),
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

// decodeProblem explains a decoder's error in words of our own, since its text quotes the input.
func decodeProblem(err error, data []byte, body reflect.Type) *problem {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		field, _ := locate(body, syntax.JSONPointer)
		return syntaxProblem(syntax, cmp.Or(field, "body"), data)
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

func syntaxProblem(syntax *jsontext.SyntacticError, field string, data []byte) *problem {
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
		i := slices.Index(fieldNames(kind), token)
		if i < 0 {
			break
		}
		kind = fieldsOf(kind)[i].Type
	}
	return strings.TrimPrefix(path, "."), kind
}

// fieldsOf lists the fields of a body, with those of the structs that it embeds.
func fieldsOf(object reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(object), func(field reflect.StructField) bool { return field.Anonymous })
}

func fieldNames(object reflect.Type) []string {
	return mapSlice(fieldsOf(object), func(field reflect.StructField) string { return field.Tag.Get("json") })
}

const (
	// maxWait keeps a long poll under the minute after which most proxies hang up.
	maxWait     = 55 * time.Second
	defaultPage = 50
	maxPage     = 100
)

// checkQuery refuses what a route would otherwise ignore, such as a misspelt filter.
func checkQuery(raw string, known []string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return invalid("query", "The query string is malformed. Join its parameters with &, and percent-encode their values.")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return unknownName("query parameter", clip(name), name, known)
		}
		if len(query[name]) > 1 {
			return invalid(name, "%s is given more than once. Send one value.", name)
		}
	}
	return nil
}

func (x *exchange) param(name string) string { return x.URL.Query().Get(name) }

func (x *exchange) wait() (time.Duration, error) {
	text := x.param("wait")
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, invalid("wait", "wait must be a duration with its unit, such as 30s.")
	}
	return min(wait, maxWait), nil
}

func (x *exchange) limit() (int, error) {
	text := x.param("limit")
	if text == "" {
		return defaultPage, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 {
		return 0, invalid("limit", "limit must be a whole number from 1 to %d.", maxPage)
	}
	return min(limit, maxPage), nil
}

const keyHeader = "Idempotency-Key"

// idempotencyKey returns the header, which may be absent only if optional.
func (x *exchange) idempotencyKey(optional bool) (string, error) {
	key := x.Header.Get(keyHeader)
	switch {
	case len(x.Header.Values(keyHeader)) > 1:
		return "", invalid(keyHeader, "The header %s is given more than once. Send one.", keyHeader)
	case key == "" && !optional:
		return "", invalid(keyHeader, "The header %s is missing. Send a string that is new for each call, and the same when you retry it.", keyHeader)
	default:
		return key, nil
	}
}

// prefersMinimal reports whether the caller has asked, as in RFC 7240, not to be sent what it already knows.
func (x *exchange) prefersMinimal() bool {
	preferences := strings.Split(x.Header.Get("Prefer"), ",")
	return slices.Contains(mapSlice(preferences, strings.TrimSpace), "return=minimal")
}

// synonyms are other APIs' words for our fields and parameters, as fold writes them.
var synonyms = map[string]string{
	"arguments": "args", "input": "args", "params": "args", "parameters": "args",
	"name": "tool", "toolname": "tool", "function": "tool",
	"inputschema": "schema", "user": "requester", "run": "run_id", "requests": "calls",
	"success": "ok", "result": "output", "error": "output",
	"prompt": "input", "text": "input", "message": "input",
	"timeout": "wait", "nextcursor": "cursor",
}

// unknownName refuses a field or parameter, and points to the one that was probably meant.
func unknownName(what, path, name string, known []string) *problem {
	var fix string
	switch meant := closest(name, known); {
	case fold(name) == "idempotencykey":
		fix = "Send it as the header Idempotency-Key."
	case meant != "":
		fix = fmt.Sprintf("Did you mean %q?", meant)
	case len(known) == 0:
		fix = "Remove it; this route takes none."
	default:
		fix = fmt.Sprintf("Remove it, or use one of: %s.", strings.Join(known, ", "))
	}
	return invalid(path, "There is no %s %q. %s", what, path, fix)
}

func closest(name string, known []string) string {
	name = fold(name)
	for _, candidate := range known {
		if oneTypoApart(name, fold(candidate)) {
			return candidate
		}
	}
	if slices.Contains(known, synonyms[name]) {
		return synonyms[name]
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes the spellings of one name equal: run_id, Run-ID and runId.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// oneTypoApart reports whether at most one letter was added, dropped, changed or swapped with the next.
func oneTypoApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return (len(a) <= 1 && len(b) <= 1) || (len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}

// clip shortens a name that the caller chose, before it is quoted back.
func clip(name string) string { return fmt.Sprintf("%.40s", name) }
