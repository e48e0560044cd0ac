package standin

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/gatepost-bot/gatepost/bench/internal/load"
)

const errand = "Errand: call %s %d times."

// Errand is the input on which the Model calls a tool so many times, one call a step, and then answers.
func Errand(tool string, times int) string { return fmt.Sprintf(errand, tool, times) }

// Model speaks OpenAI's chat-completions protocol.
func Model(w http.ResponseWriter, r *http.Request) {
	var tool string
	var times int
	prompt, err := io.ReadAll(r.Body)
	if err == nil {
		_, err = fmt.Fscanf(bytes.NewReader(prompt[max(0, bytes.Index(prompt, []byte("Errand:"))):]), errand, &tool, &times)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	step := bytes.Count(prompt, []byte(`"tool_call_id"`))
	if step == times {
		fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"role":"assistant","content":"Done."}}]}`)
		return
	}
	fmt.Fprintf(w, `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,`+
		`"tool_calls":[{"id":"call_%06d","type":"function","function":{"name":%q,"arguments":%q}}]}}]}`, step, tool, load.NewRefund(step).JSON())
}
