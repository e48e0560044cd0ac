package verify_test

import (
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/gatepost-bot/gatepost/internal/record/audit"
	"github.com/gatepost-bot/gatepost/internal/record/audit/export"
	"github.com/gatepost-bot/gatepost/internal/record/audit/verify"
	"github.com/gatepost-bot/gatepost/internal/testkit/audittest"
	"github.com/gatepost-bot/gatepost/internal/testkit/proptest"
	"github.com/gatepost-bot/gatepost/internal/testkit/testenv"
)

// sample is an export with every kind of line, and the id of an edited request in it.
func sample(t *testing.T) (w *audittest.Fixture, text, id string) {
	t.Parallel()
	w = audittest.New(t, testenv.Redis(t))
	w.Allowed()
	id = w.Edited()
	w.Sweep(audittest.Due, audittest.Kept)
	w.Fold()
	w.Allowed()
	return w, w.Export(export.Options{}), id
}

func TestTamperingWithAFileIsNamed(t *testing.T) {
	w, text, id := sample(t)
	lines := strings.SplitAfter(text, "\n")
	first := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"subject":"`+id) })
	rows := strings.Join(lines[first:first+2], "")
	ofRequest := func(line string) bool { return strings.Contains(line, `"subject":"`+id) }
	for name, c := range map[string]struct {
		text    string
		want    verify.Kind
		subject string
	}{
		"a changed row":      {strings.Replace(text, `"actor":"U0ZED"`, `"actor":"U0BEN"`, 1), verify.Changed, id},
		"a changed call":     {strings.Replace(text, `{"amount":9007199254740993`, `{"amount":9007199254740992`, 1), verify.Changed, id},
		"a changed edit":     {strings.Replace(text, `"args":{"amount":40`, `"args":{"amount":4`, 1), verify.Changed, id},
		"a changed output":   {strings.ReplaceAll(text, "<R-1>", "<R-2>"), verify.Changed, id},
		"a changed message":  {strings.Replace(text, `"message":"007"`, `"message":"008"`, 1), verify.Changed, id},
		"a changed change":   {strings.Replace(text, `"after":40`, `"after":41`, 1), verify.Changed, id},
		"a removed salt":     {strings.ReplaceAll(text, `"salts":`, `"other":`), verify.Changed, id},
		"a removed row":      {strings.Replace(text, lines[first+1], "", 1), verify.Removed, id},
		"a removed request":  {strings.Join(slices.DeleteFunc(slices.Clone(lines), ofRequest), ""), verify.Removed, id},
		"reordered rows":     {strings.Replace(text, rows, lines[first+1]+lines[first], 1), verify.Reordered, id},
		"a repeated row":     {strings.Replace(text, rows, rows+lines[first+1], 1), verify.Inserted, id},
		"an inserted row":    {strings.Replace(text, rows, rows+strings.Replace(lines[first+1], `"seq":2`, `"seq":99`, 1), 1), verify.Inserted, id},
		"an added field":     {strings.Replace(text, `{"kind":"row",`, `{"kind":"row","tool":"other",`, 1), verify.Changed, ""},
		"a file cut short":   {strings.Join(lines[:len(lines)-2], ""), verify.Cut, ""},
		"a row after it all": {text + lines[first], verify.Inserted, ""},
	} {
		report, err := verify.File(t.Context(), strings.NewReader(c.text), verify.Options{})
		if w.Check(err); !found(report, c.want, c.subject) {
			t.Errorf("%s: want %s of %q, got %+v", name, c.want, c.subject, report.Findings)
		}
	}
}

func TestAnyChangeToAFileShows(t *testing.T) {
	_, text, _ := sample(t)
	// The rows are salted, so a failure repeats in kind with its seed, and not byte for byte.
	proptest.Check(t, func(r *rapid.T) {
		lines := strings.Split(strings.TrimSpace(text), "\n")
		for range rapid.IntRange(1, 3).Draw(r, "changes") {
			i, j := rapid.IntRange(0, len(lines)-1).Draw(r, "line"), rapid.IntRange(0, len(lines)-1).Draw(r, "other")
			switch rapid.SampledFrom([]string{"change", "remove", "swap", "copy", "cut"}).Draw(r, "how") {
			case "change":
				at := rapid.IntRange(0, len(lines[i])-1).Draw(r, "at")
				lines[i] = lines[i][:at] + string(rune(rapid.IntRange('!', '~').Draw(r, "to"))) + lines[i][at+1:]
			case "remove":
				lines = slices.Delete(lines, i, min(i+1, max(len(lines)-1, i)))
			case "swap":
				lines[i], lines[j] = lines[j], lines[i]
			case "copy":
				lines = slices.Insert(lines, j, lines[i])
			case "cut":
				lines = lines[:i+1]
			}
		}
		changed := strings.Join(lines, "\n") + "\n"
		report, err := verify.File(t.Context(), strings.NewReader(changed), verify.Options{})
		if passed := err == nil && report.Faults == 0; passed != (changed == text) {
			r.Fatalf("passed is %v, with %v and %+v", passed, err, report.Findings)
		}
	})
}

func TestAFileSurvivesWindows(t *testing.T) {
	w, text, _ := sample(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	w.Check(err)
	for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", strings.TrimSpace(text), wide} {
		if report, err := verify.File(t.Context(), strings.NewReader(saved), verify.Options{}); err != nil || report.Faults > 0 || report.Purged != 1 {
			t.Errorf("%.20q: %v, %+v", saved, err, report)
		}
	}
}

func TestWhatIsNoFullExportIsRefused(t *testing.T) {
	w, text, id := sample(t)
	for file, want := range map[string]string{
		"":                                  "it is empty",
		w.Export(export.Options{CSV: true}): "not the header",
		w.Export(export.Options{Filter: export.Filter{Request: id}}): "it was filtered",
		strings.Replace(text, `"format":1`, `"format":2`, 1):         "upgrade Gatepost",
		`{"kind":"header","format":1,"public_key":"AAAA"}`:           "no public key",
	} {
		if _, err := verify.File(t.Context(), strings.NewReader(file), verify.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}

func TestAnotherInstallationsFileFailsAgainstTheKeyOrAHead(t *testing.T) {
	w, text, _ := sample(t)
	otherKey := ed25519.NewKeyFromSeed(make([]byte, 32)).Public().(ed25519.PublicKey)
	for want, o := range map[verify.Kind]verify.Options{
		verify.Forged: {Key: otherKey},
		verify.Cut:    {Heads: []audit.Head{audit.NewHead(otherKey, [16]int64{}, [16]string{})}},
	} {
		report, err := verify.File(t.Context(), strings.NewReader(text), o)
		if w.Check(err); !found(report, want, "") {
			t.Errorf("want %s, got %+v", want, report.Findings)
		}
	}
}
