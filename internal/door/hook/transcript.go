package hook

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"time"
)

// transcriptLag bounds the wait for Claude Code, which writes its transcript a moment after it calls the hook.
const transcriptLag = 2 * time.Second

// entry is a line of Claude Code's transcript, which tells what an event does not.
type entry struct {
	Prompt string `json:"promptId"`
	// Source is "system" for a prompt that no person wrote, such as the news of a background command.
	Source  string `json:"promptSource"`
	Message struct {
		Content []block `json:"content"`
	} `json:"message"`
}

type block struct{ ID, Name string }

// entries returns the transcript's lines that hold a text, once it holds the id or has had time to.
func (e event) entries(text, id string) (found []entry) {
	var data []byte
	for deadline := time.Now().Add(transcriptLag); e.Transcript != "" && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if data, _ = os.ReadFile(e.Transcript); bytes.Contains(data, []byte(id)) {
			break
		}
	}
	for line := range bytes.Lines(data) {
		if bytes.Contains(line, []byte(text)) {
			var parsed entry
			_ = json.Unmarshal(line, &parsed) // a member of another shape stays empty
			found = append(found, parsed)
		}
	}
	return found
}

// takesEdit reports whether the tool is known to run an edited input. Unless the
// matcher names Monitor, Claude Code presents that as Bash, and then ignores an
// edit. Only its transcript, which each of its events names, tells the two apart.
func (e event) takesEdit() bool {
	return e.Tool != bash || e.Transcript == "" || slices.ContainsFunc(e.entries(e.ToolUse, e.ToolUse), func(line entry) bool {
		return slices.Contains(line.Message.Content, block{e.ToolUse, bash})
	})
}

// userSpokeSince reports whether the user has written a prompt after an earlier
// one. Any new prompt counts, unless the transcript shows that all were the system's.
func (e event) userSpokeSince(earlier string) bool {
	if e.Prompt == earlier {
		return false
	}
	prompts := e.entries(`"promptSource"`, e.Prompt)
	since := prompts[slices.IndexFunc(prompts, func(p entry) bool { return p.Prompt == earlier })+1:]
	return len(since) == 0 || slices.ContainsFunc(since, func(p entry) bool { return p.Source != "system" })
}
