package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/base/lazy"
)

var (
	// ErrTooLong means that the prompt does not fit the model's context.
	ErrTooLong = errors.New("this conversation is too long for it")
	// ErrUnfit means that the endpoint is up, but did not take something in the request, such as an image.
	ErrUnfit = errors.New("the request does not suit it")

	errOutOfTokens = errors.New("its tokens ran out, and it was cut off before it said anything; " +
		"raise the model's max_tokens or lower its effort, and start a new conversation")
	errFiltered = errors.New("its provider's content filter withheld the answer; put the request another way")
)

func unknownStop(reason string) error {
	return fmt.Errorf("it stopped for a reason that Gatepost does not know (%s), so its turn was discarded", cmp.Or(plainCode.FindString(reason), "unnamed"))
}

// maxTools is the most that OpenAI takes in one request.
const maxTools = 128

var (
	plainCode = lazy.Regexp(`^[a-z_]{1,50}$`)
	// plainParam is a path into a request, such as tools[3].function.parameters.
	plainParam = lazy.Regexp(`^[a-z_]{1,30}(\.[a-z_]{1,30}|\.\d{1,5}|\[\d{1,5}\]){0,8}$`)
	// toolPlace finds a tool's index as Gemini, OpenAI and Anthropic write it.
	toolPlace = lazy.Regexp(`(?:tools\[0\]\.function_declarations\[|tools[.\[])(\d{1,5})`)
	// overflow has the codes for a full context, and the words of the servers that have no code for it.
	overflow = lazy.Regexp(`(?i)context_length_exceeded|exceed_context_size_error|(prompt|input) is too long|` +
		`maximum context length|exceeds? (the )?context (limit|window)|exceeds the maximum number of tokens`)
)

// refusal is an endpoint's error. Its message may quote a key or the transcript, so it is searched and never repeated.
type refusal struct {
	status               int
	code, param, message string
	// tool is the one that it is about, if any, of so many tools.
	tool  string
	tools int
}

func newRefusal(status int, body []byte, at Endpoint, tools []Tool) *refusal {
	var wrapped []json.RawMessage // as Gemini sends it
	if json.Unmarshal(body, &wrapped) == nil && len(wrapped) > 0 {
		body = wrapped[0]
	}
	var answer struct {
		Error   struct{ Code, Type, Param, Message string }
		Message string // as vLLM and Bedrock send it
	}
	_ = json.Unmarshal(body, &answer) // what does not fit stays empty
	said := answer.Error
	r := &refusal{status: status, message: cmp.Or(said.Message, answer.Message), tools: len(tools)}
	r.code = at.unlessSecret(plainCode.FindString(cmp.Or(said.Code, said.Type)))
	if path, _, found := strings.Cut(r.message, ": "); found && said.Param == "" { // Anthropic starts its message with it
		said.Param = path
	}
	r.param = at.unlessSecret(plainParam.FindString(said.Param))
	if place := toolPlace.FindStringSubmatch(said.Param + " " + r.message); place != nil {
		if i, _ := strconv.Atoi(place[1]); i < len(tools) {
			r.tool = tools[i].Name
		}
	}
	return r
}

// unlessSecret returns text, or "" if it holds one of the endpoint's credentials.
func (at Endpoint) unlessSecret(text string) string {
	for _, secret := range append(slices.Collect(maps.Values(at.Headers)), at.APIKey) {
		if words := strings.Fields(secret); len(words) > 0 && strings.Contains(text, words[len(words)-1]) {
			return ""
		}
	}
	return text
}

func (r *refusal) Is(target error) bool {
	switch {
	case r.status == http.StatusRequestEntityTooLarge, r.status != http.StatusTooManyRequests && overflow.MatchString(r.code+" "+r.message):
		return target == ErrTooLong
	case r.status != http.StatusTooManyRequests && strings.Contains(r.code+r.message, "image"): // some servers answer 404 or 500 for one
		return target == ErrUnfit
	default:
		return target == ErrUnfit && r.invalid()
	}
}

func (r *refusal) invalid() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity || r.status == http.StatusUnsupportedMediaType
}

// refusedFor reports whether an endpoint refused a request, and named a parameter.
func refusedFor(err error, param string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.invalid() && !r.Is(ErrTooLong) && strings.Contains(r.param+" "+r.message, param)
}

func (r *refusal) Error() string {
	problem := fmt.Sprintf("its endpoint answered HTTP %d", r.status)
	if r.status == http.StatusOK {
		problem = "its endpoint reported a failure"
	}
	if r.code != "" {
		problem += " (" + r.code + ")"
	}
	if r.param != "" {
		problem += " about " + r.param
	}
	if advice := r.advice(); advice != "" {
		problem += "; " + advice
	}
	return problem
}

func (r *refusal) advice() string {
	const anew = ", and start a new conversation"
	switch status := r.status; {
	case r.Is(ErrTooLong):
		return ErrTooLong.Error()
	case status == http.StatusPaymentRequired, r.code == "insufficient_quota":
		return "check the account's credit"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "check the model's api_key"
	case status == http.StatusTooManyRequests:
		return "the account is at its rate limit, so try again later"
	case status == http.StatusOK, status >= http.StatusInternalServerError:
		return "try again later"
	case strings.Contains(r.message, "/v1/responses"):
		return "this model needs `provider: openai-responses`, so set that" + anew
	case status == http.StatusNotFound, status < http.StatusBadRequest:
		return "check the model's name and base_url"
	case !r.invalid():
		return ""
	case r.tool != "":
		return "it does not take the tool " + r.tool + ", so leave that out of the agent's `tools`" + anew
	case r.tools > maxTools && (r.param == "" || r.param == "tools"):
		return fmt.Sprintf("the agent has %d tools, and OpenAI's limit is %d, so pick fewer with the agent's `tools`%s", r.tools, maxTools, anew)
	default:
		return "check that the model takes these settings and tools"
	}
}
