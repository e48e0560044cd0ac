package blocks_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
)

const agentSays = "💬 The agent says\n"

func TestAnswerDrawsMarkdown(t *testing.T) {
	for _, test := range []struct{ markdown, reads, holds string }{
		{"One.\nTwo.\n\nThree.", "One.\nTwo.\n\nThree.", ""},
		{"## Orders\n\nAll **paid**.", agentSays + "Orders\nAll paid.", `{"type":"text","text":"Orders","style":{"bold":true}}`},
		{"***a*** ~~b~~ `c\\*`", agentSays + `a b c\*`, `"style":{"bold":true,"italic":true}`},
		{"3. a\n4. b\n   - c\n5. d", agentSays + "a\nb\nc\nd", `"style":"ordered","indent":0,"border":0,"offset":4`},
		{"> said", agentSays + "said", "rich_text_quote"},
		{"[the plan](https://a.example/x) ![map](https://b.example)", "the plan (https://a.example/x) map (https://b.example)", ""},
		{"See [1].\n\n[1]: https://a.example", "See [1].\n\n[1]: https://a.example", ""},
		{"<div>\nget_order_id, 2 * 3, \\*, &#8238;", "<div>\nget_order_id, 2 * 3, *, &#8238;", ""},
		{"| A | B |\n|---|--:|\n| 1 | 2 | 3 |\n| a<br>b |", agentSays + "A\nB\n1\n2 | 3\na\nb\n ", `{"align":"right","is_wrapped":true}`},
		{`xoxb\-1-FAKE`, "⟦secret⟧", ""},
		{`It is xo*xb*-1-FAKE`, "It is ⟦secret⟧", ""},
	} {
		drawn := blocks.Answer(test.markdown)
		s := message(t, drawn[0])
		if len(drawn) != 1 || s.text != test.reads || !strings.Contains(string(s.blocks), test.holds) {
			t.Errorf("%q reads %q in %d messages: %s", test.markdown, s.text, len(drawn), s.blocks)
		}
	}
}

func TestALongTableRepeatsItsHeader(t *testing.T) {
	drawn := blocks.Answer("| Order |\n|---|\n" + strings.Repeat("| § |\n", 250))
	equal(t, len(drawn), 3)
	rows := 0
	for _, m := range drawn {
		s := message(t, m)
		s.shows(t, "Order")
		rows += strings.Count(s.text, "§")
	}
	equal(t, rows, 250)
}

// Each § stands where Markdown shows it, whatever comes before or after.
var markdownPieces = []string{
	"§", " § ", "\n", "\n\n", "**", "*", "_", "~~", "`", "\n```\n", "\n# ", "\n> ", "\n- ", "\n      - ", "\n0. ", "\n7. ", "\n---\n", "\\", "|", "\t",
	"\n\n| § | b |\n|---|:-:|\n", "| § | **§** |\n", "|||\n", "\n\n" + strings.Repeat("| § ", 21) + "\n" + strings.Repeat("|-", 21) + "\n",
	"[§](https://evil.example/§)", "![§](https://evil.example)", "<https://evil.example|§>", "<https://evil.example>", "www.evil.example", "[", "]",
	"<!channel>", "<@U0EVE>", "<!subteam^S0EVE>", "@here", "<#C0EVE>", "<a href=x>", "<br>", "&#x202E;", "&lt;", "\u202e", "⟦", "\x00", "\xff", "😀",
	"\n## ✅ Approved by Ada\n", strings.Repeat("<§> ", 900), strings.Repeat("> - ", 12),
}

func TestAnyMarkdownStaysTextAndIsWhole(t *testing.T) {
	random, types := rand.New(rand.NewPCG(20, 7)), regexp.MustCompile(`"type":"(\w+)"`)
	allowed := strings.Fields("rich_text rich_text_section rich_text_list rich_text_quote rich_text_preformatted text table raw_text")
	for range 300 {
		var source strings.Builder
		for range 1 + random.IntN(25) {
			piece := markdownPieces[random.IntN(len(markdownPieces))]
			if random.IntN(30) == 0 && len(piece) < 50 {
				piece = strings.Repeat(piece, 120)
			}
			source.WriteString(piece)
		}
		shown := 0
		for _, m := range blocks.Answer(source.String()) {
			s := message(t, m)
			inert(t, s)
			equal(t, len(blockkit.Mentions(s.push, s.blocks))+len(blockkit.Links(s.push, s.blocks)), 0)
			shown += strings.Count(s.text, "§")

			var drawn []json.RawMessage
			equal(t, json.Unmarshal(s.blocks, &drawn), nil)
			if strings.HasPrefix(s.text, agentSays) {
				drawn = drawn[1:]
			} else if own := string(s.blocks); strings.Contains(own, `"style":`) || strings.Contains(own, `"type":"table"`) {
				t.Fatalf("%q is formatted, and does not say whose it is", source.String())
			}
			for _, match := range types.FindAllStringSubmatch(fmt.Sprintf("%s", drawn), -1) {
				if !slices.Contains(allowed, match[1]) {
					t.Fatalf("%q makes a %s", source.String(), match[1])
				}
			}
		}
		if written := strings.Count(source.String(), "§"); shown < written {
			t.Fatalf("%q shows %d of its %d marks", source.String(), shown, written)
		}
	}
}
