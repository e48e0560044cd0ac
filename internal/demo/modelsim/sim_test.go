package modelsim_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestOnlyWellFormedRequestsAreAnswered(t *testing.T) {
	const (
		user  = `{"role":"user","content":"hi"}`
		calls = `{"role":"assistant","content":null,"tool_calls":[{"id":"a"},{"id":"b"}]}`
		a     = `{"role":"tool","tool_call_id":"a","content":""}`
		b     = `{"role":"tool","tool_call_id":"b","content":""}`
		tool  = `{"type":"function","function":{"name":"t"}}`
	)
	for name, test := range map[string]struct {
		messages []string
		tools    string
		want     int
	}{
		"sound":               {[]string{user, calls, b, a, user}, "[" + tool + "]", http.StatusOK},
		"no messages":         {nil, "null", http.StatusBadRequest},
		"a missing result":    {[]string{user, calls, a}, "null", http.StatusBadRequest},
		"words amid results":  {[]string{user, calls, a, user, b}, "null", http.StatusBadRequest},
		"a repeated result":   {[]string{user, calls, a, b, b}, "null", http.StatusBadRequest},
		"an empty turn":       {[]string{user, `{"role":"assistant","content":null}`}, "null", http.StatusBadRequest},
		"an empty tools list": {[]string{user}, "[]", http.StatusBadRequest},
		"clashing tools":      {[]string{user}, "[" + tool + "," + tool + "]", http.StatusBadRequest},
		"a dot in a name":     {[]string{user}, `[{"type":"function","function":{"name":"a.b"}}]`, http.StatusBadRequest},
	} {
		sim := modelsim.New(func(modelsim.Request) modelsim.Turn { return modelsim.Turn{Text: "ok"} })
		body := `{"model":"m","messages":[` + strings.Join(test.messages, ",") + `],"tools":` + test.tools + `}`
		answer := httptest.NewRecorder()
		sim.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
		if answer.Code != test.want || (len(sim.Requests()) == 1) != (test.want == http.StatusOK) {
			t.Errorf("%s: got %d %s, and %d recorded", name, answer.Code, answer.Body, len(sim.Requests()))
		}
	}
}
