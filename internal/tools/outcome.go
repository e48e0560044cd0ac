package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gatepost-bot/gatepost/internal/config"
	"github.com/gatepost-bot/gatepost/internal/tools/rpc"
)

// Outcome is what is known of a call.
type Outcome int

// The outcomes of a call.
const (
	Unknown   Outcome = iota // it was sent, and no answer came
	NotRun                   // it certainly never reached the tool
	Failed                   // the server answered with an error
	Succeeded                // the server answered with a result
)

// Result is how a call ended.
type Result struct {
	Outcome Outcome
	// Text is the server's answer. For Unknown and NotRun it is a sentence of
	// this package's own, which holds nothing of the call.
	Text string
}

// Failure is why a request got no response. Its text holds nothing of the call or the config.
type Failure struct {
	// Unsent means that the request certainly never reached the server's tool.
	Unsent bool
	Text   string
	// NeedsLogin means that the server is out of reach until an operator logs in to it.
	NeedsLogin bool
	// sessionLost means that the request may be made again in a new session.
	sessionLost bool
	// cause is what the network or the server said, with secrets hidden. It is for the operator.
	cause string
}

func (f *Failure) Error() string { return f.Text }

// Detail is an error with its cause, for the operator's log and never for an agent.
func Detail(err error) string {
	if failure, ok := errors.AsType[*Failure](err); ok && failure.cause != "" {
		return err.Error() + " " + failure.cause
	}
	return err.Error()
}

// detailed is an error that reads as its Detail.
type detailed struct{ error }

func (d detailed) Error() string { return Detail(d.error) }
func (d detailed) Unwrap() error { return d.error }

// NeedsLogin reports whether an error is the failure of a server that waits for an operator's login.
func NeedsLogin(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.NeedsLogin
}

func (f *Failure) result() Result {
	if f.Unsent {
		return Result{NotRun, f.Text}
	}
	return Result{Unknown, f.Text}
}

func notConnected() *Failure {
	return &Failure{Unsent: true, Text: "The connection to the server ended before the request was sent."}
}

// cutShort is the failure of a request whose context ended while it was running.
func cutShort(ctx context.Context) *Failure {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return &Failure{Text: "The server did not answer in time."}
	}
	return &Failure{Text: "Gatepost was interrupted while the call was running."}
}

// resultOf puts the response to a tools/call into words.
func resultOf(response rpc.Message) Result {
	if response.Error != nil {
		return Result{Failed, rpc.Members(response.Error).Text("message")}
	}
	answer := rpc.Members(response.Result)
	if answer.Text("resultType") == InputRequired {
		return Result{Failed, noInput}
	}
	var parts []string
	hasText := false
	for _, item := range answer.Array("content") {
		content := rpc.Members(item)
		hasText = hasText || content.Text("type") == "text"
		parts = append(parts, textOf(content))
	}
	// A server that sends both is meant to repeat the structure in the text.
	if structure := string(answer.Get("structuredContent")); structure != "" && structure != "null" && !hasText {
		parts = append(parts, structure)
	}
	result := Result{Succeeded, strings.Join(parts, "\n")}
	if string(answer.Get("isError")) == "true" {
		result.Outcome = Failed
	}
	return result
}

const notText = "[Content that is not text, left out]"

func textOf(content rpc.Object) string {
	switch content.Text("type") {
	case "text":
		return content.Text("text")
	case "resource_link":
		return fmt.Sprintf("[A link to the resource %s]", content.Text("uri"))
	case "resource":
		if text := content.Object("resource").Text("text"); text != "" {
			return text
		}
	case "image":
		return fmt.Sprintf("[An image (%s), left out]", content.Text("mimeType"))
	}
	return notText
}

// shortestSecret spares values such as "1" and "-y", whose removal would only garble a message.
const shortestSecret = 5

// webAddress matches a URL, and captures the scheme and the host: the parts that hold no credential.
var webAddress = regexp.MustCompile(`(\w+://)(?:[^\s"/]*@)?([^\s"/?#]*)[^\s"]*`)

// scrub makes what was said about a server fit for a log: one short line,
// without any value of its config that could be a secret.
func scrub(text string, server config.Server) string {
	values := slices.AppendSeq(slices.Collect(maps.Values(server.Env)), maps.Values(server.Headers))
	if len(server.Command) > 0 {
		values = append(values, server.Command[1:]...)
	}
	if server.OAuth != nil {
		values = append(values, server.OAuth.ClientSecret)
	}
	text = hide(webAddress.ReplaceAllString(text, "$1$2"), append(values, server.URL))
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(text), " "))
}

// hide takes settings, and the parts of them that could be secrets, out of a text.
func hide(text string, values []string) string {
	var secrets []string
	for _, value := range values {
		// A server may quote only the token of "Bearer TOKEN" or "--key=TOKEN".
		secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \n=&", r) })...)
		if address, err := url.Parse(value); err == nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password)
			if address.Host != "" { // some services put the key in the path
				secrets = append(append(secrets, strings.Split(address.Path, "/")...), strings.Split(address.EscapedPath(), "/")...)
			}
		}
	}
	secrets = append(secrets, values...)
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
