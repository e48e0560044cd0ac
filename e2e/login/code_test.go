package login

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
	gatepost "github.com/gatepost-bot/gatepost/sdk/go"
)

func TestACodeWorksOnceAndOnlyForAUser(t *testing.T) {
	stack.OverBothTransports(t, stack.Options{Config: team}, func(t *testing.T, s *stack.Stack) {
		login := begin(s, "")
		bearer, line := with(s, login.Secret), "/gatepost login "+login.Code
		refused(bearer, "login_pending")
		s.Contains(s.Slash(s.Ana, line).Text(), "not among the users")

		cys, dots := s.Slash(s.Cy, strings.ToLower(strings.ReplaceAll(line, "-", " "))), s.Slash(s.Dot, line)
		refused(bearer, "login_pending") // typing the code confirms nothing
		s.Contains(press(s, s.Cy, cys, "Confirm"), "You are logged in")
		s.Contains(press(s, s.Dot, dots, "Confirm"), "No login is waiting")
		s.Contains(s.Slash(s.Dot, line).Text(), "No login is waiting")
		expect(t, "who asks", askerOf(bearer, bearer.Ask("look", "{}").ID), asker{"billing", "U0CY", true})
		client, err := gatepost.New(gatepost.Options{URL: s.URL, APIKey: login.Secret})
		s.Check(err)
		r, err := client.Get(t.Context(), bearer.Ask("look", "{}").ID)
		s.Check(err)
		expect(t, "the requester in the SDK", asker{"", r.Requester, r.RequesterVerified}, asker{"", "U0CY", true})
		refused(with(s, login.Secret[:len(login.Secret)-1]), "not known")

		declined := begin(s, "billing")
		s.Contains(press(s, s.Dot, s.Slash(s.Dot, "/gatepost login "+declined.Code), "This is not me"), "declined")
		s.Contains(s.Slash(s.Dot, "/gatepost login "+declined.Code).Text(), "No login is waiting")
		refused(with(s, declined.Secret), "declined")
		s.Contains(auditLog(s), "key_issued", "login_declined", "not among the agent's users")
	})
}

func TestCodesCannotBeGuessedAtSpeedOnAnyReplica(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: team})
	for range 6 { // right codes do not count
		logIn(s, s.Cy)
	}
	login := begin(s, "")
	for range 5 {
		s.Contains(s.Slash(s.Cy, "/gatepost login AAAA-AAAA").Text(), "No login is waiting")
	}
	s.Use(s.AddReplica())
	s.Contains(s.Slash(s.Cy, "/gatepost login "+login.Code).Text(), "too many wrong codes")
	s.Contains(s.Slash(s.Dot, "/gatepost login "+login.Code).Text(), "Let this agent act for you?")
	s.Contains(auditLog(s), "Too many wrong login codes")

	for body, want := range map[string]string{
		`{"agent": "other", "machine": "m"}`:              "must be one of billing",
		`{"machine": "a\u202eb"}`:                         "invisible",
		`{"machine": "` + strings.Repeat("m", 101) + `"}`: "longer than 100",
		strings.Repeat(" ", 5000):                         "larger than 4 KiB",
	} {
		reply := s.Send(http.MethodPost, "/v1/login", body)
		expect(t, want, reply.Status, http.StatusBadRequest)
		s.Contains(reply.Body, want)
	}
}
