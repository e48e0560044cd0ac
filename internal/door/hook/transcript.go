package hook

import (
	"bytes"
	"encoding/json"
	"os"
	"time"
)

// transcriptLag bounds the wait for an agent, which may write its transcript a moment after it calls the hook.
const transcriptLag = 2 * time.Second

// entries returns the lines of a transcript that hold a text, once it holds the awaited one or has had time to.
func entries[Entry any](path, text, awaited string) (found []Entry) {
	var data []byte
	for deadline := time.Now().Add(transcriptLag); path != "" && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if data, _ = os.ReadFile(path); bytes.Contains(data, []byte(awaited)) {
			break
		}
	}
	for line := range bytes.Lines(data) {
		if bytes.Contains(line, []byte(text)) {
			var parsed Entry
			_ = json.Unmarshal(line, &parsed) // a member of another shape stays empty
			found = append(found, parsed)
		}
	}
	return found
}
