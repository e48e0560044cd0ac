package blocks_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/testkit/corpustest"
)

func TestRealToolsAreEditedWithoutJSON(t *testing.T) {
	tools := corpustest.Tools(t)
	withJSON := map[string]bool{}
	for _, tool := range tools {
		for _, args := range []json.RawMessage{tool.Fewest, tool.All} {
			r := newRequest(string(args), withSchema(string(tool.Schema)))
			card(t, r)
			form := view(t, blocks.EditModal(r))
			if strings.Contains(form.text, "As JSON.") {
				withJSON[tool.Name] = true
			}
			got, problems := blocks.ReadEdit(r, form.submit(t, nil, mangled))
			if problems != nil || !slices.Equal(got.Args, args) || !got.Complete {
				t.Errorf("%s: the untouched form of %s gives %+v, %v", tool.Name, args, got, problems)
			}
		}
	}
	equal(t, fmt.Sprintf("%d of %d tools show JSON", len(withJSON), len(tools)), "0 of 424 tools show JSON")
}
