package inbound

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/slack-go/slack"
)

// HTTP serves Slack's three endpoints. It parses nothing of a body before its
// signature and timestamp have verified.
func (r *Receiver) HTTP(signingSecret string) http.Handler {
	mux := http.NewServeMux()
	for route, kind := range map[string]Kind{"interactions": Interactive, "events": Events, "commands": Commands} {
		mux.HandleFunc("POST /slack/"+route, func(w http.ResponseWriter, request *http.Request) {
			if body, ok := r.verified(w, request, signingSecret); ok {
				r.serve(w, kind, body)
			}
		})
	}
	return mux
}

func (r *Receiver) verified(w http.ResponseWriter, request *http.Request, secret string) (body []byte, ok bool) {
	verifier, err := slack.NewSecretsVerifier(request.Header, secret)
	if err == nil {
		body, err = r.lobby.ReadBody(w, request, maxPayload)
		_, _ = verifier.Write(body) // a hash takes everything
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		problem(w, http.StatusRequestTimeout, "The body did not arrive in time.")
		return nil, false
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		problem(w, http.StatusRequestEntityTooLarge, "The body is larger than any that Slack sends.")
		return nil, false
	}
	if err != nil || verifier.Ensure() != nil {
		problem(w, http.StatusUnauthorized,
			"The signature is missing, wrong or over five minutes old. Check GATEPOST_SLACK_SIGNING_SECRET and this machine's clock.")
		return nil, false
	}
	return body, true
}

func (r *Receiver) serve(w http.ResponseWriter, kind Kind, body []byte) {
	payload, err := payloadOf(kind, body)
	if err == nil {
		err = r.receive(kind, payload, func(answer any) {
			if answer != nil {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(answer)
			}
		})
	}
	switch {
	case errors.Is(err, ErrMalformed):
		problem(w, http.StatusBadRequest, "The payload is not one that Slack sends to this endpoint.")
	case errors.Is(err, ErrForeign):
		problem(w, http.StatusForbidden, "The payload is for another workspace than that of GATEPOST_SLACK_BOT_TOKEN.")
	case err != nil:
		problem(w, http.StatusServiceUnavailable, "Gatepost cannot handle this now. Its log says why.")
	}
}

// payloadOf gives a body the form that it has in a Socket Mode envelope.
func payloadOf(kind Kind, body []byte) (json.RawMessage, error) {
	if kind == Events {
		return body, nil
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, ErrMalformed
	}
	if kind == Interactive {
		return json.RawMessage(form.Get("payload")), nil
	}
	fields := map[string]string{}
	for name := range form {
		fields[name] = form.Get(name)
	}
	return json.Marshal(fields)
}

func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"title": http.StatusText(status), "status": status, "detail": detail})
}
