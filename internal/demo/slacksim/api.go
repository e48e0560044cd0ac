package slacksim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gatepost-bot/gatepost/internal/base/lists"
	"github.com/gatepost-bot/gatepost/internal/base/pause"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

const maxBody = 4 << 20

// arguments are a call's, with nested JSON left as text.
type arguments map[string]string

func (a arguments) on(key string) bool  { return a[key] == "true" || a[key] == "1" }
func (a arguments) off(key string) bool { return a[key] == "false" || a[key] == "0" }

// An apiError is one of Slack's error codes, with the HTTP status that it comes with.
type apiError struct {
	status     int
	code       string
	needed     string        // the scope, for missing_scope
	retryAfter time.Duration // for ratelimited
}

func (e apiError) Error() string { return e.code }

func refusal(code string) error { return httpFailure(http.StatusOK, code) }

func httpFailure(status int, code string) error { return apiError{status: status, code: code} }

func rateLimited(wait time.Duration) error {
	return apiError{status: http.StatusTooManyRequests, code: "ratelimited", retryAfter: wait}
}

// A method's handler runs under the Sim's lock.
type method struct {
	handle    func(*Sim, arguments) (object, error)
	scope     string // empty where none is needed, or it depends on the channel
	perMinute int
}

// The calls a minute that Slack allows in each of its tiers.
const tier2, tier3, tier4, generous = 20, 50, 100, 600

var methods = map[string]method{
	"apps.connections.open": {(*Sim).appsConnectionsOpen, "", tier3},
	"auth.test":             {(*Sim).authTest, "", generous},
	"chat.delete":           {(*Sim).chatDelete, "chat:write", tier3},
	"chat.postEphemeral":    {(*Sim).chatPostEphemeral, "chat:write", tier4},
	"chat.postMessage":      {(*Sim).chatPostMessage, "chat:write", generous},
	"chat.update":           {(*Sim).chatUpdate, "chat:write", tier3},
	"conversations.info":    {(*Sim).conversationsInfo, "", tier3},
	"conversations.list":    {(*Sim).conversationsList, "", tier2},
	"conversations.replies": {(*Sim).conversationsReplies, "", tier3},
	"files.info":            {(*Sim).filesInfo, "files:read", tier4},
	"usergroups.list":       {(*Sim).usergroupsList, "usergroups:read", tier2},
	"usergroups.users.list": {(*Sim).usergroupsUsersList, "usergroups:read", tier2},
	"users.conversations":   {(*Sim).usersConversations, "", tier3},
	"users.info":            {(*Sim).usersInfo, "users:read", tier4},
	"users.lookupByEmail":   {(*Sim).usersLookupByEmail, "users:read.email", tier3},
	"views.open":            {(*Sim).viewsOpen, "", tier4},
	"views.publish":         {(*Sim).viewsPublish, "", tier4},
	"views.update":          {(*Sim).viewsUpdate, "", tier4},
}

func (s *Sim) serveAPI(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("method")
	args, token, err := readCall(w, r)
	s.serveCall(w, r, name, args, func() (object, error) {
		if err != nil {
			return nil, err
		}
		method, ok := methods[name]
		if !ok {
			return nil, refusal("unknown_method")
		}
		if err := s.authenticate(name, token); err != nil {
			return nil, err
		}
		w.Header().Set("X-OAuth-Scopes", strings.Join(s.scopes, ","))
		if err := cmp.Or(s.throttle(name, method, args), s.checkScope(method.scope)); err != nil {
			return nil, err
		}
		return method.handle(s, args)
	})
}

// serveCall runs handle under the lock, with any injected fault, and logs the call.
func (s *Sim) serveCall(w http.ResponseWriter, r *http.Request, name string, args arguments, handle func() (object, error)) {
	fault := s.takeFault(name, args["channel"])
	if !s.delay(fault) {
		panic(http.ErrAbortHandler)
	}
	var body []byte
	status := http.StatusOK
	s.change(func() {
		call := Call{Method: name, Args: args, At: s.config.Now()}
		reply, err := object(nil), cmp.Or(fault.err(), args.notSimulated())
		if err == nil {
			reply, err = handle()
		}
		if err != nil {
			call.Error = err.Error()
			reply, status = s.errorReply(err, w.Header())
		}
		reply["ok"] = err == nil
		body = encode(reply)
		s.calls = appendToLog(s.calls, call)
	})
	if fault.LoseReply || r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (s *Sim) errorReply(err error, header http.Header) (object, int) {
	if invalid, ok := errors.AsType[*blockkit.Error](err); ok {
		messages := lists.Map(invalid.Problems, func(problem string) string { return "[ERROR] " + problem })
		return object{"error": invalid.Code, "response_metadata": object{"messages": messages}}, http.StatusOK
	}
	failure, _ := errors.AsType[apiError](err)
	reply := object{"error": err.Error()}
	if failure.needed != "" {
		reply["needed"], reply["provided"] = failure.needed, strings.Join(s.scopes, ",")
	}
	if failure.retryAfter > 0 {
		header.Set("Retry-After", fmt.Sprint(math.Ceil(failure.retryAfter.Seconds())))
	}
	return reply, cmp.Or(failure.status, http.StatusOK)
}

// notSimulated refuses the arguments that Slack acts on and the Sim would ignore.
func (a arguments) notSimulated() error {
	for _, key := range []string{"reply_broadcast", "delete_original", "external_id"} {
		if a[key] != "" && !a.off(key) {
			return refusal("not_simulated: " + key)
		}
	}
	// Clients send empty metadata to a response URL, and Slack ignores that.
	var metadata object
	if json.Unmarshal([]byte(a["metadata"]), &metadata) == nil && metadata["event_type"] != "" {
		return refusal("not_simulated: metadata")
	}
	return nil
}

// readCall returns the arguments and the token, which may be in a form body or
// the Authorization header but not in JSON or the query.
func readCall(w http.ResponseWriter, r *http.Request) (args arguments, token string, err error) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	token, _ = strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/json" {
		args, err = jsonArguments(json.NewDecoder(r.Body))
		return args, token, err
	}
	if r.ParseForm() != nil {
		return nil, token, refusal("invalid_form_data")
	}
	args = arguments{}
	for key := range r.Form {
		args[key] = r.Form.Get(key)
	}
	delete(args, "token")
	return args, cmp.Or(token, r.PostForm.Get("token")), nil
}

func jsonArguments(body *json.Decoder) (arguments, error) {
	var fields map[string]json.RawMessage
	if err := body.Decode(&fields); err != nil && !errors.Is(err, io.EOF) { // an empty body has no arguments
		return nil, refusal("invalid_json")
	}
	args := arguments{}
	for key, raw := range fields {
		var text string // null leaves it empty
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		args[key] = text
	}
	delete(args, "token")
	return args, nil
}

func (s *Sim) authenticate(name, token string) error {
	switch {
	case token == "":
		return refusal("not_authed")
	case token != s.botToken && token != s.appToken:
		return refusal("invalid_auth")
	case (token == s.appToken) != (name == "apps.connections.open"):
		return refusal("not_allowed_token_type")
	case token == s.botToken && s.revoked:
		return refusal("token_revoked")
	}
	return nil
}

// defaultScopes are all that the Sim knows but chat:write.public.
var defaultScopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write", "commands", "files:read",
	"groups:history", "groups:read", "im:history", "im:read", "im:write", "mpim:history",
	"usergroups:read", "users:read", "users:read.email",
}

func (s *Sim) granted(scope string) bool { return slices.Contains(s.scopes, scope) }

func (s *Sim) checkScope(scope string) error {
	if scope != "" && !s.granted(scope) {
		return apiError{code: "missing_scope", needed: scope}
	}
	return nil
}

// SetScopes replaces the bot token's scopes, as reinstalling the app would.
func (s *Sim) SetScopes(scopes ...string) { s.change(func() { s.scopes = slices.Clone(scopes) }) }

func (s *Sim) authTest(arguments) (object, error) {
	return object{
		"url": s.config.WorkspaceURL, "team": teamName, "team_id": TeamID,
		"user": botName, "user_id": BotUserID, "bot_id": BotID, "is_enterprise_install": false,
	}, nil
}

// postBurst is how many posts a quiet channel takes at once. Slack allows
// "short bursts" and gives no number.
const postBurst = 3

func (s *Sim) throttle(name string, m method, args arguments) error {
	if !s.config.RateLimits {
		return nil
	}
	if name == "chat.postMessage" {
		if err := s.takeToken(s.channelID(args["channel"]), time.Second, postBurst); err != nil {
			return err
		}
	}
	return s.takeToken(name, time.Minute/time.Duration(m.perMinute), m.perMinute)
}

// takeToken takes a token from a bucket that holds burst tokens and regains one each interval.
func (s *Sim) takeToken(bucket string, interval time.Duration, burst int) error {
	now := s.config.Now()
	untilFull := max(s.bucketFullAt[bucket].Sub(now), 0) + interval
	if over := untilFull - interval*time.Duration(burst); over > 0 {
		return rateLimited(over)
	}
	s.bucketFullAt[bucket] = now.Add(untilFull)
	return nil
}

// ResponseURL stands for a post to a response URL, as the method of a [Fault] or [Call].
const ResponseURL = "response_url"

// A Fault delays or fails the Web API calls that it matches.
type Fault struct {
	Method  string // empty matches every method
	Channel string // empty matches every channel
	Times   int    // zero means until it is removed

	OnArrival func()          // is called before the call is held
	Delay     time.Duration   // before the call is handled, even if the caller gives up
	Until     <-chan struct{} // holds the call until this closes

	Error      string        // refuse with this code, such as "internal_error"
	Status     int           // answer with this HTTP status, such as 503
	RetryAfter time.Duration // answer 429, rounded up to whole seconds
	LoseReply  bool          // handle the call, then drop the connection
}

// A Call is one Web API call that the app made.
type Call struct {
	Method string
	Args   map[string]string // without the token; nested JSON is text
	Error  string            // empty if it succeeded; starts with Slack's code
	At     time.Time
}

// Inject adds a fault, and returns a function that removes it. Of several that
// match a call, the oldest applies.
func (s *Sim) Inject(fault Fault) (remove func()) {
	s.change(func() { s.faults = append(s.faults, &fault) })
	return func() { s.change(func() { s.removeFault(&fault) }) }
}

// RevokeToken makes the bot token fail, and returns a function that restores it.
func (s *Sim) RevokeToken() (restore func()) {
	s.change(func() { s.revoked = true })
	return func() { s.change(func() { s.revoked = false }) }
}

// Calls returns the finished calls of the given methods, or of all, oldest first.
func (s *Sim) Calls(methods ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []Call
	for _, call := range s.calls {
		if len(methods) == 0 || slices.Contains(methods, call.Method) {
			call.Args = maps.Clone(call.Args)
			calls = append(calls, call)
		}
	}
	return calls
}

func (s *Sim) removeFault(fault *Fault) {
	s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool { return f == fault })
}

func (s *Sim) takeFault(method, channel string) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.Method != "" && f.Method != method || f.Channel != "" && s.channelID(f.Channel) != s.channelID(channel) {
			continue
		}
		if f.Times > 0 {
			if f.Times--; f.Times == 0 {
				s.removeFault(f)
			}
		}
		return *f
	}
	return Fault{}
}

func (s *Sim) channelID(name string) string {
	if c := s.conversation(name); c != nil {
		return c.ID
	}
	return name
}

// delay waits as the fault asks, and reports whether the Sim is still open.
func (s *Sim) delay(f Fault) bool {
	if f.OnArrival != nil {
		f.OnArrival()
	}
	if f.Until != nil {
		select {
		case <-f.Until:
		case <-s.ctx.Done():
			return false
		}
	}
	return f.Delay == 0 || pause.For(s.ctx, f.Delay)
}

func (f Fault) err() error {
	switch {
	case f.RetryAfter > 0:
		return rateLimited(f.RetryAfter)
	case f.Status != 0:
		return httpFailure(f.Status, cmp.Or(f.Error, "service_unavailable"))
	case f.Error != "":
		return refusal(f.Error)
	}
	return nil
}
