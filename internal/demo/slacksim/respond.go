package slacksim

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

const (
	responseUses = 5
	responseLife = 30 * time.Minute
)

// A responder is what stands behind a response URL.
type responder struct {
	in      *conversation
	user    string
	source  string // the timestamp of the clicked message; empty for a command
	expires time.Time
	uses    int
}

func (s *Sim) newResponseURL(in *conversation, user, source string) string {
	id := rand.Text()
	s.responders[id] = &responder{in: in, user: user, source: source, expires: s.config.Now().Add(responseLife)}
	return "http://" + s.addr + "/respond/" + id
}

func (s *Sim) serveResponseURL(w http.ResponseWriter, r *http.Request) {
	args, err := jsonArguments(json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)))
	s.serveCall(w, r, ResponseURL, args, func() (object, error) {
		to := s.responders[r.PathValue("id")]
		switch {
		case err != nil:
			return nil, httpFailure{http.StatusBadRequest, "invalid_payload"}
		case to == nil || s.config.Now().After(to.expires):
			return nil, httpFailure{http.StatusNotFound, "expired_url"}
		case to.uses == responseUses:
			return nil, httpFailure{http.StatusNotFound, "used_url"}
		}
		to.uses++
		if err := s.respond(to, args); err != nil {
			return nil, httpFailure{http.StatusBadRequest, err.Error()}
		}
		return object{}, nil
	})
}

// respond shows a response. After a click it replaces the clicked message unless
// told not to; otherwise it is a new message, ephemeral unless told not to be.
func (s *Sim) respond(to *responder, args arguments) error {
	isSource := func(m *Message) bool { return m.TS == to.source }
	if args.on("delete_original") {
		to.in.messages = slices.DeleteFunc(to.in.messages, isSource)
		return nil
	}
	draft, err := s.compose(args)
	if err != nil {
		return err
	}
	if source := find(to.in.messages, isSource); source != nil && !args.off("replace_original") {
		draft.Metadata = (*source).Metadata
		s.replace(to.in, *source, draft)
		return nil
	}
	if args["response_type"] != "in_channel" {
		draft.OnlyFor = to.user
	}
	s.post(to.in, draft)
	return nil
}
