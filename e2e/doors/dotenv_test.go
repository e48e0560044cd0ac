package doors

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/testkit/stack"
)

func TestDotenvCannotRedirectAKeyFromElsewhere(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(other.Close)
	keyFile := write(s, "key", s.Key)

	for name, c := range map[string]struct{ env, dotenv string }{
		"a real key":                 {},
		"a real key, beside a decoy": {dotenv: "GATEPOST_API_KEY=decoy"},
		"a real key file":            {env: "GATEPOST_API_KEY= GATEPOST_API_KEY_FILE=" + keyFile, dotenv: "GATEPOST_API_KEY=decoy"},
		"a key file that .env names": {env: "GATEPOST_API_KEY=", dotenv: "GATEPOST_API_KEY_FILE=" + keyFile},
	} {
		write(s, ".env", "GATEPOST_URL="+other.URL+"\n"+c.dotenv)
		for door, status := range map[string]int{"exec": 78, "mcp": 1} {
			command := exec.Command(stack.Binary(t), door, "--", "sh", "-c", "echo >ran")
			command.Env = append(strings.Fields(c.env), "GATEPOST_URL=")
			p := start(s, command)
			equal(t, door+" with "+name, p.status(), status)
			s.Contains(p.stderr.String(), "GATEPOST_URL in .env is ignored", "real environment")
			s.Lacks(p.stderr.String(), s.Key)
		}
	}
	equal(t, "calls at the address in .env", reached.Load(), 0)
	equal(t, "what ran", read(s, "ran"), "")
}

func TestDotenvNamesTheRequesterOnlyForItsOwnKey(t *testing.T) {
	t.Parallel()
	s := stack.Start(t, stack.Options{Config: allowSh})
	for key, c := range map[string]struct{ env, dotenv, requester string }{
		"real":     {requester: "null"},
		"file":     {env: "GATEPOST_API_KEY=", dotenv: "GATEPOST_API_KEY_FILE=" + write(s, "key", s.Key), requester: "null"},
		"own":      {env: "GATEPOST_API_KEY= GATEPOST_URL=", dotenv: "GATEPOST_API_KEY=" + s.Key, requester: `"U0BEN"`},
		"real-too": {env: "GATEPOST_REQUESTER=U0ANA", requester: `"U0ANA"`},
	} {
		write(s, ".env", "GATEPOST_URL="+s.URL+"\nGATEPOST_REQUESTER=U0BEN\n"+c.dotenv)
		command := gatepostExec(s, "--reason", key, "--", "sh", "-c", "true")
		command.Env = strings.Fields(c.env)
		p := start(s, command)
		equal(t, "the status", p.status(), 0)
		equal(t, "a word on the requester, for the key "+key, strings.Contains(p.stderr.String(), "GATEPOST_REQUESTER in .env is ignored"), c.requester == "null")
		found := 0
		for _, r := range s.List("") {
			if body := s.Send("GET", "/v1/requests/"+r.ID, "").Body; strings.Contains(body, `"reason":"`+key+`"`) {
				s.Contains(body, `"requester":`+c.requester)
				found++
			}
		}
		equal(t, "requests", found, 1)
	}
}
