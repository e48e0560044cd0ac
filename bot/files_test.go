package bot

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gatepost-bot/gatepost/internal/config/environ"
)

func TestTextIsReadAsPeopleSaveIt(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-8":            "Zoë €",
		"UTF-8, marked":    "\xef\xbb\xbfZoë €",
		"UTF-16, little":   "\xff\xfeZ\x00o\x00\xeb\x00 \x00\xac\x20",
		"UTF-16, big":      "\xfe\xff\x00Z\x00o\x00\xeb\x00 \x20\xac",
		"Windows's legacy": "Zo\xeb \x80",
	} {
		if got := decodeText([]byte(saved), false); got != "Zoë €" {
			t.Errorf("%s reads %q", name, got)
		}
	}
	if got := decodeText([]byte("Zoë €")[:7], true); !strings.HasPrefix(got, "Zoë ") {
		t.Errorf("UTF-8 that was cut within a character reads %q", got)
	}
}

func TestOnlySlacksFileHostMayHaveTheToken(t *testing.T) {
	for address, want := range map[string]bool{
		"https://files.slack.com/files-pri/T1-F1/a.csv":         true,
		"https://files.slack.com/files-tmb/T1-F1/a_1024.png":    true,
		"http://files.slack.com/files-pri/T1-F1/a.csv":          false,
		"https://files.slack.com.example/files-pri/T1-F1/a.csv": false,
		"https://files.slack.com@a.example/files-pri/a.csv":     false,
		"https://files.slack.com:8443/files-pri/T1-F1/a.csv":    false,
		"https://hooks.slack.com/files-pri/T1-F1/a.csv":         false,
		"https://slack.com/api/auth.revoke":                     false,
		"https://slack.com/files-pri/../api/auth.revoke":        false,
	} {
		if got := isFileHost("https://slack.com/api/", address); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	files := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer files.Close()
	if _, err := NewSlack(environ.Env{SlackAPIURL: files.URL + "/api/"}).get(t.Context(), files.URL+"/files-pri/a", 10); err == nil {
		t.Error("the redirect passed for the file")
	}
}
