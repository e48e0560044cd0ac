package modelsim_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/demo/modelsim"
)

func TestOnlyAnUnchangedTranscriptIsAnswered(t *testing.T) {
	sim := modelsim.New(func(modelsim.Request) modelsim.Turn {
		return modelsim.Turn{Calls: []modelsim.Call{{ID: "a", Name: "t"}, {ID: "b", Name: "t"}}}
	})
	post := func(body string) *httptest.ResponseRecorder {
		answer, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(body))
		request.Header.Set("Anthropic-Version", "2026-10-21")
		sim.ServeHTTP(answer, request)
		return answer
	}
	const (
		opening = `{"model":"m","max_tokens":9,"system":"Be brief.","tools":[{"name":"t","input_schema":{"type":"object"}}],` +
			`"messages":[{"role":"user","content":"Go"}`
		a     = `{"type":"tool_result","tool_use_id":"a","content":"done"}`
		b     = `{"type":"tool_result","tool_use_id":"b"}`
		words = `{"type":"text","text":"Thanks"}`
	)
	var turn struct{ Content []json.RawMessage }
	if err := json.Unmarshal(post(opening+"]}").Body.Bytes(), &turn); err != nil || len(turn.Content) != 4 {
		t.Fatalf("got %s, %v", turn.Content, err)
	}
	thinking, redacted, calls := string(turn.Content[0])+",", string(turn.Content[1])+",", string(turn.Content[2])+","+string(turn.Content[3])
	reply := `,{"role":"user","content":[` + b + "," + a + "," + words + "]}"
	sound := opening + `,{"role":"assistant","content":[` + thinking + redacted + calls + "]}" + reply + "]}"
	if answer := post(sound); answer.Code != http.StatusOK {
		t.Fatal(answer.Body)
	}

	for name, test := range map[string]struct{ old, new, want string }{
		"a missing result":      {a + ",", "", "not followed by their results"},
		"words before results":  {b, words + "," + b, "not followed by their results"},
		"results spread out":    {b + ",", b + `]},{"role":"user","content":[`, "not followed by their results"},
		"a repeated result":     {a, a + "," + a, "answers no open"},
		"no reply":              {reply, "", "must end with a user"},
		"empty content":         {`"Go"`, "[]", "has no content"},
		"blank text":            {"Thanks", " ", "blank text"},
		"a blank result":        {"done", "", "blank text"},
		"a repeated id":         {`"id":"b"`, `"id":"a"`, "id of its own"},
		"altered thinking":      {"Let me", "Let us", "altered"},
		"an altered redaction":  {`"data":"`, `"data":"A`, "altered"},
		"dropped thinking":      {thinking, "", "must start with"},
		"a dropped redaction":   {redacted, "", "must start with"},
		"reordered thinking":    {thinking + redacted, redacted + thinking, "must start with"},
		"another system prompt": {"Be brief.", "Ramble.", "altered"},
		"other tools":           {`{"name":"t",`, `{"name":"u",`, "altered"},
		"a rewritten message":   {`"Go"`, `"Stop"`, "altered"},
		"a schema with no type": {`{"type":"object"}`, "{}", "input_schema"},
		"no max_tokens":         {`"max_tokens":9,`, "", "required"},
		"too large a budget":    {`"max_tokens":9`, `"max_tokens":9,"thinking":{"type":"enabled","budget_tokens":1024}`, "budget_tokens"},
	} {
		answer := post(strings.Replace(sound, test.old, test.new, 1))
		if answer.Code != http.StatusBadRequest || !strings.Contains(answer.Body.String(), test.want) {
			t.Errorf("%s: got %d %s", name, answer.Code, answer.Body)
		}
	}
}
