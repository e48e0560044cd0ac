package blocks_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/approvals/policy"
	"github.com/gatepost-bot/gatepost/approvals/request"
	"github.com/gatepost-bot/gatepost/blocks"
	"github.com/gatepost-bot/gatepost/internal/base/jsonarg"
	"github.com/gatepost-bot/gatepost/internal/demo/slacksim/blockkit"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
)

// Under -short, each property gets few cases.
func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		// rapid takes a fifth of this under -short.
		if err := flag.Set("rapid.checks", "25"); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var fragments = []string{
	"", " ", "\n", "\r\n", "\r", "\t", "`", "```", "*", "_", `"`, `\`, "&amp;", "<", "<!channel>", "<@U0EVIL>", "<!subteam^S0EVIL>",
	"@here", "#general", "<#C0EVIL>", "https://evil.example/x", "<https://evil.example|ok>", "evil.com", "a@evil.com", "mailto:x", "www.evil.io",
	"👍", "❤️", "👩\u200d💻", ":+1:", "©", "語", "\u202e", "\u200b", "\x00", "\u2028", "\u00a0", "\u0301", "⟦secret⟧", "⟦", "⟧", "⟦U+0041⟧",
	"xoxb-1-FAKE", "password=hunter2222", "5000", "null", "a",
}

var anyText = rapid.Custom(func(t *rapid.T) string {
	text := strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(fragments), rapid.StringN(0, 4, -1)), 0, 4).Draw(t, "parts"), "")
	return strings.Repeat(text, rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 1, 12, 75, 400}).Draw(t, "times"))
})

var anyName = rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "question", "choices"}), anyText)

func anyValue(depth int) *rapid.Generator[string] {
	kinds := []*rapid.Generator[string]{
		rapid.Map(anyText, func(s string) string { return string(jsonarg.String(s)) }),
		rapid.SampledFrom([]string{`null`, `true`, `false`, `0`, `-0`, `7`, `1.0`, `2.5`, `1E400`, `9007199254740993`, `"\u0041\/"`, `"\ud83d\udc4d"`}),
	}
	if depth > 0 {
		list := rapid.Map(rapid.SliceOfN(anyValue(depth-1), 0, 3), func(items []string) string { return "[" + strings.Join(items, ",") + "]" })
		kinds = append(kinds, list, objectOf(anyValue(depth-1), 3))
	}
	return rapid.OneOf(kinds...)
}

func objectOf(values *rapid.Generator[string], most int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		var fields []jsonarg.Field
		for _, name := range rapid.SliceOfNDistinct(anyName, 0, most, rapid.ID).Draw(t, "names") {
			fields = append(fields, jsonarg.Field{Name: name, Value: []byte(values.Draw(t, "value"))})
		}
		return string(jsonarg.Object(fields))
	})
}

var anyArgs = objectOf(anyValue(2), 6)

var anyProperty = rapid.Custom(func(t *rapid.T) string {
	value := anyValue(1).Draw(t, "keyword")
	return rapid.SampledFrom([]string{
		`{"type":"string"}`, `{"type":"integer"}`, `{"type":["boolean","null"]}`, `{"$ref":"#/properties/a"}`, value,
		`{"enum":` + value + `}`, `{"enum":[` + value + `,1,"1"]}`, `{"description":` + value + `}`, `{"anyOf":[` + value + `,{"type":"null"}]}`,
	}).Draw(t, "property")
})

// anyKind makes a request an undo, or a sound call of a reserved tool.
var anyKind = rapid.Custom(func(t *rapid.T) change {
	text := string(jsonarg.String(anyText.Draw(t, "text")))
	list := string(encode(t, rapid.SliceOfN(anyText, 1, 11).Draw(t, "list")))
	form := `{"required":["a"],"properties":` + objectOf(anyProperty, 4).Draw(t, "form") + `}`
	call := func(tool, args string) change {
		return func(r *request.Request) {
			reserved(tool)(r)
			r.Args, r.Edited = json.RawMessage(args), nil
		}
	}
	return rapid.SampledFrom([]change{
		undoing(anyArgs.Draw(t, "reviewed"), anyValue(2).Draw(t, "result")),
		call(request.ProposePlan, `{"steps":`+list+`}`),
		call(request.AskHuman, `{"question":`+text+`,"choices":`+list+`}`),
		call(request.AskHuman, `{"question":`+text+`,"schema":`+form+`}`),
		call(request.RequestTask, `{"task":`+text+`}`),
		call(request.ReviewOutput, `{"output":`+text+`}`),
	}).Draw(t, "kind")
})

var anyPreview = rapid.Custom(func(t *rapid.T) request.Evidence {
	return request.Evidence{
		Name: anyText.Draw(t, "title"), Query: &policy.Query{Template: policy.Template{Server: "shop", Tool: anyText.Draw(t, "tool")}},
		Value: json.RawMessage(anyValue(2).Draw(t, "result")), Pinned: rapid.Bool().Draw(t, "pinned"),
		Failure: rapid.OneOf(rapid.Just(""), anyText).Draw(t, "failure"),
	}
})

var anyRequest = rapid.Custom(func(t *rapid.T) *request.Request {
	r := newRequest(anyArgs.Draw(t, "args"))
	for _, option := range []change{
		highStakes, needsReason, grantable, asking, redacting("a", "b.a"), editedTo(anyArgs.Draw(t, "edited")),
		withSchema(`{"required":["a"],"properties":` + objectOf(anyProperty, 4).Draw(t, "properties") + `}`),
		func(r *request.Request) { r.Gate.Title = "{{args.a}} {{args.b}}" },
		func(r *request.Request) { r.Gate.Editable = []string{"a"} },
		func(r *request.Request) { r.Gate.SelfApproval, r.Gate.Doubt = false, anyText.Draw(t, "doubt") },
		func(r *request.Request) { r.Tool, r.Server = anyText.Draw(t, "tool"), anyText.Draw(t, "server") },
		func(r *request.Request) {
			r.Agent, r.Requester = anyText.Draw(t, "agent"), anyText.Draw(t, "requester")
		},
		func(r *request.Request) { r.Reason, r.Note = anyText.Draw(t, "reason"), anyText.Draw(t, "note") },
		func(r *request.Request) {
			texts := rapid.SliceOfN(anyText, 0, 6)
			r.Origin = request.Origin{Model: anyText.Draw(t, "model"), Chain: texts.Draw(t, "chain"), Read: texts.Draw(t, "read")}
			r.Gate.Preconditions = []policy.Precondition{{Condition: anyText.Draw(t, "condition")}}
		},
		func(r *request.Request) {
			r.Previews = rapid.SliceOfN(anyPreview, 1, 5).Draw(t, "previews")
			r.Attachments = []request.Attachment{{Name: anyText.Draw(t, "attachment"), Text: anyText.Draw(t, "attached")}}
			r.Differences = rapid.SliceOfN(rapid.Map(anyPreview, func(now request.Evidence) request.Difference {
				return request.Difference{Now: now}
			}), 0, 5).Draw(t, "differences")
		},
		func(r *request.Request) { anyKind.Draw(t, "kind")(r) },
	} {
		if rapid.IntRange(0, 2).Draw(t, "option") == 2 {
			option(r)
		}
	}
	in(rapid.OneOf(rapid.Just(request.Pending), rapid.SampledFrom(request.Statuses())).Draw(t, "status"))(r)
	if r.Decision != nil {
		r.Decision.Message, r.Output = anyText.Draw(t, "message"), json.RawMessage(anyValue(2).Draw(t, "output"))
	}
	return r
})

// inert fails if a screen pings, links or hides anything on an agent's behalf.
func inert(t tester, s screen) {
	t.Helper()
	for _, ping := range blockkit.Mentions(s.push, s.blocks) {
		if !slices.Contains([]string{ada.ID, bo.ID, "S01FINANCE", "U09RAE"}, ping) {
			t.Fatalf("pings %s: %s\n%s", ping, s.push, s.blocks)
		}
	}
	for _, link := range blockkit.Links(s.push, s.blocks) {
		equal(t, link, permalink)
	}
	if strings.ContainsFunc(s.push+s.text, func(r rune) bool { return r == 0 || r == '\r' || unicode.Is(unicode.Bidi_Control, r) }) {
		t.Fatalf("has an invisible character: %q", s.push+s.text)
	}
}

func TestAnyRequestIsValidAndInertEverywhere(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		r := anyRequest.Draw(t, "request")
		for _, s := range screens(t, r) {
			inert(t, s)
			s.controls(t)
		}
		card(t, r).hides(t, "could not be shown here")
	})
}

func TestAnyBatchIsValidAndDecidable(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		requests := batchOf(rapid.SliceOfN(anyRequest, 5, 8).Draw(t, "requests")...)
		s := message(t, blocks.BatchCard(requests, posted, known))
		inert(t, s)
		for _, r := range requests {
			named := slices.ContainsFunc(s.controls(t), func(c blocks.Control) bool { return c.RequestID == r.ID })
			equal(t, named, slices.ContainsFunc(requests, (*request.Request).Open))
		}
	})
}

func TestAnyWordsAreValidAndInert(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		text := anyText.Draw(t, "text") + rapid.SampledFrom([]string{"", "\xff"}).Draw(t, "invalid")
		for _, m := range append(blocks.Answer(text), blocks.Plain(text)) {
			inert(t, message(t, m))
		}
		inert(t, view(t, blocks.NoticeModal(text, text)))
	})
}

// tally is arguments of any shape, whose every key and value holds a number of "§".
// A screen shows all of them if it has as many.
var tally = rapid.Custom(func(t *rapid.T) string {
	run := rapid.Map(rapid.SampledFrom([]int{1, 1, 2, 5, 40, 90, 300, 700, 4000}), func(n int) string { return strings.Repeat("§", n) })
	var value func(depth int) string
	object := func(depth, most int) string {
		var members []string
		for i := range rapid.IntRange(1, most).Draw(t, "members") {
			key := rapid.OneOf(rapid.Just("§"), rapid.Just("§"), run).Draw(t, "key")
			members = append(members, fmt.Sprintf(`"%s%d":%s`, key, i, value(depth)))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	value = func(depth int) string {
		switch shape := rapid.IntRange(0, 5).Draw(t, "shape"); {
		case shape == 5 && depth > 0:
			return object(depth-1, 3)
		case shape == 4 && depth > 0:
			return "[" + value(depth-1) + "," + value(depth-1) + "]"
		case shape == 3:
			return `"` + strings.Repeat(`§\n`, rapid.IntRange(1, 50).Draw(t, "lines")) + `"`
		default:
			return `"` + run.Draw(t, "text") + `"`
		}
	}
	return object(7, rapid.SampledFrom([]int{1, 3, 30}).Draw(t, "most"))
})

func TestWhateverApprovesShowsEverything(t *testing.T) {
	var approving, deferring int
	proptest.Check(t, func(t *rapid.T) {
		args := tally.Draw(t, "args")
		want := strings.Count(args, "§")
		r := newRequest(args, grantable, in(rapid.SampledFrom([]request.Status{request.Pending, request.Unknown}).Draw(t, "status")))
		r.Gate.Title = "A title that repeats no argument"
		marks := `"` + strings.Repeat(`§§§§§§§§§\n`, min(want, 500)) + `"`
		switch rapid.IntRange(0, 5).Draw(t, "kind") {
		case 3:
			undoing(longComment, longComment)(r)
		case 4:
			reserved(request.ProposePlan)(r)
			r.Args = json.RawMessage(`{"steps":[` + strings.ReplaceAll(marks, `\n`, `","`) + `]}`)
		case 5:
			reserved(request.ReviewOutput)(r)
			r.Args = json.RawMessage(`{"output":` + marks + `}`)
		}
		want = strings.Count(string(r.Args), "§")
		for _, s := range []screen{
			card(t, r), message(t, blocks.Show(r, nil)), view(t, blocks.Home(blocks.Inbox{Rows: rowsOf(r)})),
			message(t, blocks.BatchCard(batchOf(r, newRequest(longComment)), posted, nil)),
		} {
			if s.approves(t) {
				approving++
				equal(t, strings.Count(s.text, "§"), want)
				equal(t, blocks.Fits(r), true)
			} else {
				deferring++
				s.shows(t, "[Review]")
			}
		}
		if submission, _ := blocks.ReadEdit(r, nil); submission.Complete {
			// A nested field's label repeats the names that lead to it.
			equal(t, min(strings.Count(view(t, blocks.EditModal(r)).text, "§"), want), want)
		}
	})
	if approving == 0 || deferring == 0 {
		t.Errorf("%d screens approved and %d offered Review; the generator must reach both", approving, deferring)
	}
}

func TestReviewHoldsEverything(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		// The top level's names are repeated where a value continues, so they are left out of the count.
		var fields []jsonarg.Field
		for i, field := range jsonarg.Fields([]byte(tally.Draw(t, "args"))) {
			fields = append(fields, jsonarg.Field{Name: fmt.Sprint("name", i), Value: field.Value})
		}
		args := string(jsonarg.Object(fields))
		shown := 0
		for _, page := range reviewPages(t, newRequest(args, titled("A title that repeats no argument"))) {
			shown += strings.Count(page.text, "§")
		}
		equal(t, shown, strings.Count(args, "§"))
	})
}

func TestAnyArgumentsSurviveTheEditForm(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		r := anyRequest.Draw(t, "request")
		r.Gate.RequireReason, r.Gate.Decisions = false, []policy.Decision{policy.Edit}
		s := view(t, blocks.EditModal(r))
		for _, input := range blockkit.Inputs(s.blocks) {
			equal(t, input.ClientError(input.Initial), "")
		}
		for _, transit := range []func(string) string{intact, mangled} {
			got, problems := blocks.ReadEdit(r, s.submit(t, nil, transit))
			equal(t, fmt.Sprint(problems), "map[]")
			equal(t, string(got.Args), string(r.CurrentArgs()))
		}
	})
}
